"""F2N as a method: estimate the noise, fit, and filter."""

from dataclasses import replace

import numpy as np

from ldctkit.io.operation import Record
from ldctkit.io.stack import BoolArray, Chunk, FloatArray, Stack
from ldctkit.kernels import map_in_threads
from ldctkit.methods.devices import one_torch_thread
from ldctkit.methods.f2n import Options
from ldctkit.methods.f2n.fitted import FittedFilter
from ldctkit.methods.f2n.fitting import APPLIED_SHARE, Fit
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.safeguards import METAL_HU
from ldctkit.physics.projector import Grid
from ldctkit.physics.stack_noise import LEAST_NOISE_HU, SAMPLED_SLICES, StackNoise
from ldctkit.progress import Progress, silent


class F2N:
    def __init__(self, options: Options, runtime: Runtime) -> None:
        self.options, self.runtime = options, runtime

    def prepare(self, stack: Stack, progress: Progress) -> "PreparedF2N":
        progress("estimating noise", 0, 1)
        sample = stack.sample(SAMPLED_SLICES)
        noise = StackNoise.measure(stack.geometry, sample)
        grid = Grid(stack.geometry.shape, stack.geometry.spacing_mm)
        text = f"noise estimate {noise.estimate.sigma_hu:.1f} HU"
        if self.options.fit == "slice" or noise.estimate.sigma_hu < LEAST_NOISE_HU:
            return PreparedF2N(self, noise, grid, None, Record(text))
        fitted, edge_weight = self.fit(sample, noise, grid, progress)
        return PreparedF2N(self, noise, grid, fitted, Record(f"{text}, edge weight {edge_weight:.0f}"))

    def fit(self, sample: Chunk, noise: StackNoise, grid: Grid, progress: Progress) -> tuple[FittedFilter, float]:
        sigma_hu = noise.sigma_hu[list(sample.indices)].clip(LEAST_NOISE_HU)
        sample = replace(sample, hu=sample.hu.clip(max=METAL_HU))
        with one_torch_thread():
            fit = Fit(self.options, sample, sigma_hu, noise.estimate.spectrum, grid, self.runtime)
            fit.run(progress)
        share = APPLIED_SHARE if self.options.edge_weight is None else 1.0
        return FittedFilter(fit.model, share, self.runtime.device), fit.edge_weight


class PreparedF2N:
    def __init__(self, method: F2N, noise: StackNoise, grid: Grid, fitted: FittedFilter | None, record: Record) -> None:
        self._method, self.noise, self.fitted, self.record = method, noise, fitted, record
        self._grid = grid

    def apply(self, chunk: Chunk) -> FloatArray:
        each = map_in_threads if self._method.runtime.device == "cpu" else map
        with one_torch_thread():
            return np.stack(list(each(self._slice, chunk.indices, chunk.hu, chunk.padding)))

    def _slice(self, index: int, hu: FloatArray, padding: BoolArray) -> FloatArray:
        sigma_hu = float(self.noise.sigma_hu[index])
        if min(sigma_hu, self.noise.estimate.sigma_hu) < LEAST_NOISE_HU:
            return hu
        fitted = (
            self.fitted or self._method.fit(Chunk((index,), hu[None], padding[None]), self.noise, self._grid, silent)[0]
        )
        return fitted.denoise(hu, sigma_hu)
