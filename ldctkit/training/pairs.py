"""Turn a slice into a noisy image and its target."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ldctkit.core.stack import AIR_HU, BoolArray, FloatArray
from ldctkit.methods.learned.network import BRIGHTEST_HU, DARKEST_HU, NoiseLevels
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.objective import log_uniform
from ldctkit.methods.safeguards import NOISE_LEFT
from ldctkit.physics.exposure import Exposure
from ldctkit.physics.noise_estimation import NoiseEstimate, estimate_noise
from ldctkit.physics.noise_models import noise_beam, poisson_gaussian, reconstructed_noise
from ldctkit.physics.noise_spectrum import SPECTRUM_SHAPES, NoiseSpectrum
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import coarsened, downsampling_of

_ZOOM = (0.6, 1.1)  # shrinking makes anatomy sharper, as sharp kernels show it
_MIN_ADDED_VARIANCE = (1.5, 5.0)  # times that which is present
_ADDED_HU = (8.0, 80.0)
_CUTOFFS = (0.15, 0.7)
_OWN_SPECTRUM_SHARE, _WHITE_SHARE, _CLIPPED_SHARE = 0.15, 0.06, 0.6
_FLOOR_HU = -1024.0
_PLACE_STEP = 8


@dataclass(frozen=True)
class Pair:
    noisy: FloatArray
    target: FloatArray
    noise: list[float]
    """A row of `NoiseLevels`, estimated from `noisy` alone, as it will be in use."""
    body: NDArray[np.intp]
    """(places, 2): rows and columns spread over the tissue."""


def make_pair(item: TrainingSlice, side: int, random: np.random.Generator) -> Pair:
    """At least `side` pixels each way."""
    chunk, (row_mm, column_mm) = item.stack.read([item.index]), item.stack.geometry.spacing_mm
    downsampling = downsampling_of(chunk, (row_mm, column_mm))
    chunk = coarsened(chunk, downsampling)
    target, padding = chunk.hu[0].clip(DARKEST_HU, BRIGHTEST_HU), chunk.padding[0]
    if item.low_dose:
        low = coarsened(item.low_dose.read([item.index]), downsampling)
        noisy, padding = low.hu[0], padding | low.padding[0]
    else:
        hu, padding, grid = _zoomed(target, padding, (row_mm * downsampling, column_mm * downsampling), side, random)
        noisy, target = _simulated(hu, padding, grid, random)
    estimate = estimate_noise(noisy, padding)
    short = [(0, max(0, side - length)) for length in noisy.shape]
    noisy, target = (
        np.pad(np.where(padding, np.float32(AIR_HU), image.clip(DARKEST_HU, BRIGHTEST_HU)), short, mode="symmetric")
        for image in (noisy, target)
    )
    body = np.argwhere(target[::_PLACE_STEP, ::_PLACE_STEP] > -880) * _PLACE_STEP
    return Pair(noisy, target, NoiseLevels.row(max(estimate.sigma_hu, 1.0), estimate), body)


def _zoomed(
    hu: FloatArray, padding: BoolArray, spacing_mm: tuple[float, float], side: int, random: np.random.Generator
) -> tuple[FloatArray, BoolArray, PixelGrid]:
    zoom = random.uniform(*_ZOOM)
    if random.random() < 0.3 or zoom * min(hu.shape) < side:
        return hu, padding, PixelGrid((hu.shape[0], hu.shape[1]), spacing_mm)
    rows, columns = (round(length * zoom / 16) * 16 for length in hu.shape)  # sizes that FFTs like
    both = torch.from_numpy(np.stack([hu, padding]).astype(np.float32))[None]
    hu, outside = functional.interpolate(both, (rows, columns), mode="bicubic")[0].numpy()
    return hu, outside > 0.1, PixelGrid((rows, columns), (spacing_mm[0] / zoom, spacing_mm[1] / zoom))


def _simulated(
    hu: FloatArray, padding: BoolArray, grid: PixelGrid, random: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    present = estimate_noise(hu, padding)
    added_hu = max(present.sigma_hu * log_uniform(_MIN_ADDED_VARIANCE, random) ** 0.5, log_uniform(_ADDED_HU, random))
    if random.random() < _WHITE_SHARE:
        added, power = poisson_gaussian(hu, 1024 / added_hu**2, 0.0, random) - hu, np.ones(1)
    else:
        spectrum = _spectrum(present, random)
        added, power = _inserted(hu, padding, grid, spectrum, added_hu, random), spectrum.on_grid(grid.shape)
    # The slice has noise of its own, which a network cannot tell from the added. At each frequency, the target takes as
    # much of the added noise as makes its best guess hold NOISE_LEFT of both (after Moran et al. 2020).
    own_over_added = present.sigma_hu**2 * present.spectrum.on_grid(grid.shape) / (added_hu**2 * power + 1e-6)
    share = NOISE_LEFT - (1 - NOISE_LEFT) * np.minimum(own_over_added, 1).astype(np.float32)
    target = hu + np.fft.irfft2(np.fft.rfft2(added) * share, grid.shape)
    floor_hu = _FLOOR_HU if random.random() < _CLIPPED_SHARE else DARKEST_HU
    return np.maximum(hu + added, floor_hu), np.maximum(target, floor_hu)


def _spectrum(present: NoiseEstimate, random: np.random.Generator) -> NoiseSpectrum:
    """Never much smoother than the slice's own noise, or that would pass for anatomy."""
    drawn = NoiseSpectrum(log_uniform(_CUTOFFS, random), *SPECTRUM_SHAPES[random.integers(len(SPECTRUM_SHAPES))])
    too_smooth = drawn.neighbour_correlation > present.spectrum.neighbour_correlation + 0.2
    return present.spectrum if present.sigma_hu and (too_smooth or random.random() < _OWN_SPECTRUM_SHARE) else drawn


def _inserted(
    hu: FloatArray,
    padding: BoolArray,
    grid: PixelGrid,
    spectrum: NoiseSpectrum,
    noise_hu: float,
    random: np.random.Generator,
) -> FloatArray:
    exposure = Exposure.of(hu, padding, grid)
    beam = noise_beam(grid, spectrum)
    variance = exposure.scaled_to(exposure.ray_variance(), noise_hu, hu)
    return reconstructed_noise(exposure, variance, spectrum, random.standard_normal(beam.shape, np.float32))
