"""Where and when the slices of a stack lie: a grid of time points by positions along z."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Vector = tuple[float, float, float]

SAME_POSITION_MM = 0.01
GAP = -1
_AXIAL_COSINE = np.cos(np.radians(35))  # gantries tilt by up to 30 degrees
_MAX_STEP_OVER_THICKNESS = 1.3  # scanners round both, and a missing slice gives 2


@dataclass(frozen=True)
class SliceInfo:
    identity: str
    """Names this image among all others, such as its SOP Instance UID and frame. It survives re-encoding."""
    origin_mm: Vector
    """The centre of the first pixel, in patient coordinates (LPS)."""
    position_mm: float
    """Distance along the slice normal."""
    thickness_mm: float | None = None
    time_index: int = 0
    """The time point or phase, from 0. A position that lacks an image of one keeps the numbers of the others."""
    time_s: float | None = None
    source_identity: str | None = None
    """The identity of the image that this one was derived from."""
    instance_number: int | None = None
    """As a PACS numbers the image: its InstanceNumber, or in a multi-frame file its frame number."""


@dataclass(frozen=True)
class Geometry:
    shape: tuple[int, int]
    spacing_mm: tuple[float, float]
    """Between rows, then between columns."""
    slices: tuple[SliceInfo, ...]
    """Ordered by time index, then by position. An index is a place in this tuple."""
    row_direction: Vector = (1.0, 0.0, 0.0)
    """The way that a row runs, towards higher column numbers."""
    column_direction: Vector = (0.0, 1.0, 0.0)
    positions_known: bool = True
    """False where the source gives only an order. No two slices are then neighbours."""
    in_patient: bool = True
    """False where the source has no patient coordinates, even if its spacing is known. Only its order pairs it."""

    @property
    def normal(self) -> Vector:
        x, y, z = np.cross(self.row_direction, self.column_direction).tolist()
        return x, y, z

    @property
    def pixel_mm(self) -> float:
        return float(np.sqrt(self.spacing_mm[0] * self.spacing_mm[1]))

    @property
    def is_axial(self) -> bool:
        return bool(abs(self.normal[2]) >= _AXIAL_COSINE)

    @property
    def time_points(self) -> int:
        return len(self.grid)

    @cached_property
    def planes_mm(self) -> NDArray[np.float64]:
        """The distinct positions along z, ascending."""
        planes: list[float] = []
        for position_mm in sorted(info.position_mm for info in self.slices):
            if not planes or position_mm - planes[-1] > SAME_POSITION_MM:
                planes.append(position_mm)
        return np.array(planes)

    @cached_property
    def planes(self) -> NDArray[np.intp]:
        """For each slice, its place in `planes_mm`."""
        return np.searchsorted(self.planes_mm, [info.position_mm for info in self.slices], side="right") - 1

    @cached_property
    def grid(self) -> NDArray[np.intp]:
        """(time points, planes): the index of each slice, or `GAP` where the image is missing."""
        times = [info.time_index for info in self.slices]
        grid = np.full((1 + max(times), len(self.planes_mm)), GAP)
        grid[times, self.planes] = np.arange(len(times))
        return grid

    def thickness_mm(self, index: int) -> float | None:
        """As the source gives it, or else the usual step. None for a lone slice that gives none."""
        return self.slices[index].thickness_mm or self._usual_step_mm

    def next_along_z(self, index: int, direction: int) -> int | None:
        """The slice of the same time point that touches this one, below it (-1) or above it (1)."""
        own, other = self.slices[index], index + direction
        if not (self.positions_known and 0 <= other < len(self.slices)):
            return None
        step_mm = abs(self.slices[other].position_mm - own.position_mm)
        thickness_mm = ((self.thickness_mm(index) or 0) + (self.thickness_mm(other) or 0)) / 2
        touches = SAME_POSITION_MM < step_mm <= _MAX_STEP_OVER_THICKNESS * thickness_mm
        return other if touches and self.slices[other].time_index == own.time_index else None

    def along_z(self, index: int, reach_mm: float) -> list[int]:
        """The other slices within this distance that no gap parts from this one, in order."""
        found = []
        for direction in (-1, 1):
            other = self.next_along_z(index, direction)
            while other is not None:
                if abs(self.slices[other].position_mm - self.slices[index].position_mm) > reach_mm + SAME_POSITION_MM:
                    break
                found.append(other)
                other = self.next_along_z(other, direction)
        return sorted(found)

    def offset_px(self, index: int, other: int) -> tuple[int, int]:
        """How many rows and columns further on another slice starts, as it does under a tilted gantry."""
        travel_mm = np.subtract(self.slices[other].origin_mm, self.slices[index].origin_mm)
        down_mm, across_mm = float(travel_mm @ self.column_direction), float(travel_mm @ self.row_direction)
        return round(down_mm / self.spacing_mm[0]), round(across_mm / self.spacing_mm[1])

    def along_time(self, index: int, time_points: int) -> list[int]:
        """The other images of this position that are at most so many time points away, in order."""
        time_index = self.slices[index].time_index
        column = self.grid[max(0, time_index - time_points) : time_index + time_points + 1, self.planes[index]]
        return [other for other in column.tolist() if other not in (GAP, index)]

    @cached_property
    def _usual_step_mm(self) -> float | None:
        steps_mm = np.sort(np.diff(self.planes_mm))
        return float(steps_mm[(len(steps_mm) - 1) // 2]) if len(steps_mm) else None
