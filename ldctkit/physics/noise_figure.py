"""The noise figure that every command prints: the standard deviation in flat tissue, as physicists take it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, Chunk, FloatArray
from ldctkit.physics.filters import gaussian

FIGURE_SLICES = 16
"""A stack's figure is the median over a sample of this many slices."""

_SIDE_MM, _MIN_SIDE_PX = 14.0, 10
_ANATOMY_BLUR_MM = 2.0
_TISSUES_HU = ((-15.0, 180.0), (-250.0, 250.0), (-930.0, np.inf))  # organs and water; or fat too; or anything but air
_ENOUGH_REGIONS = 12
_MAX_ROUGHNESS = 1.5  # times that of the flattest regions
_MAX_COARSE_SHARE = 0.7  # of a region's variation; where the blur leaves more, that is anatomy and not noise
_FLATTEST_SHARE = 0.15


@dataclass(frozen=True)
class FlatRegions:
    """Squares in one slice. They are chosen by what a blur leaves, so that the choice does not favour low noise."""

    side_px: int
    places: NDArray[np.intp]

    @classmethod
    def find(cls, hu: FloatArray, padding: BoolArray, spacing_mm: tuple[float, float]) -> "FlatRegions":
        pixel_mm = float(np.sqrt(spacing_mm[0] * spacing_mm[1]))
        side = min(max(round(_SIDE_MM / pixel_mm), _MIN_SIDE_PX), max(min(hu.shape) // 3, _MIN_SIDE_PX))
        smooth = _squares(gaussian(hu, min(max(_ANATOMY_BLUR_MM / pixel_mm, 1.0), side / 6)), side)
        means, is_inside = smooth.mean(axis=1), ~_squares(padding, side).any(axis=1)
        roughness = smooth.std(axis=1)
        is_usable = is_inside & (roughness <= _MAX_COARSE_SHARE * _squares(hu, side).std(axis=1) + 0.01)
        for low_hu, high_hu in _TISSUES_HU:
            places = np.flatnonzero(is_usable & (means > low_hu) & (means < high_hu))
            if len(places) >= min(_ENOUGH_REGIONS, len(means) / 4):
                break
        if not len(places):
            return cls(side, places)
        roughness = roughness[places]
        return cls(side, places[roughness <= _MAX_ROUGHNESS * np.quantile(roughness, _FLATTEST_SHARE)])

    def deviations(self, hu: FloatArray) -> FloatArray:
        """(regions, pixels): how far each pixel lies from its region's mean."""
        values = _squares(hu, self.side_px)[self.places]
        return values - values.mean(axis=1, keepdims=True)

    def noise_hu(self, hu: FloatArray) -> float:
        """Of this slice, or of another version of it. NaN for a slice without tissue."""
        return float(np.median(self.deviations(hu).std(axis=1, ddof=1))) if len(self.places) else np.nan


def noise_figures(chunk: Chunk, spacing_mm: tuple[float, float]) -> NDArray[np.float64]:
    """Of each slice that has tissue."""
    slices = zip(chunk.hu, chunk.padding, strict=True)
    figures = np.array([FlatRegions.find(hu, padding, spacing_mm).noise_hu(hu) for hu, padding in slices])
    return figures[np.isfinite(figures)]


def _squares(image: NDArray, side: int) -> NDArray:
    rows, columns = image.shape[0] // side, image.shape[1] // side
    tiled = image[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return tiled.swapaxes(1, 2).reshape(rows * columns, side * side)
