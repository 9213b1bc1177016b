"""How noisy each ray through a slice is, relative to the others, in a typical clinical scanner."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.physics.projector import Beam, PixelGrid, back_project, project

_COARSE_SIDE = 80  # variance is smooth, so a small copy of the slice will do
_COARSE_VIEWS = 64
_WATER_PER_MM = 0.018
_TISSUE_HU = -500.0
_UNSEEN_BODY_MM = 50.0  # tissue that the field of view cuts off is taken to thin out over this distance
_BOW_TIE_MM, _BOW_TIE_FLOOR = 120.0, 0.08
_ANGULAR_MODULATION = 0.3  # tube current follows this power of a view's attenuation
_STARVED = np.exp(8.5)  # scanners smooth rays that are darker than this, such as those through metal
ELECTRONIC_SHARE = 0.08  # of the quantum variance as acquired; exposure control keeps it alike for all patients


@dataclass(frozen=True)
class Exposure:
    inverse_counts: FloatArray
    """(views, detectors): 1 over the photons detected, for 1 photon in the open middle of the beam."""
    beam: Beam
    grid: PixelGrid
    """Of the slice itself."""

    @classmethod
    def of(cls, hu: FloatArray, padding: BoolArray, grid: PixelGrid) -> "Exposure":
        density, coarse = _whole_body(hu, padding, grid)
        beam = Beam.covering(coarse, _COARSE_VIEWS, coarse.pixel_mm)
        attenuation = np.exp(np.minimum(project(density, coarse, beam) * _WATER_PER_MM, 20))
        bow_tie = _BOW_TIE_FLOOR + (1 - _BOW_TIE_FLOOR) * np.exp(-((beam.offsets_mm / _BOW_TIE_MM) ** 2))
        darkness = 1 / (bow_tie / attenuation + 1 / _STARVED)
        current = np.quantile(darkness, 0.95, axis=1, keepdims=True) ** _ANGULAR_MODULATION
        return cls((darkness * current.mean() / current).astype(np.float32), beam, grid)

    def ray_variance(self, dose: float = 1.0) -> FloatArray:
        """Of the line integrals, at a fraction of the dose: quantum noise, and electronic noise."""
        typical = np.average(self.inverse_counts, weights=self.inverse_counts)
        quantum = self.inverse_counts / np.float32(dose)
        return quantum * (1 + quantum * np.float32(ELECTRONIC_SHARE / typical))

    def pixel_variance(self, ray_variance: FloatArray) -> FloatArray:
        """The mean variance of the rays through each pixel of the slice."""
        factor = _downsampling(self.grid)
        rows, columns = (-(-side // factor) for side in self.grid.shape)
        coarse = PixelGrid((rows, columns), (self.grid.spacing_mm[0] * factor, self.grid.spacing_mm[1] * factor))
        image = back_project(ray_variance, coarse, self.beam).repeat(factor, axis=0).repeat(factor, axis=1)
        top, left = (np.subtract(image.shape, self.grid.shape) // 2).tolist()
        return image[top : top + self.grid.shape[0], left : left + self.grid.shape[1]]

    def scaled_to(self, ray_variance: FloatArray, noise_hu: float, hu: FloatArray) -> FloatArray:
        """Ray variances that give this much noise over the slice's tissue, or over all of it if it has none."""
        variance, tissue = self.pixel_variance(ray_variance), hu > _TISSUE_HU
        return ray_variance * np.float32(noise_hu**2 / (variance[tissue] if tissue.any() else variance).mean())

    def resampled(self, values: FloatArray, beam: Beam) -> FloatArray:
        """Values of this exposure's rays, on the rays of a finer beam."""
        wrapped = np.vstack([values, values[:1, ::-1]])  # half a turn on, a view is its own mirror image
        by_detector = _interpolate(wrapped.T, (beam.offsets_mm - self.beam.offsets_mm[0]) / self.beam.pitch_mm)
        return _interpolate(np.ascontiguousarray(by_detector.T), np.arange(beam.views) * self.beam.views / beam.views)


def _downsampling(grid: PixelGrid) -> int:
    return max(1, min(max(grid.shape) // _COARSE_SIDE, min(grid.shape) // 4))


def _whole_body(hu: FloatArray, padding: BoolArray, grid: PixelGrid) -> tuple[FloatArray, PixelGrid]:
    """A small image of density relative to water, continued past the edge of the field of view."""
    factor = _downsampling(grid)
    spacing_mm = (grid.spacing_mm[0] * factor, grid.spacing_mm[1] * factor)
    margins = [(min(int(_UNSEEN_BODY_MM / step) + 1, _COARSE_SIDE),) * 2 for step in spacing_mm]
    density = np.pad(np.maximum(_block_means(hu, factor) / 1000 + 1, 0), margins)
    unseen = np.pad(_block_means(padding, factor) > 0, margins, constant_values=True)
    # Tissue spreads outwards pixel by pixel, and thins as it goes.
    spread, thinning = np.minimum(density, 1) * ~unseen, max(spacing_mm) / _UNSEEN_BODY_MM
    for _ in range(margins[0][0]):
        rim = np.pad(spread, 1)
        nearby = np.maximum(np.maximum(rim[:-2, 1:-1], rim[2:, 1:-1]), np.maximum(rim[1:-1, :-2], rim[1:-1, 2:]))
        spread = np.where(unseen, np.maximum(spread, nearby - thinning), spread)
    density = np.maximum(density, spread)
    return density.astype(np.float32), PixelGrid((density.shape[0], density.shape[1]), spacing_mm)


def _block_means(image: NDArray, factor: int) -> FloatArray:
    (rows, top), (columns, left) = (divmod(side, factor) for side in image.shape)
    middle = image[top // 2 :, left // 2 :][: rows * factor, : columns * factor]
    strips = middle.reshape(rows, factor, -1).mean(axis=1, dtype=np.float32)
    return strips.reshape(rows, columns, factor).mean(axis=2)


def _interpolate(rows: FloatArray, places: NDArray[np.floating]) -> FloatArray:
    below = np.clip(places.astype(int), 0, len(rows) - 2)
    share = np.clip(places - below, 0, 1).astype(np.float32)[:, None]
    return rows[below] * (1 - share) + rows[below + 1] * share
