"""An evaluation as a JSON document, and as a CSV table of its slices."""

import csv
import io
import math
import os
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ldctkit.evaluation.cases import Scan
from ldctkit.evaluation.catalogue import METRICS
from ldctkit.evaluation.findings import findings
from ldctkit.evaluation.results import CaseResult, Evaluation
from ldctkit.evaluation.roi import slice_numbers
from ldctkit.evaluation.wording import basis, caveats, conventions
from ldctkit.metrics.statistics import Summary
from ldctkit.version import __version__

FORMAT_VERSION = 1


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    """Ready for `json.dumps`. It holds paths, which may name patients."""
    window = evaluation.settings.window
    entries = [_entry(evaluation, result, scan) for result in evaluation.results for scan in result.case.scans]
    document = {
        "format_version": FORMAT_VERSION,
        "ldctkit": __version__,
        "conventions": {
            "window_hu": (window.low_hu, window.high_hu),
            "data_range_hu": window.range_hu,
            "region": _region(evaluation),
            "described": conventions(evaluation),
        },
        "series": [entry for entry in entries if entry["role"] == "test"],
        "baselines": [entry for entry in entries if entry["role"] != "test"],
        "summary": {label: _metrics(evaluation, scores) for label, scores in evaluation.scores.items()},
        "comparisons": evaluation.comparisons,
        "findings": findings(evaluation),
        "probes": [
            {"number": result.case.number, **asdict(probe)} for result in evaluation.results for probe in result.probes
        ],
        "notes": caveats(evaluation),
    }
    return _plain(document)


def write_csv(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """One row for each slice of each test, input and reference. It holds no paths."""
    present = {key for result in evaluation.results for columns in result.columns.values() for key in columns}
    keys, window = [key for key in METRICS if key in present], evaluation.settings.window
    shared = {
        "window_low_hu": window.low_hu,
        "window_high_hu": window.high_hu,
        "data_range_hu": window.range_hu,
        "region": _region(evaluation),
    }
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        ["series", "description", "label", "role", "slice", "position_mm", "frame", "time_s", *keys, *shared]
    )
    for result in evaluation.results:
        case, numbers = result.case, slice_numbers(result.case.geometry)
        for scan in case.scans:
            columns = result.columns[scan.label]
            for index, info in enumerate(case.geometry.slices):
                which = [case.number, _inert(case.description), _inert(scan.label), scan.role]
                place = [numbers[index], round(info.position_mm, 4), info.time_index + 1, info.time_s]
                values = [columns[key][index] if key in columns else math.nan for key in keys]
                cells = ["" if math.isnan(value) else f"{value:.7g}" for value in values]
                writer.writerow([*which, *place, *cells, *shared.values()])
    Path(path).write_text(text.getvalue(), "utf-8")


def _entry(evaluation: Evaluation, result: CaseResult, scan: Scan) -> dict[str, Any]:
    curves = result.curves
    return {
        "path": str(scan.member.path),
        "label": scan.label,
        "role": scan.role,
        "number": result.case.number,
        "series_uid": scan.member.series.uid,
        "description": result.case.description,
        "slices": len(scan.stack),
        "metrics": _metrics(evaluation, result.scores[scan.label]),
        "missing": result.missing,
        "noise_power_spectrum": result.spectra.get(scan.label),
        "mtf": result.mtfs.get(scan.label),
        "time_attenuation": curves and {curves.axis: curves.times, "hu": curves.hu[scan.label]},
    }


def _metrics(evaluation: Evaluation, scores: dict[str, Summary]) -> dict[str, Any]:
    return {
        key: {**asdict(scores[key]), "unit": metric.unit, "basis": basis(metric, evaluation)}
        for key, metric in METRICS.items()
        if key in scores
    }


def _region(evaluation: Evaluation) -> str:
    return "body" if evaluation.settings.body else "whole image"


def _plain(value: Any) -> Any:
    """JSON has neither NaN nor infinity: they become null and "inf"."""
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _inert(text: str) -> str:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
