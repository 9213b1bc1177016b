"""Match the slices of two scans of one patient: by source reference, else by position, never by file name."""

from collections.abc import Callable, Sequence

import numpy as np

from ldctkit.errors import LdctkitError
from ldctkit.io.stack import Geometry, SliceInfo

_Key = Callable[[SliceInfo], str | None]
_POSITION_TOLERANCE_MM = 0.05  # headers round positions; the thinnest slices are four times as far apart


def match_slices(first: Geometry, second: Geometry) -> tuple[int, ...]:
    """For each slice of `first`, the index of its partner in `second`. Every slice of both must have exactly one."""
    if difference := _grid_difference(first, second):
        raise LdctkitError(difference)
    return _by_reference(first.slices, second.slices) or _by_position(first, second)


def _grid_difference(first: Geometry, second: Geometry) -> str | None:
    if first.shape != second.shape:
        return "their matrices differ: {} x {} and {} x {}".format(*first.shape, *second.shape)
    if not np.allclose(first.spacing_mm, second.spacing_mm, rtol=1e-3):
        return "their pixel spacings differ: {:g} x {:g} and {:g} x {:g} mm".format(
            *first.spacing_mm, *second.spacing_mm
        )
    directions = [(geometry.row_direction, geometry.column_direction) for geometry in (first, second)]
    return None if np.allclose(directions[0], directions[1], atol=1e-3) else "their orientations differ"


def _own(info: SliceInfo) -> str:
    return info.identity


def _source(info: SliceInfo) -> str | None:
    return info.source_identity


def _by_reference(first: Sequence[SliceInfo], second: Sequence[SliceInfo]) -> tuple[int, ...] | None:
    """One is derived from the other, they are the same images, or they are derived from the same images."""
    relations: tuple[tuple[_Key, _Key], ...] = ((_source, _own), (_own, _source), (_own, _own), (_source, _source))
    for first_key, second_key in relations:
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
