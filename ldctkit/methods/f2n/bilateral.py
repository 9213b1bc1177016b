"""The bilateral filter, with widths and a window that vary from pixel to pixel."""

import torch
from torch import Tensor

RADIUS = 3
"""Of the window, unless radii are given."""

_MAX_WEIGHTS = 2**24  # at once, so that a batch or a wide window fits in memory


def bilateral(images: Tensor, sigmas: Tensor, radii: Tensor | None = None) -> Tensor:
    """Filter (images, rows, columns).

    `sigmas` is (images, 3, rows, columns): range, then x and y in pixels. `radii` is (images, 2, rows, columns): how
    many pixels the window reaches along x and along y.
    """
    if images.device.type == "cpu" and type(images) is Tensor:
        from ldctkit.methods.f2n.bilateral_kernel import FusedBilateral

        return FusedBilateral.apply(_padded(images, _max_radius(radii)), sigmas, radii)
    return plain_bilateral(images, sigmas, radii)


def plain_bilateral(images: Tensor, sigmas: Tensor, radii: Tensor | None = None) -> Tensor:
    """The definition: f(y)_p = sum_q w y_q / sum_q w (Eq. 2 and 3).

    The weight w is Gaussian in the two offsets (Eq. 7), and in y_q - y_p (Eq. 8).
    """
    radius = _max_radius(radii)
    neighbours = _padded(images, radius).unfold(1, 2 * radius + 1, 1).unfold(2, 2 * radius + 1, 1)
    across = torch.arange(-radius, radius + 1, dtype=images.dtype, device=images.device)
    sigma_r, sigma_x, sigma_y = sigmas[..., None, None].unbind(1)
    moved, total = torch.zeros_like(images), torch.zeros_like(images)
    band = max(1, _MAX_WEIGHTS // (images.numel() * len(across)))  # rows of the window at once
    for near, down in zip(neighbours.split(band, dim=3), across[:, None].split(band), strict=True):
        differences = near - images[..., None, None]
        weights = torch.exp(-((differences / sigma_r) ** 2 + (across / sigma_x) ** 2 + (down / sigma_y) ** 2) / 2)
        if radii is not None:
            radius_x, radius_y = radii[..., None, None].unbind(1)
            weights = weights * ((across.abs() <= radius_x) & (down.abs() <= radius_y))
        moved, total = moved + (weights * differences).sum(dim=(-2, -1)), total + weights.sum(dim=(-2, -1))
    return images + moved / total


def _max_radius(radii: Tensor | None) -> int:
    return RADIUS if radii is None else int(radii.max())


def _padded(images: Tensor, radius: int) -> Tensor:
    """Mirrored, as often as it takes. On CUDA, the gradient of torch's own padding differs from run to run."""
    for axis in (1, 2):
        left = radius
        while left:
            lines = min(left, images.shape[axis] - 1)
            before, after = (images.narrow(axis, start, lines).flip(axis) for start in (1, -lines - 1))
            images, left = torch.cat([before, images, after], dim=axis), left - lines
    return images
