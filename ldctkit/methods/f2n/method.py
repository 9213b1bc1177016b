"""F2N as a method: fit, and filter."""

from dataclasses import replace

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.geometry import Geometry
from ldctkit.core.progress import Progress, silent
from ldctkit.core.stack import Chunk
from ldctkit.core.transform import Record
from ldctkit.methods.batches import BatchedMethod
from ldctkit.methods.devices import one_torch_thread
from ldctkit.methods.f2n import Options
from ldctkit.methods.f2n.edits import Edits
from ldctkit.methods.f2n.fitted import FilteredSlice, FittedFilter
from ldctkit.methods.f2n.fitting import APPLIED_SHARE, Fit
from ldctkit.methods.learned.storage import arrays_of
from ldctkit.methods.noisy import NoisyChunk, NoisySlice, NoisyStack, SteeredOutput
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.safeguards import METAL_HU
from ldctkit.methods.slicewise import each_slice
from ldctkit.physics.images import Images
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import MIN_NOISE_HU, SAMPLED_SLICES, StackNoise, coarsened
from ldctkit.weights.container import digest


class F2N:
    def __init__(self, options: Options, runtime: Runtime) -> None:
        self.options, self.runtime = options, runtime
        self.recipe, self.stages, edits = None, options.stages, Edits()
        if options.recipe and runtime.as_published:
            raise UsageError(
                "`as_published` fits each slice anew, and `recipe` brings a fitted filter; drop one of them"
            )
        if options.recipe:
            from ldctkit.methods.f2n.recipe import Recipe

            self.recipe = Recipe.load(options.recipe, runtime.device)
            self.stages, edits = len(self.recipe.filters[0].model.predictors), self.recipe.edits
        self.edits = edits.capped(options.caps)

    def prepare(self, stack: NoisyStack, progress: Progress) -> "PreparedF2N":
        if self.recipe:
            number = self.recipe.stack_number(stack)
            edited = f", widths edited {self.edits.extent()}" if self.recipe.edits else ""
            return PreparedF2N(
                self, stack, self.recipe.filters[number], Record(f"filter from a recipe{edited}"), number
            )
        if self.options.fit == "slice" or self.runtime.as_published or not stack.noise.is_present:
            return PreparedF2N(self, stack, None, Record())
        fitted, edge_weight = self.fit(stack.sample(SAMPLED_SLICES), stack.noise, stack.geometry, progress)
        record = Record(f"edge weight {edge_weight:.0f}", digest=digest({}, arrays_of(fitted.model)))
        return PreparedF2N(self, stack, fitted, record)

    def fit(
        self, sample: Chunk, noise: StackNoise, geometry: Geometry, progress: Progress
    ) -> tuple[FittedFilter, float]:
        sample = coarsened(sample, noise.downsampling)
        (_, rows, columns), (row_mm, column_mm) = sample.hu.shape, geometry.spacing_mm
        grid = PixelGrid((rows, columns), (row_mm * noise.downsampling, column_mm * noise.downsampling))
        if not self.runtime.as_published:
            sample = replace(sample, hu=sample.hu.clip(max=METAL_HU))
        with one_torch_thread():
            fit = Fit(self.options, sample, noise, grid, self.runtime)
            fit.run(progress)
        share = 1.0 if fit.has_papers_loss else APPLIED_SHARE
        return FittedFilter(fit.model, share, self.runtime.device), fit.edge_weight


class PreparedF2N(BatchedMethod):
    def __init__(
        self, method: F2N, stack: NoisyStack, fitted: FittedFilter | None, record: Record, stack_number: int = 0
    ) -> None:
        self.fitted, self.record = fitted, record
        self._method, self._stack_number = method, stack_number
        self._noise, self._geometry = stack.noise, stack.geometry

    @property
    def batch_device(self) -> str | None:
        """Edits, maps and a fit for each slice go slice by slice."""
        method = self._method
        return method.runtime.device if self.fitted and not (method.edits or method.runtime.maps) else None

    def denoise(self, slices: NoisySlice) -> Images:
        assert self.fitted
        return self.fitted.filtered(slices, slices.hu, self._noise.downsampling)[0]

    def apply(self, chunk: NoisyChunk) -> SteeredOutput:
        slices = each_slice(self._slice, chunk, self._method.runtime.device, one_thread=True)
        maps = {}
        if self._method.runtime.maps:
            each = [filtered.maps(self._geometry.spacing_mm) for filtered in slices]
            maps = {name: np.stack([one[name] for one in each]) for name in each[0]}
        steerings = tuple(filtered.steering for filtered in slices)
        return SteeredOutput(np.stack([filtered.denoised for filtered in slices]), maps, steerings=steerings)

    def unedited(self, one: NoisySlice) -> FilteredSlice:
        if not self._noise.is_present or one.noise.typical_hu < MIN_NOISE_HU:
            return FilteredSlice.untouched(one, self._method.stages)
        alone = Chunk((one.index,), one.source_hu[None], one.padding[None])
        fitted = self.fitted or self._method.fit(alone, self._noise, self._geometry, silent)[0]
        downsampling = self._noise.downsampling
        return FilteredSlice(fitted, one, downsampling, *fitted.filtered(one, one.hu, downsampling))

    def _slice(self, one: NoisySlice) -> FilteredSlice:
        changes = self._method.edits.at(self._stack_number, self._geometry.planes[one.index])
        filtered = self.unedited(one).changed(changes, self._geometry.spacing_mm)
        return filtered if self._method.runtime.maps else replace(filtered, windows=())  # they hold six images
