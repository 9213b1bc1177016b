"""Evaluate series: match them, measure each case, and combine the results."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.evaluation.cases import Case, gather_cases
from ldctkit.evaluation.catalogue import FEATURE_GROUPS, GROUPS, METRICS, WHY_MISSING
from ldctkit.evaluation.comparison import compare, overall_scores
from ldctkit.evaluation.feature_scores import FeatureScorer
from ldctkit.evaluation.inception import WeightsUnavailableError
from ldctkit.evaluation.niqe_models import load_niqe_model
from ldctkit.evaluation.probe import run_probe
from ldctkit.evaluation.region_scores import measure_cnr, measure_mtf, measure_time_curves
from ldctkit.evaluation.results import CaseResult, Evaluation, Scores
from ldctkit.evaluation.settings import Settings
from ldctkit.evaluation.slice_scores import score_slices
from ldctkit.evaluation.spectra import measure_spectra
from ldctkit.metrics.niqe import NiqeModel
from ldctkit.metrics.statistics import summarise
from ldctkit.metrics.windows import find_window

T = TypeVar("T")
AnyPath = str | os.PathLike[str]


def evaluate(
    *tests: AnyPath,
    reference: AnyPath | None = None,
    input: AnyPath | None = None,
    labels: Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    window: str | tuple[float, float] = "soft",
    progress: Progress = silent,
    **options: Any,
) -> Evaluation:
    """Score each test folder, against the full-dose `reference` and the low-dose `input` where they are given.

    `options` are the other fields of `Settings`. The result's `scores[label]["psnr"].mean` is a headline figure.
    """
    settings = Settings(metrics=_names(metrics), window=find_window(window), **options)
    groups = settings.groups(has_reference=reference is not None, has_input=input is not None)
    full, low = (None if path is None else Path(path) for path in (reference, input))
    cases, notes = gather_cases([Path(path) for path in tests], full, low, labels)
    for case in cases:
        for roi in settings.regions.by_name().values():
            roi.check(case.geometry)
    for method in settings.probes:
        method.describe()  # refuses bad weights or a missing device before any work

    models, reasons, niqe, features = {}, dict(WHY_MISSING), None, None
    if "niqe" in groups:
        niqe, models["niqe"] = load_niqe_model(settings.niqe_model)
    if groups & FEATURE_GROUPS:
        try:
            features = FeatureScorer(settings, groups, cases, progress)
            models["features"] = features.inception.name
        except WeightsUnavailableError as error:
            if settings.required & FEATURE_GROUPS:
                raise
            reasons |= dict.fromkeys(FEATURE_GROUPS, str(error))

    results = [
        _measure(case, settings, groups, niqe, features, reasons, _naming(case, len(cases), progress)) for case in cases
    ]
    scores = overall_scores(results)
    if features and len(results) > 1:
        _merge(scores, features.pooled())
    for group in sorted(settings.required - _measured(scores)):
        raise LdctkitError(f"{group} was asked for and cannot be measured: {reasons[group]}")
    notes += _notes_on_identical_slices(results)
    return Evaluation(settings, tuple(results), scores, compare(results, list(scores)), models, tuple(notes))


def _measure(
    case: Case,
    settings: Settings,
    groups: frozenset[str],
    niqe: NiqeModel | None,
    features: FeatureScorer | None,
    reasons: dict[str, str],
    progress: Progress,
) -> CaseResult:
    regions = settings.regions
    cnr = measure_cnr(case, *regions.cnr) if regions.cnr else {}
    mtfs, mtf_points = measure_mtf(case, *regions.mtf) if regions.mtf else ({}, {})
    curves, curve_scores = measure_time_curves(case, regions.tac) if regions.tac else (None, {})
    spectra, spectrum_scores = measure_spectra(case) if "nps" in groups else ({}, {})
    columns = score_slices(case, groups, settings, niqe, progress)
    _merge(columns, cnr, mtf_points)
    scores: Scores = {
        label: {key: summary for key, values in by_key.items() if (summary := summarise(values))}
        for label, by_key in columns.items()
    }
    _merge(scores, curve_scores, spectrum_scores, features.score(case) if features else {})
    probes = [run_probe(case.noisiest.stack, method, progress) for method in settings.probes]

    lacking = groups - _measured(scores) - ({"tssim"} - settings.required)  # no one expects tSSIM of a still series
    missing = {group: reasons[group] for group in GROUPS if group in lacking}
    if None in probes:
        missing["probe"] = reasons["probe"]
    return CaseResult(case, scores, columns, spectra, mtfs, curves, tuple(filter(None, probes)), missing)


def _names(metrics: str | Sequence[str]) -> tuple[str, ...]:
    text = metrics if isinstance(metrics, str) else ",".join(metrics)
    return tuple(text.lower().replace(",", " ").split())


def _merge(target: dict[str, dict[str, T]], *others: dict[str, dict[str, T]]) -> None:
    for other in others:
        for label, by_key in other.items():
            target[label] |= by_key


def _measured(scores: Scores) -> set[str]:
    return {METRICS[key].group for by_key in scores.values() for key in by_key}


def _naming(case: Case, count: int, progress: Progress) -> Progress:
    prefix = f"series {case.number} of {count}: " if count > 1 else ""
    return lambda phase, done, total: progress(prefix + phase, done, total)


def _notes_on_identical_slices(results: list[CaseResult]) -> list[str]:
    columns = [by_key["psnr"] for result in results for by_key in result.columns.values() if "psnr" in by_key]
    count = sum(int(np.isinf(psnr).sum()) for psnr in columns if np.isfinite(psnr).any())
    return [f"PSNR leaves out {count} slices that equal their reference within the window."] if count else []
