"""The texture of CT noise, as a radial power spectrum: a ramp that the reconstruction kernel rolls off."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

HIGHEST_FREQUENCY = 1.0
"""Cycles a pixel. Sharp kernels pass frequencies beyond the pixel grid's 0.5, which alias."""

SPECTRUM_SHAPES = ((1.0, 1.5), (1.0, 2.0), (1.0, 3.0), (1.0, 4.5), (1.5, 2.0), (2.0, 3.0))
"""Pairs of rise and steepness that span clinical kernels. A rise below the ramp's 1 would take anatomy for noise."""

_FREQUENCIES = (np.arange(200) + 0.5) / 200 * HIGHEST_FREQUENCY


@dataclass(frozen=True)
class NoiseSpectrum:
    """Power proportional to f^rise exp(-(f / cutoff)^steepness), with f in cycles a pixel."""

    cutoff: float = 0.3
    rise: float = 1.0
    steepness: float = 2.0

    def power(self, frequency: NDArray[np.floating]) -> NDArray[np.float64]:
        """Scaled so that its integral over the plane, the variance, is 1."""
        ring_areas = 2 * np.pi * _FREQUENCIES * (_FREQUENCIES[1] - _FREQUENCIES[0])
        return self._shape(frequency) * (frequency <= HIGHEST_FREQUENCY) / (self._shape(_FREQUENCIES) @ ring_areas)

    def autocorrelation(self, size: int) -> NDArray[np.float64]:
        """The correlation of pixels that are [rows, columns] apart, for offsets below `size`."""
        rings = self._shape(_FREQUENCIES) * _FREQUENCIES
        return np.einsum("yxf,f->yx", _ring_correlations(size), rings / rings.sum())

    @property
    def neighbour_correlation(self) -> float:
        return float(self.autocorrelation(2)[0, 1])

    def share_above(self, frequency: float) -> float:
        """The part of the variance that lies beyond a frequency."""
        rings = self._shape(_FREQUENCIES) * _FREQUENCIES
        return float(rings[frequency < _FREQUENCIES].sum() / rings.sum())

    def left_by_blur(self, sigma_px: float) -> float:
        """The share of the standard deviation that a Gaussian leaves."""
        rings = self._shape(_FREQUENCIES) * _FREQUENCIES
        return float(np.sqrt(np.average(np.exp(-((2 * np.pi * sigma_px * _FREQUENCIES) ** 2)), weights=rings)))

    def on_grid(self, shape: tuple[int, int]) -> NDArray[np.float64]:
        """The power on the grid of `numpy.fft.rfft2`, aliases included. Its mean over the full grid is 1."""
        vertical, horizontal = np.abs(np.fft.fftfreq(shape[0]))[:, None], np.fft.rfftfreq(shape[1])
        aliases = [np.hypot(y, x) for y in (vertical, 1 - vertical) for x in (horizontal, 1 - horizontal)]
        return self.power(np.stack(aliases)).sum(axis=0)

    def _shape(self, frequency: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.asarray(frequency**self.rise * np.exp(-((frequency / self.cutoff) ** self.steepness)), np.float64)


@cache
def _ring_correlations(size: int) -> NDArray[np.float64]:
    """Bessel's J0(2 pi f r) by its integral, since importing scipy.special costs more than the whole estimate."""
    distances, where = np.unique(np.hypot(*np.indices((size, size))), return_inverse=True)
    directions = np.cos((np.arange(32) + 0.5) / 32 * np.pi / 2)
    phases = (2 * np.pi * distances[:, None, None] * _FREQUENCIES[:, None] * directions).astype(np.float32)
    return np.cos(phases).mean(axis=-1, dtype=np.float64)[where.reshape(size, size)]
