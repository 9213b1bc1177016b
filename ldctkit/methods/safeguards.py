"""What no method may remove. Training and fitting see these too, so they take NumPy arrays and torch tensors alike."""

import numpy as np

from ldctkit.physics.filters import gaussian
from ldctkit.physics.images import Images

NOISE_LEFT = 0.25
"""The share of the noise that methods aim to leave. A quarter dose shares that much with the full dose."""

_LAGS = (1, 1, 2, 2)  # a [1, 2, 1] filter at each; together, nearly a Gaussian of `_BLUR_PX`
_BLUR_PX, _BLUR_WITH_NEIGHBOURS_PX = 2.2, 1.7
BLUR_REACH = sum(_LAGS)
_METAL_FROM_HU, METAL_HU = 2000.0, 2500.0


def fading_to_metal(hu: Images) -> Images:
    """The share of a change that is made: all of it up to dense bone, and none in metal."""
    return ((METAL_HU - hu) * (1 / (METAL_HU - _METAL_FROM_HU))).clip(0, 1)


def low_frequencies(removed: Images, downsampling: int, has_neighbours: bool) -> Images:
    """What is given back. CT noise has little power there, while mean HU and faint lesions lie there.

    Averaging along z has cost a small lesion some of its contrast already, so more is then given back.
    """
    return gaussian(removed, (_BLUR_WITH_NEIGHBOURS_PX if has_neighbours else _BLUR_PX) * downsampling)


def safe_to_remove(removed: Images, hu: Images) -> Images:
    """Both of the above, as a loss needs them."""
    removed = removed * fading_to_metal(hu)
    return (removed - blur(removed)) * (hu < METAL_HU)


def blur(images: Images) -> Images:
    """Over the last two axes, with mirrored borders, which keeps the mean."""
    rows, columns = (np.pad(np.arange(side), BLUR_REACH, mode="symmetric") for side in images.shape[-2:])
    images = images[..., columns]
    for lag in _LAGS * 2:
        images = images[..., lag:] + images[..., :-lag]
    images = images[..., rows, :]
    for lag in _LAGS * 2:
        images = images[..., lag:, :] + images[..., :-lag, :]
    return images * 0.25 ** (2 * len(_LAGS))
