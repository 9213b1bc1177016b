"""The noise power spectrum, and the flat patches of tissue in which it can be measured."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray

_PATCH_MM = 22.0
_CELLS = 4  # along a patch's side; choosing by their means leaves the noise above 0.1 per mm unbiased
_SOFT_TISSUE_HU = (-200.0, 300.0)
_ROUNDING_HU2 = 1 / 12
_FLATTEST_SHARE = 0.005
_MAX_PATCHES = 4000


@dataclass(frozen=True)
class FlatPatches:
    size: int
    corners: NDArray[np.intp]
    """(patches, 3): slice, top row and left column, flattest first. Patches overlap."""

    def cut(self, hu: FloatArray) -> FloatArray:
        """(patches, size, size), from any version of the slices in which they were found."""
        return sliding_window_view(hu, (self.size, self.size), axis=(1, 2))[tuple(self.corners.T)]


@dataclass(frozen=True)
class PowerSpectrum:
    frequency_per_mm: NDArray[np.float64]
    power_hu2_mm2: NDArray[np.float64]
    """Averaged over direction."""

    @property
    def peak_per_mm(self) -> float:
        """The vertex of a parabola through the top of the curve, which is steadier than its highest point."""
        highest = int(self.power_hu2_mm2.argmax())
        low = np.flatnonzero(self.power_hu2_mm2 < 0.8 * self.power_hu2_mm2[highest])
        top = slice(low[low < highest].max(initial=0), low[low > highest].min(initial=len(self.power_hu2_mm2)) + 1)
        frequency = self.frequency_per_mm[top]
        if len(frequency) >= 3:
            curvature, slope, _ = np.polyfit(frequency, self.power_hu2_mm2[top], 2)
            if curvature < 0:
                return float(np.clip(-slope / (2 * curvature), frequency[0], frequency[-1]))
        return float(self.frequency_per_mm[highest])

    @property
    def mean_per_mm(self) -> float:
        return float(np.average(self.frequency_per_mm, weights=self.power_hu2_mm2))


def find_flat_patches(
    noisy_hu: FloatArray,
    quiet_hu: FloatArray,
    padding: BoolArray,
    spacing_mm: tuple[float, float],
    tolerance: float = 1.8,
) -> FlatPatches:
    """Squares of about 22 mm of soft tissue with the least anatomy for their noise, in (slices, rows, columns).

    Anatomy is judged in `quiet_hu`, the least noisy version of the slices. A patch may hold `tolerance` times as much
    as the flattest do.
    """
    cell = int(np.clip(round(_PATCH_MM / min(spacing_mm) / _CELLS), 4, 32))
    rows, columns = padding.shape[1] // cell, padding.shape[2] // cell
    nowhere = FlatPatches(cell * _CELLS, np.empty((0, 3), np.intp))
    if min(rows, columns) < _CELLS:
        return nowhere
    quiet, noisy = (
        hu[:, : rows * cell, : columns * cell].reshape(-1, rows, cell, columns, cell)
        for hu in (np.where(padding, np.nan, quiet_hu), noisy_hu)
    )
    means, grain = (
        sliding_window_view(cells, (_CELLS, _CELLS), axis=(1, 2))
        for cells in (quiet.mean(axis=(2, 4)), noisy.var(axis=(2, 4)))
    )
    soft = (means.min(axis=(3, 4)) > _SOFT_TISSUE_HU[0]) & (means.max(axis=(3, 4)) < _SOFT_TISSUE_HU[1])
    if not soft.any():
        return nowhere
    # Over the noise's variance, streaks would always win; over nothing, the quietest rim of the body would.
    structure = means[soft].var(axis=(1, 2)) / np.sqrt(np.median(grain[soft], axis=(1, 2)) + _ROUNDING_HU2)
    order = np.argsort(structure, kind="stable")
    flat = order[structure[order] <= tolerance * np.quantile(structure, _FLATTEST_SHARE)][:_MAX_PATCHES]
    return FlatPatches(cell * _CELLS, np.argwhere(soft)[flat] * (1, cell, cell))


def noise_power_spectrum(patches: FloatArray, spacing_mm: tuple[float, float]) -> PowerSpectrum:
    """`noise_power_2d`, averaged over direction, up to the Nyquist frequency."""
    power, size = noise_power_2d(patches, spacing_mm), patches.shape[-1]
    frequency = frequencies_per_mm(power.shape, spacing_mm).ravel()
    rings = np.rint(frequency * len(power) * max(spacing_mm)).astype(np.intp)
    counts = np.bincount(rings)[: size + 1]
    return PowerSpectrum(*(np.bincount(rings, values)[: size + 1] / counts for values in (frequency, power.ravel())))


def noise_power_2d(patches: FloatArray, spacing_mm: tuple[float, float]) -> NDArray[np.float64]:
    """The mean periodogram of (patches, size, size), each less its best quadratic, in HU² mm².

    It is laid out as by `numpy.fft.fft2`, on a grid of twice the size, which samples the same spectrum more finely.
    """
    size = patches.shape[-1]
    y, x = np.indices((size, size)).reshape(2, -1) / size
    trends = np.linalg.qr(np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])).Q
    pixels = (patches - patches[:, :1, :1]).reshape(len(patches), -1)  # so that a constant patch has exactly no power
    noise = (pixels - pixels @ trends @ trends.T).reshape(patches.shape)
    power = sum(np.abs(np.fft.fft2(patch, (2 * size, 2 * size))) ** 2 for patch in noise) / len(noise)
    return power * spacing_mm[0] * spacing_mm[1] / size**2


def frequencies_per_mm(shape: tuple[int, ...], spacing_mm: tuple[float, float]) -> NDArray[np.float64]:
    """The radial frequency at each place of `numpy.fft.fft2`."""
    return np.hypot(np.fft.fftfreq(shape[0], spacing_mm[0])[:, None], np.fft.fftfreq(shape[1], spacing_mm[1]))
