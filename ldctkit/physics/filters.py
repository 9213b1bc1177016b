"""Blurring and resampling of single images, on OpenCV."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import FloatArray

cv2.setNumThreads(1)  # slices already run side by side, and its pool does not survive a fork

Image = NDArray[Any]  # float32, though type checkers take the quotient of two such arrays for float64
_MAX_DIRECT_SIGMA_PX = 5.0


def gaussian(image: Image, sigma_px: float | Sequence[float]) -> FloatArray:
    """With mirrored borders, which keeps the mean. Two widths are down the rows, then across the columns."""
    down, across = sigma_px if isinstance(sigma_px, Sequence) else (sigma_px, sigma_px)
    if (factor := int(2 * min(down, across) / _MAX_DIRECT_SIGMA_PX)) > 1:
        small = reduced(image, factor)
        scales = np.divide(small.shape, image.shape)
        return resized(gaussian(small, np.sqrt(np.square(scales * (down, across)) - 0.25).tolist()), image.shape)
    sides = [2 * int(3 * sigma + 0.5) + 1 for sigma in (across, down)]
    return np.asarray(cv2.GaussianBlur(image, sides, across, sigmaY=down, borderType=cv2.BORDER_REFLECT))


def reduced(image: Image, factor: int) -> FloatArray:
    """The means of blocks of about `factor` pixels a side."""
    if factor == 1:
        return np.asarray(image)
    rows, columns = (max(1, round(side / factor)) for side in image.shape)
    return np.asarray(cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA))


def resized(image: Image, shape: Sequence[int], *, cubic: bool = False) -> FloatArray:
    """Interpolated onto another grid over the same field of view."""
    if image.shape == tuple(shape):
        return np.asarray(image)
    interpolation = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation))


def local_maximum(image: Image, radius_px: int = 1) -> FloatArray:
    return np.asarray(cv2.dilate(image, np.ones((2 * radius_px + 1,) * 2, np.uint8)))


def local_mean(values: Image, weights: Image, sigma_px: float, prior: float = 0.0) -> FloatArray:
    """A weighted Gaussian mean, which tends to `prior` where there is next to no weight."""
    prior_weight = np.float32(0.01)
    return (gaussian(values * weights, sigma_px) + prior_weight * np.float32(prior)) / (
        gaussian(weights, sigma_px) + prior_weight
    )


def ramp(values: Image, zero_at: float, one_at: float) -> FloatArray:
    """From 0 to 1 between two values, and level beyond them."""
    result = (values - np.float32(zero_at)) * np.float32(1 / (one_at - zero_at))
    return result.clip(0, 1, out=result)
