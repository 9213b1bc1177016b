"""What becomes of calcium and emphysema scores, which count pixels beyond a fixed HU."""

from collections.abc import Iterator, Sequence

import numpy as np

from ldctkit.evaluation.metric import (
    BaselineMetric,
    Metric,
    SliceImages,
    SliceScores,
    in_series,
    name_places,
    worst_places,
)
from ldctkit.evaluation.results import CaseResult, Figure, Finding
from ldctkit.metrics.statistics import Summary
from ldctkit.metrics.thresholds import EMPHYSEMA_HU, Calcifications, lung_mask

_FOUND, _LOST, _ERASED = "calcifications", "calcifications_lost", "calcifications_erased"
_MAX_LOST_SHARE, _MIN_LOST = 0.05, 2
_MAX_NOISE_PEAKS = 0.25  # a slice; the few that pass for calcifications in a noisy scan are rightly removed
_LAA, _LUNG_PIXELS = "laa950_percent", "lung_pixels"
_MAX_LAA_POINTS = 1.0


class Calcium(BaselineMetric):
    names = ("calcium",)
    why_missing = "no small spot of 130 HU or more stands clear of the noise in soft tissue"
    figures = (
        Figure(_FOUND, "calcium", "Calcifications", is_shown=False),
        Figure(_LOST, "calcium", "Calcifications under 130 HU", "%", 0, "lower"),
        Figure(_ERASED, "calcium", "Calcifications erased", is_shown=False),
    )

    def score_slice(self, images: SliceImages) -> SliceScores:
        case = images.case
        spots = Calcifications.find(images.hu[case.truth], images.body, case.geometry.spacing_mm)
        scores: dict[str, dict[str, float]] = {}
        for scan in case.scans if len(spots.places) else ():
            if scan is not case.truth and scan.role != "reference":
                lost, erased = spots.lost_in(images.hu[scan])
                scores[scan.label] = {_FOUND: len(lost), _LOST: 100 * lost.mean(), _ERASED: erased.sum()}
                self.points.keep(images, scan.label, spots.places[lost])
        return scores

    def summarise(self, result: CaseResult, label: str, key: str) -> Summary | None:
        return _pooled(result, label, key, _FOUND) if key == _LOST else super().summarise(result, label, key)

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        if not (measured := [result for result in results if _LOST in result.scores[label]]):
            return
        faults = [result for result in measured if _loses_too_many(result, label)]
        result = max(faults or measured, key=lambda result: _count_lost(result, label))
        lost, found = _count_lost(result, label), int(np.nansum(result.column(label, _FOUND)))
        detail = (
            f"Of {found} small calcifications or enhanced vessels in the {result.case.truth.label}, "
            f"{lost or 'none'} fell under 130 HU{in_series(result, results)}."
        )
        if result.case.truth.role == "input":
            detail += " Fainter ones drop first, and only a reference can show those."
        if faults:
            places = worst_places([result], lambda own: own.column(label, _LOST) * own.column(label, _FOUND))
            detail += f" A calcium score would miss them. See {name_places(places, results)}."
            yield Finding(
                "calcium", "warning", "Calcifications drop under 130 HU", detail, self.points.added_to(places, label)
            )
        elif lost:
            detail += " That is too few to tell from noise."
            yield Finding("calcium", "unsure", "A few calcifications drop under 130 HU", detail)
        else:
            yield Finding("calcium", "pass", "Clear calcifications stay above 130 HU", detail)


class Emphysema(Metric):
    names = ("laa",)
    why_missing = "no slice shows a lung"
    figures = (
        Figure(_LAA, "laa", "LAA-950", "%", 1, "unchanged"),
        Figure(_LUNG_PIXELS, "laa", "Lung", is_shown=False),
    )

    def score_slice(self, images: SliceImages) -> SliceScores:
        case, spacing_mm = images.case, images.case.geometry.spacing_mm
        shared = lung_mask(images.hu[case.truth], images.body, spacing_mm)
        scores = {}
        for scan, hu in images.hu.items():
            is_elsewhere = scan is case.reference and not case.is_registered
            lung = hu[lung_mask(hu, images.body, spacing_mm) if is_elsewhere else shared]
            if lung.size:
                scores[scan.label] = {_LAA: 100 * float(np.mean(lung < EMPHYSEMA_HU)), _LUNG_PIXELS: lung.size}
        return scores

    def summarise(self, result: CaseResult, label: str, key: str) -> Summary | None:
        return _pooled(result, label, key, _LUNG_PIXELS) if key == _LAA else super().summarise(result, label, key)

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        measured = []
        for result in results:
            percents = {name: scores[_LAA].mean for name, scores in result.scores.items() if _LAA in scores}
            others = {name: percents[name] for name in ("input", "reference") if name in percents}
            if label in percents and others:
                change = percents[label] - others.get("reference", others.get("input", 0))
                measured.append((abs(change), percents[label], others, result))
        if not measured:
            return
        points, percent, others, result = max(measured, key=lambda item: item[0])
        beside = " and ".join(f"{value:.1f} % in the {name}" for name, value in others.items())
        detail = (
            f"The share of the lung below -950 HU is {percent:.1f} %, against {beside}{in_series(result, results)}."
        )
        if points <= _MAX_LAA_POINTS:
            yield Finding("laa", "pass", "The emphysema score (LAA-950) is much the same", detail)
        elif "reference" in others:
            detail += " Do not compare such scores between denoised and other scans."
            yield Finding("laa", "warning", "The emphysema score (LAA-950) is not the reference's", detail)
        else:
            # A true full dose moves it too, so this is a warning only for what is known to be denoised.
            is_denoised = any(test.label == label and test.is_denoised for test in result.case.tests)
            detail += " Any change of noise moves it, as a higher dose would: compare only scans that were made alike."
            yield Finding("laa", "warning" if is_denoised else "info", "The emphysema score (LAA-950) changes", detail)


def _pooled(result: CaseResult, label: str, key: str, weights_key: str) -> Summary | None:
    """A share of the whole series, in which each slice counts by what it holds."""
    weights = result.column(label, weights_key)
    if not np.nansum(weights):
        return None
    return Summary(float(np.nansum(result.column(label, key) * weights) / np.nansum(weights)), int((weights > 0).sum()))


def _count_lost(result: CaseResult, label: str) -> int:
    return round(np.nansum(result.column(label, _LOST) * result.column(label, _FOUND)) / 100)


def _loses_too_many(result: CaseResult, label: str) -> bool:
    if np.nansum(result.column(label, _ERASED)):
        return True
    lost = _count_lost(result, label)
    if result.case.truth is result.case.baseline:  # no second scan shows that it is a quiet one
        lost -= round(_MAX_NOISE_PEAKS * len(result.case.geometry.slices))
    return lost >= max(_MIN_LOST, _MAX_LOST_SHARE * np.nansum(result.column(label, _FOUND)))
