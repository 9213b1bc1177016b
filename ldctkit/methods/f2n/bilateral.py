"""The bilateral filter, with widths that vary from pixel to pixel."""

import torch
from torch import Tensor

RADIUS = 3


def bilateral(images: Tensor, sigmas: Tensor) -> Tensor:
    """Filter (images, rows, columns). `sigmas` is (images, 3, rows, columns): range, then x and y in pixels."""
    if images.device.type == "cpu" and type(images) is Tensor:
        from ldctkit.methods.f2n.bilateral_kernel import FusedBilateral

        return FusedBilateral.apply(_padded(images), sigmas)
    return plain_bilateral(images, sigmas)


def plain_bilateral(images: Tensor, sigmas: Tensor) -> Tensor:
    """The definition: f(y)_p = sum_q w y_q / sum_q w, with w Gaussian in y_q - y_p and in the two offsets."""
    side = 2 * RADIUS + 1
    neighbours = _padded(images).unfold(1, side, 1).unfold(2, side, 1)
    differences = neighbours - images[..., None, None]
    offsets = torch.arange(-RADIUS, RADIUS + 1, dtype=images.dtype, device=images.device)
    sigma_r, sigma_x, sigma_y = sigmas[..., None, None].unbind(1)
    weights = torch.exp(
        -((differences / sigma_r) ** 2 + (offsets / sigma_x) ** 2 + (offsets[:, None] / sigma_y) ** 2) / 2
    )
    return images + (weights * differences).sum(dim=(-2, -1)) / weights.sum(dim=(-2, -1))


def _padded(images: Tensor) -> Tensor:
    """Mirrored. On CUDA, the gradient of torch's own padding differs from run to run."""
    for axis in (1, 2):
        before, after = (images.narrow(axis, start, RADIUS).flip(axis) for start in (1, -RADIUS - 1))
        images = torch.cat([before, images, after], dim=axis)
    return images
