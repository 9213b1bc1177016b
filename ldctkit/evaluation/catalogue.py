"""Every figure that an evaluation can report, and how it is shown."""

import math
from dataclasses import dataclass
from typing import Literal

from ldctkit.metrics.residual import TISSUES


@dataclass(frozen=True)
class Metric:
    key: str
    """Its name in JSON and CSV."""
    group: str
    """The word that asks for it in `--metrics`."""
    title: str
    unit: str = ""
    digits: int = 2
    better: Literal["higher", "lower"] | None = None
    windowed: bool = False
    compared: bool = False
    """Whether methods get a paired t-test on it."""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def show(self, value: float, sign: str = "") -> str:
        return "∞" if math.isinf(value) else f"{value:{sign}z.{self.digits}f}"


BIAS_KEYS = {tissue: f"bias_{tissue.name.replace(' ', '_')}_hu" for tissue in TISSUES}

METRICS = {
    metric.key: metric
    for metric in (
        Metric("psnr", "psnr", "PSNR", "dB", 2, "higher", windowed=True, compared=True),
        Metric("ssim", "ssim", "SSIM", "", 4, "higher", windowed=True, compared=True),
        Metric("rmse", "rmse", "RMSE", "HU", 2, "lower", windowed=True, compared=True),
        Metric("mse", "mse", "MSE", "HU²", 1, "lower", windowed=True, compared=True),
        Metric("niqe", "niqe", "NIQE", "", 2, "lower"),
        Metric("fid", "fid", "FID", "", 1, "lower", windowed=True),
        Metric("kid", "kid", "KID", "", 4, "lower", windowed=True),
        Metric("tssim", "tssim", "tSSIM", "", 4, windowed=True),
        Metric("noise_hu", "noise", "Noise", "HU", 1),
        *(Metric(key, "bias", f"Bias in {tissue.name}", "HU") for tissue, key in BIAS_KEYS.items()),
        Metric("anatomy_removed_percent", "anatomy", "Edge detail removed", "%", 1),
        Metric("nps_peak_per_mm", "nps", "NPS peak", "1/mm"),
        Metric("nps_peak_shift_percent", "nps", "NPS peak shift", "%", 0),
        Metric("nps_mean_per_mm", "nps", "NPS mean", "1/mm"),
        Metric("cnr", "cnr", "CNR", "", 2, "higher", compared=True),
        Metric("mtf50_per_mm", "mtf", "MTF 50 %", "1/mm", 3),
        Metric("mtf10_per_mm", "mtf", "MTF 10 %", "1/mm", 3, compared=True),
        Metric("tac_peak_hu", "tac", "Curve's peak", "HU", 1),
        Metric("tac_error_hu", "tac", "Curve's RMS departure", "HU"),
    )
}
GROUPS = tuple(dict.fromkeys(metric.group for metric in METRICS.values()))
FIDELITY_GROUPS = frozenset({"mse", "rmse", "psnr", "ssim"})
FEATURE_GROUPS = frozenset({"fid", "kid"})

_NO_PATIENT = "no patient was found in the images"
_ONE_SLICE = "it needs at least two slices"
_ONE_TIME = "the series has only one time point"
WHY_MISSING = {
    **dict.fromkeys(FIDELITY_GROUPS, _NO_PATIENT),
    **dict.fromkeys(FEATURE_GROUPS, _ONE_SLICE),
    "niqe": "no slice holds four 32 x 32 patches of textured soft tissue",
    "tssim": _ONE_TIME,
    "noise": "no slice holds flat tissue",
    "bias": "no slice holds enough of any tissue",
    "anatomy": "no edge stands clear of the noise",
    "nps": "no flat patch of noisy soft tissue was found",
    "cnr": "the background region holds no noise",
    "mtf": "no clear edge or wire, with level surroundings, was found in the region",
    "tac": _ONE_TIME,
    "probe": "too little flat soft tissue was found to insert lesions in",
}
