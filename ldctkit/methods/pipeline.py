"""Denoising, prepared for one stack: the noise model, the neighbours, the method, and the safeguards, in that order."""

from dataclasses import replace
from functools import partial

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack
from ldctkit.core.threads import map_in_threads
from ldctkit.core.transform import Output, Preparable, Reach, checked_output
from ldctkit.methods import amount
from ldctkit.methods.batches import BatchedMethod, Upload, in_batches, takes_batches
from ldctkit.methods.neighbours import Neighbours
from ldctkit.methods.noisy import NoisyChunk, NoisySlice, NoisyStack, SteeredOutput, Steering
from ldctkit.methods.options import DenoiseOptions
from ldctkit.methods.safeguards import BLUR_REACH, METAL_HU, fading_to_metal, low_frequencies
from ldctkit.methods.specks import with_true_specks
from ldctkit.physics.filters import gaussian, local_maximum, resized
from ldctkit.physics.images import Images, library, on_host
from ldctkit.physics.noise_figure import FIGURE_SLICES, FlatRegions, noise_figures
from ldctkit.physics.stack_noise import MIN_NOISE_HU

_MIN_SHARE_OF_TARGET = 0.5
_BESIDE_METAL_PX = 2  # so steep an edge is beyond what the methods know
_SMALL_VESSEL_MM = 0.5  # what this blur leaves decides the time curve of a small vessel


class Pipeline:
    def __init__(
        self, method: Preparable[NoisyStack], options: DenoiseOptions, source: Stack, progress: Progress
    ) -> None:
        progress("estimating noise", 0, 1)
        stack, geometry = NoisyStack(source, may_coarsen=not options.as_published), source.geometry
        self.method = method.prepare(stack, progress)
        self.neighbours = Neighbours(geometry, stack.noise, options.neighbours and not options.as_published)
        self._options, self._noise, self._spacing_mm = options, stack.noise, geometry.spacing_mm
        self._pixel_mm, self._batch_size = geometry.pixel_mm, stack.chunk_size()
        self._measured = set(stack.sample_indices(FIGURE_SLICES))
        own, shared = self.method.record, self.neighbours.reach
        texts = [self._target_text(stack), self.neighbours.describe(), stack.noise.describe(), own.text]
        reach = Reach(max(own.reach.z_mm, shared.z_mm), max(own.reach.time_points, shared.time_points))
        digest = f"{own.digest} {stack.noise!r}"
        self.record = replace(own, text="; ".join(filter(None, texts)), digest=digest, reach=reach)

    def apply(self, chunk: Chunk) -> Output:
        if device := self._batch_device():
            output = Output(in_batches(partial(self._batch, chunk), chunk.indices, self._batch_size, device))
        else:
            output = self._slice_by_slice(chunk)
        figures = map_in_threads(self._figures, chunk.indices, chunk.hu, chunk.padding, output.hu)
        before, after = np.array(figures, np.float32).T
        return replace(output, measurements={"noise_before_hu": before, "noise_after_hu": after})

    def _batch_device(self) -> str | None:
        """Registering frames and finding flat regions are for the CPU, and as published there is no step to save."""
        options = self._options
        if self.neighbours.reach.time_points or options.target_noise_hu or options.as_published:
            return None
        device = self.method.batch_device if isinstance(self.method, BatchedMethod) and self._noise.is_present else None
        return device if device and takes_batches(device) else None

    def _batch(self, chunk: Chunk, indices: range, upload: Upload) -> FloatArray:
        assert isinstance(self.method, BatchedMethod)
        results = [
            self.finished(some, self.method.denoise(some)) for some in self.neighbours.batches(chunk, indices, upload)
        ]
        return np.concatenate([on_host(result) for result in results])

    def _slice_by_slice(self, chunk: Chunk) -> Output:
        slices = self.neighbours.averaged(chunk)
        hu = np.stack([one.hu for one in slices])
        noisy = NoisyChunk(chunk.indices, hu, chunk.padding, chunk.neighbours, tuple(slices))
        output = checked_output(self.method, noisy)
        steerings = output.steerings if isinstance(output, SteeredOutput) else [None] * len(slices)
        return Output(np.stack(map_in_threads(self.finished, slices, output.hu, steerings)), output.maps)

    def finished(self, one: NoisySlice, denoised: Images, steering: Steering | None = None) -> Images:
        """What a user gets of a method's result."""
        if self._options.as_published:
            return np.where(one.padding, one.hu, one.hu - np.float32(self._options.strength) * (one.hu - denoised))
        if steering is None:
            return self._safe(one, denoised, None)
        result = self._safe(one, denoised, steering.neighbour_share)
        # The safeguards measure the whole slice, and would carry an edit beyond its region.
        is_edited = (denoised != steering.unedited_hu).astype(np.float32)
        is_near = local_maximum(is_edited, BLUR_REACH * self._noise.downsampling) > 0
        return result if is_near.all() else np.where(is_near, result, self._safe(one, steering.unedited_hu, None))

    def _safe(self, one: NoisySlice, denoised: Images, neighbour_share: FloatArray | None) -> Images:
        source = one.source_hu
        if neighbour_share is not None:
            one = replace(one, hu=source + neighbour_share * (one.hu - source))
        fading = fading_to_metal(local_maximum(one.hu, _BESIDE_METAL_PX))
        by_neighbours = (source - one.hu) * fading
        # Fading comes before the low frequencies return: it depends on the noisy value, and would shift dense bone.
        by_method = (one.hu - denoised) * fading * ~one.padding
        by_method -= low_frequencies(by_method, self._noise.downsampling, one.z_width_mm is not None)
        by_method = self._sparing_time_curves(one, by_method)
        if self._options.target_noise_hu is None:
            removed = self._by_default(one, by_neighbours, by_method)
        else:
            removed = self._to_target(one, by_neighbours, by_method, neighbour_share)
        result = source - removed
        if self._noise.is_present:
            result = with_true_specks(result, one, self._pixel_mm)
        return source - self._options.strength * (source - result) * ~(one.padding | (source >= METAL_HU))

    def _sparing_time_curves(self, one: NoisySlice, removed: Images) -> Images:
        if one.changing is None:
            return removed
        return removed - resized(one.changing, removed.shape) * gaussian(removed, _SMALL_VESSEL_MM / self._pixel_mm)

    def _by_default(self, one: NoisySlice, by_neighbours: Images, by_method: Images) -> Images:
        if not self._noise.is_present:
            return by_method
        clean_hu = amount.clean_noise_hu(one.hu, self._pixel_mm)
        before, after = (amount.cleanness(noise.typical_hu, clean_hu) for noise in (one.source_noise, one.noise))
        given_back = library(after).maximum(after, amount.eased_by_neighbours(one))
        # Neighbours add information and keep the grain, so they are the last to be held back.
        return by_neighbours * (1 - before**3) + by_method * (1 - given_back)

    def _to_target(
        self, one: NoisySlice, by_neighbours: FloatArray, by_method: FloatArray, steered: FloatArray | None
    ) -> FloatArray:
        target_hu = self._options.target_noise_hu
        assert target_hu
        regions = FlatRegions.find(one.source_hu, one.padding, self._spacing_mm)
        if not len(regions.places):  # without flat tissue, the noise model stands in for the figure
            share = max(0.0, 1 - target_hu / max(one.noise.typical_hu, MIN_NOISE_HU))
            return (by_neighbours if one.source_noise.typical_hu > target_hu else 0) + by_method * np.float32(share)
        if regions.noise_hu(one.source_hu) <= target_hu:
            return np.zeros_like(by_method)
        if regions.noise_hu(one.hu) <= target_hu:
            return by_neighbours * np.float32(amount.share_to_reach(target_hu, one.source_hu, by_neighbours, regions))
        if one.changing is not None and one.changing.any():  # a faint vessel that fills would pass for coarse grain
            return by_neighbours + by_method * np.float32(amount.share_to_reach(target_hu, one.hu, by_method, regions))
        grain = amount.grain_of(one, one.hu - by_method, self.neighbours.comparer, self._pixel_mm)
        grain *= fading_to_metal(one.hu)
        if steered is not None:
            grain = by_method + steered * (grain - by_method)
        # Faint anatomy can pass for noise in the regions, so the noise model sets a limit.
        limit = max(0.0, 1 - _MIN_SHARE_OF_TARGET * target_hu / max(one.noise.typical_hu, MIN_NOISE_HU))
        return by_neighbours + grain * np.float32(min(amount.share_to_reach(target_hu, one.hu, grain, regions), limit))

    def _figures(self, index: int, hu: FloatArray, padding: BoolArray, result: FloatArray) -> tuple[float, float]:
        if index not in self._measured:
            return np.nan, np.nan
        regions = FlatRegions.find(hu, padding, self._spacing_mm)
        return regions.noise_hu(hu), regions.noise_hu(result)

    def _target_text(self, stack: Stack) -> str:
        if (target_hu := self._options.target_noise_hu) is None:
            return ""
        figures_hu = noise_figures(stack.sample(FIGURE_SLICES), self._spacing_mm)
        if not (quiet := np.count_nonzero(figures_hu <= target_hu)):
            return ""
        sampled = f"{quiet} of {len(figures_hu)} sampled slices"
        return f"{sampled} are under {target_hu:g} HU already, and such slices are left alone"
