"""Summaries and paired tests of scores. NaN marks a score that could not be measured, and is left out."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Summary:
    mean: float
    n: int
    sd: float | None = None
    min: float | None = None
    max: float | None = None
    ci95: tuple[float, float] | None = None
    """Student's interval for the mean."""


@dataclass(frozen=True)
class PairedTest:
    difference: Summary
    p: float
    """Two-sided."""


def summarise(scores: ArrayLike) -> Summary | None:
    """Infinite scores count only if there are no others: one slice of air must not make a series' PSNR infinite."""
    from scipy.special import stdtrit

    values = np.asarray(scores, np.float64)
    values = values[np.isfinite(values) if np.isfinite(values).any() else ~np.isnan(values)]
    if not values.size:
        return None
    mean, count, low, high = float(values.mean()), values.size, float(values.min()), float(values.max())
    if count == 1 or math.isinf(mean):
        return Summary(mean, count, min=low, max=high)
    sd = float(values.std(ddof=1))
    margin = float(stdtrit(count - 1, 0.975)) * sd / math.sqrt(count)
    return Summary(mean, count, sd, low, high, (mean - margin, mean + margin))


def paired_t_test(first: ArrayLike, second: ArrayLike) -> PairedTest | None:
    """Tests first minus second against zero. None with fewer than two finite pairs."""
    from scipy.special import stdtr

    pairs = np.array([first, second], np.float64)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    difference = summarise(pairs[0] - pairs[1])
    if difference is None or difference.sd is None:
        return None
    if difference.sd == 0:
        return PairedTest(difference, float(difference.mean == 0))
    t = abs(difference.mean) / difference.sd * math.sqrt(difference.n)
    return PairedTest(difference, 2 * float(stdtr(difference.n - 1, -t)))
