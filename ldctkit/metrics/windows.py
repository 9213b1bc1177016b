"""The range of HU that a score looks at. The same error scores 20 dB higher in the full range than in soft tissue."""

import math
from dataclasses import dataclass

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.stack import FloatArray


@dataclass(frozen=True)
class Window:
    low_hu: float
    high_hu: float

    def __post_init__(self) -> None:
        if not (self.low_hu < self.high_hu and math.isfinite(self.range_hu)):
            raise UsageError(f"`window` takes LOW and HIGH in HU, LOW below HIGH, not {self.low_hu:g} {self.high_hu:g}")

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
