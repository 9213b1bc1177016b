"""The generalised Anscombe transform, for noise of variance sigma^2 (1 + share x HU / 1024).

The usual form, (2 / gain) sqrt(gain x + c), loses all precision as the gain nears 0. Shifted to be 0 at 0 HU and
rationalised, it tends smoothly to HU / sigma. These take NumPy arrays and torch tensors alike.
"""

from typing import Any

from ldctkit.physics.noise_estimation import POISSON_OFFSET_HU


def relative_noise(hu: Any, poisson_share: Any) -> Any:
    """The standard deviation at this value, over that at 0 HU."""
    return (1 + hu * (poisson_share / POISSON_OFFSET_HU)) ** 0.5


def stabilise(hu: Any, sigma_hu: Any, poisson_share: Any) -> Any:
    """Values whose noise has variance 1."""
    return 2 * hu / (sigma_hu * (1 + relative_noise(hu, poisson_share)))


def to_hounsfield(stabilised: Any, sigma_hu: Any, poisson_share: Any) -> Any:
    """The algebraic inverse. It is unbiased for a network whose loss is taken after it, in HU."""
    linear = stabilised * sigma_hu
    return linear * (1 + linear * (poisson_share / (4 * POISSON_OFFSET_HU)))
