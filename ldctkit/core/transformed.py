"""A stack that is computed on demand from another, so that transforms chain with no files between."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ldctkit.core.errors import LdctkitError, is_out_of_memory
from ldctkit.core.geometry import GAP
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import CHUNK_PIXELS, BoolArray, Chunk, FloatArray, Stack
from ldctkit.core.threads import read_ahead, usable_cores
from ldctkit.core.transform import Output, Preparable, PreparedTransform, checked_output

_MAX_CHUNKS_AT_ONCE = 4  # on many cores, so that each has two slices


class TransformedStack(Stack):
    def __init__(self, source: Stack, prepared: PreparedTransform) -> None:
        self.source, self.prepared, self.geometry = source, prepared, source.geometry

    @classmethod
    def of(cls, source: Stack, transform: Preparable, progress: Progress = silent) -> "TransformedStack":
        return cls(source, transform.prepare(source, progress))

    def outputs(
        self, indices: Sequence[int] | None = None, pixels: int | None = None
    ) -> Iterator[tuple[Chunk, Output]]:
        """Chunks of the source, each with what the transform makes of it. By default the whole stack, in any order.

        When memory runs out, it goes on with chunks of half the size.
        """
        size = self.chunk_size(pixels or CHUNK_PIXELS * min(-(-usable_cores() // 4), _MAX_CHUNKS_AT_ONCE))
        if indices is None and self.prepared.record.reach.time_points:
            pieces = self._by_position(size)
            size = max(map(len, pieces))
        else:
            wanted = tuple(range(len(self)) if indices is None else indices)
            pieces = [wanted[start : start + size] for start in range(0, len(wanted), size)]
        for whole in read_ahead(self.with_neighbours(pieces)):
            start = 0
            while start < len(whole.indices):
                chunk = _part(whole, slice(start, start + size))
                try:
                    output = checked_output(self.prepared, chunk)
                except (MemoryError, RuntimeError) as error:
                    if not is_out_of_memory(error):
                        raise
                    if len(chunk.indices) == 1:
                        message = "out of memory on a single slice; try fewer `jobs`, or `device='cpu'`"
                        raise LdctkitError(message) from error
                    traceback.clear_frames(error.__traceback__)  # they hold the tensors of the failed attempt
                    size = len(chunk.indices) // 2
                    continue
                yield replace(chunk, neighbours=None), output  # a sink may hold it for a while
                start += len(chunk.indices)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        shape, done = (len(indices), *self.geometry.shape), 0
        hu, padding = np.empty(shape, np.float32), np.empty(shape, bool)
        for chunk, output in self.outputs(indices):
            part = slice(done, done := done + len(chunk.indices))
            hu[part], padding[part] = np.where(chunk.padding, chunk.hu, output.hu), chunk.padding
        return Chunk(indices, hu, padding)

    def _by_position(self, size: int) -> list[tuple[int, ...]]:
        """Pieces that keep the time points of a position together, so that each image is read and worked on once."""
        length = self.prepared.record.reach.time_points + 1
        pieces: list[tuple[int, ...]] = [()]
        for start in range(0, self.geometry.time_points, length):
            for column in self.geometry.grid[start : start + length].T:
                run = tuple(column[column != GAP].tolist())
                if pieces[-1] and len(pieces[-1] + run) > size:
                    pieces.append(())
                pieces[-1] += run
        return [piece for piece in pieces if piece]

    def with_neighbours(self, pieces: Sequence[tuple[int, ...]]) -> Iterator[Chunk]:
        """What the transform is given for these slices. Those that the next chunk needs too are not read again."""
        held: dict[int, tuple[FloatArray, BoolArray]] = {}
        reach = self.prepared.record.reach
        for own in pieces:
            others = tuple(sorted({other for index in own for other in reach.around(index, self.geometry)} - {*own}))
            if not others and held.keys().isdisjoint(own):
                yield self.source.read(own)
                continue
            held = {index: held[index] for index in own + others if index in held}
            if missing := sorted({*own, *others} - held.keys()):
                new = self.source.read(missing)
                held.update(zip(missing, zip(new.hu, new.padding, strict=True), strict=True))
            yield Chunk(own, *_stacked(held, own), Chunk(others, *_stacked(held, others)) if others else None)


def _stacked(held: dict[int, tuple[FloatArray, BoolArray]], indices: tuple[int, ...]) -> tuple[FloatArray, BoolArray]:
    return np.stack([held[index][0] for index in indices]), np.stack([held[index][1] for index in indices])


def _part(whole: Chunk, part: slice) -> Chunk:
    if len(whole.indices[part]) == len(whole.indices):
        return whole
    return Chunk(whole.indices[part], whole.hu[part], whole.padding[part], whole)
