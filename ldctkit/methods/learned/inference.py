"""Run a trained network over slices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ldctkit.core.progress import Progress
from ldctkit.core.stack import AIR_HU, FloatArray
from ldctkit.core.transform import Record
from ldctkit.methods.batches import BatchedMethod
from ldctkit.methods.devices import cpu_has_bfloat16
from ldctkit.methods.learned.body_box import Box, body_boxes, removed_around_body
from ldctkit.methods.learned.network import BRIGHTEST_HU, DARKEST_HU, Context, DenoisingNetwork
from ldctkit.methods.learned.options import NetworkOptions
from ldctkit.methods.learned.storage import MAIN_NETWORK, stored_network
from ldctkit.methods.noisy import NoisyChunk, NoisySlice, NoisyStack
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.slicewise import each_slice
from ldctkit.physics.filters import reduced, resized
from ldctkit.physics.images import Images, beside, is_batch, library
from ldctkit.physics.local_noise import CELL
from ldctkit.physics.stack_noise import MIN_NOISE_HU, StackNoise, coarse_slice
from ldctkit.weights.model_file import load_model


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

    def denoise(self, one: NoisySlice, stack: NoisyStack) -> Images:
        """Each slice has a box of its own, so that no pixel depends on the chunking."""
        noise, has_noise = stack.noise, one.noise.typical_hu >= MIN_NOISE_HU
        if not noise.is_present or not (is_batch(one.hu) or has_noise):
            return one.hu
        if self._as_published:
            return self._denoise_whole(one, noise)
        hu, padding = coarse_slice(one.hu, one.padding, noise.downsampling)
        hu = hu.clip(DARKEST_HU, BRIGHTEST_HU)
        sigma_hu = resized(one.noise.sigma_hu.clip(min=MIN_NOISE_HU), hu.shape)
        removed = removed_around_body(hu, sigma_hu)
        for box in body_boxes(hu, padding, sigma_hu, stack.geometry.pixel_mm * noise.downsampling):
            with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
                found = self._network(self._channels([box.of(hu)]), self._context(one, noise, box, hu, sigma_hu))
            within = box.of(removed)
            within += beside(box.weights(hu.shape), hu) * (beside(found.reshape(within.shape), hu) - within)
        return one.hu - resized(removed * has_noise, one.hu.shape, cubic=True)

    def _context(self, one: NoisySlice, noise: StackNoise, box: Box, hu: Images, sigma_hu: Images) -> Context:
        direction = [reduced(box.of(resized(part, hu.shape)), CELL) for part in one.noise.direction]
        adjacent = [
            box.of(hu if other is None or not self._network.reads_adjacent else reduced(other, noise.downsampling))
            for other in one.adjacent_hu
        ]
        typical_hu = torch.as_tensor(one.noise.typical_hu, device=self.device)[box.images].clip(min=MIN_NOISE_HU)
        texture = torch.tensor(Context.texture(noise.estimate), dtype=torch.float32, device=self.device)
        correlation, diagonal_gain, poisson_share = texture.view(3, 1, 1, 1, 1)
        context = Context(
            sigma_hu=typical_hu.view(-1, 1, 1, 1),
            correlation=correlation,
            diagonal_gain=diagonal_gain,
            poisson_share=poisson_share,
            local_sigma_hu=self._channels([box.of(sigma_hu)]),
            direction=self._channels(direction),
            adjacent_hu=self._channels(adjacent).clip(DARKEST_HU, BRIGHTEST_HU),
        )
        if self._network.matches_blocks:
            as_read = [one.source_hu if other is None else other for other in (None, *one.adjacent_hu)]
            # What continues the tissue into the padding was computed too.
            as_read = [reduced(library(hu).where(one.padding, AIR_HU, each), noise.downsampling) for each in as_read]
            context = context._replace(as_read_hu=self._channels([box.of(each) for each in as_read]))
        return context

    def _channels(self, planes: Sequence[Images]) -> Tensor:
        """As (images, planes, rows, columns) on the device."""
        stacked = torch.stack([torch.as_tensor(plane, device=self.device) for plane in planes], dim=-3)
        return stacked.view(-1, *stacked.shape[-3:])

    def _denoise_whole(self, one: NoisySlice, noise: StackNoise) -> FloatArray:
        """Air and metal too. Published networks read none of the context's maps."""
        image = torch.from_numpy(np.maximum(one.hu, np.float32(DARKEST_HU))).to(self.device)[None, None]
        unused = torch.zeros_like(image)
        context = Context.of([[one.noise.typical_hu, *Context.texture(noise.estimate)]], unused, unused, unused)
        with torch.inference_mode():
            return one.hu - self._network(image, context)[0, 0].cpu().numpy()


class SingleNetworkMethod:
    """A method that is one network and nothing else."""

    def __init__(
        self, name: str, build: Callable[..., DenoisingNetwork], options: NetworkOptions, runtime: Runtime
    ) -> None:
        assert runtime.weights
        network = stored_network(build, load_model(runtime.weights, name), MAIN_NETWORK)
        self._runner = NetworkRunner(network, runtime, options)

    def prepare(self, stack: NoisyStack, progress: Progress) -> "_Prepared":
        return _Prepared(self._runner, stack, Record(self._runner.precision))


@dataclass(frozen=True)
class _Prepared(BatchedMethod):
    runner: NetworkRunner
    stack: NoisyStack
    record: Record

    @property
    def batch_device(self) -> str:
        return self.runner.device

    def apply(self, chunk: NoisyChunk) -> FloatArray:
        return np.stack(each_slice(self.denoise, chunk, self.runner.device))

    def denoise(self, slices: NoisySlice) -> Images:
        return self.runner.denoise(slices, self.stack)
