"""Match two scans of one patient, never by file name.

Series are matched by source reference, else by relative folder or a volume's name. Slices are matched by source
reference, else by position, or in order where one side has no patient coordinates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Geometry, SliceInfo
from ldctkit.core.stack import Chunk, Stack
from ldctkit.io.export import Export
from ldctkit.io.series import Series
from ldctkit.io.volumes.formats import stem_of

_Key = Callable[[SliceInfo], str | None]
_own, _source = attrgetter("identity"), attrgetter("source_identity")
# One is derived from the other, they are the same images, or they are derived from the same images.
_RELATIONS: tuple[tuple[_Key, _Key], ...] = ((_source, _own), (_own, _source), (_own, _own), (_source, _source))
_POSITION_TOLERANCE_MM = 0.05  # headers round positions; the thinnest slices are four times as far apart
_OTHER_ORIENTATION = "their slices lie in different planes; resample one onto the other"


@dataclass(frozen=True, eq=False)
class ExportStack:
    """One stack of an export."""

    export: Export
    series: Series
    stack: Stack

    def __str__(self) -> str:
        return f"{self.path} ({self.series.description or 'series ' + self.series.uid})"

    @property
    def path(self) -> Path:
        return self.export.root / self.series.folder if self.export.is_tree else self.export.root


def stacks_in(export: Export) -> list[ExportStack]:
    return [ExportStack(export, series, stack) for series in export.sound_series() for stack in series.stacks]


def match_stacks(first: Sequence[ExportStack], second: Sequence[ExportStack]) -> dict[ExportStack, ExportStack]:
    """A different partner in `second` for each of `first`. A mismatch or an ambiguity is an error that names it."""
    holders: dict[tuple[_Key, str], set[int]] = {}
    for place, entry in enumerate(second):
        for key in (_own, _source):
            for name in filter(None, map(key, entry.stack.geometry.slices)):
                holders.setdefault((key, name), set()).add(place)
    one_series_each = all(len({id(entry.series) for entry in side}) == 1 for side in (first, second))
    matched: dict[ExportStack, ExportStack] = {}
    for entry in first:
        folder = entry.series.folder
        related = [second[place] for place in _related(entry, holders)] or _by_provenance(entry, second)
        beside = [
            other for other in related or second if one_series_each or stem_of(other.series.folder) == stem_of(folder)
        ]
        candidates = beside or related
        if not candidates:
            raise LdctkitError(
                f"nothing in {second[0].export.root} matches {entry}: no series there is its source or lies in the "
                f"folder {folder}; give the two series' own folders, or lay both trees out alike"
            )
        partner = _only_fit(entry, candidates)
        if matched.setdefault(partner, entry) is not entry:
            raise LdctkitError(f"both {matched[partner]} and {entry} match {partner}; give each in its own folder")
    return {entry: partner for partner, entry in matched.items()}


def aligned(entry: ExportStack, model: ExportStack) -> Stack:
    """The stack of `entry`, with its slices in the order of their partners in `model`."""
    try:
        return aligned_to(entry.stack, model.stack.geometry)
    except LdctkitError as error:
        raise LdctkitError(f"{model} does not match {entry}: {error}") from error


def aligned_to(stack: Stack, model: Geometry) -> Stack:
    """The stack, turned and flipped as `model` is, with its slices in the order of their partners there."""
    stack = _Turned.like(stack, model)
    return _Reordered(stack, match_slices(model, stack.geometry))


def match_slices(first: Geometry, second: Geometry) -> tuple[int, ...]:
    """For each slice of `first`, the index of its partner in `second`. Every slice of both must have exactly one."""
    if difference := _grid_difference(first, second):
        raise LdctkitError(difference)
    is_placed = first.in_patient and second.in_patient
    return _by_reference(first.slices, second.slices) or (_by_position if is_placed else _by_order)(first, second)


class _Reordered(Stack):
    def __init__(self, stack: Stack, order: tuple[int, ...]) -> None:
        self._stack, self._order = stack, order
        self.geometry = replace(stack.geometry, slices=tuple(stack.geometry.slices[index] for index in order))

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        return replace(self._stack.read([self._order[index] for index in indices]), indices=tuple(indices))


class _Turned(Stack):
    """The same voxels in the same places, with rows and columns swapped or counted from their other ends."""

    @classmethod
    def like(cls, stack: Stack, model: Geometry) -> Stack:
        own = stack.geometry
        cosines = np.array([model.column_direction, model.row_direction]) @ np.transpose(
            [own.column_direction, own.row_direction]
        )
        turn = np.rint(cosines)
        if (
            not (own.in_patient and model.in_patient)
            or np.abs(cosines - turn).max() > 0.01
            or abs(np.linalg.det(turn)) != 1
        ):
            return stack
        return stack if np.array_equal(turn, np.eye(2)) else cls(stack, turn)

    def __init__(self, stack: Stack, turn: np.ndarray) -> None:
        """`turn` has a row for each new axis of a slice, with 1 or -1 at the old axis that it runs along."""
        own, (down, across) = stack.geometry, np.abs(turn).argmax(axis=1).tolist()
        self._stack, self._axes = stack, (0, 1 + down, 1 + across)
        self._flipped = tuple(axis for axis in (1, 2) if turn[axis - 1].sum() < 0)
        directions = np.array([own.column_direction, own.row_direction])
        corner_mm = ((turn.sum(axis=0) < 0) * np.subtract(own.shape, 1) * own.spacing_mm) @ directions
        column_direction, row_direction = (tuple(direction) for direction in (turn @ directions).tolist())
        normal = np.cross(row_direction, column_direction)
        slices = []
        for info in own.slices:
            origin_mm = info.origin_mm + corner_mm
            slices.append(replace(info, origin_mm=tuple(origin_mm.tolist()), position_mm=float(origin_mm @ normal)))
        shape, spacing_mm = (own.shape[down], own.shape[across]), (own.spacing_mm[down], own.spacing_mm[across])
        self.geometry = Geometry(shape, spacing_mm, tuple(slices), row_direction, column_direction)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        chunk = self._stack.read(indices)
        return Chunk(indices, self._turned(chunk.hu), self._turned(chunk.padding))

    def _turned(self, images: np.ndarray) -> np.ndarray:
        return np.flip(images.transpose(self._axes), self._flipped).copy()


def _by_order(first: Geometry, second: Geometry) -> tuple[int, ...]:
    if first.grid.shape != second.grid.shape or len(first.slices) != len(second.slices):
        counts = f"{len(first.slices)} and {len(second.slices)} slices"
        raise LdctkitError(f"one states no positions, so they are paired in order, and they have {counts}")
    return tuple(range(len(first.slices)))


def _related(entry: ExportStack, holders: dict[tuple[_Key, str], set[int]]) -> list[int]:
    for own_key, other_key in _RELATIONS:
        names = filter(None, map(own_key, entry.stack.geometry.slices))
        if places := {place for name in names for place in holders.get((other_key, name), ())}:
            return sorted(places)
    return []


def _by_provenance(entry: ExportStack, others: Sequence[ExportStack]) -> list[ExportStack]:
    """A volume cites no source images, but ldctkit's own says which series it came from."""

    def derives(one: Series, source: Series) -> bool:
        return one.provenance is not None and one.provenance.source == source.source_hash

    return [other for other in others if derives(entry.series, other.series) or derives(other.series, entry.series)]


def _only_fit(entry: ExportStack, candidates: Sequence[ExportStack]) -> ExportStack:
    fits, mismatches = [], []
    for candidate in candidates:
        try:
            aligned(candidate, entry)
            fits.append(candidate)
        except LdctkitError as error:
            mismatches.append(error)
    if len(fits) > 1:
        raise LdctkitError(f"{entry} matches both {fits[0]} and {fits[1]}; give a folder that holds only one of them")
    if not fits:
        raise mismatches[0]
    return fits[0]


def _grid_difference(first: Geometry, second: Geometry) -> str | None:
    if first.shape != second.shape:
        return "their matrices differ: {} x {} and {} x {}".format(*first.shape, *second.shape)
    if not (first.in_patient and second.in_patient):  # its spacing may be assumed too
        return None
    if not np.allclose(first.spacing_mm, second.spacing_mm, rtol=1e-3):
        return "their pixel spacings differ: {:g} x {:g} and {:g} x {:g} mm".format(
            *first.spacing_mm, *second.spacing_mm
        )
    directions = [(geometry.row_direction, geometry.column_direction) for geometry in (first, second)]
    return None if np.allclose(directions[0], directions[1], atol=1e-3) else _OTHER_ORIENTATION


def _by_reference(first: Sequence[SliceInfo], second: Sequence[SliceInfo]) -> tuple[int, ...] | None:
    for first_key, second_key in _RELATIONS:
        places = {key: index for index, info in enumerate(second) if (key := second_key(info))}
        partners = tuple(places.get(first_key(info) or "", -1) for info in first)
        if sorted(partners) == list(range(len(second))):
            return partners
    return None


def _by_position(first: Geometry, second: Geometry) -> tuple[int, ...]:
    if first.time_points != second.time_points:
        raise LdctkitError(f"they have {first.time_points} and {second.time_points} time points")
    origins_mm = np.array([info.origin_mm for info in second.slices])
    times = np.array([info.time_index for info in second.slices])
    partners = []
    for info in first.slices:
        offsets_mm = np.linalg.norm(origins_mm - info.origin_mm, axis=1)
        (found,) = np.nonzero((offsets_mm <= _POSITION_TOLERANCE_MM) & (times == info.time_index))
        if len(found) != 1:
            problem = "several slices" if len(found) else f"no slice (the nearest is {offsets_mm.min():.3g} mm away)"
            raise LdctkitError(f"at {info.position_mm:g} mm the second has {problem}")
        partners.append(int(found[0]))
    if lonely := sorted(set(range(len(second.slices))) - set(partners)):
        position_mm = second.slices[lonely[0]].position_mm
        raise LdctkitError(f"the first lacks {len(lonely)} of the second's slices, starting at {position_mm:g} mm")
    if len(partners) > len(second.slices):
        raise LdctkitError("the first has several slices at one position")
    return tuple(partners)
