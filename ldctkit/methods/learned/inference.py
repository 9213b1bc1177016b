"""Run a trained network over slices."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ldctkit.core.progress import Progress
from ldctkit.core.stack import AIR_HU, FloatArray
from ldctkit.core.transform import Record
from ldctkit.methods.devices import cpu_has_bfloat16
from ldctkit.methods.learned.network import BRIGHTEST_HU, DARKEST_HU, Context, DenoisingNetwork
from ldctkit.methods.learned.options import NetworkOptions
from ldctkit.methods.learned.storage import MAIN_NETWORK, stored_network
from ldctkit.methods.noisy import NoisyChunk, NoisySlice, NoisyStack
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.safeguards import NOISE_LEFT
from ldctkit.methods.slicewise import each_slice
from ldctkit.physics.filters import gaussian, reduced, resized
from ldctkit.physics.local_noise import CELL
from ldctkit.physics.stack_noise import MIN_NOISE_HU, StackNoise
from ldctkit.weights.model_file import load_model

_ABOVE_AIR_HU, _ABOVE_AIR_SDS = (60.0, 300.0), 6.0
_MARGIN_PX = 8
_BOX_STEP_PX = 32  # torch tunes its convolutions anew for each size
_AIR_BLUR_PX = 2.0


class NetworkRunner:
    def __init__(self, network: DenoisingNetwork, runtime: Runtime, options: NetworkOptions) -> None:
        device = runtime.device
        network.eval().requires_grad_(False).prepare_for_inference()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = device
        self._as_published = runtime.as_published
        # A published network sees whole HU values, which bfloat16 would round by several HU.
        is_allowed = options.precision == "auto" and not network.is_published
        self._bfloat16 = is_allowed and device == "cpu" and cpu_has_bfloat16()

    @property
    def precision(self) -> str:
        return "bfloat16" if self._bfloat16 else "float32"

    def denoise(self, one: NoisySlice, noise: StackNoise) -> FloatArray:
        """One slice at a time, so that no pixel depends on the chunking. Empty air needs no network, only a blur."""
        if not noise.is_present or one.noise.typical_hu < MIN_NOISE_HU:
            return one.hu
        if self._as_published:
            return self._denoise_whole(one, noise)
        hu = reduced(one.hu, noise.downsampling).clip(DARKEST_HU, BRIGHTEST_HU)
        sigma_hu = resized(np.maximum(one.noise.sigma_hu, np.float32(MIN_NOISE_HU)), hu.shape)
        removed = (hu - gaussian(hu, _AIR_BLUR_PX)) * np.float32(1 - NOISE_LEFT)
        is_matter = hu > (sigma_hu * np.float32(_ABOVE_AIR_SDS)).clip(*_ABOVE_AIR_HU) + AIR_HU
        if is_matter.any():
            (rows, row_weights), (columns, column_weights) = (_span(is_matter.any(axis=axis)) for axis in (1, 0))
            direction = np.stack(
                [reduced(resized(part, hu.shape)[rows, columns], CELL) for part in one.noise.direction]
            )
            adjacent = [
                hu if other is None or not self._network.reads_adjacent else reduced(other, noise.downsampling)
                for other in one.adjacent_hu
            ]
            adjacent_hu = np.stack([other[rows, columns] for other in adjacent]).clip(DARKEST_HU, BRIGHTEST_HU)
            planes = (hu[None, rows, columns], sigma_hu[None, rows, columns], direction, adjacent_hu)
            image, *maps = (torch.from_numpy(np.ascontiguousarray(part)).to(self.device)[None] for part in planes)
            context = Context.of([Context.levels(one.noise.typical_hu, noise.estimate)], *maps)
            with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
                found = self._network(image, context)[0, 0].cpu().numpy()
            removed[rows, columns] += row_weights[:, None] * column_weights * (found - removed[rows, columns])
        return one.hu - resized(removed, one.hu.shape, cubic=True)

    def _denoise_whole(self, one: NoisySlice, noise: StackNoise) -> FloatArray:
        """Air and metal too. Published networks read none of the context's maps."""
        image = torch.from_numpy(np.maximum(one.hu, np.float32(DARKEST_HU))).to(self.device)[None, None]
        unused = torch.zeros_like(image)
        context = Context.of([Context.levels(one.noise.typical_hu, noise.estimate)], unused, unused, unused)
        with torch.inference_mode():
            return one.hu - self._network(image, context)[0, 0].cpu().numpy()


def _span(is_matter: np.ndarray) -> tuple[slice, FloatArray]:
    """The lines that hold matter, with a margin over which the network's weight falls to 0."""
    first, last = np.flatnonzero(is_matter)[[0, -1]].tolist()
    start = max(0, first - _MARGIN_PX)
    length = min(len(is_matter), -(-(last + 1 + _MARGIN_PX - start) // _BOX_STEP_PX) * _BOX_STEP_PX)
    lines = np.arange(length, dtype=np.float32) + (start := min(start, len(is_matter) - length))
    return slice(start, start + length), (1 - np.maximum(first - lines, lines - last) / _MARGIN_PX).clip(0, 1)


class SingleNetworkMethod:
    """A method that is one network and nothing else."""

    def __init__(
        self, name: str, build: Callable[..., DenoisingNetwork], options: NetworkOptions, runtime: Runtime
    ) -> None:
        assert runtime.weights
        network = stored_network(build, load_model(runtime.weights, name), MAIN_NETWORK)
        self._runner = NetworkRunner(network, runtime, options)

    def prepare(self, stack: NoisyStack, progress: Progress) -> "_Prepared":
        return _Prepared(self._runner, stack.noise, Record(self._runner.precision))


@dataclass(frozen=True)
class _Prepared:
    runner: NetworkRunner
    noise: StackNoise
    record: Record

    def apply(self, chunk: NoisyChunk) -> FloatArray:
        return np.stack(each_slice(lambda one: self.runner.denoise(one, self.noise), chunk, self.runner.device))
