"""The range of HU that a score looks at. The same error scores 20 dB higher in the full range than in soft tissue."""

from dataclasses import dataclass

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.stack import FloatArray

_MAX_HU, _MIN_RANGE_HU = 100_000, 0.1  # beyond these, float32 cannot hold the scaled image


@dataclass(frozen=True)
class Window:
    low_hu: float
    high_hu: float

    def __post_init__(self) -> None:
        if not (-_MAX_HU <= self.low_hu <= self.high_hu - _MIN_RANGE_HU and self.high_hu <= _MAX_HU):
            raise UsageError(
                f"`window` takes LOW and HIGH from -{_MAX_HU} to {_MAX_HU} HU, LOW below HIGH by at least "
                f"{_MIN_RANGE_HU:g}, not {self.low_hu:g} {self.high_hu:g}"
            )

    def __str__(self) -> str:
        return f"{self.low_hu:g}..{self.high_hu:g} HU, range {self.range_hu:g}"

    @property
    def range_hu(self) -> float:
        return self.high_hu - self.low_hu

    def scale(self, hu: FloatArray) -> FloatArray:
        """Clip to the window, and map it to 0..1."""
        scaled = np.clip(hu, self.low_hu, self.high_hu, dtype=np.float32)
        scaled -= np.float32(self.low_hu)
        scaled /= np.float32(self.range_hu)
        return scaled


SOFT_TISSUE = Window(-160, 240)
PRESETS = {"soft": SOFT_TISSUE, "lung": Window(-1350, 150), "brain": Window(0, 80), "full": Window(-1024, 3072)}


def find_window(request: str | tuple[float, float]) -> Window:
    """From a preset's name, or from the lowest and highest HU."""
    if not isinstance(request, str):
        return Window(*request)
    if request not in PRESETS:
        raise UsageError(f"there is no window {request!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[request]
