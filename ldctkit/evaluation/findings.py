"""What the figures say of each test, in words for a reader who does not know the metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ldctkit.evaluation.catalogue import BIAS_KEYS, METRICS
from ldctkit.evaluation.results import CaseResult, Evaluation
from ldctkit.metrics.statistics import Summary
from ldctkit.metrics.windows import Window

MAX_ANATOMY_PERCENT = 5.0  # a true full-dose scan scores up to 3, and a Gaussian blur of half a pixel at least 6
_MIN_LESION_SHARE = 0.5
_VISIBLE_D_PRIME = 3.0
NO_DOSE_CLAIM = "Lower noise does not show that dose can be saved: a blur lowers noise too."


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["pass", "warning", "info"]
    headline: str
    detail: str


_Check = Callable[[str, Sequence[CaseResult]], Finding | None]


def findings(evaluation: Evaluation) -> dict[str, list[Finding]]:
    """By the label of a test, or by the name of a probed method. A fault in any one series is a warning."""
    checks: tuple[_Check, ...] = (partial(_psnr, window=evaluation.settings.window), _noise, _texture, _bias, _anatomy)
    found: dict[str, list[Finding]] = {}
    for label in evaluation.labels:
        results = [result for result in evaluation.results if label in (scan.label for scan in result.case.tests)]
        if own := [finding for check in checks if (finding := check(label, results))]:
            found[label] = own
    for method in evaluation.settings.probes:
        if finding := _lesions(method.spec.name, evaluation.results):
            found.setdefault(method.spec.name, []).append(finding)
    return found


def _before_and_after(key: str, label: str, results: Sequence[CaseResult]) -> tuple[float, float] | None:
    pairs = [
        (result.scores["input"][key].mean, result.scores[label][key].mean)
        for result in results
        if key in result.scores.get("input", ()) and key in result.scores[label]
    ]
    return (sum(pair[0] for pair in pairs) / len(pairs), sum(pair[1] for pair in pairs) / len(pairs)) if pairs else None


def _psnr(label: str, results: Sequence[CaseResult], window: Window) -> Finding | None:
    pair = _before_and_after("psnr", label, results)
    if not pair or pair[0] == pair[1]:
        return None
    before, after = map(METRICS["psnr"].show, pair)
    detail = f"PSNR went from {before} to {after} dB, in the window {window}."
    if pair[1] > pair[0]:
        return Finding("psnr", "info", "Closer to the reference", detail)
    return Finding("psnr", "warning", "Farther from the reference", detail)


def _noise(label: str, results: Sequence[CaseResult]) -> Finding | None:
    pair = _before_and_after("noise_hu", label, results)
    if not pair or not pair[0]:
        return None
    before, after = pair
    percent = round(100 * (after / before - 1))
    change = f"{abs(percent)} % {'lower' if percent < 0 else 'higher'}" if percent else "unchanged"
    detail = f"In flat soft tissue it went from {before:.1f} to {after:.1f} HU."
    return Finding("noise", "info", f"Noise is {change}", detail)


def _texture(label: str, results: Sequence[CaseResult]) -> Finding | None:
    pair = _before_and_after("nps_peak_per_mm", label, results)
    if not pair:
        return None
    before, after = pair
    grain = "coarser" if after < 0.85 * before else "finer" if after > 1.15 * before else "much the same"
    detail = f"The peak of its spectrum went from {before:.2f} to {after:.2f} per mm."
    return Finding("texture", "info", f"The noise's grain is {grain}", detail)


def _bias(label: str, results: Sequence[CaseResult]) -> Finding | None:
    shifts = [
        (result.scores[label][key], tissue, result)
        for result in results
        for tissue, key in BIAS_KEYS.items()
        if key in result.scores[label]
    ]
    if not shifts:
        return None
    faults = [shift for shift in shifts if _surely_beyond(shift[0], shift[1].tolerance_hu)]
    bias, tissue, result = max(faults or shifts, key=lambda shift: abs(shift[0].mean) / shift[1].tolerance_hu)
    detail = (
        f"The mean of {tissue.name} moved by {bias.mean:+z.1f} HU{_where(result, results)}, "
        f"against a tolerance of {tissue.tolerance_hu:g} HU."
    )
    if faults:
        return Finding("bias", "warning", "HU values are shifted", detail)
    if abs(bias.mean) > tissue.tolerance_hu:
        return Finding("bias", "info", "HU values may be shifted", f"{detail} The slices do not agree on it.")
    return Finding("bias", "pass", "HU values are kept", detail)


def _surely_beyond(bias: Summary, tolerance_hu: float) -> bool:
    return abs(bias.mean) > tolerance_hu and not (bias.ci95 and bias.ci95[0] < 0 < bias.ci95[1])


def _anatomy(label: str, results: Sequence[CaseResult]) -> Finding | None:
    key = "anatomy_removed_percent"
    shares = [(result.scores[label][key].mean, result) for result in results if key in result.scores[label]]
    if not shares:
        return None
    percent, result = max(shares, key=lambda share: abs(share[0]))
    detail = (
        f"{abs(percent):.1f} % of the edges' fine detail was {'removed' if percent >= 0 else 'added'}"
        f"{_where(result, results)}, against a tolerance of {MAX_ANATOMY_PERCENT:g} %."
    )
    if abs(percent) <= MAX_ANATOMY_PERCENT:
        return Finding("anatomy", "pass", "Clear edges are kept", detail)
    return Finding("anatomy", "warning", "Anatomy was removed" if percent > 0 else "Edges were sharpened", detail)


def _lesions(method: str, results: Sequence[CaseResult]) -> Finding | None:
    lesions = [
        (lesion, result)
        for result in results
        for probe in result.probes
        if probe.method == method
        for lesion in probe.lesions
    ]
    if not lesions:
        return None
    # Every denoiser fades a lesion that is lost in the noise already, so a warning on those would mean nothing.
    visible = [item for item in lesions if item[0].d_prime_before >= _VISIBLE_D_PRIME]
    weakest, result = min(visible or lesions, key=lambda item: item[0].kept.mean)
    shares = [100 * lesion.kept.mean for lesion, _ in lesions]
    among = f"Of those that stood out before (d′ ≥ {_VISIBLE_D_PRIME:g}), the" if visible else "The"
    return Finding(
        "lesions",
        "warning" if weakest.kept.mean < _MIN_LESION_SHARE else "info",
        f"Lesions keep {min(shares):.0f} to {max(shares):.0f} % of their contrast",
        f"{among} one of {weakest.diameter_mm:g} mm and {weakest.contrast_hu:+g} HU keeps least, "
        f"{100 * weakest.kept.mean:.0f} %{_where(result, results)}.",
    )


def _where(result: CaseResult, results: Sequence[CaseResult]) -> str:
    return f" in the worst series ({result.case.number})" if len(results) > 1 else ""
