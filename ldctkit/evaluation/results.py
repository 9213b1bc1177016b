"""What an evaluation found. Mappings are by the label of a scan, then by the key of a figure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ldctkit.core.records import Row, Tabular
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.statistics import PairedTest, Summary

Columns = dict[str, dict[str, NDArray[np.float64]]]
"""A value for each slice; NaN where there is none."""
Scores = dict[str, dict[str, Summary]]
Lines = dict[str, tuple[ArrayLike, ArrayLike]]

FREQUENCY = "Spatial frequency (1/mm)"


@dataclass(frozen=True)
class Figure:
    """A number that a metric gives, and how it is shown."""

    key: str
    """Its name in JSON and CSV."""
    metric: str
    """The word of `metrics` that asks for it."""
    title: str
    unit: str = ""
    digits: int = 2
    better: Literal["higher", "lower"] | None = None
    basis: str = ""
    """What it must be quoted with, such as the window."""
    compared: bool = False
    """Whether methods get a paired t-test on it."""
    headline: bool = False
    plot_levels: tuple[float, ...] | None = None
    """If given, it is plotted slice by slice, with a rule at each."""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def show(self, value: float, sign: str = "") -> str:
        return "∞" if math.isinf(value) else f"{value:{sign}z.{self.digits}f}"


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["pass", "warning", "info"]
    headline: str
    detail: str


@dataclass(frozen=True)
class Table:
    """For the terminal and the report alike. The columns of `names` hold words, and those of `figures` numbers."""

    title: str
    names: Sequence[str]
    figures: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    x_label: str
    y_label: str
    lines: Lines
    levels: Sequence[float] = ()
    """Each gets a rule."""
    dashed: Lines = field(default_factory=dict)
    """To compare the lines with. The scale is then logarithmic, so that ratios can be read."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """What was measured in one case."""

    columns: Columns = field(default_factory=dict)
    scores: Scores = field(default_factory=dict)
    """Each of the columns gets its summary here by itself."""
    details: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Curves and the like, under their keys in JSON."""
    probes: list[Any] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    """Why, by the name of a metric."""

    def add(self, other: "Measurement") -> None:
        for part in ("columns", "scores", "details"):
            for label, by_key in vars(other)[part].items():
                vars(self)[part].setdefault(label, {}).update(by_key)
        for part in ("probes", "tables", "plots", "notes"):
            vars(self)[part].extend(vars(other)[part])
        self.missing.update(other.missing)


@dataclass(frozen=True)
class CaseResult(Measurement):
    case: Case


@dataclass(frozen=True)
class Comparison:
    metric: str
    first: str
    second: str
    unit: Literal["slices", "series"]
    test: PairedTest


@dataclass(frozen=True, repr=False)
class Evaluation(Tabular):
    options: EvaluateOptions
    figures: Mapping[str, Figure]
    """Those that were measured, by key."""
    results: tuple[CaseResult, ...]
    scores: Scores
    """Over the series where a label has several, else over its slices."""
    comparisons: tuple[Comparison, ...]
    findings: Mapping[str, Sequence[Finding]]
    """By the label of a test, or the name of a probed method."""
    regions: Mapping[str, Roi]
    conventions: Mapping[str, str]
    """How the figures were measured, by heading."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(self.labels)}: {self.scope}>"

    @property
    def labels(self) -> list[str]:
        return list(self.scores)

    @property
    def scope(self) -> str:
        slices = sum(len(result.case.geometry.slices) for result in self.results)
        return f"{len(self.results)} series, {slices} {'slice' if slices == 1 else 'slices'}"

    def records(self) -> list[Row]:
        """A row for each scan of each series, with the mean of each figure."""
        rows = []
        for result in self.results:
            for scan in result.case.scans:
                scores = result.scores[scan.label]
                means = {key: scores[key].mean if key in scores else None for key in self.figures}
                rows.append({"series": result.case.number, "label": scan.label, "role": scan.role, **means})
        return rows

    def slice_records(self) -> list[Row]:
        """A row for each slice of each scan, as in the CSV file."""
        keys = [key for key in self.figures if any(key in own for r in self.results for own in r.columns.values())]
        rows = []
        for result in self.results:
            case = result.case
            for scan in case.scans:
                columns = result.columns[scan.label]
                for index, info in enumerate(case.geometry.slices):
                    row: Row = {"series": case.number, "description": case.description}
                    row |= {"label": scan.label, "role": scan.role, "slice": int(case.geometry.planes[index]) + 1}
                    row |= {"position_mm": info.position_mm, "frame": info.time_index + 1, "time_s": info.time_s}
                    for key in keys:
                        value = float(columns[key][index]) if key in columns else math.nan
                        row[key] = None if math.isnan(value) else value
                    rows.append(row)
        return rows
