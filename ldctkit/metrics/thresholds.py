"""Clinical scores that count pixels beyond a fixed HU, and so change with the noise and with any smoothing."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.metrics.residual import eroded
from ldctkit.physics.filters import gaussian, local_maximum

CALCIUM_HU = 130.0  # Agatston 1990
EMPHYSEMA_HU = -950.0  # Gevenois 1995
_CORE_MM, _RING_MM = 0.5, (2.5, 5.0)
_MAX_SURROUNDINGS_HU = 115.0
_CLEAR_SDS, _SURE_DROP_SDS, _MIN_DROP_HU = 5.0, 7.0, 50.0
_WALL_MM = 2.0  # of gas along a wall, which the wall's blur makes denser
_MAX_LUNG_HU, _MIN_LUNG_MEAN_HU, _MIN_LUNG_MM2 = -500.0, -950.0, 1000.0


@dataclass(frozen=True)
class Calcifications:
    """The spots of up to about 4 mm in one slice that reach 130 HU in soft tissue, and stand clear of its noise."""

    places: NDArray[np.intp]
    """(spots, 2): row and column."""
    core_hu: FloatArray
    noise_hu: FloatArray
    """Of a core's mean, from the tissue around each."""
    spacing_mm: tuple[float, float]

    @classmethod
    def find(cls, hu: FloatArray, body: BoolArray, spacing_mm: tuple[float, float]) -> "Calcifications":
        core = _cores(hu, spacing_mm)
        reach = [max(2, math.ceil(_RING_MM[1] / pixel_mm)) for pixel_mm in spacing_mm]
        peaks = body & (core >= CALCIUM_HU) & (core == local_maximum(core, min(reach)))
        places = np.argwhere(peaks[reach[0] : -reach[0], reach[1] : -reach[1]]) + reach
        offsets = np.argwhere(np.ones(2 * np.array(reach) + 1)) - reach
        distances_mm = np.hypot(*(offsets * spacing_mm).T) / max(1, max(spacing_mm) / 1.5)
        offsets = offsets[(distances_mm > _RING_MM[0]) & (distances_mm <= _RING_MM[1])]
        rings = core[places[:, :1] + offsets[:, 0], places[:, 1:] + offsets[:, 1]]
        around_hu, noise_hu, core_hu = rings.mean(axis=1), rings.std(axis=1), core[tuple(places.T)]
        clear = (core_hu - around_hu > _CLEAR_SDS * noise_hu) & (around_hu < _MAX_SURROUNDINGS_HU) & (around_hu > -150)
        return cls(places[clear], core_hu[clear], noise_hu[clear], spacing_mm)

    def lost_in(self, hu: FloatArray) -> tuple[BoolArray, BoolArray]:
        """Which have no pixel of 130 HU left in another version of the slice, and which of those fell beyond noise."""
        spots = tuple(self.places.T)
        lost = local_maximum(hu, 1)[spots] < CALCIUM_HU
        drop_hu = self.core_hu - _cores(hu, self.spacing_mm)[spots]
        return lost, lost & (drop_hu > np.maximum(_SURE_DROP_SDS * self.noise_hu, _MIN_DROP_HU))


def lung_mask(hu: FloatArray, body: BoolArray, spacing_mm: tuple[float, float]) -> BoolArray:
    """Without the trachea and the bowel, whose gas is smaller or emptier than a lung."""
    from scipy.ndimage import label

    gas = body & (gaussian(hu, 1) < _MAX_LUNG_HU)
    min_pixels = _MIN_LUNG_MM2 / math.prod(spacing_mm)
    if gas.sum() < min_pixels:
        return np.zeros_like(gas)
    parts, count = label(gas)
    inner = eroded(gas, max(1, round(_WALL_MM / max(spacing_mm))))
    areas, sums = (np.bincount(parts[inner], weights, count + 1) for weights in (None, hu[inner]))
    return ((areas >= min_pixels) & (sums > _MIN_LUNG_MEAN_HU * areas))[parts]


def _cores(hu: FloatArray, spacing_mm: tuple[float, float]) -> FloatArray:
    return gaussian(hu, [_CORE_MM / pixel_mm for pixel_mm in spacing_mm])
