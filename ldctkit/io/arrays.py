"""A stack over an array of HU that is already in memory."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.geometry import Geometry, SliceInfo
from ldctkit.core.stack import Chunk, FloatArray, Stack, matrix_problem
from ldctkit.core.transform import Transform
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.options import ASSUMED_PIXEL_MM, ReadOptions
from ldctkit.io.padding import chunk_from_values, find_fills
from ldctkit.io.values import IDENTITY, JUDGED_SLICES, Rescale, rescale_for, rescaled


class ArrayStack(Stack):
    """`hu` is (rows, columns), (z, rows, columns) or (time, z, rows, columns). It is never modified.

    Without a step between them, no two slices are neighbours.
    """

    rescale = IDENTITY

    def __init__(
        self,
        hu: ArrayLike,
        spacing_mm: tuple[float, float] = (0.7, 0.7),
        slice_step_mm: float | None = 1.0,
        times_s: Sequence[float] | None = None,
    ) -> None:
        array = np.asarray(hu)
        if array.ndim not in (2, 3, 4) or array.size == 0 or array.dtype.kind not in "iuf":
            raise UsageError(f"expected HU as numbers with 2, 3 or 4 axes, not {array.dtype} of shape {array.shape}")
        time_points, depth, rows, columns = (1, 1, *array.shape)[-4:]
        if problem := matrix_problem(rows, columns):
            raise UsageError(f"{problem}; the last two axes must be rows and columns")
        step_mm = 1.0 if slice_step_mm is None else slice_step_mm
        if not all(0 < step < np.inf for step in (*spacing_mm, step_mm)):
            raise UsageError("the spacing of pixels and slices must be positive")
        if times_s is not None and len(times_s) != time_points:
            raise UsageError(f"{len(times_s)} times were given for {time_points} time points")
        self.values = array.reshape(-1, rows, columns)
        slices = (
            SliceInfo(
                identity=f"{hashlib.sha256(image.astype(np.float32, order='C').data).hexdigest()[:32]}#{index}",
                origin_mm=(0.0, 0.0, index % depth * step_mm),
                position_mm=index % depth * step_mm,
                thickness_mm=slice_step_mm,
                time_index=index // depth,
                time_s=None if times_s is None else float(times_s[index // depth]),
            )
            for index, image in enumerate(self.values)
        )
        pixel_mm = float(spacing_mm[0]), float(spacing_mm[1])
        is_spaced = slice_step_mm is not None
        self.geometry = Geometry((rows, columns), pixel_mm, tuple(slices), positions_known=is_spaced, in_patient=False)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        return chunk_from_values(indices, rescaled(self.values[list(indices)], self.rescale), self._fills_hu)

    @cached_property
    def _fills_hu(self) -> tuple[float, ...]:
        return find_fills(rescaled(self.values[self.sample_indices(2 * JUDGED_SLICES)], self.rescale))


def stack_of_array(
    values: ArrayLike,
    spacing_mm: Sequence[float] = (ASSUMED_PIXEL_MM, ASSUMED_PIXEL_MM),
    slice_step_mm: float | None = None,
    rescale: Rescale | None = None,
) -> ArrayStack:
    """A user's array, once its values have been judged. A third value in `spacing_mm` is the step between slices."""
    if np.shape(spacing_mm) not in ((2,), (3,)):
        raise UsageError("`spacing_mm` takes the distances between rows and between columns, and may add that along z")
    if len(spacing_mm) == 3 and slice_step_mm is None:
        slice_step_mm = spacing_mm[2]
    stack = ArrayStack(values, (spacing_mm[0], spacing_mm[1]), slice_step_mm)
    given = ReadOptions(rescale=rescale).rescale
    try:
        stack.rescale = rescale_for(stack.values[stack.sample_indices(JUDGED_SLICES)], given, "array")
    except LdctkitError as error:
        raise UsageError(f"the array: {error}") from error
    return stack


def transform_array(
    transform: Transform,
    hu: ArrayLike,
    spacing_mm: Sequence[float],
    slice_step_mm: float | None,
    rescale: Rescale | None = None,
) -> FloatArray:
    """Run a transform on an array, and keep its encoding. Padding and values that are not finite stay unchanged."""
    stack = stack_of_array(hu, spacing_mm, slice_step_mm, rescale)
    result, (slope, intercept) = stack.values.astype(np.float32, order="C"), stack.rescale
    for chunk, output in TransformedStack.of(stack, transform).outputs():
        for index, new, padding in zip(chunk.indices, output.hu, chunk.padding, strict=True):
            np.copyto(result[index], (new - intercept) / slope, where=~padding)
    return result.reshape(np.shape(hu))
