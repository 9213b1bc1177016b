"""What a metric is. A new one is a subclass in a file of `measures/`, listed in `measures.METRICS`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from ldctkit.core.progress import Progress
from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.evaluation.cases import Case, Scan
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Figure, Finding, Measurement
from ldctkit.evaluation.roi import Roi
from ldctkit.physics.body import body_mask

SliceScores = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class SliceImages:
    """One slice, as each scan of a case shows it."""

    case: Case
    hu: Mapping[Scan, FloatArray]
    padding: BoolArray

    @cached_property
    def body(self) -> BoolArray:
        """From an image that no method has touched, so that all methods are judged on the same pixels."""
        return body_mask(self.hu[self.case.reference or self.case.noisiest], self.padding)


class Metric:
    """Made once for each evaluation. Override what applies."""

    names: ClassVar[tuple[str, ...]]
    """The words of `metrics` that ask for it."""
    has_own_option: ClassVar[bool] = False
    """That option then asks for it too."""
    why_missing = ""
    """The reason, where a case yields none of its figures."""
    figures: Sequence[Figure] = ()
    regions: Mapping[str, Roi] = {}
    conventions: Mapping[str, str] = {}

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.options = options

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        """What the user would have to give for it."""
        return None

    def score_slice(self, images: SliceImages) -> SliceScores:
        """By label and key. It is called from several threads."""
        return {}

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        """What cannot be had from each slice alone."""
        return Measurement()

    def score_all(self, results: Sequence[CaseResult]) -> Measurement:
        """Notes on the whole, and scores that replace the means over the series."""
        return Measurement()

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterable[Finding]:
        """What the figures say of one test. A fault in any one series is a warning."""
        return ()


def before_and_after(key: str, label: str, results: Sequence[CaseResult]) -> tuple[float, float] | None:
    """The input's figure and the test's, as means over the series that have both."""
    both = [r.scores for r in results if key in r.scores.get("input", ()) and key in r.scores[label]]
    if not both:
        return None
    before, after = (sum(scores[own][key].mean for scores in both) / len(both) for own in ("input", label))
    return before, after


def in_series(result: CaseResult, results: Sequence[CaseResult]) -> str:
    return f" in the worst series ({result.case.number})" if len(results) > 1 else ""
