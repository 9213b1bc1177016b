"""Run a torch function on each slice of a chunk, on a coarser grid where the noise allows."""

from collections.abc import Callable
from typing import TypeVar

from torch import Tensor
from torch.nn import functional

from ldctkit.core.stack import BoolArray, Chunk, FloatArray
from ldctkit.core.threads import map_in_threads, usable_cores
from ldctkit.methods.devices import one_torch_thread

T = TypeVar("T")


def each_slice(
    function: Callable[[int, FloatArray, BoolArray], T], chunk: Chunk, device: str, *, one_thread: bool = False
) -> list[T]:
    """`function` takes a slice's index, HU and padding. A thread for each slice beats torch's threads within one."""
    columns = chunk.indices, chunk.hu, chunk.padding
    if device == "cpu" and (one_thread or len(chunk.indices) >= usable_cores()):
        with one_torch_thread():
            return map_in_threads(function, *columns)
    return list(map(function, *columns))


def enlarged(images: Tensor, downsampling: int, shape: tuple[int, ...]) -> Tensor:
    """Undo `images[..., ::downsampling, ::downsampling]` for (images, 1, rows, columns), by cubic interpolation."""
    if downsampling == 1:
        return images
    size = [side * downsampling + 1 for side in images.shape[-2:]]
    extended = functional.pad(images.float(), (0, 1, 0, 1), mode="replicate")
    return functional.interpolate(extended, size, mode="bicubic", align_corners=True)[..., : shape[-2], : shape[-1]]
