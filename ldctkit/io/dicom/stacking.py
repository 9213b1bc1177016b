"""Sort the frames of one series into stacks, by position and time."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ldctkit.core.geometry import SAME_POSITION_MM, Geometry, SliceInfo, Vector
from ldctkit.io.dicom.header import FrameHeader, ImageFile, Plane, frame_identity
from ldctkit.io.options import ASSUMED_PIXEL_MM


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


def lay_out(images: Iterable[ImageFile], spacing_mm: tuple[float, float, float] | None) -> tuple[Layout, ...]:
    """The stacks, largest first. `spacing_mm` is the user's, for what the headers lack."""
    by_plane: dict[Plane, list[FrameRef]] = {}
    for image in images:
        for number, frame in enumerate(image.frames):
            by_plane.setdefault(frame.plane, []).append(FrameRef(image, number))
    merged: dict[Plane, list[FrameRef]] = {}
    for plane in sorted(by_plane):
        alike = next((known for known in merged if _differ_by_rounding(known, plane)), plane)
        merged.setdefault(alike, []).extend(by_plane[plane])
    by_size = sorted(merged.items(), key=lambda item: -len(item[1]))
    return tuple(_layout(plane, refs, spacing_mm) for plane, refs in by_size)


def has_positions(refs: Sequence[FrameRef]) -> bool:
    """Writers that know no position put every slice at the origin. Time points there would differ in their times."""
    frames = [ref.frame for ref in refs]
    if not all(frame.origin_mm and frame.plane.orientation for frame in frames):
        return False
    moments = {(frame.temporal_index, frame.time_s, frame.acquisition_number) for frame in frames}
    return any(any(frame.origin_mm) for frame in frames) or len(moments) == len(frames)


def _differ_by_rounding(first: Plane, second: Plane) -> bool:
    sizes = [(plane.shape, len(plane.spacing_mm), len(plane.orientation)) for plane in (first, second)]
    return (
        (first.frame_of_reference, sizes[0]) == (second.frame_of_reference, sizes[1])
        and all(math.isclose(a, b, rel_tol=1e-4) for a, b in zip(first.spacing_mm, second.spacing_mm, strict=True))
        and all(abs(a - b) <= 1e-3 for a, b in zip(first.orientation, second.orientation, strict=True))
    )


def _numbered_places(refs: list[FrameRef]) -> np.ndarray:
    """For images without positions: where each stands by its InstanceNumber, or else by its file's name."""
    numbers = np.array([ref.image.instance_number or 0 for ref in refs])
    if len(np.unique(numbers)) == len(refs) > 1:
        return (numbers - numbers.min()) / np.diff(np.sort(numbers)).min()
    names = [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), ref.image.location.name) for ref in refs]
    return np.argsort(sorted(range(len(refs)), key=lambda index: (numbers[index], names[index], refs[index].number)))


def _layout(plane: Plane, refs: list[FrameRef], given_mm: tuple[float, float, float] | None) -> Layout:
    row, column = (_vector(part) for part in np.reshape(plane.orientation or (1, 0, 0, 0, 1, 0), (2, 3)))
    normal = np.cross(row, column) / np.linalg.norm(np.cross(row, column))
    is_placed = has_positions(refs)
    if is_placed:
        origins = np.array([ref.frame.origin_mm for ref in refs])
    else:
        origins = np.outer(_numbered_places(refs) * (given_mm[2] if given_mm else 1.0), normal)
    positions = (origins @ normal).tolist()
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
        place.sort(key=lambda index: (acquisition_order(index), refs[index].image.identity, refs[index].number))
    keys = [np.array([acquisition_order(index) for index in place]) for place in places]
    slices, ordered = [], []
    for time_index, _, index in sorted(
        (time_index, plane_number, index)
        for plane_number, columns in enumerate(_time_columns(keys))
        for time_index, index in zip(columns, places[plane_number], strict=True)
    ):
        ref, frame = refs[index], refs[index].frame
        info = SliceInfo(
            identity=frame_identity(
                ref.image.identity, ref.number + 1 if ref.image.enhanced or len(ref.image.frames) > 1 else 0
            ),
            origin_mm=_vector(origins[index]),
            position_mm=positions[index],
            thickness_mm=frame.protocol.thickness_mm,
            time_index=time_index,
            time_s=None if start_s is None else round(acquisition_order(index)[1], 4),
            source_identity=frame.source_identity,
            instance_number=ref.number + 1 if len(ref.image.frames) > 1 else ref.image.instance_number,
        )
        slices.append(info)
        ordered.append(ref)
    row_mm, column_mm = (plane.spacing_mm or given_mm or (ASSUMED_PIXEL_MM, ASSUMED_PIXEL_MM))[:2]
    geometry = Geometry(
        plane.shape, (row_mm, column_mm), tuple(slices), row, column, is_placed or bool(given_mm), is_placed
    )
    return Layout(geometry, tuple(ordered))


def _vector(values: np.ndarray) -> Vector:
    x, y, z = values.astype(float).tolist()
    return x, y, z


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
