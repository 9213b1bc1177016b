"""What a dynamic series does over all its frames: where it changes, and what to expect where it seems not to."""

from collections.abc import Sequence

import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.methods.agreement import Comparer, Outline
from ldctkit.physics.filters import gaussian, local_maximum, ramp, resized

_SLOW_COSINES = (3, 8)
_STILL_SDS, _CHANGING_SDS = 1.5, 2.5
_USUAL_SDS, _SUDDEN_SDS = 4.3, 5.1
_MIN_CHANGE_KEPT = 0.3  # a faint change may escape the tests, and an even grain hides where one did not
_REGION_MM, _RARE_SHARE, _COMMON_SHARE = 8.0, 0.6, 0.9  # if most of a region changes, the cause is motion
_MAX_CURVES, _ENHANCING_SDS, _MIN_ENHANCING_MM2, _MIN_CURVE_SHARE = 2, 9.0, 50.0, 0.15
_CURVE_KEPT = 0.75
_PROTECTED = 0.8


class TimeCourse:
    def __init__(
        self,
        images: Sequence[FloatArray],
        outlines: Sequence[Outline],
        large: FloatArray,
        belonging: FloatArray,
        comparer: Comparer,
    ) -> None:
        """All are in line. `large` holds each frame's widest blur, and `belonging` is 0 for an outsider."""
        self._belonging, shape = belonging, images[0].shape
        variances = np.stack([outline.variance for outline in outlines])
        weights = belonging / variances + np.float32(1e-12)
        weights /= weights.sum(axis=0)
        self._mean_variance = np.einsum("tyx,tyx->yx", weights * weights, variances)
        self._mean = np.zeros(shape, np.float32)
        for image, share in zip(images, weights, strict=True):
            self._mean += resized(share, shape) * image

        def in_sds(series: FloatArray, gain: float) -> FloatArray:
            return (series - np.einsum("tyx,tyx->yx", weights, series)) * belonging / (np.sqrt(variances) * gain)

        fine, middle = (
            in_sds(np.stack([one.blurred[scale] for one in outlines]), comparer.noise_gains[scale]) for scale in (0, 1)
        )
        sudden = ramp(np.maximum(np.abs(fine), np.abs(middle)).max(axis=0), _USUAL_SDS, _SUDDEN_SDS)
        slow = gaussian(local_maximum(ramp(_slow_change_sds(middle), _STILL_SDS, _CHANGING_SDS)), 0.5)
        self._still = (1 - np.maximum(slow, gaussian(local_maximum(sudden), 0.5))) * np.float32(1 - _MIN_CHANGE_KEPT)
        is_rare = ramp(gaussian(slow, _REGION_MM / comparer.grid_mm), _COMMON_SHARE, _RARE_SHARE)
        self.changing = np.maximum(slow, np.float32(_PROTECTED)) * is_rare
        """As in `NoisySlice`."""

        self._curves = _enhancement_curves(in_sds(large, comparer.noise_gains[2]), comparer.grid_mm)
        self._amplitudes = np.zeros((len(self._curves), *shape), np.float32)
        for image, share, values in zip(images, belonging, self._curves.T, strict=True):
            self._amplitudes += values[:, None, None] * (resized(share, shape) * (image - self._mean))
        self._curve_variance = variances.mean(axis=0)

    def still(self, frame: int) -> FloatArray:
        """How far what is expected may stand in for a frame, as a coarse map from 0 to 1."""
        return self._still * self._belonging[frame]

    def expected(self, frame: int) -> tuple[FloatArray, FloatArray]:
        """The mean frame and the usual enhancement, and a coarse map of their noise's variance."""
        values = self._curves[:, frame] * np.float32(_CURVE_KEPT)
        variance = self._mean_variance + self._curve_variance * (values @ values)
        return self._mean + np.einsum("c,cyx->yx", values, self._amplitudes), variance


def _slow_change_sds(series: FloatArray) -> FloatArray:
    """How far the first cosines along time stand out of the noise, for a series in units of it."""
    count, result = len(series), np.zeros(series.shape[1:], np.float32)
    orders = np.arange(1, max(_SLOW_COSINES) + 1)[: count // 2, None]
    cosines = (np.cos(np.pi * orders * (np.arange(count) + 0.5) / count) * np.sqrt(2 / count)).astype(np.float32)
    energies = np.square(np.einsum("kt,tyx->kyx", cosines, series)).cumsum(axis=0)
    for degrees in _SLOW_COSINES:
        if degrees <= len(energies):
            spread = 2 / (9 * degrees)  # chi-squared as a standard normal number (Wilson and Hilferty 1931)
            np.maximum(result, (np.cbrt(energies[degrees - 1] / degrees) - (1 - spread)) / spread**0.5, out=result)
    return result


def _enhancement_curves(series: FloatArray, grid_mm: float) -> FloatArray:
    """(curves, frames), orthonormal: the principal components of what clearly enhances (the Karhunen-Loeve transform).

    Small vessels follow the curves of the large ones, so these are kept everywhere, also where noise hides them.
    """
    curves = series.reshape(len(series), -1).T
    sizes = np.linalg.norm(curves, axis=1)
    is_clear = np.square(sizes) > len(series) + _ENHANCING_SDS * np.sqrt(2 * len(series))
    if np.count_nonzero(is_clear) * grid_mm**2 < _MIN_ENHANCING_MM2:
        return np.zeros((0, len(series)), np.float32)
    shapes = curves[is_clear] / sizes[is_clear, None]
    shapes -= shapes.mean(axis=1, keepdims=True)
    energies, components = np.linalg.eigh(np.einsum("pt,ps->ts", shapes, shapes, dtype=np.float64))
    is_common = energies >= _MIN_CURVE_SHARE * energies.sum()
    return components.T[is_common][::-1][:_MAX_CURVES].astype(np.float32)
