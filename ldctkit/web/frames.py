"""HU on their way to the browser, as 16-bit counts of a step. viewer/sources.js reads them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import UsageError
from ldctkit.core.geometry import GAP
from ldctkit.core.stack import FloatArray, Stack
from ldctkit.core.threads import map_in_threads
from ldctkit.web.scene import plane_shifts

_NO_VALUE, _MAX_COUNT = -(2**15), 2**15 - 1
_FINEST_STEP_HU = 1 / 8
_MAX_VOLUME_PIXELS = 2**29  # 1 GiB, or two series of 1,024 slices of 512 x 512


class Frame(NamedTuple):
    """One image. Whole HU, which nearly all DICOM holds, are exact."""

    step_hu: float
    counts: NDArray[np.int16]

    @classmethod
    def of(cls, hu: FloatArray) -> "Frame":
        """NaN stands for padding."""
        values = np.nan_to_num(hu)
        step_hu = 1.0 if np.array_equal(values, np.rint(values)) else _FINEST_STEP_HU
        extreme_hu = float(np.abs(values).max())
        while extreme_hu > step_hu * _MAX_COUNT:
            step_hu *= 2
        return cls(step_hu, np.where(np.isnan(hu), _NO_VALUE, np.rint(values / step_hu)).astype("<i2"))

    @classmethod
    def read(cls, stack: Stack, index: int) -> "Frame":
        chunk = stack.read([index])
        return cls.of(np.where(chunk.padding[0], np.nan, chunk.hu[0]))

    def __bytes__(self) -> bytes:
        return np.array(self.step_hu, "<f4").tobytes() + self.counts.tobytes()


class Frames:
    """Reads slices on demand. Those that a coronal or sagittal view has needed stay in memory."""

    def __init__(self) -> None:
        self._volume = lru_cache(2)(self._read_volume)  # the viewer shows at most two scans at once

    @staticmethod
    def fit_in_memory(stacks: Sequence[Stack]) -> bool:
        (rows, columns), planes = stacks[0].geometry.shape, len(stacks[0].geometry.planes_mm)
        return min(2, len(stacks)) * planes * rows * columns <= _MAX_VOLUME_PIXELS

    @staticmethod
    def slice(stack: Stack, index: int) -> Frame:
        if not 0 <= index < len(stack):
            raise UsageError("the series has no such slice")
        return Frame.read(stack, index)

    def cut(self, stack: Stack, time: int, along_row: bool, line: int) -> Frame:
        """One row, or one column, of each plane. `line` is its number in the middle plane."""
        geometry = stack.geometry
        if not (0 <= time < geometry.time_points and self.fit_in_memory([stack])):
            raise UsageError("the series has no such view")
        lines = line - plane_shifts(geometry)[:, 1 if along_row else 0]
        hu = np.full((len(lines), geometry.shape[1 if along_row else 0]), np.nan, np.float32)
        for plane, frame in enumerate(self._volume(stack, time)):
            if frame and 0 <= lines[plane] < geometry.shape[0 if along_row else 1]:
                counts = frame.counts[lines[plane]] if along_row else frame.counts[:, lines[plane]]
                hu[plane] = np.where(counts == _NO_VALUE, np.nan, counts * frame.step_hu)
        return Frame.of(hu)

    @staticmethod
    def _read_volume(stack: Stack, time: int) -> list[Frame | None]:
        indices = stack.geometry.grid[time].tolist()
        return map_in_threads(lambda index: None if index == GAP else Frame.read(stack, index), indices)
