"""Sort the frames of one series into stacks, by position and time."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ldctkit.core.geometry import SAME_POSITION_MM, Geometry, SliceInfo
from ldctkit.io.dicom.header import FrameHeader, ImageFile, Plane, frame_identity


class FrameRef(NamedTuple):
    image: ImageFile
    number: int
    """From 0."""

    @property
    def frame(self) -> FrameHeader:
        return self.image.frames[self.number]


class Layout(NamedTuple):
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
    row, column = plane.orientation[:3], plane.orientation[3:]
    normal = np.cross(row, column)
    positions = (np.array([ref.frame.origin_mm for ref in refs]) @ (normal / np.linalg.norm(normal))).tolist()
    places: list[list[int]] = []
    for index in sorted(range(len(refs)), key=positions.__getitem__):
        if not places or positions[index] - positions[places[-1][0]] > SAME_POSITION_MM:
            places.append([])
        places[-1].append(index)
    times = [ref.frame.time_s for ref in refs]
    start_s = min(time for time in times if time is not None) if None not in times else None

    def acquisition_order(index: int) -> tuple[float, ...]:
        image, frame = refs[index].image, refs[index].frame
        time_s = 0 if start_s is None else (frame.time_s or 0) - start_s
        return frame.temporal_index, time_s, frame.acquisition_number, image.instance_number or 0

    for place in places:
        place.sort(key=lambda index: (acquisition_order(index), refs[index].image.sop_uid, refs[index].number))
    keys = [np.array([acquisition_order(index) for index in place]) for place in places]
    slices, ordered = [], []
    for time_index, _, index in sorted(
        (time_index, plane_number, index)
        for plane_number, columns in enumerate(_time_columns(keys))
        for time_index, index in zip(columns, places[plane_number], strict=True)
    ):
        ref, frame = refs[index], refs[index].frame
        info = SliceInfo(
            identity=frame_identity(ref.image.sop_uid, ref.number + 1 if ref.image.enhanced else 0),
            origin_mm=frame.origin_mm,
            position_mm=positions[index],
            thickness_mm=frame.protocol.thickness_mm,
            time_index=time_index,
            time_s=None if start_s is None else round(acquisition_order(index)[1], 4),
            source_identity=frame.source_identity,
            instance_number=ref.number + 1 if len(ref.image.frames) > 1 else ref.image.instance_number,
        )
        slices.append(info)
        ordered.append(ref)
    return Layout(Geometry(plane.shape, plane.spacing_mm, tuple(slices), row, column), tuple(ordered))


def _time_columns(keys: list[np.ndarray]) -> list[list[int]]:
    """The time point of each image. `keys` has (images, the attributes that order them) for each position."""
    count = max(map(len, keys))
    ranks = [list(range(len(own))) for own in keys]
    whole = [number for number, own in enumerate(keys) if len(own) == count]
    telling = np.flatnonzero(np.all(np.concatenate([np.diff(own, axis=0) for own in keys]) > 0, axis=0))
    for attribute in telling if count > 1 else ():
        labels, uses = np.unique(np.concatenate([own[:, attribute] for own in keys]), return_counts=True)
        if uses.min() > len(keys) / 2:  # the positions share them, even if none has them all
            return [np.searchsorted(labels, own[:, attribute]).tolist() for own in keys]
    if len(whole) == len(keys) or not len(telling):
        return ranks
    from scipy.optimize import linear_sum_assignment

    for number in set(range(len(keys))) - set(whole):
        # A position that lacks images takes its columns from the two nearest whole ones, or from the line through them.
        near = sorted(whole, key=lambda other: abs(other - number))[:2]
        guesses = [keys[other][:, telling[0]] for other in near]
        if len(near) == 2:
            guesses.append(guesses[0] + (guesses[1] - guesses[0]) * (number - near[0]) / (near[1] - near[0]))
        costs = [np.square(keys[number][:, telling[0], None] - guess) for guess in guesses]
        best = min(costs, key=lambda cost: cost[linear_sum_assignment(cost)].sum())
        ranks[number] = sorted(linear_sum_assignment(best)[1].tolist())
    return ranks
