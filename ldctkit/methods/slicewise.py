"""Run a torch function on each slice of a chunk, on the working grid."""

from collections.abc import Callable
from typing import TypeVar

from ldctkit.core.threads import map_in_threads, usable_cores
from ldctkit.methods.devices import one_torch_thread
from ldctkit.methods.noisy import NoisyChunk, NoisySlice

T = TypeVar("T")


def each_slice(
    function: Callable[[NoisySlice], T], chunk: NoisyChunk, device: str, *, one_thread: bool = False
) -> list[T]:
    """A thread for each slice beats torch's threads within one.

    On CUDA it lets one slice's copies and preparation overlap another's network. MPS is not safe for threads.
    """
    if device.startswith("cuda") or (device == "cpu" and (one_thread or len(chunk.slices) >= usable_cores())):
        with one_torch_thread():
            return map_in_threads(function, chunk.slices)
    return list(map(function, chunk.slices))
