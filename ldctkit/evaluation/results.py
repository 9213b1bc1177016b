"""What an evaluation found. Mappings are by the label of a scan, then by the key of a metric."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.settings import Settings
from ldctkit.metrics.resolution import Mtf
from ldctkit.metrics.statistics import PairedTest, Summary
from ldctkit.metrics.texture import PowerSpectrum

Columns = dict[str, dict[str, NDArray[np.float64]]]
"""A value for each slice; NaN where there is none."""
Scores = dict[str, dict[str, Summary]]


@dataclass(frozen=True)
class TimeCurves:
    axis: Literal["time_s", "frame"]
    """Frames are counted from 1, and stand in where the files give no usable times."""
    times: NDArray[np.float64]
    hu: dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class LesionResult:
    diameter_mm: float
    contrast_hu: float
    kept: Summary
    """The share of its contrast that reaches the output, over the places where it was inserted."""
    d_prime_before: float
    d_prime_after: float


@dataclass(frozen=True)
class Probe:
    method: str
    settings: str
    lesions: tuple[LesionResult, ...]


@dataclass(frozen=True)
class CaseResult:
    case: Case
    scores: Scores
    columns: Columns
    spectra: dict[str, PowerSpectrum]
    mtfs: dict[str, Mtf]
    curves: TimeCurves | None
    probes: tuple[Probe, ...]
    missing: dict[str, str]
    """Why, by group of metrics."""


@dataclass(frozen=True)
class Comparison:
    metric: str
    first: str
    second: str
    unit: Literal["slices", "series"]
    test: PairedTest


@dataclass(frozen=True)
class Evaluation:
    settings: Settings
    results: tuple[CaseResult, ...]
    scores: Scores
    """Over the series where a label has several, else over its slices."""
    comparisons: tuple[Comparison, ...]
    models: dict[str, str]
    """What was used for `niqe` and for `features`, in words."""
    notes: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        return list(self.scores)
