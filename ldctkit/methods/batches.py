"""Keep slices on a GPU through the whole pipeline, several at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.core.threads import map_in_threads
from ldctkit.methods.noisy import NoisySlice
from ldctkit.physics.images import Images

Upload = Callable[[np.ndarray], Images]
_CUDA_STREAMS = 2


class BatchedMethod(ABC):
    """A prepared method that can denoise a batch where it lies. Any other is handed arrays, through `apply`."""

    @property
    @abstractmethod
    def batch_device(self) -> str | None:
        """None where this request must go through `apply`."""

    @abstractmethod
    def denoise(self, slices: NoisySlice) -> Images:
        """Of one slice, or of a batch."""


def takes_batches(device: str) -> bool:
    """On the CPU, a thread for each slice is faster."""
    return device != "cpu"


def in_batches(
    work: Callable[[range, Upload], FloatArray], indices: Sequence[int], size: int, device: str
) -> FloatArray:
    """`work` takes slices that follow each other to the device, and returns their results.

    On CUDA, two threads have a stream each, so that one copies and prepares while the other computes. MPS is not safe
    for threads.
    """
    import torch

    batches, upload = _cut(indices, size), partial(torch.as_tensor, device=device)
    lanes = _CUDA_STREAMS if device.startswith("cuda") else 1

    def run(lane: int) -> list[FloatArray]:
        with _own_stream(device, lane), torch.inference_mode():
            return [work(batch, upload) for batch in batches[lane::lanes]]

    results = map_in_threads(run, range(lanes))
    return np.concatenate([results[number % lanes][number // lanes] for number in range(len(batches))])


def _cut(indices: Sequence[int], size: int) -> list[range]:
    """At multiples of `size`, whatever the chunk, because a library may round batches of another size differently."""
    runs = [list(run) for _, run in groupby(enumerate(indices), lambda pair: (pair[1] - pair[0], pair[1] // size))]
    return [range(run[0][1], run[-1][1] + 1) for run in runs]


def _own_stream(device: str, lane: int) -> AbstractContextManager[Any]:
    import torch

    return torch.cuda.stream(_stream(device, lane)) if device.startswith("cuda") else nullcontext()


@cache
def _stream(device: str, lane: int) -> Any:
    """Always the same ones, because torch keeps freed memory for the stream that used it."""
    import torch

    return torch.cuda.Stream(device)
