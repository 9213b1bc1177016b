"""The first step of denoising: average each slice with its neighbours, along z and then in time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import AIR_HU, Chunk
from ldctkit.core.threads import map_in_threads
from ldctkit.core.transform import Reach
from ldctkit.methods import along_time, along_z
from ldctkit.methods.agreement import Comparer, Outline
from ldctkit.methods.batches import Upload
from ldctkit.methods.noisy import NoisySlice
from ldctkit.physics.filters import local_mean, reduced, resized
from ldctkit.physics.images import Images, as_float, library
from ldctkit.physics.stack_noise import StackNoise, z_correlation

_CONTINUED_PX = 5.0
_MAX_Z_NEIGHBOURS = 6  # on each side; slices that lie closer still share nearly all of their noise


class _Measured(NamedTuple):
    alone: NoisySlice
    outline: Outline | None

    def part(self, index: int, count: int) -> "_Measured":
        """Some slices of a batch."""
        whole, images = self.alone, slice(index - self.alone.index, index - self.alone.index + count)
        hu, noise = whole.hu[images], whole.noise.part(images)
        alone = NoisySlice(index, hu, whole.padding[images], noise, hu, noise)
        return _Measured(alone, self.outline and self.outline.part(images))


class Neighbours:
    def __init__(self, geometry: Geometry, noise: StackNoise, are_used: bool) -> None:
        self._geometry, self._noise = geometry, noise
        self.comparer = Comparer(noise, geometry.shape, geometry.pixel_mm)
        self._recent: dict[int, _Measured] = {}
        self.reach = _reach(geometry) if are_used and noise.is_present else Reach()

    def describe(self) -> str:
        words = []
        if self.reach.z_mm:
            correlation = self._noise.step_correlation(self._geometry)
            words.append(f"neighbours within {self.reach.z_mm:.1f} mm, whose noise correlates by {correlation:.2f}")
        if self.reach.time_points:
            words.append("other time points")
        return "averaged, where they agree, with " + ", and with ".join(words) if words else ""

    def averaged(self, chunk: Chunk) -> list[NoisySlice]:
        runs = [list(run) for run in dict.fromkeys(map(self._time_run, chunk.indices))]
        wanted = [index for run in runs for index in run]
        near = {index: self._geometry.along_z(index, self.reach.z_mm) for index in wanted}
        seen = sorted({*wanted, *(other for others in near.values() for other in others)})

        self._recent = {index: one for index, one in self._recent.items() if index in seen}
        known = self._recent = dict(zip(seen, map_in_threads(partial(self._measured, chunk), seen), strict=True))
        slices = {
            one.index: one for one in map_in_threads(lambda index: self._along_z(index, near[index], known), wanted)
        }
        for run in runs:
            if len(run) > 1:
                frames = [slices[index] for index in run]
                slices.update(zip(run, along_time.averaged(frames, self.comparer, self._noise), strict=True))
        return [slices[index] for index in chunk.indices]

    def batches(self, chunk: Chunk, indices: range, upload: Upload) -> Iterator[NoisySlice]:
        """`averaged` along z alone, on a device. The slices of one batch have their neighbours in the same places."""
        near = {index: self._geometry.along_z(index, self.reach.z_mm) for index in indices}
        seen = sorted({*indices, *(other for others in near.values() for other in others)})
        hu, padding = (upload(np.stack(part)) for part in zip(*map(chunk.at, seen), strict=True))
        measured = self._measure(seen[0], hu, padding)
        for _, alike in groupby(indices, lambda index: self._layout(index, near[index])):
            first, *rest = alike
            known = {index: measured.part(index, 1 + len(rest)) for index in (first, *near[first])}
            yield self._along_z(first, near[first], known)

    def _layout(self, index: int, others: list[int]) -> object:
        """All of the geometry that averaging a slice goes by. Lengths are rounded to a thousandth of a millimetre."""
        geometry = self._geometry
        return [
            (
                other - index,
                geometry.offset_px(index, other),
                round(geometry.slices[other].position_mm - geometry.slices[index].position_mm, 3),
                geometry.thickness_mm(other),
            )
            for other in (index, *others)
        ]

    def _measured(self, chunk: Chunk, index: int) -> _Measured:
        """The next chunk needs many of the same slices. Pixels are compared, as chunks may come of another stack."""
        hu, padding = chunk.at(index)
        earlier = self._recent.get(index)
        if earlier and (earlier.alone.padding == padding).all() and ((earlier.alone.hu == hu) | padding).all():
            return earlier
        return self._measure(index, hu.copy(), padding.copy())  # views would hold their whole chunk

    def _measure(self, index: int, hu: Images, padding: Images) -> _Measured:
        continued, local = _continued(hu, padding), self._noise.local(hu, padding)
        outline = self.comparer.outline(continued, padding, local) if self.reach.z_mm else None
        return _Measured(NoisySlice(index, continued, padding, local, continued, local), outline)

    def _time_run(self, index: int) -> tuple[int, ...]:
        """The images of this position that are averaged together. Runs are fixed, so chunking changes nothing."""
        length = self.reach.time_points + 1
        images = sorted([index, *self._geometry.along_time(index, self.reach.time_points)])
        runs = (
            tuple(run) for _, run in groupby(images, lambda other: self._geometry.slices[other].time_index // length)
        )
        return next(run for run in runs if index in run)

    def _along_z(self, index: int, others: list[int], known: dict[int, _Measured]) -> NoisySlice:
        own, own_outline = known[index]
        if not others or own_outline is None:
            return own
        images, outlines = [own.hu], [own_outline]
        for other in others:
            neighbour, outline = known[other]
            hu = neighbour.hu
            if any(offset_px := self._geometry.offset_px(index, other)) or outline is None:
                hu, padding = _in_line(hu, neighbour.padding, offset_px)
                outline = self.comparer.outline(hu, padding, neighbour.noise)
            images.append(hu)
            outlines.append(outline)
        indices = [index, *others]
        positions_mm = np.array([self._geometry.slices[place].position_mm for place in indices])
        distances_mm = (positions_mm - positions_mm[0]).astype(np.float32)
        correlation = z_correlation(self._geometry, indices, self._noise.z_length)
        near = along_z.Neighbourhood(
            images, outlines, distances_mm, correlation, self._geometry.thickness_mm(index) or 1.0
        )
        average = along_z.ZAverage(self.comparer, near)
        below, above = (images[indices.index(other)] if other in others else None for other in (index - 1, index + 1))
        return replace(
            own,
            hu=library(own.hu).where(own.padding, own.hu, average.averaged()),
            noise=own.noise.scaled(average.noise_left()),
            adjacent_hu=(below, above),
            z_width_mm=average.width_mm(),
        )


def _reach(geometry: Geometry) -> Reach:
    pairs = [(index, other) for index in range(len(geometry.slices)) if (other := geometry.next_along_z(index, 1))]
    z_mm = 0.0
    if pairs:
        step_mm = min(geometry.slices[other].position_mm - geometry.slices[index].position_mm for index, other in pairs)
        z_mm = along_z.reach_mm(min(geometry.thickness_mm(index) or 1.0 for index, _ in pairs))
        # The frames of a dynamic series give far more than slices do, and all are held in memory at once.
        count = 1 if geometry.time_points >= along_time.MIN_DYNAMIC_FRAMES else _MAX_Z_NEIGHBOURS
        z_mm = min(int(z_mm / step_mm), count) * step_mm * 1.05  # positions are rounded
    runs = -(-geometry.time_points // along_time.MAX_FRAMES)
    return Reach(z_mm, -(-geometry.time_points // runs) - 1)


def _continued(hu: Images, padding: Images) -> Images:
    """Tissue that meets padding goes on into it. An edge to air there would keep a rim of the tissue noisy."""
    if not padding.any():
        return hu
    inside = as_float(~padding)
    weights = reduced(inside, 2)
    means = reduced(hu * inside, 2) / weights.clip(min=1e-3)
    return library(hu).where(padding, resized(local_mean(means, weights, _CONTINUED_PX / 2, AIR_HU), hu.shape), hu)


def _in_line(hu: Images, padding: Images, offset_px: tuple[int, int]) -> tuple[Images, Images]:
    """A slice that starts so many rows and columns further on, on the grid of the one before it."""
    xp = library(hu)
    moved = xp.roll(padding, offset_px, (-2, -1))
    for lines, offset in zip((moved.mT, moved), offset_px, strict=True):
        lines[..., slice(offset, None) if offset < 0 else slice(offset)] = True
    return xp.where(moved, AIR_HU, xp.roll(hu, offset_px, (-2, -1))), moved
