"""What an evaluation found. Mappings are by the label of a scan, then by the key of a figure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ldctkit.core.records import Row, Tabular, html_table
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.options import EvaluateOptions
from ldctkit.evaluation.probe import Probe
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
    better: str = ""
    """Which way is better, such as `higher` or `near 0`."""
    basis: str = ""
    """What it must be quoted with, such as the window."""
    compared: bool = False
    """Whether methods get a paired t-test on it."""
    headline: bool = False
    plot_levels: tuple[float, ...] | None = None
    """If given, it is plotted slice by slice, with a rule at each."""
    is_shown: bool = True
    """False for a count that only its own metric reads."""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def show(self, value: float, sign: str = "") -> str:
        return "∞" if math.isinf(value) else f"{value:{sign}z.{self.digits}f}"


@dataclass(frozen=True)
class Place:
    """One image of a case."""

    series: int
    index: int
    """In the stack, from 0."""
    slice: int
    """From 1 at the lowest position."""
    frame: int
    instance_number: int | None
    points: tuple[tuple[int, int], ...] = ()
    """Where in it to look, as x and y in pixels."""

    @classmethod
    def of(cls, case: Case, index: int) -> "Place":
        info = case.geometry.slices[index]
        return cls(case.number, index, int(case.geometry.planes[index]) + 1, info.time_index + 1, info.instance_number)


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["pass", "warning", "info", "unsure", "untested"]
    headline: str
    detail: str
    slices: tuple[Place, ...] = ()
    """Where it shows, the worst first."""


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
    bands: Lines = field(default_factory=dict)
    """For some of the lines, the lower and the upper end of an interval at each point."""


@dataclass(frozen=True)
class Map:
    """An array of each scan, which the report shows as a picture."""

    title: str
    caption: str
    arrays: dict[str, NDArray[np.float64]]


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """What was measured in one case."""

    columns: Columns = field(default_factory=dict)
    scores: Scores = field(default_factory=dict)
    """Each of the columns gets its summary here by itself."""
    details: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Curves and the like, under their keys in JSON."""
    probes: dict[str, Probe] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    maps: list[Map] = field(default_factory=list)
    regions: dict[str, Roi] = field(default_factory=dict)
    """Those that were found, not given."""
    notes: list[str] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    """Why, by the name of a metric. An empty reason is given elsewhere."""
    verdicts: list[str] = field(default_factory=list)
    """Sentences for the top of the summary."""
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """Of what is no test, by its own label."""

    def add(self, other: "Measurement") -> None:
        for part in ("columns", "scores", "details"):
            for label, by_key in vars(other)[part].items():
                vars(self)[part].setdefault(label, {}).update(by_key)
        for part in ("tables", "plots", "maps", "notes", "verdicts"):
            vars(self)[part].extend(vars(other)[part])
        for part in ("probes", "regions", "missing", "findings"):
            vars(self)[part].update(vars(other)[part])


@dataclass(frozen=True)
class CaseResult(Measurement):
    case: Case

    def column(self, label: str, key: str) -> NDArray[np.float64]:
        """All NaN if it was not measured."""
        return self.columns[label].get(key, np.full(len(self.case.geometry.slices), np.nan))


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
    verdict: tuple[str, ...]
    """Which test is best, and what is wrong with each, in a few sentences."""
    findings: Mapping[str, Sequence[Finding]]
    """By the label of a test, or the name of a probed method."""
    regions: Mapping[str, Roi]
    conventions: Mapping[str, str]
    """How the figures were measured, by heading."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(self.labels)}: {self.scope}>"

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in self.verdict) + html_table(self.records())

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
        measured = dict.fromkeys(key for result in self.results for own in result.columns.values() for key in own)
        keys = dict.fromkeys([*(key for key in self.figures if key in measured), *measured])
        rows = []
        for result in self.results:
            case = result.case
            for scan in case.scans:
                columns = {key: result.column(scan.label, key) for key in keys}
                for index, info in enumerate(case.geometry.slices):
                    row: Row = {"series": case.number, "description": case.description}
                    row |= {"label": scan.label, "role": scan.role, "slice": int(case.geometry.planes[index]) + 1}
                    row |= {"position_mm": info.position_mm, "frame": info.time_index + 1, "time_s": info.time_s}
                    for key, values in columns.items():
                        row[key] = None if math.isnan(values[index]) else float(values[index])
                    rows.append(row | {"instance_number": info.instance_number})
        return rows
