"""Sort the frames of one series into stacks, by position and time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ldctkit.core.geometry import SAME_POSITION_MM, Geometry, SliceInfo, Vector
from ldctkit.io.dicom.header import Frame, ImageFile, Plane, frame_identity


class FrameRef(NamedTuple):
    image: ImageFile
    number: int
    """From 0."""

    @property
    def frame(self) -> Frame:
        return self.image.frames[self.number]


@dataclass(frozen=True)
class Layout:
    geometry: Geometry
    refs: tuple[FrameRef, ...]
    """Where each of `geometry.slices` is stored."""


def lay_out(images: Iterable[ImageFile]) -> tuple[Layout, ...]:
    """The stacks, largest first. File names play no part."""
    by_plane: dict[Plane, list[FrameRef]] = {}
    for image in images:
        for number, frame in enumerate(image.frames):
            by_plane.setdefault(frame.plane, []).append(FrameRef(image, number))
    merged: dict[Plane, list[FrameRef]] = {}
    for plane in sorted(by_plane):
        alike = next((known for known in merged if _differ_by_rounding(known, plane)), plane)
        merged.setdefault(alike, []).extend(by_plane[plane])
    return tuple(_layout(plane, refs) for plane, refs in sorted(merged.items(), key=lambda item: -len(item[1])))


def _differ_by_rounding(first: Plane, second: Plane) -> bool:
    return (
        (first.frame_of_reference, first.shape) == (second.frame_of_reference, second.shape)
        and all(math.isclose(a, b, rel_tol=1e-4) for a, b in zip(first.spacing_mm, second.spacing_mm, strict=True))
        and all(abs(a - b) <= 1e-3 for a, b in zip(first.orientation, second.orientation, strict=True))
    )


def _layout(plane: Plane, refs: list[FrameRef]) -> Layout:
    row, column = _vector(plane.orientation[:3]), _vector(plane.orientation[3:])
    normal = np.cross(row, column)
    positions = (np.array([ref.frame.origin_mm for ref in refs]) @ (normal / np.linalg.norm(normal))).tolist()
    places: list[list[int]] = []
    for index in sorted(range(len(refs)), key=positions.__getitem__):
        if not places or positions[index] - positions[places[-1][0]] > SAME_POSITION_MM:
            places.append([])
        places[-1].append(index)
    times = [ref.frame.time_s for ref in refs]
    start_s = min(time for time in times if time is not None) if None not in times else None

    def acquisition_order(index: int) -> tuple[object, ...]:
        image, frame = refs[index].image, refs[index].frame
        time_s = 0 if start_s is None else frame.time_s
        numbers = frame.acquisition_number, image.instance_number, image.sop_uid, refs[index].number
        return frame.temporal_index, time_s, *numbers

    order = sorted(
        (time_index, place_index, index)
        for place_index, place in enumerate(places)
        for time_index, index in enumerate(sorted(place, key=acquisition_order))
    )
    slices = tuple(_slice_info(refs[index], positions[index], time_index, start_s) for time_index, _, index in order)
    geometry = Geometry(plane.shape, (plane.spacing_mm[0], plane.spacing_mm[1]), slices, row, column)
    return Layout(geometry, tuple(refs[index] for *_, index in order))


def _slice_info(ref: FrameRef, position_mm: float, time_index: int, start_s: float | None) -> SliceInfo:
    frame = ref.frame
    return SliceInfo(
        identity=frame_identity(ref.image.sop_uid, ref.number + 1 if ref.image.enhanced else 0),
        origin_mm=_vector(frame.origin_mm),
        position_mm=position_mm,
        thickness_mm=frame.thickness_mm if frame.thickness_mm and frame.thickness_mm > 0 else None,
        time_index=time_index,
        time_s=None if start_s is None or frame.time_s is None else round(frame.time_s - start_s, 4),
        source_identity=frame.source_identity,
    )


def _vector(values: tuple[float, ...]) -> Vector:
    return values[0], values[1], values[2]
