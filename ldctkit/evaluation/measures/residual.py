"""What a test lacks of its input, or else of its reference, besides noise: a tissue's mean value, or anatomy."""

from collections.abc import Iterator, Sequence

import numpy as np

from ldctkit.evaluation.metric import BaselineMetric, SliceImages, SliceScores, in_series, name_places, worst_places
from ldctkit.evaluation.results import CaseResult, Figure, Finding
from ldctkit.metrics.residual import MAX_ANATOMY_SHARE, TISSUES, anatomy_removed, tissue_bias
from ldctkit.metrics.statistics import Summary

_BIAS_KEYS = {tissue: f"bias_{tissue.name.replace(' ', '_')}_hu" for tissue in TISSUES}
_SLICE_TOLERANCES = 2.5  # one slice's mean is less sure than a series'
_ANATOMY, _MAX_PERCENT = "anatomy_removed_percent", 100 * MAX_ANATOMY_SHARE


class Bias(BaselineMetric):
    names = ("bias",)
    why_missing = "no slice holds enough of any tissue"
    figures = tuple(
        Figure(
            key, "bias", f"Bias in {tissue.name}", "HU", 2, "near 0", plot_levels=(-2, 0, 2) if "soft" in key else None
        )
        for tissue, key in _BIAS_KEYS.items()
    )

    def score_slice(self, images: SliceImages) -> SliceScores:
        scores = {}
        for scan in images.case.tests:
            biases = tissue_bias(images.hu[scan], images.hu[images.case.baseline], images.body)
            scores[scan.label] = {_BIAS_KEYS[tissue]: bias for tissue, bias in biases.items()}
        return scores

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        shifts = [
            (result.scores[label][key], tissue, result)
            for result in results
            for tissue, key in _BIAS_KEYS.items()
            if key in result.scores[label]
        ]
        if not shifts:
            return
        places = worst_places(results, lambda result: _in_tolerances(result, label).max(axis=0) - _SLICE_TOLERANCES)
        faults = [shift for shift in shifts if _surely_beyond(shift[0], shift[1].tolerance_hu)]
        bias, tissue, result = max(faults or shifts, key=lambda shift: abs(shift[0].mean) / shift[1].tolerance_hu)
        detail = (
            f"Against the {result.case.baseline.label}, the average of {tissue.name} moved by {bias.mean:+z.1f} HU"
            f"{in_series(result, results)}; the tolerance is {tissue.tolerance_hu:g} HU."
        )
        if places:
            result = next(result for result in results if result.case.number == places[0].series)
            tissue = TISSUES[_in_tolerances(result, label)[:, places[0].index].argmax()]
            shift_hu = result.columns[label][_BIAS_KEYS[tissue]][places[0].index]
            worst = f"In {name_places(places, results)}, a tissue is off by up to {shift_hu:+.0f} HU ({tissue.name})."
            yield Finding("bias", "warning", "HU values are shifted", f"{detail} {worst}" if faults else worst, places)
        elif faults:
            places = worst_places([result], lambda result: _in_tolerances(result, label).max(axis=0) - 1)
            yield Finding("bias", "warning", "HU values are shifted", detail, places)
        elif abs(bias.mean) > tissue.tolerance_hu:
            yield Finding("bias", "unsure", "HU values may be shifted", f"{detail} The slices do not agree on it.")
        else:
            yield Finding("bias", "pass", "The average HU of each tissue is kept", detail)


class Anatomy(BaselineMetric):
    names = ("anatomy",)
    why_missing = "no edge stands clear of the noise"
    figures = (Figure(_ANATOMY, "anatomy", "Edge detail removed", "%", 1, "near 0", plot_levels=(0, _MAX_PERCENT)),)

    def score_slice(self, images: SliceImages) -> SliceScores:
        compared = images.hu[images.case.baseline], ~images.padding, images.body
        return {scan.label: {_ANATOMY: 100 * anatomy_removed(images.hu[scan], *compared)} for scan in images.case.tests}

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        if not (measured := [result for result in results if _ANATOMY in result.scores[label]]):
            return
        result = max(measured, key=lambda result: abs(result.scores[label][_ANATOMY].mean))
        percent = result.scores[label][_ANATOMY].mean
        detail = (
            f"{abs(percent):.1f} % of the fine detail at the {result.case.baseline.label}'s edges was "
            f"{'removed' if percent >= 0 else 'added'}{in_series(result, results)}; "
            f"the tolerance is {_MAX_PERCENT:g} %."
        )

        def beyond_the_rest(result: CaseResult) -> np.ndarray:
            sizes = np.abs(result.columns[label][_ANATOMY])
            return sizes - min(np.nanmedian(sizes), _MAX_PERCENT) - _MAX_PERCENT

        if places := worst_places(measured, beyond_the_rest):
            own = next(result for result in results if result.case.number == places[0].series)
            worst = own.columns[label][_ANATOMY][places[0].index]
            change = f"up to {abs(worst):.0f} % of the edges' fine detail was {'removed' if worst > 0 else 'added'}"
            where = f"In {name_places(places, results)}, {change}."
            percent, detail = worst, f"{detail} {where}" if abs(percent) > _MAX_PERCENT else where
        elif abs(percent) > _MAX_PERCENT:
            places = worst_places([result], lambda result: np.abs(result.columns[label][_ANATOMY]) - _MAX_PERCENT)
        else:
            yield Finding("anatomy", "pass", "Clear edges are kept", detail)
            return
        yield Finding(
            "anatomy", "warning", "Edges were blurred" if percent > 0 else "Edges were sharpened", detail, places
        )


def _in_tolerances(result: CaseResult, label: str) -> np.ndarray:
    """(tissues, slices): the size of each bias over its tissue's tolerance; 0 where there is none."""
    sizes = [np.abs(result.column(label, key)) / tissue.tolerance_hu for tissue, key in _BIAS_KEYS.items()]
    return np.nan_to_num(sizes)


def _surely_beyond(bias: Summary, tolerance_hu: float) -> bool:
    return abs(bias.mean) > tolerance_hu and not (bias.ci95 and bias.ci95[0] < 0 < bias.ci95[1])
