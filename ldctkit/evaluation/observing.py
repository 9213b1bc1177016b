"""Insert lesions into a stack, process it with and without them, and let the model observers read both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.core.transform import PreparedTransform
from ldctkit.core.transformed import TransformedStack
from ldctkit.evaluation.sites import Slab, aligned, depth_for, find_slabs, groups_of
from ldctkit.metrics.detectability import (
    READINGS,
    Doubles,
    Estimate,
    Reading,
    field_radius_mm,
    hotelling_channels,
    measured_d_prime,
    npwe_templates,
)
from ldctkit.metrics.statistics import Summary, summarise
from ldctkit.physics.lesions import Lesion, StackWithLesions, Task, slice_thickness_mm, sphere_in_slice

_MAX_LAYERS = 4
_PICTURE_RADIUS_MM = 20.0


@dataclass(frozen=True)
class Observation:
    """What became of one task's lesions in one version of a stack."""

    d_primes: dict[Reading, Estimate]
    kept: Summary
    """The share of each lesion's contrast that is left in its middle slice."""
    picture_hu: FloatArray
    """One of the lesions, always the same, with the tissue around it."""


class LesionTrial:
    """The places for the tasks of one tissue. Every version of the stack is read at the same places."""

    def __init__(self, geometry: Geometry, tasks: Sequence[Task], slabs: list[Slab], insertions: int) -> None:
        self.geometry, self.tasks, self.slabs = geometry, tuple(tasks), slabs
        self.site_count = sum(len(slab.sites) for slab in slabs)
        self.rounds = min(len(tasks), -(-insertions * len(tasks) // self.site_count))

    @classmethod
    def plan(cls, stack: Stack, tasks: Sequence[Task], insertions: int) -> list["LesionTrial"]:
        """A trial for each tissue that has room. Each task gets at least so many insertions, or else every site."""
        trials = []
        for tissue in dict.fromkeys(task.tissue for task in tasks):
            own = [task for task in tasks if task.tissue == tissue]
            while own and not (slabs := find_slabs(stack, tissue, max(task.diameter_mm for task in own))):
                own = [task for task in own if task.diameter_mm < 0.7 * max(task.diameter_mm for task in own)]
            if own:
                trials.append(cls(stack.geometry, own, slabs, insertions))
        return trials

    @property
    def has_neighbours(self) -> bool:
        """Without adjacent slices, reading with neighbours is the same as reading one slice."""
        return len(self.slabs[0].indices) > 1

    @property
    def steps(self) -> int:
        """How often `observe` calls its `advance`."""
        return len(self.slabs) * (1 + self.rounds)

    def observe(
        self, stack: Stack, prepared: PreparedTransform | None = None, advance: Callable[[], None] = lambda: None
    ) -> tuple[dict[Task, Observation], Chunk]:
        """Read the stack as `prepared` leaves it. Also gives the slices that were read, without lesions."""

        def processed(slab: Slab, lesions: list[Lesion]) -> Chunk:
            source = StackWithLesions(stack, lesions) if lesions else stack
            chunk = (TransformedStack(source, prepared) if prepared else source).read(slab.indices)
            advance()
            hu, padding = (aligned(images, chunk.indices, self.geometry) for images in (chunk.hu, chunk.padding))
            return Chunk(chunk.indices, hu, padding)

        observers = {task: _Observers(task, self.geometry, self.slabs[0]) for task in self.tasks}
        plain, sites_before = [], 0
        for slab in self.slabs:
            plain.append(absent := processed(slab, []))
            for task in self.tasks:
                observers[task].read_backgrounds(absent.hu, slab)
            for turn in range(self.rounds):
                # Each round moves every site on to another task, so that none is judged on easier ground.
                first = sites_before + turn * len(self.tasks) // self.rounds
                numbers = (first + np.arange(len(slab.sites))) % len(self.tasks)
                lesions = [
                    Lesion(self.tasks[number], slab.middle, *place)
                    for number, place in zip(numbers, slab.places[slab.sites].tolist(), strict=True)
                ]
                present = processed(slab, lesions)
                for number in np.unique(numbers):
                    observers[self.tasks[number]].read_sites(absent.hu, present.hu, slab, slab.sites[numbers == number])
            sites_before += len(slab.sites)
        groups = groups_of(self.slabs)
        indices = tuple(index for slab in self.slabs for index in slab.indices)
        slices = Chunk(
            indices, np.concatenate([own.hu for own in plain]), np.concatenate([own.padding for own in plain])
        )
        return {task: observers[task].observation(groups) for task in self.tasks}, slices


class _Observers:
    """Gathers all readings of one task, slab by slab.

    Slices at the same distance below and above the lesion are alike, so they are summed into one layer.
    """

    def __init__(self, task: Task, geometry: Geometry, slab: Slab) -> None:
        self._task, self._geometry = task, geometry
        depth = min(len(slab.indices) // 2, depth_for(geometry, slab.middle, task.diameter_mm))
        distances = np.abs(np.arange(len(slab.indices)) - len(slab.indices) // 2)
        layers = np.ceil(distances * min(1, (_MAX_LAYERS - 1) / max(depth, 1)) - 1e-9)
        members = layers == np.arange(min(depth + 1, _MAX_LAYERS))[:, None]
        self._layers = (members / np.sqrt(members.sum(axis=1, keepdims=True))).astype(np.float32)
        signals = np.tensordot(self._layers, [self._sphere(slab, index) for index in slab.indices], 1)
        templates = npwe_templates(signals, geometry.spacing_mm)
        channels = hotelling_channels(signals.shape[1:], geometry.spacing_mm)
        self._filters = np.array([[template, *channels] for template in templates], np.float32)
        self._template_norms = np.linalg.norm(templates, axis=(1, 2))
        self._backgrounds: list[Doubles] = []
        self._present: list[Doubles] = []
        self._sites: list[NDArray[np.intp]] = []
        self._kept: list[FloatArray] = []
        self._pictures: list[tuple[int, FloatArray]] = []

    def read_backgrounds(self, hu: FloatArray, slab: Slab) -> None:
        self._backgrounds.append(self._responses(hu, slab.places))

    def read_sites(self, absent_hu: FloatArray, present_hu: FloatArray, slab: Slab, sites: NDArray[np.intp]) -> None:
        """Of the slab whose backgrounds were read last."""
        places, middle = slab.places[sites], len(slab.indices) // 2
        self._sites.append(sites + sum(map(len, self._backgrounds[:-1])))
        self._present.append(self._responses(present_hu, places))
        sphere = self._task.contrast_hu * self._sphere(slab, slab.middle)
        change = patches_at(present_hu[middle] - absent_hu[middle], places, sphere.shape)
        self._kept.append(np.tensordot(change, sphere, 2) / (sphere**2).sum())
        # The lesion with the most even tissue around it makes the clearest picture. It is shown without the others.
        reach = np.rint(_PICTURE_RADIUS_MM / np.array(self._geometry.spacing_mm)).astype(int)
        rooms = (np.abs(slab.places - places[:, None]) <= reach).all(axis=2).sum(axis=1)
        (row, column), (rows, columns) = places[rooms.argmax()], np.array(sphere.shape) // 2
        alone, near = (
            absent_hu[middle].copy(),
            np.s_[row - rows : row + rows + 1, column - columns : column + columns + 1],
        )
        alone[near] = present_hu[middle][near]
        picture = np.pad(alone, reach[:, None], "edge")[
            row : row + 2 * reach[0] + 1, column : column + 2 * reach[1] + 1
        ]
        self._pictures.append((rooms.max() / len(slab.places) ** 0.5, picture.copy()))

    def observation(self, groups: NDArray[np.intp]) -> Observation:
        backgrounds, present = np.concatenate(self._backgrounds), np.concatenate(self._present)
        sites, d_primes = np.concatenate(self._sites), {}
        for reading in READINGS:
            seen = self._seen(backgrounds, reading), self._seen(present, reading)
            d_primes[reading] = measured_d_prime(seen[0], groups, sites, seen[1])
        kept = summarise(np.concatenate(self._kept))
        assert kept
        return Observation(d_primes, kept, max(self._pictures, key=lambda entry: entry[0])[1])

    def _sphere(self, slab: Slab, index: int) -> FloatArray:
        geometry, diameter_mm = self._geometry, self._task.diameter_mm
        offset_mm = geometry.slices[index].position_mm - geometry.slices[slab.middle].position_mm
        thickness_mm = slice_thickness_mm(geometry, index)
        return sphere_in_slice(diameter_mm, offset_mm, thickness_mm, geometry.spacing_mm, field_radius_mm(diameter_mm))

    def _responses(self, hu: FloatArray, places: NDArray[np.intp]) -> Doubles:
        """(places, layers, filters). The first filter is the NPWE template, and the others are the channels."""
        responses = []
        for layer, filters in zip(np.tensordot(self._layers, hu, 1), self._filters, strict=True):
            responses.append(np.tensordot(patches_at(layer, places, filters.shape[1:]), filters, ((1, 2), (1, 2))))
        return np.stack(responses, axis=1, dtype=np.float64)

    def _seen(self, responses: Doubles, reading: Reading) -> Doubles:
        layers = slice(None if reading.neighbours else 1)
        if reading.observer == "cho":
            return responses[:, layers, 1:].reshape(len(responses), -1)
        return responses[:, layers, :1].sum(axis=1) / np.linalg.norm(self._template_norms[layers])


def patches_at(image: FloatArray, places: NDArray[np.intp], shape: tuple[int, ...]) -> FloatArray:
    """(places, rows, columns), each centred on its place."""
    return sliding_window_view(image, shape)[places[:, 0] - shape[0] // 2, places[:, 1] - shape[1] // 2]
