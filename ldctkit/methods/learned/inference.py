"""Run a trained network over slices."""

from collections.abc import Callable

import numpy as np
import torch

from ldctkit.core.progress import Progress
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.core.transform import Record
from ldctkit.methods.devices import cpu_has_bfloat16
from ldctkit.methods.learned.network import BRIGHTEST_HU, DARKEST_HU, DenoisingNetwork, NoiseLevels
from ldctkit.methods.learned.options import NetworkOptions
from ldctkit.methods.learned.storage import stored_network
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.slicewise import each_slice, enlarged
from ldctkit.physics.stack_noise import MIN_NOISE_HU, SAMPLED_SLICES, StackNoise
from ldctkit.weights.model_file import load_model

MAIN_NETWORK = "general"


class NetworkRunner:
    def __init__(self, network: DenoisingNetwork, device: str, options: NetworkOptions) -> None:
        network.eval().requires_grad_(False).prepare_for_inference()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = device
        self._bfloat16 = options.precision == "auto" and device == "cpu" and cpu_has_bfloat16()

    @property
    def precision(self) -> str:
        return "bfloat16" if self._bfloat16 else "float32"

    def denoise(self, hu: FloatArray, index: int, noise: StackNoise) -> FloatArray:
        """The slice at `index` in its stack. One at a time, so that no pixel depends on the chunking."""
        sigma_hu = float(noise.sigma_hu[index])
        if sigma_hu < MIN_NOISE_HU:
            return hu
        levels = NoiseLevels.from_rows([NoiseLevels.row(sigma_hu, noise.estimate)], self.device)
        image = torch.from_numpy(hu[:: noise.downsampling, :: noise.downsampling].clip(DARKEST_HU, BRIGHTEST_HU)).to(
            self.device
        )[None, None]
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            removed = self._network(image, levels)
        return hu - enlarged(removed, noise.downsampling, hu.shape)[0, 0].cpu().numpy()


class SingleNetworkMethod:
    """A method that is one network and nothing else."""

    def __init__(
        self, name: str, build: Callable[..., DenoisingNetwork], options: NetworkOptions, runtime: Runtime
    ) -> None:
        assert runtime.weights
        network = stored_network(build, load_model(runtime.weights, name), MAIN_NETWORK)
        self._runner = NetworkRunner(network, runtime.device, options)

    def prepare(self, stack: Stack, progress: Progress) -> "_Prepared":
        progress("estimating noise", 0, 1)
        return _Prepared(self._runner, StackNoise.measure(stack.geometry, stack.sample(SAMPLED_SLICES)))


class _Prepared:
    def __init__(self, runner: NetworkRunner, noise: StackNoise) -> None:
        self._runner, self._noise = runner, noise
        self.record = Record(f"{noise.describe()}, {runner.precision}", downsampling=noise.downsampling)

    def apply(self, chunk: Chunk) -> FloatArray:
        return np.stack(
            each_slice(lambda index, hu, _: self._runner.denoise(hu, index, self._noise), chunk, self._runner.device)
        )
