"""Run a prepared operation over a stack, chunk by chunk."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from ldctkit.errors import LdctkitError
from ldctkit.io.arrays import ArrayStack
from ldctkit.io.operation import Operation, PreparedOperation
from ldctkit.io.stack import Chunk, FloatArray, Stack
from ldctkit.progress import silent


def transform(stack: Stack, prepared: PreparedOperation) -> Iterator[tuple[Chunk, FloatArray]]:
    """Each chunk with its new HU. When memory runs out, it goes on with chunks of half the size."""
    most = len(stack)
    for whole in _read_ahead(stack.chunks()):
        start = 0
        while start < len(whole.indices):
            part = slice(start, start + most)
            chunk = Chunk(whole.indices[part], whole.hu[part], whole.padding[part])
            try:
                hu = prepared.apply(chunk)
            except (MemoryError, RuntimeError) as error:
                if not isinstance(error, MemoryError) and "out of memory" not in str(error):  # CUDA's and MPS's words
                    raise
                if len(chunk.indices) == 1:
                    raise LdctkitError("out of memory on a single slice; try fewer --jobs, or --device cpu") from error
                most = len(chunk.indices) // 2
                continue
            if hu.shape != chunk.hu.shape or not np.isfinite(hu).all():
                raise LdctkitError("the method returned an image of another size, or values that are not finite")
            yield chunk, hu.astype(np.float32, copy=False)
            start += len(chunk.indices)


def transform_array(
    operation: Operation, hu: ArrayLike, spacing_mm: tuple[float, float], slice_step_mm: float
) -> FloatArray:
    """Prepare and run an operation on HU in memory. Padding and values that are not finite come back unchanged."""
    stack = ArrayStack(hu, spacing_mm, slice_step_mm)
    result = stack.values.astype(np.float32, order="C")
    for chunk, new in transform(stack, operation.prepare(stack, silent)):
        np.copyto(result[chunk.indices[0] : chunk.indices[-1] + 1], new, where=~chunk.padding)
    return result.reshape(np.shape(hu))


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    with ThreadPoolExecutor(1, "chunks") as reader:
        coming = reader.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield chunk
