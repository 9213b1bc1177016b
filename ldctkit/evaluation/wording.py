"""The conventions, caveats and cells that the terminal, the JSON and the report all share."""

from collections.abc import Sequence

from ldctkit.evaluation.catalogue import METRICS, Metric
from ldctkit.evaluation.findings import NO_DOSE_CLAIM
from ldctkit.evaluation.results import Evaluation, Scores
from ldctkit.metrics.statistics import Summary

_FEATURES = 2048
_HEADLINES = ("psnr", "ssim", "niqe", "tssim", "noise_hu", "cnr", "mtf50_per_mm")


def metrics_in(scores: Scores) -> list[Metric]:
    return [metric for key, metric in METRICS.items() if any(key in by_key for by_key in scores.values())]


def headline_metrics(scores: Scores) -> list[Metric]:
    return [metric for metric in metrics_in(scores) if metric.key in _HEADLINES]


def basis(metric: Metric, evaluation: Evaluation) -> str:
    """What a figure must be quoted with."""
    words = [str(evaluation.settings.window)] if metric.windowed else []
    if metric.windowed and evaluation.settings.body:
        words.append("body only")
    if metric.key in ("fid", "kid"):
        words.append(evaluation.models["features"])
    return "; ".join(words)


def spread(metric: Metric, summary: Summary) -> dict[str, str]:
    """Those of SD, range and 95 % CI that a summary has."""
    cells = {}
    if summary.sd is not None:
        cells["SD"] = metric.show(summary.sd)
    if summary.n > 1 and summary.min is not None and summary.max is not None:
        cells["range"] = interval(metric, (summary.min, summary.max))
    if summary.ci95:
        cells["95 % CI"] = interval(metric, summary.ci95)
    return cells


def interval(metric: Metric, bounds: Sequence[float]) -> str:
    return " to ".join(map(metric.show, bounds))


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"= {p:.3f}"


def scope(evaluation: Evaluation) -> str:
    slices = sum(len(result.case.geometry.slices) for result in evaluation.results)
    return f"{len(evaluation.results)} series, {slices} slice{'s' * (slices > 1)}"


def conventions(evaluation: Evaluation) -> dict[str, str]:
    """By heading."""
    settings, keys = evaluation.settings, {metric.key for metric in metrics_in(evaluation.scores)}
    words = {
        "Window": f"{settings.window}; images are clipped to it",
        "Region": "the patient only" if settings.body else "the whole image, with padding as air",
        "Statistics": "each slice is scored, and a series' figure is the mean of its slices; intervals are Student's",
    }
    if keys & {"ssim", "tssim"}:
        words["SSIM"] = (
            "on the window mapped to 0..1, with scikit-image's defaults: uniform 7 x 7, K1 = 0.01, K2 = 0.03, "
            "sample covariance"
        )
    if "niqe" in keys:
        words["NIQE"] = f"{evaluation.models['niqe']}; always in the soft-tissue window"
    if keys & {"fid", "kid"}:
        against = "the routine-dose scans" if settings.routine else "the reference"
        words["FID and KID"] = f"{evaluation.models['features']}; against {against}"
    words |= {
        f"{name} region": f"{roi} (x, y and radius in pixels)" for name, roi in settings.regions.by_name().items()
    }
    words |= {f"Probe of {probe.method}": probe.settings for result in evaluation.results for probe in result.probes}
    return words


def caveats(evaluation: Evaluation) -> list[str]:
    scores, results = evaluation.scores.values(), evaluation.results
    notes = list(evaluation.notes)
    if any(sum(label in result.scores for result in results) > 1 for label in evaluation.labels):
        pooled = " FID and KID pool all slices." if "features" in evaluation.models else ""
        notes.append(f"Each series counts once in means, intervals and tests.{pooled}")
    elif any(summary.ci95 for by_key in scores for summary in by_key.values()):
        notes.append(
            "The unit is the slice. Adjacent slices are not independent, so intervals are too narrow and p too small; "
            "with several series, the unit is the series."
        )
    if any("fid" in by_key and by_key["fid"].n <= _FEATURES for by_key in scores):
        notes.append(
            f"With no more slices than the {_FEATURES} features, FID's covariance is singular and FID is biased: "
            "compare it only between sets of one size, and prefer KID."
        )
    if any("kid" in by_key and by_key["kid"].mean < 0 for by_key in scores):
        notes.append("KID falls below zero when two small sets show the same anatomy. Lower is still closer.")
    if any("noise_hu" in by_key for by_key in scores):
        notes.append(NO_DOSE_CLAIM)
    if any(result.curves and result.curves.axis == "frame" for result in results):
        notes.append("The files give no usable times, so curves run against frame number.")
    if any("nps_peak_per_mm" not in result.scores[label] for result in results for label in result.spectra):
        notes.append("Where anatomy outweighs the noise even in the flattest patches, the spectrum's peak is left out.")
    for label, by_key in evaluation.scores.items():
        if "mtf50_per_mm" in by_key and "mtf10_per_mm" not in by_key:
            notes.append(f"The MTF of {label} stays above 10 % as far as its pixels can show.")
    return notes + _missing(evaluation)


def _missing(evaluation: Evaluation) -> list[str]:
    numbers: dict[str, dict[str, list[int]]] = {}
    for result in evaluation.results:
        for group, reason in result.missing.items():
            numbers.setdefault(reason, {}).setdefault(group, []).append(result.case.number)
    notes = []
    for reason, by_group in numbers.items():
        series = sorted({number for found in by_group.values() for number in found})
        where = "" if len(series) == len(evaluation.results) else f" in series {', '.join(map(str, series))}"
        notes.append(f"Not measured{where}: {', '.join(by_group)}. The reason: {reason}.")
    return notes
