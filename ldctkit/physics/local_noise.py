"""How the noise varies over one slice, in level and in direction, estimated blind.

Second differences hold much noise and little anatomy. Their energy is taken in small cells, and averaged over the cells
that hold no edge. For a plane wave at angle a, (xx - yy) and 2 xy are the Laplacian times cos 2a and sin 2a.
"""

import math
from dataclasses import dataclass

from ldctkit.physics.filters import UNCHANGED, filtered, gaussian, local_mean, reduced, resized
from ldctkit.physics.images import Images, PerImage, anywhere, as_float, is_batch, library, quantile, weighted_mean

CELL = 8
_SMOOTHING_CELLS = 1.5
_EDGE_RATIO = 2.4  # of coarse to fine energy, over that of the slice's plainer cells
_OUTLIER_RATIO = 2.0  # of a cell's energy over that around it, as at a small vessel
_MAX_LEVEL_RATIO = 3.0  # noise varies less than this over a slice
_AIR_HU, _AIR_WEIGHT = -950.0, 0.05  # air is often clipped, and its noise says little of the skin beside it
_SECOND_DIFFERENCE, _DIFFERENCE, _SLOPE = (1.0, -2.0, 1.0), (-1.0, 0.0, 1.0), (-0.5, 0.0, 0.5)


@dataclass(frozen=True)
class LocalNoise:
    """Smooth maps, with one value a cell."""

    sigma_hu: Images
    direction: Images
    """Two maps: the mean cosine and sine of twice the angle of the noise's waves, which cross streaks."""
    typical_hu: PerImage
    """Over the slice's flat tissue; 0 if it has no noise."""

    @classmethod
    def measure(cls, hu: Images, padding: Images, scale: float) -> "LocalNoise":
        """`scale` is the noise over the root mean square of its Laplacian, which depends on the kernel alone."""
        xp = library(hu)
        energy, cosine, sine, coarse = _cell_energies(hu)
        is_usable = (reduced(as_float(padding), CELL) == 0) & (energy > 0)
        is_tissue = is_usable & (reduced(hu, CELL) > _AIR_HU)
        counted = is_tissue | (is_usable & ~anywhere(is_tissue))
        energy = energy.clip(min=1e-6)
        ratio, level = coarse / energy, xp.log(energy)
        # Where most cells hold edges, only the plainest are noise.
        plain_ratio = xp.minimum(quantile(ratio, 0.25, counted), 1.4 * quantile(ratio, 0.08, counted)) + 1e-6
        weights = xp.where(is_tissue, 1, _AIR_WEIGHT * as_float(is_usable))
        weights *= _falling(ratio / (_EDGE_RATIO * plain_ratio))
        weights *= _falling(energy / (_MAX_LEVEL_RATIO**2 * quantile(energy, 0.25, counted)))
        typical = weighted_mean(level, weights)
        around = local_mean(level, weights, _SMOOTHING_CELLS, typical)
        weights *= _falling(xp.exp(level - around) / _OUTLIER_RATIO)
        highest = typical + 2 * math.log(_MAX_LEVEL_RATIO)
        smooth = xp.minimum(local_mean(level, weights, _SMOOTHING_CELLS, typical), highest)
        direction = xp.stack([local_mean(part / energy, weights, _SMOOTHING_CELLS) for part in (cosine, sine)])
        unit_hu = as_float(anywhere(is_usable)) * scale
        return cls(xp.exp(smooth / 2) * unit_hu, direction, _plain(xp.exp(typical / 2) * unit_hu))

    def scaled(self, left: Images) -> "LocalNoise":
        """After averaging has left this share of the noise, given as a map of any size."""
        sigma_hu = resized(self.sigma_hu, left.shape) * left
        return LocalNoise(sigma_hu, self.direction, _plain(self.typical_hu * quantile(left[..., ::4, ::4], 0.5)))

    def part(self, images: slice) -> "LocalNoise":
        """Of a batch."""
        return LocalNoise(self.sigma_hu[images], self.direction[:, images], self.typical_hu[images])


def _plain(number: PerImage) -> PerImage:
    return number if is_batch(number) else float(number)


def _cell_energies(hu: Images) -> list[Images]:
    """The Laplacian's energy, its two directional parts, and the energy of the gradient on a grid half as fine."""
    xx = filtered(hu, UNCHANGED, _SECOND_DIFFERENCE, repeats_border=False)
    yy = filtered(hu, _SECOND_DIFFERENCE, UNCHANGED, repeats_border=False)
    twice_xy = filtered(hu, _SLOPE, _DIFFERENCE, repeats_border=False)
    laplacian = xx + yy
    with_xx, with_yy, with_xy = (reduced(part * laplacian, CELL) for part in (xx, yy, twice_xy))
    half = gaussian(reduced(hu, 2), 0.5)
    gradient = filtered(half, UNCHANGED, _DIFFERENCE) ** 2 + filtered(half, _DIFFERENCE, UNCHANGED) ** 2
    return [with_xx + with_yy, with_xx - with_yy, with_xy, resized(reduced(gradient, CELL // 2), with_xy.shape)]


def _falling(ratio: Images) -> Images:
    """A weight near 1 below a ratio of 1, and near 0 above it."""
    square = ratio.clip(max=100) ** 2
    return 1 / (1 + square * square * square)
