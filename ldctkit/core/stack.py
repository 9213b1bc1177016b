"""A stack: slices on a grid of time by z, read on demand in Hounsfield units."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.geometry import GAP, Geometry

FloatArray = NDArray[np.float32]
BoolArray = NDArray[np.bool_]

AIR_HU = -1000.0
CHUNK_PIXELS = 8 * 512 * 512
MIN_SIDE, MAX_SIDE = 16, 2048
MAX_FILE_PIXELS = 2**30
_GOLDEN_SHARE = (5**0.5 - 1) / 2  # its multiples spread evenly over 0..1, and fall into no period


def matrix_problem(rows: int, columns: int, slices_in_file: int = 1) -> str | None:
    """Why images of this size are refused, if they are."""
    if not (MIN_SIDE <= rows <= MAX_SIDE and MIN_SIDE <= columns <= MAX_SIDE):
        return f"the matrix is {rows} x {columns}, and each side must be from {MIN_SIDE} to {MAX_SIDE}"
    if not 0 < rows * columns * slices_in_file <= MAX_FILE_PIXELS:
        return f"it claims {slices_in_file} slices, and one file may hold 1 to {MAX_FILE_PIXELS // (rows * columns)}"
    return None


def spread_over(total: int, count: int) -> list[int]:
    """The middles of `count` equal parts of `range(total)`."""
    return [(2 * part + 1) * total // (2 * count) for part in range(count)]


@dataclass(frozen=True)
class Chunk:
    indices: tuple[int, ...]
    """Where these slices stand in their stack."""
    hu: FloatArray
    """(slices, rows, columns), finite, with padding filled as air."""
    padding: BoolArray
    """Same shape; true outside the reconstructed field of view."""
    neighbours: "Chunk | None" = None
    """The further slices that a transform asked for with its `Reach`."""

    def at(self, index: int) -> tuple[FloatArray, BoolArray]:
        """The HU and padding of one of these slices or of their neighbours, by its index in the stack."""
        if self.neighbours is not None and index not in self.indices:
            return self.neighbours.at(index)
        place = self.indices.index(index)
        return self.hu[place], self.padding[place]


class Stack(ABC):
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.geometry.slices)

    def read(self, indices: Sequence[int] | None = None) -> Chunk:
        """The slices at these places in `geometry.slices`; by default, all."""
        return self._read(tuple(range(len(self)) if indices is None else map(int, indices)))

    @abstractmethod
    def _read(self, indices: tuple[int, ...]) -> Chunk: ...

    def sample(self, max_slices: int) -> Chunk:
        """Slices from all over both axes; fewer where they are larger than 512 x 512."""
        return self.read(self.sample_indices(max_slices))

    def sample_indices(self, max_slices: int) -> list[int]:
        """Those that `sample` reads, ascending."""
        count, grid = self.sample_size(max_slices), self.geometry.grid
        if count == len(self):
            return list(range(count))
        indices = []
        for turn, (plane, picks) in enumerate(Counter(spread_over(grid.shape[1], count)).items()):
            images = grid[:, plane][grid[:, plane] != GAP]
            images = np.roll(images, int(turn * _GOLDEN_SHARE % 1 * len(images)))
            indices += images[spread_over(len(images), min(picks, len(images)))].tolist()
        return sorted(indices)

    def sample_size(self, max_slices: int) -> int:
        rows, columns = self.geometry.shape
        return min(len(self), max_slices, max(1, max_slices * 512 * 512 // (rows * columns)))

    def chunk_size(self, pixels: int = CHUNK_PIXELS) -> int:
        return max(1, pixels // (self.geometry.shape[0] * self.geometry.shape[1]))

    def chunks(self, pixels: int = CHUNK_PIXELS) -> Iterator[Chunk]:
        """The whole stack in order, in pieces of about this many pixels."""
        size = self.chunk_size(pixels)
        for start in range(0, len(self), size):
            yield self.read(range(start, min(start + size, len(self))))
