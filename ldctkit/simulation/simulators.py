"""The noise models, prepared for one stack."""

from collections.abc import Callable

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import BoolArray, Chunk, FloatArray, Stack
from ldctkit.core.threads import map_in_threads
from ldctkit.core.transform import Output, Record
from ldctkit.physics import noise_models
from ldctkit.physics.draws import CorrelatedDraws, generator
from ldctkit.physics.exposure import Exposure
from ldctkit.physics.noise_estimation import estimate_noise
from ldctkit.physics.noise_figure import noise_figures
from ldctkit.physics.noise_spectrum import NoiseSpectrum
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import SAMPLED_SLICES, USUAL_Z_LENGTH, measure_z_length

_MIN_TO_CALIBRATE_HU = 1.5  # a drawn phantom's edges and rounding can measure as 1 HU


class _Simulator:
    record = Record()

    def apply(self, chunk: Chunk) -> Output:
        noisy = np.stack(map_in_threads(self._slice, chunk.indices, chunk.hu, chunk.padding))
        added_hu = np.full(len(noisy), np.nan, np.float32)
        for place, (before, after) in enumerate(zip(chunk.hu[:, ::3, ::3], noisy[:, ::3, ::3], strict=True)):
            if (tissue := before > -500).any():
                added_hu[place] = (after - before)[tissue].std()
        return Output(noisy, measurements={"added_noise_hu": added_hu})

    def _slice(self, index: int, hu: FloatArray, padding: BoolArray) -> FloatArray:
        raise NotImplementedError


class Insertion(_Simulator):
    """The texture comes from the whole stack, and the level from each slice, which follows the tube current."""

    def __init__(self, stack: Stack, dose: float | None, noise_hu: float | None, seed: int) -> None:
        sample = stack.sample(SAMPLED_SLICES)
        estimate = estimate_noise(sample.hu, sample.padding)
        if noise_hu is None and estimate.sigma_hu < _MIN_TO_CALIBRATE_HU:
            raise LdctkitError("the images have no noise to tell their dose by; set the noise with `noise_hu`")
        self._dose, self._noise_hu = dose, noise_hu
        self._spectrum = NoiseSpectrum() if estimate.sigma_hu < _MIN_TO_CALIBRATE_HU else estimate.spectrum
        z_length = USUAL_Z_LENGTH if estimate.sigma_hu < _MIN_TO_CALIBRATE_HU else measure_z_length(stack, sample)
        self._grid = PixelGrid(stack.geometry.shape, stack.geometry.spacing_mm)
        self._draws = CorrelatedDraws(
            stack.geometry, z_length, seed, noise_models.noise_beam(self._grid, self._spectrum).shape
        )
        figures_hu = noise_figures(sample, stack.geometry.spacing_mm)
        text = f"noise as acquired {np.median(figures_hu):.1f} HU" if len(figures_hu) else ""
        self.record = Record(text, digest=repr((self._spectrum, z_length)))

    def _slice(self, index: int, hu: FloatArray, padding: BoolArray) -> FloatArray:
        exposure = Exposure.of(hu, padding, self._grid)
        present = exposure.ray_variance()
        if self._noise_hu:
            added = exposure.scaled_to(present, self._noise_hu, hu)
        else:
            assert self._dose
            scale = noise_models.present_variance(exposure, hu, padding, self._spectrum)
            added = (exposure.ray_variance(self._dose) - present) * np.float32(scale)
        return hu + noise_models.reconstructed_noise(exposure, added, self._spectrum, self._draws(index))


class SliceBySlice(_Simulator):
    def __init__(
        self, geometry: Geometry, seed: int, model: Callable[[FloatArray, np.random.Generator], FloatArray]
    ) -> None:
        self._slices, self._seed, self._model = geometry.slices, seed, model

    @classmethod
    def lodopab(cls, geometry: Geometry, photons: int, seed: int) -> "SliceBySlice":
        grid = PixelGrid(geometry.shape, geometry.spacing_mm)
        return cls(geometry, seed, lambda hu, random: noise_models.lodopab(hu, grid, photons, random))

    @classmethod
    def poisson_gaussian(cls, geometry: Geometry, dose: float, gaussian_sigma: float, seed: int) -> "SliceBySlice":
        return cls(geometry, seed, lambda hu, random: noise_models.poisson_gaussian(hu, dose, gaussian_sigma, random))

    def _slice(self, index: int, hu: FloatArray, padding: BoolArray) -> FloatArray:
        return self._model(hu, generator(self._seed, self._slices[index].identity))
