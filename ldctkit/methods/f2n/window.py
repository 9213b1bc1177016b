"""One stage's filter: its Gaussians, the window that cuts them off, and the blur that the two really apply.

A Gaussian of 6 pixels in a window of 7 blurs by only 1.9. Users see and edit the blur, which is the standard deviation
of the weights within the window.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ldctkit.core.stack import FloatArray
from ldctkit.methods.f2n.bilateral import RADIUS

MAX_BLUR_PX = 20.0
"""Ten times the widest blur that a fit can give. The time of the filter grows with its square."""

_MAX_SHARE_OF_FLAT = 0.95  # of the blur of equal weights, which no Gaussian in that window reaches
_SIGMAS_PX = np.geomspace(0.05, 500, 3000)


class Window(NamedTuple):
    """The arguments of `bilateral`."""

    sigmas: Tensor
    radii: Tensor | None = None

    @classmethod
    def adaptive(cls, sigmas: Tensor) -> "Window":
        """The paper's: square, and as wide as the larger spatial width asks."""
        radius = _radius_for(sigmas[:, 1:].detach().amax(dim=1, keepdim=True))
        return cls(sigmas, radius.expand(-1, 2, -1, -1))

    def widths(self) -> FloatArray:
        """(3, rows, columns) of the only image: the range width, and the blur along x and y in pixels."""
        widths = self.sigmas[0].cpu().numpy().copy()
        widths[1:] = blur_px(widths[1:], None if self.radii is None else self.radii[0].cpu().numpy())
        return widths

    def changed(self, before: FloatArray, after: FloatArray) -> "Window":
        """From one value of `widths` to another. The window grows only where the blur would not fit into it."""
        sigmas = self.sigmas[0].cpu().numpy().copy()
        sigmas[0] = after[0]
        old = np.full_like(after[1:], RADIUS) if self.radii is None else self.radii[0].cpu().numpy()
        fitting_px = np.maximum(before[1:], _MAX_SHARE_OF_FLAT * np.sqrt(old * (old + 1) / 3))
        is_wider, is_changed = after[1:] > fitting_px, after[1:] != before[1:]
        radii = np.where(is_wider, _radius_for(torch.from_numpy(after[1:])).numpy(), old)
        for radius in np.unique(radii[is_changed]).tolist():
            here = is_changed & (radii == radius)
            sigmas[1:][here] = np.interp(after[1:][here], _blurs_px(radius), _SIGMAS_PX)
        return Window(torch.from_numpy(sigmas)[None], torch.from_numpy(radii)[None] if is_wider.any() else self.radii)

    def to(self, device: str) -> "Window":
        return Window(self.sigmas.to(device), None if self.radii is None else self.radii.to(device))


def blur_px(sigmas_px: FloatArray, radii: FloatArray | None = None) -> FloatArray:
    """The standard deviation of Gaussians that are sampled at whole pixels, and cut off at these radii."""
    if radii is None:
        return np.interp(sigmas_px, _SIGMAS_PX, _blurs_px(RADIUS), left=0).astype(np.float32)
    blurs = np.empty_like(sigmas_px)
    for radius in np.unique(radii).tolist():
        blurs[radii == radius] = np.interp(sigmas_px[radii == radius], _SIGMAS_PX, _blurs_px(radius), left=0)
    return blurs


def _radius_for(sigmas_px: Tensor) -> Tensor:
    """k = 2 ceil(sigma + 1) (Eq. 9), where the sums of Eq. 2 run from -k to k."""
    return 2 * (sigmas_px + 1).ceil()


@cache
def _blurs_px(radius: float) -> NDArray[np.float64]:
    """For each of `_SIGMAS_PX`."""
    squares = np.arange(-radius, radius + 1) ** 2
    weights = np.exp(-squares / (2 * _SIGMAS_PX[:, None] ** 2))
    return np.sqrt(weights @ squares / weights.sum(axis=1))
