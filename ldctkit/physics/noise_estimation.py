"""Blind estimates of the size and texture of CT noise.

The image is cut into blocks, and each gets a cosine transform. Anatomy lives mostly in the lowest frequencies, so those
pick the flattest soft-tissue blocks; the other frequencies of these blocks measure the noise. A `NoiseSpectrum` fitted
to them accounts for the noise in the frequencies that were set aside.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.physics.noise_spectrum import SPECTRUM_SHAPES, NoiseSpectrum

BLOCK = 12
POISSON_OFFSET_HU = 1024.0
_MAX_POISSON_SHARE = 0.9  # at 1, air would be free of noise, and a stabilising transform would stretch it without end
_SOFT_TISSUE_HU = (-250.0, 250.0)
_FLAT_SHARE = 0.3
_MAX_ROUGHNESS = 6.0  # times the smoothest blocks'; where flat tissue is scarce, even the flattest share has edges
_ENOUGH_BLOCKS = 24
_ORDER = np.hypot(*np.indices((BLOCK, BLOCK))).ravel()
_COARSE = (_ORDER > 0) & (_ORDER < 2.5)
_FINE = _ORDER >= 2.5
_COSINES = np.cos(np.pi * np.outer(np.arange(BLOCK), np.arange(BLOCK) + 0.5) / BLOCK)
_COSINES = (_COSINES / np.linalg.norm(_COSINES, axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class NoiseEstimate:
    slice_sigma_hu: tuple[float, ...]
    """The standard deviation in each slice's soft tissue; 0 where there is no noise to measure."""
    spectrum: NoiseSpectrum
    poisson_share: float
    """How much of the variance grows with the pixel value: variance = sigma^2 (1 + share x HU / 1024)."""

    @cached_property
    def sigma_hu(self) -> float:
        return float(np.median([sigma for sigma in self.slice_sigma_hu if sigma > 0] or [0.0]))


@dataclass(frozen=True)
class FlatBlocks:
    """The flattest blocks of one slice."""

    places: NDArray[np.intp]
    """Row-major indices among the slice's blocks."""
    power: FloatArray
    """(blocks, fine frequencies)."""

    def sigma(self, spectrum: NoiseSpectrum) -> float:
        if not len(self.power):
            return 0.0
        return float(np.sqrt(np.median(self.power.sum(axis=1)) / _fine_power(spectrum).sum()))


def estimate_noise(hu: FloatArray, padding: BoolArray | None = None) -> NoiseEstimate:
    """The noise of one slice, or of (slices, rows, columns) that share a reconstruction kernel."""
    hu = hu.reshape(-1, *hu.shape[-2:])
    padding = np.zeros(hu.shape, bool) if padding is None else padding.reshape(hu.shape)
    slices = [flat_blocks(image, outside) for image, outside in zip(hu, padding, strict=True)]
    spectrum = fit_spectrum(slices)
    sigmas = tuple(blocks.sigma(spectrum) for blocks in slices)
    shares = [
        _poisson_share(image, outside, spectrum, sigma)
        for image, outside, sigma in list(zip(hu, padding, sigmas, strict=True))[:: 1 + len(hu) // 8]
        if sigma > 0
    ]
    return NoiseEstimate(sigmas, spectrum, float(np.median(shares or [0.0])))


def flat_blocks(hu: FloatArray, padding: BoolArray, variance: FloatArray | None = None) -> FlatBlocks:
    """With a map of how the `variance` is expected to vary, powers come as multiples of it."""
    blocks = as_blocks(hu)
    places = _candidates(blocks, _without_fill(blocks, _is_inside(padding), hu))
    power = _power(blocks[places])
    if variance is not None:
        power /= as_blocks(variance)[places].mean(axis=(1, 2))[:, None]
    roughness = power[:, _COARSE].sum(axis=1)
    flattest = np.argsort(roughness, kind="stable")[: int(np.ceil(_FLAT_SHARE * len(places)))]
    if len(flattest):
        flattest = flattest[roughness[flattest] <= _MAX_ROUGHNESS * roughness[flattest[len(flattest) // 6]]]
    return FlatBlocks(places[flattest], power[flattest][:, _FINE])


def fit_spectrum(slices: Sequence[FlatBlocks]) -> NoiseSpectrum:
    power = np.concatenate([blocks.power for blocks in slices]).astype(np.float64)
    power = power[power.sum(axis=1) > 0]
    if not len(power):
        return NoiseSpectrum()
    observed = (power / power.mean(axis=1, keepdims=True)).mean(axis=0)
    spectra, expected = _candidate_spectra()
    # The floor keeps frequencies that hold only rounding noise from deciding the fit.
    floor = 0.1
    ratio = (observed + floor) / (expected + floor)
    return spectra[int(np.argmin((ratio - np.log(ratio)).sum(axis=1)))]


def _poisson_share(hu: FloatArray, padding: BoolArray, spectrum: NoiseSpectrum, sigma_hu: float) -> float:
    """From the line through the variances of soft tissue and of lung or air."""
    blocks = as_blocks(hu)
    means = blocks.mean(axis=(1, 2))
    dark = np.flatnonzero((means < -600) & _is_inside(padding))
    if len(dark) < _ENOUGH_BLOCKS:
        return 0.0
    dark = dark[:: len(dark) // (4 * _ENOUGH_BLOCKS) + 1]
    ratio = (FlatBlocks(dark, _power(blocks[dark])[:, _FINE]).sigma(spectrum) / sigma_hu) ** 2
    return float(np.clip((ratio - 1) * POISSON_OFFSET_HU / np.median(means[dark]), 0, _MAX_POISSON_SHARE))


def as_blocks(image: NDArray, side: int = BLOCK) -> NDArray:
    """(blocks, side, side), leaving out what does not fill a block."""
    rows, columns = image.shape[0] // side, image.shape[1] // side
    tiled = image[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return tiled.swapaxes(1, 2).reshape(-1, side, side)


def _is_inside(padding: BoolArray) -> BoolArray:
    return np.logical_not(as_blocks(padding).any(axis=(1, 2)))


def _without_fill(blocks: FloatArray, usable: BoolArray, hu: FloatArray) -> BoolArray:
    """Resampling often fills the corners with 0, which would pass for soft tissue without noise."""
    is_fill = usable & np.isin(blocks[:, 0, 0], hu[[0, 0, -1, -1], [0, -1, 0, -1]])
    is_fill[is_fill] = np.ptp(blocks[is_fill], axis=(1, 2)) == 0
    rest = usable & ~is_fill
    return rest if rest.sum() >= max(_ENOUGH_BLOCKS, usable.sum() // 4) else usable


def _candidates(blocks: FloatArray, usable: BoolArray) -> NDArray[np.intp]:
    """Soft tissue, or else anything denser than air, or else anything at all."""
    pixels = blocks.reshape(len(blocks), BLOCK * BLOCK)
    mean = pixels.mean(axis=1)
    for low, high in (_SOFT_TISSUE_HU, (-950.0, np.inf), (-np.inf, np.inf)):
        places = np.flatnonzero(usable & (mean > low) & (mean < high))
        if len(places) >= min(_ENOUGH_BLOCKS, max(1, len(blocks) // 8)):
            break
    return places


def _power(blocks: FloatArray) -> FloatArray:
    centred = blocks - blocks[:, :1, :1]  # so that a constant block has exactly no power
    return np.square(_COSINES @ centred @ _COSINES.T).reshape(len(blocks), BLOCK * BLOCK)


@cache
def _fine_power(spectrum: NoiseSpectrum) -> NDArray[np.float64]:
    """The expected power of a block's fine frequencies, for noise of variance 1."""
    return (_lag_weights() @ spectrum.autocorrelation(BLOCK) @ _lag_weights().T).ravel()[_FINE]


@cache
def _lag_weights() -> NDArray[np.float64]:
    """How much the correlation at each offset adds to the power of each cosine."""
    one_sided = np.array([np.correlate(cosine, cosine, "full")[BLOCK - 1 :] for cosine in _COSINES], np.float64)
    return one_sided * np.where(np.arange(BLOCK) > 0, 2, 1)


@cache
def _candidate_spectra() -> tuple[list[NoiseSpectrum], NDArray[np.float64]]:
    spectra = [
        NoiseSpectrum(float(cutoff), rise, steepness)
        for cutoff in np.geomspace(0.08, 1.0, 56)
        for rise, steepness in SPECTRUM_SHAPES
    ]
    expected = np.array([_fine_power(spectrum) for spectrum in spectra])
    return spectra, expected / expected.mean(axis=1, keepdims=True)
