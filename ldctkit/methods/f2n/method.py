"""F2N as a method: estimate the noise, fit, and filter."""

from collections.abc import Callable
from dataclasses import replace

from ldctkit.io.operation import Record
from ldctkit.io.stack import BoolArray, Chunk, FloatArray, Geometry, Stack
from ldctkit.methods.devices import one_torch_thread
from ldctkit.methods.f2n import Options
from ldctkit.methods.f2n.edits import Edits, planes_of
from ldctkit.methods.f2n.fitted import FilteredSlice, FittedFilter
from ldctkit.methods.f2n.fitting import APPLIED_SHARE, Fit
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.safeguards import METAL_HU
from ldctkit.methods.slicewise import each_slice
from ldctkit.physics.projector import Grid
from ldctkit.physics.stack_noise import LEAST_NOISE_HU, SAMPLED_SLICES, StackNoise, coarsened
from ldctkit.progress import Progress, silent


class F2N:
    def __init__(self, options: Options, runtime: Runtime) -> None:
        self.options, self.runtime = options, runtime
        self.recipe, self.stages, edits = None, options.stages, Edits()
        if options.recipe:
            from ldctkit.methods.f2n.recipe import Recipe

            self.recipe = Recipe.load(options.recipe, runtime.device)
            self.stages, edits = len(self.recipe.filters[0].model.predictors), self.recipe.edits
        self.is_edited = bool(edits)
        self.edits = edits.capped(options.caps)

    def prepare(self, stack: Stack, progress: Progress) -> "PreparedF2N":
        progress("estimating noise", 0, 1)
        geometry, sample = stack.geometry, stack.sample(SAMPLED_SLICES)
        noise = StackNoise.measure(geometry, sample)
        text = noise.describe()
        if self.recipe:
            number = self.recipe.stack_number(geometry, sample)
            record = Record(f"{text}, filter from a recipe" + self.is_edited * f", widths edited {self.edits.extent()}")
            return PreparedF2N(self, geometry, noise, self.recipe.filters[number], record, number)
        if self.options.fit == "slice" or noise.estimate.sigma_hu < LEAST_NOISE_HU:
            return PreparedF2N(self, geometry, noise, None, Record(text))
        fitted, edge_weight = self.fit(sample, noise, geometry, progress)
        return PreparedF2N(self, geometry, noise, fitted, Record(f"{text}, edge weight {edge_weight:.0f}"))

    def fit(
        self, sample: Chunk, noise: StackNoise, geometry: Geometry, progress: Progress
    ) -> tuple[FittedFilter, float]:
        sample = coarsened(sample, noise.coarseness)
        (_, rows, columns), (row_mm, column_mm) = sample.hu.shape, geometry.spacing_mm
        grid = Grid((rows, columns), (row_mm * noise.coarseness, column_mm * noise.coarseness))
        sigma_hu = noise.sigma_hu[list(sample.indices)].clip(LEAST_NOISE_HU)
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
        self.noise, self.fitted, self.record, self.stages = noise, fitted, record, method.stages
        self.coarseness = noise.coarseness
        self.watcher: Callable[[int, FilteredSlice], None] | None = None
        """Is shown each slice that `apply` filters, from several threads."""
        self._method, self._geometry, self._stack_number = method, geometry, stack_number
        self._planes = planes_of(geometry)

    def apply(self, chunk: Chunk) -> FloatArray:
        return each_slice(self._slice, chunk, self._method.runtime.device, one_thread=True)

    def unedited(self, index: int, hu: FloatArray, padding: BoolArray) -> FilteredSlice:
        sigma_hu = float(self.noise.sigma_hu[index])
        if min(sigma_hu, self.noise.estimate.sigma_hu) < LEAST_NOISE_HU:
            return FilteredSlice.untouched(hu, self.stages)
        alone = Chunk((index,), hu[None], padding[None])
        fitted = self.fitted or self._method.fit(alone, self.noise, self._geometry, silent)[0]
        return fitted.filtered(hu, sigma_hu, self.coarseness)

    def _slice(self, index: int, hu: FloatArray, padding: BoolArray) -> FloatArray:
        changes = self._method.edits.at(self._stack_number, self._planes[index])
        filtered = self.unedited(index, hu, padding).changed(changes, self._geometry.spacing_mm)
        if self.watcher:
            self.watcher(index, filtered)
        return filtered.denoised
