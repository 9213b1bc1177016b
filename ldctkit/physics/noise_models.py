"""Three ways to make a slice noisier."""

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.physics.exposure import Exposure
from ldctkit.physics.noise_estimation import POISSON_OFFSET_HU, flat_blocks
from ldctkit.physics.noise_spectrum import HIGHEST_FREQUENCY, NoiseSpectrum
from ldctkit.physics.projector import Beam, PixelGrid, project, reconstruct

_LODOPAB_VIEWS = 1000
_LODOPAB_WATER_PER_MM, _LODOPAB_AIR_PER_MM = 0.02, 0.00002
_LODOPAB_MIN_COUNT = 0.1


def noise_beam(grid: PixelGrid, spectrum: NoiseSpectrum) -> Beam:
    """Rays that are dense enough to carry noise of this texture."""
    highest = 0.5 if spectrum.share_above(0.5) < 0.01 else HIGHEST_FREQUENCY
    return Beam.covering(grid, max(96, max(grid.shape) // 2), grid.pixel_mm / (2 * highest))


def reconstructed_noise(
    exposure: Exposure, ray_variance: FloatArray, spectrum: NoiseSpectrum, draws: FloatArray
) -> FloatArray:
    """Noise insertion (Naziroglu et al. 2017): filtered back-projection of noise alone.

    `draws` are standard normal, one for each ray of `noise_beam`. The result has the given spectrum, and the variance
    `exposure.pixel_variance(ray_variance)`.
    """
    grid = exposure.grid
    beam = noise_beam(grid, spectrum)

    def window(per_mm: NDArray[np.floating]) -> NDArray[np.floating]:
        # White rays of variance 1 reconstruct to the power spectrum pi f pitch window^2 / views.
        per_mm = np.maximum(per_mm, per_mm[1])
        power = spectrum.power(per_mm * grid.pixel_mm) * grid.pixel_mm**2
        return np.sqrt(power * beam.views / (np.pi * per_mm * beam.pitch_mm))

    return reconstruct(draws * exposure.resampled(np.sqrt(ray_variance), beam), grid, beam, window)


def present_variance(exposure: Exposure, hu: FloatArray, padding: BoolArray, spectrum: NoiseSpectrum) -> float:
    """The factor on `exposure.ray_variance` that gives the noise which the slice has."""
    return flat_blocks(hu, padding, exposure.pixel_variance(exposure.ray_variance())).sigma(spectrum) ** 2


def poisson_gaussian(hu: FloatArray, dose: float, gaussian_sigma: float, random: np.random.Generator) -> FloatArray:
    """(Poisson(dose x I) + Normal(0, sigma)) / dose, with I = HU + 1024. The mean is the input."""
    expected = np.maximum(hu + POISSON_OFFSET_HU, 0).astype(np.float64) * dose
    counts = random.poisson(expected) + gaussian_sigma * random.standard_normal(hu.shape, np.float32)
    return (hu + (counts - expected) / dose).astype(np.float32)


def lodopab(hu: FloatArray, grid: PixelGrid, photons: float, random: np.random.Generator) -> FloatArray:
    """Project, count photons and reconstruct, as for the LoDoPaB-CT data set (Leuschner et al. 2021)."""
    per_hu = (_LODOPAB_WATER_PER_MM - _LODOPAB_AIR_PER_MM) / 1000
    beam = Beam.covering(grid, _LODOPAB_VIEWS, min(grid.spacing_mm))
    integrals = project(hu * np.float32(per_hu) + np.float32(_LODOPAB_WATER_PER_MM), grid, beam)
    counts = np.maximum(random.poisson(photons * np.exp(-integrals.astype(np.float64))), _LODOPAB_MIN_COUNT)
    attenuation = reconstruct(-np.log(counts / photons).astype(np.float32), grid, beam)
    return (attenuation - np.float32(_LODOPAB_WATER_PER_MM)) / np.float32(per_hu)
