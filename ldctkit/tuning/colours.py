"""The colours of the maps, in the figure and on the page."""

import numpy as np

from ldctkit.core.stack import BoolArray, FloatArray

AXES = ("r", "x", "y")
UNITS = ("HU", "mm", "mm")
COLOUR_MAPS = ("magma", "viridis", "viridis")
_ROOM_AIR_HU = -950.0
_MIN_RATIO = 1.2  # so that a flat map looks flat


def colour_range(maps: FloatArray, hu: FloatArray, padding: BoolArray) -> tuple[float, float]:
    """The ends of a logarithmic scale for maps whose last axes are those of `hu`. Air does not stretch it."""
    matter = (hu > _ROOM_AIR_HU) & ~padding
    values = maps[..., matter] if matter.any() else maps
    low, high = np.percentile(values[values > 0], [1, 99]).tolist() if values.any() else (1.0, 1.0)
    spare = max(1.0, _MIN_RATIO * low / high) ** 0.5
    return low / spare, high * spare
