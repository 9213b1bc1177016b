"""Bring one frame in line with another, for the purpose of denoising only."""

from dataclasses import dataclass

import cv2
import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.physics.filters import gaussian, local_maximum, ramp, reduced, resized

_SMOOTHNESS_MM = 12.0  # breathing bends the body gently, and a rougher field would follow noise or contrast
_INVERSION_STEPS, _MAX_MISS, _MAX_STRETCH = 4, 2e-4, 0.15
_MIN_SIDE = 16
_MIN_IMPROVEMENT = 0.85  # of the squared difference, or the patient is taken to have lain still
_HALF_SATURATION_HU = 250.0


@dataclass(frozen=True)
class Motion:
    """Where each point of the reference lies in a frame."""

    flow: FloatArray
    """(rows, columns, 2) on a coarse grid: the step across and down, as shares of the image's width and height."""

    @classmethod
    def between(cls, reference: FloatArray, frame: FloatArray, pixel_mm: float) -> "Motion | None":
        """From small, blurred copies of both. None where nothing moved. The flow is DIS (Kroeger et al. 2016)."""
        if min(reference.shape) < _MIN_SIDE:
            return None
        first, second = _grey(reference), _grey(frame)
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        search.setFinestScale(0)
        flow = search.calc(first.astype(np.uint8), second.astype(np.uint8), None)  # type: ignore[call-overload]
        motion = cls((_smoothed(flow, first, _SMOOTHNESS_MM / pixel_mm) / first.shape[::-1]).astype(np.float32))
        before, after = (np.square(image - first).mean() for image in (second, motion.to_reference(second)))
        return motion if after < _MIN_IMPROVEMENT * before else None

    def to_reference(self, image: FloatArray, *, cubic: bool = True) -> FloatArray:
        return _warped(image, self.flow, cubic)

    def inverse(self) -> tuple["Motion", FloatArray]:
        """Its `to_reference` leads back to the frame. The map is 0 where it does not, as where the field folds."""
        flow = -self.flow
        for _ in range(_INVERSION_STEPS):
            flow = -_warped(self.flow, flow, cubic=False)
        miss = np.abs(flow + _warped(self.flow, flow, cubic=False)).sum(axis=-1)
        stretch = np.abs(np.gradient(self.flow, *np.reciprocal(flow.shape[:2], dtype=float), axis=(0, 1))).max(
            axis=(0, 3)
        )
        is_sound = ramp(local_maximum(miss), 2 * _MAX_MISS, _MAX_MISS) * ramp(
            local_maximum(stretch), 2 * _MAX_STRETCH, _MAX_STRETCH
        )
        return Motion(flow), is_sound


def _grey(hu: FloatArray) -> FloatArray:
    """0 to 255, with most of the range for soft tissue."""
    return (127.5 + 127.5 * hu / (np.abs(hu) + _HALF_SATURATION_HU)).astype(np.float32)


def _smoothed(flow: FloatArray, image: FloatArray, sigma_px: float) -> FloatArray:
    """An edge tells the motion across itself alone, so the flow is averaged with the structure tensor as its weight."""
    down, across = np.gradient(image)
    along_gradient = across * flow[..., 0] + down * flow[..., 1]
    factor = max(1, int(sigma_px / 2))
    parts = (across * across, across * down, down * down, across * along_gradient, down * along_gradient)
    small = [reduced(np.asarray(part), factor) for part in parts]
    # Where there are no edges, those further off decide.
    xx, xy, yy, x, y = (
        gaussian(part, sigma_px / factor) + 0.5 * gaussian(part, 3 * sigma_px / factor) for part in small
    )
    xx, yy = xx + np.float32(0.01), yy + np.float32(0.01)
    return np.stack([yy * x - xy * y, xx * y - xy * x], axis=-1) / (xx * yy - xy * xy)[..., None]


def _warped(image: FloatArray, flow: FloatArray, cubic: bool) -> FloatArray:
    rows, columns = image.shape[:2]
    across = resized(flow[..., 0] * columns, (rows, columns)) + np.arange(columns, dtype=np.float32)
    down = resized(flow[..., 1] * rows, (rows, columns)) + np.arange(rows, dtype=np.float32)[:, None]
    interpolation = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    return np.asarray(cv2.remap(image, across, down, interpolation, borderMode=cv2.BORDER_REPLICATE))
