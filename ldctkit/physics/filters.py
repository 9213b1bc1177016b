"""Blurring and resampling, of one image by OpenCV or of a batch on its device.

A filter that acts on rows and on columns separately is two matrix products. A batch gets the matrices that OpenCV makes
of the identity, so borders and interpolation are the same on every device, and sums repeat.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import cv2
import numpy as np

from ldctkit.physics.images import Images, PerImage, is_batch, library

cv2.setNumThreads(1)  # slices already run side by side, and its pool does not survive a fork

Taps = tuple[float, ...]
UNCHANGED: Taps = (1.0,)
_MAX_DIRECT_SIGMA_PX = 5.0


def gaussian(images: Images, sigma_px: float | Sequence[float]) -> Images:
    """With mirrored borders, which keeps the mean. Two widths are down the rows, then across the columns."""
    down, across = sigma_px if isinstance(sigma_px, Sequence) else (sigma_px, sigma_px)
    if (factor := int(2 * min(down, across) / _MAX_DIRECT_SIGMA_PX)) > 1:
        small = reduced(images, factor)
        scales = np.divide(small.shape[-2:], images.shape[-2:])
        return resized(gaussian(small, np.sqrt(np.square(scales * (down, across)) - 0.25).tolist()), images.shape)
    return filtered(images, gaussian_taps(down), gaussian_taps(across))


def filtered(images: Images, down: Taps, across: Taps, repeats_border: bool = True) -> Images:
    """Correlated with a kernel along each axis. Borders are mirrored, with or without their outermost line."""
    if is_batch(images):
        return _by_matrices(images, _filtered_down, (down, repeats_border), (across, repeats_border))
    border = cv2.BORDER_REFLECT if repeats_border else cv2.BORDER_REFLECT_101
    return cv2.sepFilter2D(images, -1, np.array(across, float), np.array(down, float), borderType=border)


def reduced(images: Images, factor: int) -> Images:
    """The means of blocks of about `factor` pixels a side."""
    return _resampled(images, [max(1, round(side / factor)) for side in images.shape[-2:]], cv2.INTER_AREA)


def resized(images: Images, shape: Sequence[int], *, cubic: bool = False) -> Images:
    """Interpolated onto another grid over the same field of view. The last two sides of `shape` count."""
    return _resampled(images, shape[-2:], cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR)


def local_maximum(images: Images, radius_px: int = 1) -> Images:
    side = 2 * radius_px + 1
    if is_batch(images):
        return library(images).nn.functional.max_pool2d(images, side, stride=1, padding=radius_px)
    return cv2.dilate(images, np.ones((side, side), np.uint8))


def local_mean(values: Images, weights: Images, sigma_px: float, prior: PerImage = 0.0) -> Images:
    """A weighted Gaussian mean, which tends to `prior` where there is next to no weight."""
    prior_weight = np.float32(0.01)
    return (gaussian(values * weights, sigma_px) + prior * prior_weight) / (gaussian(weights, sigma_px) + prior_weight)


def ramp(values: Images, zero_at: PerImage, one_at: PerImage) -> Images:
    """From 0 to 1 between two values, and level beyond them."""
    result = values - zero_at
    result *= 1 / (one_at - zero_at)
    return library(result).clip(result, 0, 1, out=result)


@lru_cache(256)
def gaussian_taps(sigma_px: float) -> Taps:
    return tuple(cv2.getGaussianKernel(2 * int(3 * sigma_px + 0.5) + 1, sigma_px).ravel().tolist())


def _resampled(images: Images, shape: Sequence[int], interpolation: int) -> Images:
    rows, columns = shape
    if images.shape[-2:] == (rows, columns):
        return images
    if is_batch(images):
        return _by_matrices(images, _resampled_down, (rows, interpolation), (columns, interpolation))
    return cv2.resize(images, (columns, rows), interpolation=interpolation)


def _filtered_down(image: Images, taps: Taps, repeats_border: bool) -> Images:
    return filtered(image, taps, UNCHANGED, repeats_border)


def _resampled_down(image: Images, rows: int, interpolation: int) -> Images:
    return _resampled(image, (rows, image.shape[1]), interpolation)


def _by_matrices(images: Images, down_the_rows: Callable[..., Images], *settings: tuple[Any, ...]) -> Images:
    """`settings` are the further arguments of `down_the_rows`: for the rows, and then for the columns."""
    sides = zip(images.shape[-2:], settings, strict=True)
    down, across = (_matrix(down_the_rows, side, arguments, images.device) for side, arguments in sides)
    return down @ images @ across.T


@lru_cache(256)
def _matrix(down_the_rows: Callable[..., Images], side: int, arguments: tuple[Any, ...], device: Any) -> Any:
    return import_module("torch").as_tensor(down_the_rows(np.eye(side, dtype=np.float32), *arguments), device=device)
