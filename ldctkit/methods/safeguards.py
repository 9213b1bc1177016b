"""What no method may remove. These take NumPy arrays and torch tensors alike, so that training sees them too."""

from typing import Any

import numpy as np

Images = Any

NOISE_LEFT = 0.25
"""The share of the noise that methods aim to leave, as a full dose does of a quarter dose's. It keeps the texture."""

_LAGS = (1, 1, 2, 2)  # a [1, 2, 1] filter at each; together, nearly a Gaussian of 2.2 pixels
BLUR_REACH = sum(_LAGS)
_METAL_FROM_HU, METAL_HU = 2000.0, 2500.0


def safe_to_remove(removed: Images, hu: Images, downsampling: int = 1) -> Images:
    """Give back the low frequencies of what a method removed, and all that it removed from metal.

    CT noise has little power at low frequencies, while mean HU and faint lesions lie there.
    """
    # Fading comes first: it depends on the noisy value, and would shift the mean of dense bone.
    removed = removed * ((METAL_HU - hu) / (METAL_HU - _METAL_FROM_HU)).clip(0, 1)
    return (removed - blur(removed, downsampling)) * (hu < METAL_HU)


def blur(images: Images, downsampling: int = 1) -> Images:
    """Over the last two axes, with mirrored borders, which keeps the mean."""
    lags = [lag * downsampling for lag in _LAGS * 2]
    rows, columns = (np.pad(np.arange(side), BLUR_REACH * downsampling, mode="symmetric") for side in images.shape[-2:])
    images = images.take(columns, -1) if isinstance(images, np.ndarray) else images[..., columns]
    for lag in lags:
        images = images[..., lag:] + images[..., :-lag]
    images = images[..., rows, :]
    for lag in lags:
        images = images[..., lag:, :] + images[..., :-lag, :]
    return images * 0.25 ** (2 * len(_LAGS))
