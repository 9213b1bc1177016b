"""How the noise varies over one slice, in level and in direction, estimated blind.

Second differences hold much noise and little anatomy. Their energy is taken in small cells, and averaged over the cells
that hold no edge. For a plane wave at angle a, (xx - yy) and 2 xy are the Laplacian times cos 2a and sin 2a.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.physics.filters import gaussian, local_mean, reduced, resized

CELL = 8
_SMOOTHING_CELLS = 1.5
_EDGE_RATIO = 2.4  # of coarse to fine energy, over that of the slice's plainer cells
_OUTLIER_RATIO = 2.0  # of a cell's energy over that around it, as at a small vessel
_MAX_LEVEL_RATIO = 3.0  # noise varies less than this over a slice
_AIR_HU, _AIR_WEIGHT = -950.0, 0.05  # air is often clipped, and its noise says little of the skin beside it


@dataclass(frozen=True)
class LocalNoise:
    """Smooth maps, with one value a cell."""

    sigma_hu: FloatArray
    direction: FloatArray
    """(2, rows, columns): the mean cosine and sine of twice the angle of the noise's waves, which cross streaks."""
    typical_hu: float
    """Over the slice's flat tissue; 0 if it has no noise."""

    @classmethod
    def measure(cls, hu: FloatArray, padding: BoolArray, scale: float) -> "LocalNoise":
        """`scale` is the noise over the root mean square of its Laplacian, which depends on the kernel alone."""
        energy, cosine, sine, coarse = _cell_energies(hu)
        is_usable = (reduced(padding.astype(np.float32), CELL) == 0) & (energy > 0)
        if not is_usable.any():
            return cls(np.zeros_like(energy), np.zeros((2, *energy.shape), np.float32), 0.0)
        is_tissue = is_usable & (reduced(hu, CELL) > _AIR_HU)
        energy = np.maximum(energy, np.float32(1e-6))
        ratio, level = coarse / energy, np.log(energy)
        counted = is_tissue if is_tissue.any() else is_usable
        plainest, plain = np.quantile(ratio[counted], [0.08, 0.25]).tolist()
        plain_ratio = min(plain, 1.4 * plainest) + 1e-6  # where most cells hold edges, only the plainest are noise
        weights = np.where(is_tissue, 1, _AIR_WEIGHT * is_usable).astype(np.float32)
        weights *= _falling(ratio / (_EDGE_RATIO * plain_ratio))
        weights *= _falling(energy / (_MAX_LEVEL_RATIO**2 * float(np.quantile(energy[counted], 0.25))))
        typical = float(np.average(level, weights=weights))
        around = local_mean(level, weights, _SMOOTHING_CELLS, typical)
        weights *= _falling(np.exp(level - around) / _OUTLIER_RATIO)
        smooth = np.minimum(
            local_mean(level, weights, _SMOOTHING_CELLS, typical), typical + 2 * math.log(_MAX_LEVEL_RATIO)
        )
        sigma_hu = np.exp(smooth / 2) * np.float32(scale)
        direction = np.stack([local_mean(part / energy, weights, _SMOOTHING_CELLS) for part in (cosine, sine)])
        return cls(sigma_hu, direction, float(np.exp(typical / 2)) * scale)

    def scaled(self, left: FloatArray) -> "LocalNoise":
        """After averaging has left this share of the noise, given as a map of any size."""
        sigma_hu = resized(self.sigma_hu, left.shape) * left
        return LocalNoise(sigma_hu, self.direction, self.typical_hu * float(np.median(left[::4, ::4])))


def _cell_energies(hu: FloatArray) -> list[FloatArray]:
    """The Laplacian's energy, its two directional parts, and the energy of the gradient on a grid half as fine."""
    image = np.pad(hu, 1, mode="reflect")
    twice = hu + hu
    xx, yy = image[1:-1, 2:] + image[1:-1, :-2] - twice, image[2:, 1:-1] + image[:-2, 1:-1] - twice
    across = image[:, 2:] - image[:, :-2]
    laplacian = xx + yy
    parts = (laplacian, xx - yy, (across[2:] - across[:-2]) * np.float32(0.5))
    half = np.pad(gaussian(reduced(hu, 2), 0.5), 1, mode="edge")
    gradient = np.square(half[1:-1, 2:] - half[1:-1, :-2]) + np.square(half[2:, 1:-1] - half[:-2, 1:-1])
    energies = [reduced(part * laplacian, CELL) for part in parts]
    return [*energies, resized(reduced(gradient, CELL // 2), energies[0].shape)]


def _falling(ratio: NDArray[np.floating]) -> FloatArray:
    """A weight near 1 below a ratio of 1, and near 0 above it."""
    return 1 / (1 + np.minimum(ratio, 100) ** 6)
