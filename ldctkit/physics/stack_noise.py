"""One noise model for a whole stack. It follows the noise along z, and all time points share it."""

from dataclasses import dataclass

import numpy as np

from ldctkit.io.stack import Chunk, FloatArray, Geometry
from ldctkit.physics.noise_estimation import NoiseEstimate, estimate_noise

SAMPLED_SLICES = 16
LEAST_NOISE_HU = 0.5
"""Below it there is only rounding, and nothing to remove."""


@dataclass(frozen=True)
class StackNoise:
    sigma_hu: FloatArray
    """For each slice of the stack; all 0 if the stack has no noise."""
    estimate: NoiseEstimate

    @classmethod
    def measure(cls, geometry: Geometry, sample: Chunk) -> "StackNoise":
        estimate = estimate_noise(sample.hu, sample.padding)
        positions_mm = np.round([info.position_mm for info in geometry.slices], 2)
        sigmas = np.array(estimate.slice_sigma_hu)
        sampled_mm, sigmas = positions_mm[list(sample.indices)][sigmas > 0], sigmas[sigmas > 0]
        if not len(sigmas):
            return cls(np.zeros(len(positions_mm), np.float32), estimate)
        known_mm = np.unique(sampled_mm)
        medians = [np.median(sigmas[sampled_mm == position]) for position in known_mm]
        return cls(np.interp(positions_mm, known_mm, medians).astype(np.float32), estimate)
