"""How well something stands out from the noise around it."""

import math

import numpy as np

from ldctkit.io.stack import FloatArray


def contrast_to_noise(target_hu: FloatArray, background_hu: FloatArray) -> float:
    """The difference of the means over the background's standard deviation; NaN if that has no noise."""
    noise_hu = float(background_hu.std(ddof=1))
    return abs(float(target_hu.mean() - background_hu.mean())) / noise_hu if noise_hu > 0 else math.nan


def detectability(profile: FloatArray, signal_hu: FloatArray, backgrounds_hu: FloatArray) -> float:
    """d′ of a non-prewhitening observer that knows the lesion's `profile` and place, and not the tissue's level.

    `signal_hu` is the mean change that the lesion makes to a patch, and `backgrounds_hu` are patches without one.
    """
    template = profile - profile.mean()
    noise = float(np.tensordot(backgrounds_hu.astype(np.float64), template, 2).std(ddof=1))
    return abs(float((template * signal_hu).sum())) / noise if noise > 1e-3 else math.nan
