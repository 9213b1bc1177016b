"""The parameters of a time-attenuation curve that perfusion analysis starts from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

_ARRIVAL_SHARE = 0.1
_MIN_FRAMES_FOR_NOISE = 5


@dataclass(frozen=True)
class CurveShape:
    """Times are in the unit of those given, from the first frame."""

    baseline_hu: float
    peak_hu: float
    time_to_peak: float
    area: float
    """Between the curve and its baseline, by the trapezoid rule."""
    max_slope: float
    """The steepest rise between two consecutive frames."""

    @classmethod
    def of(cls, times: Doubles, hu: Doubles, baseline_frames: int) -> "CurveShape":
        baseline_hu = float(hu[:baseline_frames].mean())
        area, slopes = float(np.trapezoid(hu - baseline_hu, times)), np.diff(hu) / np.diff(times)
        return cls(baseline_hu, float(hu.max()), float(times[hu.argmax()] - times[0]), area, float(slopes.max()))

    @property
    def enhancement_hu(self) -> float:
        return self.peak_hu - self.baseline_hu


def frames_before_arrival(hu: Doubles) -> int:
    """Those before the last one that has made under a tenth of the rise, which may hold contrast. At least one."""
    before_peak = hu[: max(1, int(hu.argmax()))]
    return max(1, int(np.flatnonzero(before_peak - hu[0] <= _ARRIVAL_SHARE * (hu.max() - hu[0]))[-1]))


def frame_noise_hu(hu: Doubles) -> float:
    """The scatter of a smooth curve's points, from its second differences. 0 where it has too few to tell."""
    if len(hu) < _MIN_FRAMES_FOR_NOISE:
        return 0.0
    return 1.4826 * float(np.median(np.abs(np.diff(hu, 2)))) / 6**0.5
