"""A stack that keeps what it has read, for work that returns to the same few slices."""

import threading

import numpy as np

from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack

_MAX_PIXELS = 128 * 512 * 512


class RememberedStack(Stack):
    """Its memory is bounded: the slices that were used longest ago are dropped."""

    def __init__(self, source: Stack) -> None:
        self.source, self.geometry = source, source.geometry
        self._slices: dict[int, tuple[FloatArray, BoolArray]] = {}
        self._lock = threading.Lock()

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        with self._lock:
            if missing := sorted(set(indices) - self._slices.keys()):
                new = self.source.read(missing)
                for index in missing:
                    hu, padding = new.at(index)
                    self._slices[index] = hu.copy(), padding.copy()  # a view would keep the whole chunk alive
            for index in indices:
                self._slices[index] = self._slices.pop(index)
            images, paddings = zip(*(self._slices[index] for index in indices), strict=True)
            for index in list(self._slices)[: -self.chunk_size(_MAX_PIXELS)]:
                del self._slices[index]
        return Chunk(indices, np.stack(images), np.stack(paddings))
