"""Bright and dark points that a test shows and the patient does not have."""

from collections.abc import Iterator, Sequence

import numpy as np

from ldctkit.evaluation.metric import BaselineMetric, SliceImages, SliceScores, in_series, name_places, worst_places
from ldctkit.evaluation.results import CaseResult, Figure, Finding
from ldctkit.metrics.specks import FineDetail, flat_tissue

_FALSE, _NEW, _INVENTED, _DARK = "false_specks", "new_specks", "invented_specks", "dark_specks"
# A real quarter dose has next to no false specks, and a real full dose about 0.3 a slice that pass for new ones.
_MAX_A_SLICE = {_FALSE: 0.5, _NEW: 1.0}
_MIN_COUNT = 4
_MIN_DARK_SHARE = 0.2  # half of all peaks of noise are dark, and hardly any small vessel is


class Specks(BaselineMetric):
    names = ("specks",)
    why_missing = "no slice holds flat tissue"
    figures = (
        Figure(_FALSE, "specks", "False specks a slice", "", 2, "lower", headline=True, plot_levels=(0,)),
        Figure(_NEW, "specks", "New specks a slice", "", 2, "lower", headline=True, plot_levels=(0,)),
        Figure(_INVENTED, "specks", "Invented specks", is_shown=False),
        Figure(_DARK, "specks", "Dark ones among the false or new specks", is_shown=False),
    )

    def score_slice(self, images: SliceImages) -> SliceScores:
        case = images.case
        flat = flat_tissue(images.hu[case.truth], images.padding, case.geometry.spacing_mm)
        if not flat.any():
            return {}
        details = {scan: FineDetail.of(hu, flat, case.geometry.spacing_mm) for scan, hu in images.hu.items()}
        scores: dict[str, dict[str, float]] = {}
        for scan in case.scans:
            if scan is not case.truth and scan.role != "reference":
                own, truth = details[scan], details[case.truth]
                key, find = (_FALSE, own.false_specks) if case.truth.role == "reference" else (_NEW, own.new_specks)
                found, invented = find(truth), own.invented_specks(details[case.baseline])
                dark = found & (own.hu[own.specks] < 0)
                scores[scan.label] = {key: found.sum(), _INVENTED: invented.sum(), _DARK: dark.sum()}
                self.points.keep(images, scan.label, np.transpose(own.specks)[found | invented])
        return scores

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        measured = [(result, key) for result in results for key in _MAX_A_SLICE if key in result.scores[label]]
        if not measured:
            return
        faults = [(result, key) for result, key in measured if _has_too_many(result, label, key)]
        result, key = max(faults or measured, key=lambda item: item[0].scores[label][item[1]].mean)
        lacking = "the reference does not have" if key == _FALSE else "looked like noise in the input"
        detail = (
            f"A slice shows on average {result.scores[label][key].mean:.1f} bright or dark points that {lacking}"
            f"{in_series(result, results)}; the tolerance is {_MAX_A_SLICE[key]:g}."
        )
        if key in result.scores.get("input", ()):
            detail += f" The input shows {result.scores['input'][key].mean:.1f}."
        mistake = "They can be taken for small stones or gas."
        if key == _NEW:
            mistake += " Some may be real, which only a reference can show."
        if faults:
            places = worst_places([result], lambda result: result.column(label, key))
            detail += f" {mistake} Most are in {name_places(places[:3], results)}."
            headline = "There are false specks" if key == _FALSE else "There are new specks, which may be false"
            yield Finding("specks", "warning", headline, detail, self.points.added_to(places, label))
        elif places := worst_places(results, lambda result: result.column(label, _INVENTED)):
            detail = f"In {name_places(places, results)}, points stand out that the {result.case.baseline.label} lacks."
            yield Finding(
                "specks",
                "warning",
                "There are false specks",
                f"{detail} {mistake}",
                self.points.added_to(places, label),
            )
        elif result.scores[label][key].mean > _MAX_A_SLICE[key]:
            yield Finding("specks", "unsure", "There may be false specks", detail)
        else:
            yield Finding("specks", "pass", "False specks are rare", detail)


def _has_too_many(result: CaseResult, label: str, key: str) -> bool:
    """Counts scatter by their square root, so a few slices need more than the tolerance."""
    summary = result.scores[label][key]
    if key == _NEW and result.scores[label][_DARK].mean < _MIN_DARK_SHARE * summary.mean:
        return False
    before = result.scores["input"][key].mean if key in result.scores.get("input", ()) else 0
    count, allowed = summary.mean * summary.n, (before + _MAX_A_SLICE[key]) * summary.n
    return count >= _MIN_COUNT and count > allowed + np.sqrt(allowed)
