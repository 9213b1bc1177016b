"""What fitting and training both aim at: a small error, most of all in soft tissue and in inserted lesions."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ldctkit.core.stack import FloatArray
from ldctkit.methods.safeguards import safe_to_remove
from ldctkit.physics.lesions import lesion_profile

WINDOW_HU = (-160.0, 240.0)
_MAX_LESIONS = 3
_MAX_SIGNAL_TO_NOISE = 35.0  # contrast x sqrt(area) / sigma
_FAINTEST = {1.5: 8.5, 4.0: 4.5}  # by radius in pixels; a fainter speck is no stronger than the peaks of noise
_MAX_CONTRAST_HU = 700.0
_LESION_WEIGHT, _SMALL_LESION_PX = 4.0, 3.0  # the smaller a lesion, the more its pixels count


@dataclass(frozen=True)
class Focus:
    """What matters in the images that a model is for."""

    window_hu: tuple[float, float] = WINDOW_HU
    outside_window_weight: float = 0.4
    lesion_radii_px: tuple[float, float] = (0.8, 8.0)
    dark_lesion_share: float = 0.4
    added_noise_hu: tuple[float, float] = (8.0, 80.0)


ANY_ANATOMY = Focus()


def weighted_error(
    noisy: Tensor, removed: Tensor, target: Tensor, lesion_weights: Tensor, sigma_hu: Tensor, focus: Focus = ANY_ANATOMY
) -> Tensor:
    """The squared error in units of the noise, so that every dose counts alike. Images are in HU.

    What the safeguards give back is left out. Otherwise a model would learn to undo them, and faint lesions would fade.
    """
    low, high = focus.window_hu
    in_window = (torch.minimum(target - low, high - target) / 200 + 1).clamp(focus.outside_window_weight, 1)
    error = safe_to_remove(noisy - removed - target, noisy) / sigma_hu
    return ((in_window + lesion_weights) * error.square()).mean()


def random_lesions(
    hu: FloatArray, sigma_hu: float, random: np.random.Generator, focus: Focus = ANY_ANATOMY
) -> FloatArray:
    """Of many sizes, shapes and signs, for one crop: the HU to add, and the weights to add in the loss."""
    both = np.zeros((2, *hu.shape), np.float32)
    added, weights = both
    for _ in range(random.integers(_MAX_LESIONS + 1)):
        row, column = (random.uniform(4, side - 5) for side in hu.shape)
        around_hu = hu[int(row) - 2 : int(row) + 3, int(column) - 2 : int(column) + 3].mean()
        if around_hu < -950:
            continue
        radius, stretch = log_uniform(focus.lesion_radii_px, random), log_uniform((1, 1.5), random)
        profile = lesion_profile(
            (hu.shape[0], hu.shape[1]),
            (row, column),
            (radius * stretch, radius / stretch),
            angle_rad=random.uniform(0, np.pi),
            edge_px=log_uniform((0.3, 2.5), random),
        )
        faintest = float(np.interp(radius, list(_FAINTEST), list(_FAINTEST.values())))
        size_hu = min(
            log_uniform((faintest, _MAX_SIGNAL_TO_NOISE), random) * sigma_hu / (np.pi**0.5 * radius), _MAX_CONTRAST_HU
        )
        is_dark = random.random() < focus.dark_lesion_share and around_hu - size_hu > -900
        added += profile * (-size_hu if is_dark else size_hu)
        np.maximum(weights, profile * (_LESION_WEIGHT * (1 + _SMALL_LESION_PX / radius)), out=weights)
    return both


def log_uniform(limits: tuple[float, float], random: np.random.Generator) -> float:
    return limits[0] * (limits[1] / limits[0]) ** random.random()
