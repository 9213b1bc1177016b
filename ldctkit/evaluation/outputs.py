"""An evaluation as JSON and CSV, and the care that any output file needs."""

import csv
import io
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.misc import is_dicom

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.records import Row
from ldctkit.evaluation.cases import Scan
from ldctkit.evaluation.results import CaseResult, Evaluation
from ldctkit.io.export import read_export
from ldctkit.io.staging import write_new_file
from ldctkit.metrics.statistics import Summary
from ldctkit.version import __version__

FORMAT_VERSION = 1


def check_outputs(*paths: Path | None, overwrite: bool) -> None:
    """Refuse, before any work, an output file that would cost the user something."""
    given = [path for path in paths if path]
    if len({path.resolve() for path in given}) < len(given):
        raise UsageError(f"{given[-1]} is named for two outputs; give each its own file")
    for path in given:
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise UsageError(f"cannot write {path}: {path.parent} is not a folder that you can write in")
        if path.is_file():
            if is_dicom(path) or (export := read_export(path)).series or export.failed:
                raise UsageError(f"{path} holds medical data, which is never replaced; name another file")
            if not overwrite:
                raise UsageError(f"{path} exists; name another file, or add `overwrite`")


def write_whole(path: Path, text: str) -> None:
    """Replace the file whole, or leave it as it was."""
    target = path.resolve()
    partial = target.with_name(f".ldctkit-{os.urandom(8).hex()}.partial")
    try:
        write_new_file(partial, [text.encode()])
        partial.replace(target)
    except OSError as error:
        raise LdctkitError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def csv_text(rows: Sequence[Row]) -> str:
    """No cell runs as a formula in a spreadsheet."""
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in rows for name in row), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def write_csv(evaluation: Evaluation, path: Path) -> None:
    """One row for each slice of each test, input and reference. It holds no paths."""
    window = evaluation.options.scoring_window
    shared = {"window_low_hu": window.low_hu, "window_high_hu": window.high_hu, **_range_and_region(evaluation)}
    write_whole(path, csv_text([row | shared for row in evaluation.slice_records()]))


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    """Ready for `json.dumps`. It holds paths, which may name patients."""
    window = evaluation.options.scoring_window
    entries = [_entry(evaluation, result, scan) for result in evaluation.results for scan in result.case.scans]
    conventions = {"window_hu": (window.low_hu, window.high_hu), **_range_and_region(evaluation)}
    document = {
        "format_version": FORMAT_VERSION,
        "ldctkit": __version__,
        "conventions": conventions | {"described": evaluation.conventions},
        "series": [entry for entry in entries if entry["role"] == "test"],
        "baselines": [entry for entry in entries if entry["role"] != "test"],
        "summary": {label: _metrics(evaluation, scores) for label, scores in evaluation.scores.items()},
        "verdict": evaluation.verdict,
        "comparisons": evaluation.comparisons,
        "findings": evaluation.findings,
        "probes": [
            {"number": result.case.number, "label": label, **probe.as_json()}
            for result in evaluation.results
            for label, probe in result.probes.items()
        ],
        "notes": evaluation.notes,
    }
    return _plain(document)


def _entry(evaluation: Evaluation, result: CaseResult, scan: Scan) -> dict[str, Any]:
    return {
        "path": scan.path and str(scan.path),
        "label": scan.label,
        "role": scan.role,
        "number": result.case.number,
        "series_uid": scan.series and scan.series.uid,
        "description": result.case.description,
        "protocol": scan.series and scan.series.protocol,
        "slices": len(scan.stack),
        "metrics": _metrics(evaluation, result.scores[scan.label]),
        "missing": {name: reason for name, reason in result.missing.items() if reason},
        **result.details.get(scan.label, {}),
    }


def _metrics(evaluation: Evaluation, scores: dict[str, Summary]) -> dict[str, Any]:
    figures = [figure for figure in evaluation.figures.values() if figure.key in scores]
    return {
        figure.key: {**asdict(scores[figure.key]), "unit": figure.unit, "better": figure.better, "basis": figure.basis}
        for figure in figures
    }


def _range_and_region(evaluation: Evaluation) -> Row:
    options = evaluation.options
    return {"data_range_hu": options.scoring_window.range_hu, "region": "body" if options.body else "whole image"}


def _plain(value: Any) -> Any:
    """JSON has neither NaN nor infinity: they become null and "inf"."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return f"{value:.7g}" if isinstance(value, float) else value
