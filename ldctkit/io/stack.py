"""A stack: slices along z, with time or phase as a second axis, read on demand in Hounsfield units."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float32]
BoolArray = NDArray[np.bool_]
Vector = tuple[float, float, float]

AIR_HU = -1000.0
CHUNK_PIXELS = 8 * 512 * 512
_AXIAL_COSINE = np.cos(np.radians(35))  # gantries tilt by up to 30 degrees
LEAST_SIDE, MOST_SIDE = 16, 2048
MOST_FILE_PIXELS = 2**30
SAME_POSITION_MM = 0.01


def matrix_problem(rows: int, columns: int, slices_in_file: int = 1) -> str | None:
    """Why images of this size are refused, if they are."""
    if not (LEAST_SIDE <= rows <= MOST_SIDE and LEAST_SIDE <= columns <= MOST_SIDE):
        return f"the matrix is {rows} x {columns}, and each side must be from {LEAST_SIDE} to {MOST_SIDE}"
    if not 0 < rows * columns * slices_in_file <= MOST_FILE_PIXELS:
        return f"it claims {slices_in_file} slices, and one file may hold 1 to {MOST_FILE_PIXELS // (rows * columns)}"
    return None


def spread_over(total: int, count: int) -> list[int]:
    """The middles of `count` equal parts of `range(total)`."""
    return [(2 * part + 1) * total // (2 * count) for part in range(count)]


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
    """Counts the images at one position, from 0."""
    time_s: float | None = None
    source_identity: str | None = None
    """The identity of the image that this one was derived from."""


@dataclass(frozen=True)
class Geometry:
    shape: tuple[int, int]
    spacing_mm: tuple[float, float]
    """Between rows, then between columns."""
    slices: tuple[SliceInfo, ...]
    """Ordered by time index, then by position."""
    row_direction: Vector = (1.0, 0.0, 0.0)
    """The way that a row runs, towards higher column numbers."""
    column_direction: Vector = (0.0, 1.0, 0.0)

    @property
    def normal(self) -> Vector:
        x, y, z = np.cross(self.row_direction, self.column_direction).tolist()
        return x, y, z

    @property
    def is_axial(self) -> bool:
        return bool(abs(self.normal[2]) >= _AXIAL_COSINE)

    @property
    def time_points(self) -> int:
        return 1 + max(info.time_index for info in self.slices)


@dataclass(frozen=True)
class Chunk:
    indices: tuple[int, ...]
    """Where these slices stand in their stack."""
    hu: FloatArray
    """(slices, rows, columns), finite, with padding filled as air."""
    padding: BoolArray
    """Same shape; true outside the reconstructed field of view."""


class Stack(ABC):
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.geometry.slices)

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Chunk:
        """Decode the slices at these places in `geometry.slices`."""

    def sample(self, most: int) -> Chunk:
        """Up to `most` slices from all over the stack; fewer where they are larger than 512 x 512."""
        pixels = self.geometry.shape[0] * self.geometry.shape[1]
        count = min(len(self), most, max(1, most * 512 * 512 // pixels))
        return self.read(spread_over(len(self), count))

    def chunks(self, pixels: int = CHUNK_PIXELS) -> Iterator[Chunk]:
        """The whole stack in order, in pieces of about this many pixels."""
        size = max(1, pixels // (self.geometry.shape[0] * self.geometry.shape[1]))
        for start in range(0, len(self), size):
            yield self.read(range(start, min(start + size, len(self))))
