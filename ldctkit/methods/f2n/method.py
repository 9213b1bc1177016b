"""F2N as a method: estimate the noise, fit, and filter."""

from dataclasses import replace

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack
from ldctkit.core.transform import Output, Record
from ldctkit.methods.devices import one_torch_thread
from ldctkit.methods.f2n import Options
from ldctkit.methods.f2n.edits import Edits
from ldctkit.methods.f2n.fitted import FilteredSlice, FittedFilter
from ldctkit.methods.f2n.fitting import APPLIED_SHARE, Fit
from ldctkit.methods.learned.storage import arrays_of
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.safeguards import METAL_HU
from ldctkit.methods.slicewise import each_slice
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import MIN_NOISE_HU, SAMPLED_SLICES, StackNoise, coarsened
from ldctkit.weights.container import digest

_WIDTH_NAMES = ("sigma_r_hu", "sigma_x_mm", "sigma_y_mm")


class F2N:
    def __init__(self, options: Options, runtime: Runtime) -> None:
        self.options, self.runtime = options, runtime
        self.recipe, self.stages, edits = None, options.stages, Edits()
        if options.recipe:
            from ldctkit.methods.f2n.recipe import Recipe

            self.recipe = Recipe.load(options.recipe, runtime.device)
            self.stages, edits = len(self.recipe.filters[0].model.predictors), self.recipe.edits
        self.edits = edits.capped(options.caps)

    def prepare(self, stack: Stack, progress: Progress) -> "PreparedF2N":
        progress("estimating noise", 0, 1)
        geometry, sample = stack.geometry, stack.sample(SAMPLED_SLICES)
        noise = StackNoise.measure(geometry, sample)
        text = noise.describe()
        if self.recipe:
            number = self.recipe.stack_number(stack)
            edited = f", widths edited {self.edits.extent()}" if self.recipe.edits else ""
            record = Record(f"{text}, filter from a recipe{edited}")
            return PreparedF2N(self, geometry, noise, self.recipe.filters[number], record, number)
        if self.options.fit == "slice" or noise.estimate.sigma_hu < MIN_NOISE_HU:
            return PreparedF2N(self, geometry, noise, None, Record(text))
        fitted, edge_weight = self.fit(sample, noise, geometry, progress)
        record = Record(f"{text}, edge weight {edge_weight:.0f}", digest=digest({}, arrays_of(fitted.model)))
        return PreparedF2N(self, geometry, noise, fitted, record)

    def fit(
        self, sample: Chunk, noise: StackNoise, geometry: Geometry, progress: Progress
    ) -> tuple[FittedFilter, float]:
        sample = coarsened(sample, noise.downsampling)
        (_, rows, columns), (row_mm, column_mm) = sample.hu.shape, geometry.spacing_mm
        grid = PixelGrid((rows, columns), (row_mm * noise.downsampling, column_mm * noise.downsampling))
        sigma_hu = noise.sigma_hu[list(sample.indices)].clip(MIN_NOISE_HU)
        sample = replace(sample, hu=sample.hu.clip(max=METAL_HU))
        with one_torch_thread():
            fit = Fit(self.options, sample, sigma_hu, noise.estimate.spectrum, grid, self.runtime)
            fit.run(progress)
        share = APPLIED_SHARE if self.options.edge_weight is None else 1.0
        return FittedFilter(fit.model, share, self.runtime.device), fit.edge_weight


class PreparedF2N:
    def __init__(
        self,
        method: F2N,
        geometry: Geometry,
        noise: StackNoise,
        fitted: FittedFilter | None,
        record: Record,
        stack_number: int = 0,
    ) -> None:
        self.noise, self.fitted, self.stages = noise, fitted, method.stages
        self.record = replace(record, downsampling=noise.downsampling)
        self._method, self._geometry, self._stack_number = method, geometry, stack_number

    def apply(self, chunk: Chunk) -> Output:
        slices = each_slice(self._slice, chunk, self._method.runtime.device, one_thread=True)
        maps = {}
        if self._method.runtime.maps:
            widths = np.stack([filtered.maps(self._geometry.spacing_mm) for filtered in slices], axis=2)
            for stage, axis in np.ndindex(widths.shape[:2]):
                maps[f"stage{stage + 1}_{_WIDTH_NAMES[axis]}"] = widths[stage, axis]
        return Output(np.stack([filtered.denoised for filtered in slices]), maps)

    def unedited(self, index: int, hu: FloatArray, padding: BoolArray) -> FilteredSlice:
        sigma_hu = float(self.noise.sigma_hu[index])
        if min(sigma_hu, self.noise.estimate.sigma_hu) < MIN_NOISE_HU:
            return FilteredSlice.untouched(hu, self.stages)
        alone = Chunk((index,), hu[None], padding[None])
        fitted = self.fitted or self._method.fit(alone, self.noise, self._geometry, silent)[0]
        return fitted.filtered(hu, sigma_hu, self.noise.downsampling)

    def _slice(self, index: int, hu: FloatArray, padding: BoolArray) -> FilteredSlice:
        changes = self._method.edits.at(self._stack_number, self._geometry.planes[index])
        return self.unedited(index, hu, padding).changed(changes, self._geometry.spacing_mm)
