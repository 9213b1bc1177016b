"""How well something stands out from the noise around it."""

import math

import numpy as np

from ldctkit.core.stack import FloatArray

_MIN_NOISE = 1e-3  # less is rounding


def contrast_to_noise(target_hu: FloatArray, background_hu: FloatArray) -> float:
    """The difference of the means over the background's standard deviation; NaN if that has no noise."""
    noise_hu = float(background_hu.std(ddof=1))
    return abs(float(target_hu.mean() - background_hu.mean())) / noise_hu if noise_hu > 0 else math.nan


def detectability(
    profile: FloatArray, backgrounds_hu: FloatArray, absent_hu: FloatArray, present_hu: FloatArray
) -> float:
    """d′ of a non-prewhitening observer that knows the lesion's `profile` and place, and not the tissue's level.

    `backgrounds_hu` are many patches without a lesion. `absent_hu` and `present_hu` are a few, without it and with it.
    These give the signal, and how much more the response varies with a lesion: a denoiser may keep it here, not there.
    """
    template = (profile - profile.mean()).astype(np.float64)
    backgrounds, absent, present = (np.tensordot(hu, template, 2) for hu in (backgrounds_hu, absent_hu, present_hu))
    if absent.std() < _MIN_NOISE:
        return math.nan
    variance = backgrounds.var(ddof=1) * (1 + present.var() / absent.var()) / 2
    return abs(float(np.mean(present - absent))) / math.sqrt(variance)
