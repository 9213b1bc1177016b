"""The noise figure that every command prints: the standard deviation in flat tissue, as physicists take it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, Chunk, FloatArray
from ldctkit.physics.filters import gaussian
from ldctkit.physics.noise_estimation import as_blocks

FIGURE_SLICES = 16
"""A stack's figure is the median over a sample of this many slices."""

_SIDE_MM, _MIN_SIDE_PX = 14.0, 10
_SMALL_SIDE_MM, _MIN_SMALL_SIDE_PX = 4.0, 5
_ANATOMY_BLUR_MM = 2.0
_TISSUES_HU = ((-15.0, 180.0), (-250.0, 250.0), (-930.0, np.inf))  # organs and water; or fat too; or anything but air
_ENOUGH_REGIONS, _ENOUGH_SMALL_SQUARES = 4, 24
_MAX_SPREAD = 2.1  # times that of quiet small squares; beyond it lies anatomy
_MAX_NOISE_HU = 300.0
_MAX_ROUGHNESS = 1.8  # times that of the flattest regions
_INNER_SHARE = 0.6  # noise is lower near the skin, where nobody measures it


@dataclass(frozen=True)
class FlatRegions:
    """Squares in one slice. They are chosen by what a blur leaves, which is mostly anatomy."""

    side_px: int
    places: NDArray[np.intp]

    @classmethod
    def find(cls, hu: FloatArray, padding: BoolArray, spacing_mm: tuple[float, float]) -> "FlatRegions":
        pixel_mm = float(np.sqrt(spacing_mm[0] * spacing_mm[1]))
        side = min(max(round(_SIDE_MM / pixel_mm), _MIN_SIDE_PX), max(min(hu.shape) // 3, _MIN_SIDE_PX))
        small_side = min(max(round(_SMALL_SIDE_MM / pixel_mm), _MIN_SMALL_SIDE_PX), side)
        (means_hu, spreads_hu), small = (_statistics(hu, padding, size) for size in (side, small_side))
        limit_hu = _MAX_NOISE_HU
        for low_hu, high_hu in _TISSUES_HU:
            quiet_hu = small[1][(small[0] > low_hu) & (small[0] < high_hu)]
            if len(quiet_hu) >= min(_ENOUGH_SMALL_SQUARES, len(small[1]) / 4):  # it holds for the later tissues too
                limit_hu = min(limit_hu, _MAX_SPREAD * float(np.quantile(quiet_hu, 0.25)))
            places = np.flatnonzero((means_hu > low_hu) & (means_hu < high_hu) & (spreads_hu <= limit_hu))
            if len(places) >= min(_ENOUGH_REGIONS, len(means_hu) / 4):
                break
        if not len(places):
            return cls(side, places)
        smooth = gaussian(hu, min(max(_ANATOMY_BLUR_MM / pixel_mm, 1.0), side / 6))
        roughness = _squares(smooth, side)[places].std(axis=1)
        places = places[roughness <= _MAX_ROUGHNESS * np.quantile(roughness, 0.15)]
        corners = np.transpose(np.divmod(np.arange(len(means_hu)), hu.shape[1] // side))
        distances = np.linalg.norm(corners[places] - corners[means_hu > _TISSUES_HU[-1][0]].mean(axis=0), axis=1)
        return cls(side, places[distances <= np.quantile(distances, _INNER_SHARE)])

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


def _statistics(hu: FloatArray, padding: BoolArray, side: int) -> tuple[FloatArray, FloatArray]:
    """The mean and the standard deviation of each square. The mean is NaN where it touches padding."""
    values = _squares(hu, side)
    return np.where(_squares(padding, side).any(axis=1), np.float32("nan"), values.mean(axis=1)), values.std(axis=1)


def _squares(image: NDArray, side: int) -> NDArray:
    return as_blocks(image, side).reshape(-1, side * side)
