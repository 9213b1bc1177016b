"""The modulation transfer function, from the pixels around an edge or a wire.

Both take the pixels' values with their places (x, y) in mm from the centre of the region, and return None if they
find no edge or wire there.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

_FREQUENCY_STEPS = 201
_MIN_EDGE_OVER_NOISE = 4.0
_MIN_WIRE_OVER_NOISE = 8.0
_MAX_WIRE_AREA = 0.15  # of the region; more is a disc


@dataclass(frozen=True)
class Mtf:
    frequency_per_mm: Doubles
    modulation: Doubles

    def frequency_at(self, level: float) -> float:
        """Where the curve first falls to `level`; NaN if it never does."""
        (below,) = np.nonzero(self.modulation < level)
        if not len(below):
            return math.nan
        crossing = [below[0], below[0] - 1]
        return float(np.interp(level, self.modulation[crossing], self.frequency_per_mm[crossing]))


def wire_mtf(hu: Doubles, x_mm: Doubles, y_mm: Doubles, pixel_mm: float) -> Mtf | None:
    """The Hankel transform of a thin wire's image, which is its Fourier transform averaged over direction."""
    from scipy.special import j0

    radius_mm = np.hypot(x_mm, y_mm)
    ring = radius_mm > 0.75 * radius_mm.max()
    spread = hu - hu[ring].mean()
    spread /= spread[np.abs(spread).argmax()] or 1.0
    core = spread > 0.5
    if not 0 < core.mean() < _MAX_WIRE_AREA or (core & ring).any() or spread[ring].std() * _MIN_WIRE_OVER_NOISE > 1:
        return None
    centre_x, centre_y = (np.average(place, weights=np.maximum(spread - 0.2, 0)) for place in (x_mm, y_mm))
    distance_mm = np.hypot(x_mm - centre_x, y_mm - centre_y)
    width_mm = 2 * pixel_mm * math.sqrt(core.sum() / math.pi)
    spread *= _taper(distance_mm / (6 * width_mm))
    near = spread != 0
    frequency = np.linspace(0, 0.5 / pixel_mm, _FREQUENCY_STEPS)
    transform = np.abs(j0(2 * np.pi * np.outer(frequency, distance_mm[near])) @ spread[near])
    return Mtf(frequency, transform / transform[0])


def edge_mtf(hu: Doubles, x_mm: Doubles, y_mm: Doubles, pixel_mm: float) -> Mtf | None:
    """From a straight edge or the rim of a round insert. Sorting pixels by distance samples it finer than the grid."""
    edge = _fit_edge(hu, x_mm / pixel_mm, y_mm / pixel_mm)
    if edge is None:
        return None
    distance_px, reach_px = edge
    _, bins, counts = np.unique(np.rint(4 * distance_px), return_inverse=True, return_counts=True)
    places_px, profile = (np.bincount(bins, values) / counts for values in (distance_px, hu))
    middles_px = (places_px[1:] + places_px[:-1]) / 2
    extent_px = np.where(middles_px < 0, -places_px[0], places_px[-1])
    steps = np.diff(profile) * _taper(np.abs(middles_px) / np.minimum(reach_px, extent_px))
    frequency = np.linspace(0, 1, _FREQUENCY_STEPS)
    transform = np.abs(np.exp(-2j * np.pi * np.outer(frequency, middles_px)) @ steps)
    # Undo the smoothing by the bins and by the differences. An edge along the grid is sampled only once a pixel.
    gap_px = float(np.median(np.diff(places_px)))
    bin_px = math.sqrt(12 * np.mean((distance_px - places_px[bins]) ** 2))
    valid = frequency <= 0.5 / gap_px
    modulation = transform / transform[0] / np.sinc(frequency * bin_px) / np.sinc(np.minimum(frequency * gap_px, 0.5))
    return Mtf(frequency[valid] / pixel_mm, modulation[valid])


def _fit_edge(hu: Doubles, x_px: Doubles, y_px: Doubles) -> tuple[Doubles, float] | None:
    """Each pixel's signed distance from the best circle or line, and how far the edge's blur can be followed."""
    from scipy.optimize import least_squares
    from scipy.special import ndtr

    # A circle is a(x² + y²) + bx + cy + d = 0, and a line is the circle with a = 0.
    scale_px = float(np.hypot(x_px, y_px).max())
    x, y = x_px / scale_px, y_px / scale_px
    terms = np.column_stack([x**2 + y**2, x, y, np.ones_like(x)])

    def distance_px(circle: Doubles) -> Doubles:
        a, b, c, d = circle
        norm = math.sqrt(max(b**2 + c**2 - 4 * a * d, 1e-12))
        level = terms @ circle / norm
        return scale_px * 2 * level / (1 + np.sqrt(np.maximum(1 + 4 * a / norm * level, 0)))

    def misfit(guess: Doubles) -> Doubles:
        *circle, low, high, log_width = guess
        return low + (high - low) * ndtr(distance_px(np.array(circle)) / np.exp(np.clip(log_width, -3, 6))) - hu

    low, high = np.quantile(hu, (0.03, 0.97))
    if low == high:
        return None
    start = np.linalg.lstsq(terms, np.sign(hu - (low + high) / 2))[0]
    fit = least_squares(misfit, [*start, low, high, 0.5], x_scale="jac", max_nfev=100)
    distances_px, width_px = distance_px(fit.x[:4]), math.exp(np.clip(fit.x[6], -3, 6))
    both_sides_level = min(-distances_px.min(), distances_px.max()) > max(3 * width_px, 2)
    over_noise = abs(fit.x[5] - fit.x[4]) / max(fit.fun.std(), 1e-6)
    if not both_sides_level or over_noise < _MIN_EDGE_OVER_NOISE:
        return None
    return distances_px, max(width_px, 1) * float(np.clip(over_noise / 2, 6, 14))  # a faint edge's tails are noise


def _taper(distance: Doubles) -> Doubles:
    """1 up to a distance of a half, then falling to 0 at 1: farther out there is only noise."""
    return np.cos(np.pi * np.clip(distance - 0.5, 0, 0.5)) ** 2 * (distance < 1)
