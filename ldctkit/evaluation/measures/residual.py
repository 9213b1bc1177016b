"""What a method took from the input besides noise: a tissue's mean value, or anatomy."""

from collections.abc import Iterator, Sequence

from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.metric import Metric, SliceImages, SliceScores, in_series
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.results import CaseResult, Figure, Finding
from ldctkit.metrics.residual import TISSUES, anatomy_removed, tissue_bias
from ldctkit.metrics.statistics import Summary

MAX_ANATOMY_PERCENT = 5.0  # a true full-dose scan scores up to 3, and a Gaussian blur of half a pixel at least 6
_BIAS_KEYS = {tissue: f"bias_{tissue.name.replace(' ', '_')}_hu" for tissue in TISSUES}
_ANATOMY = "anatomy_removed_percent"


class _AgainstInput(Metric):
    @staticmethod
    def lacks(options: EvaluateOptions, cases: Sequence[Case]) -> str | None:
        return None if cases[0].input else "`input`"


class Bias(_AgainstInput):
    names = ("bias",)
    why_missing = "no slice holds enough of any tissue"
    figures = tuple(
        Figure(key, "bias", f"Bias in {tissue.name}", "HU", plot_levels=(-2, 0, 2) if "soft" in key else None)
        for tissue, key in _BIAS_KEYS.items()
    )

    def score_slice(self, images: SliceImages) -> SliceScores:
        scores = {}
        for scan in images.case.tests:
            biases = tissue_bias(images.hu[scan], images.hu[images.case.noisiest], images.body)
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
        faults = [shift for shift in shifts if _surely_beyond(shift[0], shift[1].tolerance_hu)]
        bias, tissue, result = max(faults or shifts, key=lambda shift: abs(shift[0].mean) / shift[1].tolerance_hu)
        detail = (
            f"The mean of {tissue.name} moved by {bias.mean:+z.1f} HU{in_series(result, results)}, "
            f"against a tolerance of {tissue.tolerance_hu:g} HU."
        )
        if faults:
            yield Finding("bias", "warning", "HU values are shifted", detail)
        elif abs(bias.mean) > tissue.tolerance_hu:
            yield Finding("bias", "info", "HU values may be shifted", f"{detail} The slices do not agree on it.")
        else:
            yield Finding("bias", "pass", "HU values are kept", detail)


class Anatomy(_AgainstInput):
    names = ("anatomy",)
    why_missing = "no edge stands clear of the noise"
    figures = (Figure(_ANATOMY, "anatomy", "Edge detail removed", "%", 1, plot_levels=(0, MAX_ANATOMY_PERCENT)),)

    def score_slice(self, images: SliceImages) -> SliceScores:
        compared = images.hu[images.case.noisiest], ~images.padding, images.body
        return {scan.label: {_ANATOMY: 100 * anatomy_removed(images.hu[scan], *compared)} for scan in images.case.tests}

    def judge(self, label: str, results: Sequence[CaseResult]) -> Iterator[Finding]:
        shares = [(r.scores[label][_ANATOMY].mean, r) for r in results if _ANATOMY in r.scores[label]]
        if not shares:
            return
        percent, result = max(shares, key=lambda share: abs(share[0]))
        detail = (
            f"{abs(percent):.1f} % of the edges' fine detail was {'removed' if percent >= 0 else 'added'}"
            f"{in_series(result, results)}, against a tolerance of {MAX_ANATOMY_PERCENT:g} %."
        )
        if abs(percent) <= MAX_ANATOMY_PERCENT:
            yield Finding("anatomy", "pass", "Clear edges are kept", detail)
        else:
            yield Finding(
                "anatomy", "warning", "Anatomy was removed" if percent > 0 else "Edges were sharpened", detail
            )


def _surely_beyond(bias: Summary, tolerance_hu: float) -> bool:
    return abs(bias.mean) > tolerance_hu and not (bias.ci95 and bias.ci95[0] < 0 < bias.ci95[1])
