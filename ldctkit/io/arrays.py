"""A stack over an array of HU that is already in memory."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ldctkit.core.errors import UsageError
from ldctkit.core.geometry import Geometry, SliceInfo
from ldctkit.core.stack import Chunk, FloatArray, Stack, matrix_problem
from ldctkit.core.transform import Transform
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.padding import chunk_from_values


class ArrayStack(Stack):
    """`hu` is (rows, columns), (z, rows, columns) or (time, z, rows, columns). It is never modified."""

    def __init__(
        self,
        hu: ArrayLike,
        spacing_mm: tuple[float, float] = (0.7, 0.7),
        slice_step_mm: float = 1.0,
        times_s: Sequence[float] | None = None,
    ) -> None:
        array = np.asarray(hu)
        if array.ndim not in (2, 3, 4) or array.size == 0 or array.dtype.kind not in "iuf":
            raise UsageError(f"expected HU as numbers with 2, 3 or 4 axes, not {array.dtype} of shape {array.shape}")
        time_points, depth, rows, columns = (1, 1, *array.shape)[-4:]
        if problem := matrix_problem(rows, columns):
            raise UsageError(f"{problem}; the last two axes must be rows and columns")
        if not all(0 < step < np.inf for step in (*spacing_mm, slice_step_mm)):
            raise UsageError("the spacing of pixels and slices must be positive")
        if times_s is not None and len(times_s) != time_points:
            raise UsageError(f"{len(times_s)} times were given for {time_points} time points")
        self.values = array.reshape(-1, rows, columns)
        slices = (
            SliceInfo(
                identity=f"{hashlib.sha256(image.astype(np.float32, order='C').data).hexdigest()[:32]}#{index}",
                origin_mm=(0.0, 0.0, index % depth * slice_step_mm),
                position_mm=index % depth * slice_step_mm,
                thickness_mm=slice_step_mm,
                time_index=index // depth,
                time_s=None if times_s is None else float(times_s[index // depth]),
            )
            for index, image in enumerate(self.values)
        )
        self.geometry = Geometry((rows, columns), (float(spacing_mm[0]), float(spacing_mm[1])), tuple(slices))

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        return chunk_from_values(indices, self.values[list(indices)])


def transform_array(
    transform: Transform, hu: ArrayLike, spacing_mm: tuple[float, float], slice_step_mm: float
) -> FloatArray:
    """Run a transform on HU in memory. Padding and values that are not finite come back unchanged."""
    stack = ArrayStack(hu, spacing_mm, slice_step_mm)
    result = stack.values.astype(np.float32, order="C")
    for chunk, output in TransformedStack.of(stack, transform).outputs():
        for index, new, padding in zip(chunk.indices, output.hu, chunk.padding, strict=True):
            np.copyto(result[index], new, where=~padding)
    return result.reshape(np.shape(hu))
