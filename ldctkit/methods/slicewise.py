"""Run a torch function on each slice of a chunk, on a coarser grid where the noise allows."""

from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.nn import functional

from ldctkit.io.cores import map_in_threads, usable_cores
from ldctkit.io.stack import BoolArray, Chunk, FloatArray
from ldctkit.methods.devices import one_torch_thread


def each_slice(
    function: Callable[[int, FloatArray, BoolArray], FloatArray], chunk: Chunk, device: str, *, one_thread: bool = False
) -> FloatArray:
    """`function` takes a slice's index, HU and padding. A thread for each slice beats torch's threads within one."""
    columns = chunk.indices, chunk.hu, chunk.padding
    if device == "cpu" and (one_thread or len(chunk.indices) >= usable_cores()):
        with one_torch_thread():
            return np.stack(map_in_threads(function, *columns))
    return np.stack(list(map(function, *columns)))


def enlarged(images: Tensor, coarseness: int, shape: tuple[int, ...]) -> Tensor:
    """Undo `images[..., ::coarseness, ::coarseness]` for (images, 1, rows, columns), by cubic interpolation."""
    if coarseness == 1:
        return images
    size = [side * coarseness + 1 for side in images.shape[-2:]]
    extended = functional.pad(images.float(), (0, 1, 0, 1), mode="replicate")
    return functional.interpolate(extended, size, mode="bicubic", align_corners=True)[..., : shape[-2], : shape[-1]]
