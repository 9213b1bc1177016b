"""How close one slice is to its reference. Both are clipped to a window, whose width is the data range."""

import math

import numpy as np

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.metrics.windows import SOFT_TISSUE, Window

SSIM_SIZE = 7
_STRIP_PIXELS = 64 * 512  # the arrays of one strip stay in the processor's cache


def mse(image: FloatArray, reference: FloatArray, window: Window = SOFT_TISSUE, mask: BoolArray | None = None) -> float:
    """Mean squared error in HU², over arrays of any shape. NaN for an empty mask."""
    error = window.scale(image) - window.scale(reference)
    return _mean(error * error, mask) * window.range_hu**2


def psnr(
    image: FloatArray, reference: FloatArray, window: Window = SOFT_TISSUE, mask: BoolArray | None = None
) -> float:
    """Peak signal-to-noise ratio in dB. For a series, the convention is the mean of its slices' values."""
    return psnr_from_mse(mse(image, reference, window, mask), window)


def psnr_from_mse(mse_hu2: float, window: Window) -> float:
    return math.inf if mse_hu2 == 0 else 10 * math.log10(window.range_hu**2 / mse_hu2)


def ssim(
    image: FloatArray, reference: FloatArray, window: Window = SOFT_TISSUE, mask: BoolArray | None = None
) -> float:
    """Structural similarity of two slices (Wang 2004), with scikit-image's defaults.

    That is a uniform 7 x 7 window, sample covariances, K1 = 0.01 and K2 = 0.03, and a border of 3 pixels left out.
    The window is mapped to 0..1 first: the luminance term is meaningless for values around zero, as water's HU are.
    """
    first, second = window.scale(image), window.scale(reference)
    overlap, step = SSIM_SIZE - 1, max(16, _STRIP_PIXELS // image.shape[1])
    strips = [slice(top, top + step + overlap) for top in range(0, image.shape[0] - overlap, step)]
    similarity = np.concatenate([_ssim_map(first[strip], second[strip]) for strip in strips])
    inner = slice(overlap // 2, -(overlap // 2))
    return _mean(similarity, None if mask is None else mask[inner, inner])


def _ssim_map(first: FloatArray, second: FloatArray) -> FloatArray:
    # In terms of the sum and the difference of the images, SSIM needs four local means instead of five.
    total, gap = first + second, first - second
    count = SSIM_SIZE**2
    total_squared, gap_squared = _box_sum(total) ** 2, _box_sum(gap) ** 2
    total_spread = _box_sum(total * total) * count - total_squared
    gap_spread = _box_sum(gap * gap) * count - gap_squared
    total_squared += 2 * 0.01**2 * count**2
    total_spread += 2 * 0.03**2 * count * (count - 1)
    luminance = (total_squared - gap_squared) / (total_squared + gap_squared)
    return luminance * (total_spread - gap_spread) / (total_spread + gap_spread)


def _box_sum(image: FloatArray) -> FloatArray:
    """Sums over every whole 7 x 7 window, as 2 + 2 + 2 + 1 along each axis."""
    for _ in range(2):
        pairs = image[:-1] + image[1:]
        sums = pairs[:-5] + pairs[2:-3]
        sums += pairs[4:-1]
        sums += image[6:]
        image = sums.T
    return image


def _mean(values: FloatArray, mask: BoolArray | None) -> float:
    chosen = values if mask is None else values[mask]
    return float(chosen.mean()) if chosen.size else math.nan
