"""One noise model for a whole stack. It follows the noise along z, and all time points share it."""

from dataclasses import dataclass

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import Chunk, FloatArray
from ldctkit.physics.noise_estimation import NoiseEstimate, estimate_noise

SAMPLED_SLICES = 16
_COARSEST_MM, _MAX_DOWNSAMPLING, _MIN_COARSE_SIDE = 1.0, 4, 32
_USUAL_CORRELATION = 0.45  # of neighbouring pixels, for a soft-tissue kernel on the usual grid
MIN_NOISE_HU = 0.5
"""Below it there is only rounding, and nothing to remove."""


@dataclass(frozen=True)
class StackNoise:
    sigma_hu: FloatArray
    """For each slice of the stack; all 0 if the stack has no noise."""
    estimate: NoiseEstimate
    downsampling: int
    """Methods work on every so-manyth row and column, and the estimate is of those."""

    @classmethod
    def measure(cls, geometry: Geometry, sample: Chunk) -> "StackNoise":
        downsampling = downsampling_of(sample, geometry.spacing_mm)
        sample = coarsened(sample, downsampling)
        estimate = estimate_noise(sample.hu, sample.padding)
        positions_mm = np.round([info.position_mm for info in geometry.slices], 2)
        sigmas = np.array(estimate.slice_sigma_hu)
        sampled_mm, sigmas = positions_mm[list(sample.indices)][sigmas > 0], sigmas[sigmas > 0]
        if not len(sigmas):
            return cls(np.zeros(len(positions_mm), np.float32), estimate, downsampling)
        known_mm = np.unique(sampled_mm)
        medians = [np.median(sigmas[sampled_mm == position]) for position in known_mm]
        return cls(np.interp(positions_mm, known_mm, medians).astype(np.float32), estimate, downsampling)

    def describe(self) -> str:
        grid = f" on a {self.downsampling}x coarser grid" if self.downsampling > 1 else ""
        return f"noise estimate {self.estimate.sigma_hu:.1f} HU{grid}"


def downsampling_of(sample: Chunk, spacing_mm: tuple[float, float]) -> int:
    """Above 1 where pixels are much finer than the noise, which a window of a few pixels could then not average."""
    most = min(_MAX_DOWNSAMPLING, int(_COARSEST_MM / max(spacing_mm)), min(sample.hu.shape[1:]) // _MIN_COARSE_SIDE)
    if most < 2:
        return 1
    correlation = estimate_noise(sample.hu, sample.padding).spectrum.neighbour_correlation
    oversampling = ((1 - _USUAL_CORRELATION) / (1 - correlation)) ** 0.5
    return max(1, min(most, round(oversampling)))


def coarsened(chunk: Chunk, downsampling: int) -> Chunk:
    return Chunk(
        chunk.indices, chunk.hu[:, ::downsampling, ::downsampling], chunk.padding[:, ::downsampling, ::downsampling]
    )
