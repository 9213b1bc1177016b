"""NIQE (Mittal 2013): how far the local statistics of a slice are from those of routine-dose CT.

Two things are particular to CT. Patches are small, so that a body holds enough of them. And both the fit and the
score use the patches that show tissue, where the paper fits on the sharpest: those would all lie on skin and bone.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import LdctkitError
from ldctkit.core.stack import FloatArray
from ldctkit.metrics.windows import SOFT_TISSUE

Doubles = NDArray[np.float64]

PATCH = 32
FEATURES = 36
_TISSUE_SHARE = 0.75
_MIN_PATCHES_TO_SCORE = 4
_MIN_PATCHES_TO_FIT = 5 * FEATURES
_HALVING_TAPS = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # the bicubic kernel, stretched by two
_ROUNDING = 1e-4  # a flat region gets an exact zero, where arithmetic would leave it a random sign
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


@dataclass(frozen=True)
class NiqeModel:
    mean: Doubles
    covariance: Doubles
    patches: int

    @classmethod
    def fit(cls, slices: Iterable[FloatArray]) -> "NiqeModel":
        count, total, products = 0, np.zeros(FEATURES), np.zeros((FEATURES, FEATURES))
        for features in map(patch_features, slices):
            count += len(features)
            total += features.sum(axis=0)
            products += features.T @ features
        if count < _MIN_PATCHES_TO_FIT:
            raise LdctkitError(
                f"a NIQE model needs {_MIN_PATCHES_TO_FIT} patches of soft tissue, and these scans hold {count}; "
                "give more slices"
            )
        return cls(total / count, (products - np.outer(total, total) / count) / (count - 1), count)

    def score(self, hu: FloatArray) -> float:
        """Lower is closer to the model. NaN for a slice with too little soft tissue."""
        features = patch_features(hu)
        if len(features) < _MIN_PATCHES_TO_SCORE:
            return math.nan
        offset = features.mean(axis=0) - self.mean
        pooled = (np.cov(features, rowvar=False) + self.covariance) / 2
        return math.sqrt(offset @ np.linalg.pinv(pooled, hermitian=True) @ offset)


def patch_features(hu: FloatArray) -> Doubles:
    """(patches of tissue, 36), from the slice in the soft-tissue window as grey levels 0..255."""
    grey = 255 * SOFT_TISSUE.scale(hu[: hu.shape[0] // PATCH * PATCH, : hu.shape[1] // PATCH * PATCH])
    tissue = _patches((grey > 0) & (grey < 255), PATCH).mean(axis=(1, 2)) >= _TISSUE_SHARE
    if not tissue.any():
        return np.empty((0, FEATURES))
    half = cv2.sepFilter2D(grey, -1, _HALVING_TAPS, _HALVING_TAPS, borderType=cv2.BORDER_REFLECT)[1::2, 1::2]
    scales = (_patches(_normalised(grey), PATCH), _patches(_normalised(np.asarray(half)), PATCH // 2))
    features = np.column_stack([column for patches in scales for column in _scale_features(patches[tissue])])
    return features[np.isfinite(features).all(axis=1)]


def _patches(image: NDArray, size: int) -> NDArray:
    return image.reshape(len(image) // size, size, image.shape[1] // size, size).swapaxes(1, 2).reshape(-1, size, size)


def _normalised(grey: FloatArray) -> FloatArray:
    """Each pixel less its local mean, over its local deviation."""
    levels = grey - np.float32(128)  # keeps the squares small enough for float32
    mean, square = (
        cv2.GaussianBlur(each, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE) for each in (levels, levels**2)
    )
    offset, variance = levels - mean, square - mean * mean
    offset[np.abs(offset) < _ROUNDING] = 0
    return offset / (np.sqrt(np.abs(variance)) + 1)


def _scale_features(patches: FloatArray) -> list[Doubles]:
    shape, _, left, right = _fit_asymmetric_gaussian(patches)
    columns = [shape, (left + right) / 2]
    for offset in _NEIGHBOURS:
        columns += _fit_asymmetric_gaussian(patches * np.roll(patches, offset, axis=(1, 2)))
    return columns


def _fit_asymmetric_gaussian(patches: FloatArray) -> list[Doubles]:
    """Shape, mean, left scale and right scale of a generalised Gaussian for each patch, by matching moments."""
    values = patches.reshape(len(patches), -1)
    shapes, moment_ratios, scale_factors, mean_factors = _shape_table()
    with np.errstate(invalid="ignore", divide="ignore"):  # a patch without both signs gets NaN, and is dropped
        negative, positive = np.minimum(values, 0), np.maximum(values, 0)
        squares = [np.einsum("ij,ij->i", side, side) for side in (negative, positive)]
        counts = [chosen.view(np.uint8).sum(axis=1, dtype=np.uint16) for chosen in (values < 0, values > 0)]
        left, right = np.sqrt(squares[0] / counts[0]), np.sqrt(squares[1] / counts[1])
        skew, sizes = left / right, np.einsum("ij->i", positive) - np.einsum("ij->i", negative)
        ratio = sizes**2 / (squares[0] + squares[1]) / values.shape[1]
        ratio = ratio * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shape, scale, mean = (np.interp(ratio, moment_ratios, column) for column in (shapes, scale_factors, mean_factors))
    return [shape, (right - left) * scale * mean, left * scale, right * scale]


@cache
def _shape_table() -> tuple[Doubles, Doubles, Doubles, Doubles]:
    shapes = np.geomspace(0.2, 10, 2000)
    first, second, third = (np.array([math.gamma(order / shape) for shape in shapes]) for order in (1, 2, 3))
    return shapes, second**2 / (first * third), np.sqrt(first / third), second / first
