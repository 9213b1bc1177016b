"""What a metric is. A new one is a subclass in a file of `measures/`, listed in `measures.METRICS`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ldctkit.core.progress import Progress
from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.evaluation.cases import Case, Scan
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Figure, Finding, Measurement, Place
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.statistics import Summary, summarise
from ldctkit.physics.body import body_mask

SliceScores = Mapping[str, Mapping[str, float]]
_NAMED_PLACES, _MAX_POINTS = 5, 12
_BODY_SIDE = 256


@dataclass(frozen=True)
class SliceImages:
    """One slice, as each scan of a case shows it."""

    case: Case
    index: int
    hu: Mapping[Scan, FloatArray]
    padding: BoolArray

    @cached_property
    def body(self) -> BoolArray:
        """The patient, to within a pixel or two, which is four times as quick to find.

        It comes from an image that no method has touched, so that all methods are judged on the same pixels.
        """
        hu, factor = self.hu[self.case.truth], max(1, min(self.padding.shape) // _BODY_SIDE)
        body = body_mask(hu[::factor, ::factor], self.padding[::factor, ::factor])
        return body.repeat(factor, axis=0).repeat(factor, axis=1)[: hu.shape[0], : hu.shape[1]] & ~self.padding


@dataclass(frozen=True)
class Points:
    """Where in each slice a metric found something, kept for the findings that will name the slice."""

    _found: dict[tuple[int, int, str], tuple[tuple[int, int], ...]] = field(default_factory=dict)

    def keep(self, images: SliceImages, label: str, rows_and_columns: np.ndarray) -> None:
        points = tuple((x, y) for y, x in rows_and_columns[:_MAX_POINTS].tolist())
        self._found[images.case.number, images.index, label] = points

    def added_to(self, places: Sequence[Place], label: str) -> tuple[Place, ...]:
        return tuple(replace(place, points=self._found[place.series, place.index, label]) for place in places)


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

    def is_required(self) -> bool:
        """Whether the evaluation has failed if no case yields its figures."""
        return self.has_own_option

    def needs_registration(self, case: Case) -> bool:
        """Whether it is left out of this case, because the reference's pixels do not lie on those of the tests."""
        return False

    def score_slice(self, images: SliceImages) -> SliceScores:
        """By label and key. It is called from several threads."""
        return {}

    def summarise(self, result: CaseResult, label: str, key: str) -> Summary | None:
        """A series' figure, from those of its slices."""
        return summarise(result.columns[label][key])

    def score_case(self, case: Case, progress: Progress) -> Measurement:
        """What cannot be had from each slice alone."""
        return Measurement()

    def score_all(self, results: Sequence[CaseResult]) -> Measurement:
        """Notes on the whole, and scores that replace the means over the series."""
        return Measurement()

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterable[Finding]:
        """What the figures say of one test. A fault in any one series is a warning."""
        return ()


class BaselineMetric(Metric):
    """One that compares each test, pixel by pixel, with the input or the reference."""

    def __init__(self, options: EvaluateOptions, cases: Sequence[Case]) -> None:
        self.options, self.points = options, Points()

    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if cases[0].input or cases[0].reference else "`input` or `reference`"

    def needs_registration(self, case: Case) -> bool:
        return not case.has_baseline


def mean_pair(key: str, other: str, label: str, results: Sequence[CaseResult]) -> tuple[float, float] | None:
    """A figure of another scan and of the test, as means over the series that have both."""
    both = [r.scores for r in results if key in r.scores.get(other, ()) and key in r.scores[label]]
    if not both:
        return None
    before, after = (sum(scores[own][key].mean for scores in both) / len(both) for own in (other, label))
    return before, after


def worst_places(results: Sequence[CaseResult], excess: Callable[[CaseResult], np.ndarray]) -> tuple[Place, ...]:
    """The images whose `excess` is above 0, the largest first."""
    found = [(-size, result.case, index) for result in results for index, size in enumerate(excess(result)) if size > 0]
    return tuple(Place.of(case, index) for _, case, index in sorted(found, key=lambda item: item[0]))


def name_places(places: Sequence[Place], results: Sequence[CaseResult]) -> str:
    """Such as `slice 3 (InstanceNumber 57) and slice 7 (InstanceNumber 53)`."""
    names, is_dynamic = [], any(result.case.geometry.time_points > 1 for result in results)
    for place in places[:_NAMED_PLACES]:
        name = f"slice {place.slice} at time point {place.frame}" if is_dynamic else f"slice {place.slice}"
        if place.instance_number not in (None, place.slice):
            name += f" (InstanceNumber {place.instance_number})"
        names.append(f"{name} of series {place.series}" if len(results) > 1 else name)
    if len(places) > len(names):
        names.append(f"{len(places) - len(names)} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def in_series(result: CaseResult, results: Sequence[CaseResult]) -> str:
    return f" in the worst series ({result.case.number})" if len(results) > 1 else ""


def numbered(place: int, regions: Collection[object]) -> tuple[str, str]:
    """What one of several regions adds to the keys of its figures, and to their titles."""
    return f"_{place + 1}" if place else "", f" {place + 1}" if len(regions) > 1 else ""
