"""The report's plots, as SVG images. Titles and legends are left to the page, so no user's text is drawn here."""

import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np

from ldctkit.evaluation.report.pictures import data_uri
from ldctkit.evaluation.results import CaseResult, Figure, Lines, Plot

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes
_BASELINE_COLOURS = {"input": "#8a94a3", "reference": "#1b2430"}
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "svg.hashsalt": "ldctkit",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b9c1cc",
    "axes.labelcolor": "#525d6b",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "grid.color": "#e9edf2",
    "xtick.color": "#525d6b",
    "ytick.color": "#525d6b",
    "lines.markersize": 3.5,
}


def colours_of(names: Iterable[str]) -> dict[str, str]:
    colours = cycle(_COLOURS)
    return {name: _BASELINE_COLOURS.get(name) or next(colours) for name in names}


def slice_plots(result: CaseResult, figures: Iterable[Figure]) -> Iterator[Plot]:
    """Figures along z, or over time where the series has more frames than positions."""
    geometry = result.case.geometry
    numbers, frames = geometry.planes + 1, np.array([info.time_index + 1 for info in geometry.slices])
    over_time = frames.max() > numbers.max()
    groups, axis = (frames, "Frame") if over_time else (numbers, "Slice")
    pooled = "" if groups.max() == len(groups) else f"Mean of all {'slices' if over_time else 'frames'}."

    def means(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):  # NaN leaves a gap in the line
            return (np.bincount(groups, np.where(known, values, 0)) / np.bincount(groups, known))[1:]

    for figure in figures:
        if figure.plot_levels is not None and groups.max() > 1:
            lines: Lines = {
                label: (means(groups), means(columns[figure.key]))
                for label, columns in result.columns.items()
                if figure.key in columns and np.isfinite(columns[figure.key]).any()
            }
            caption = f"{figure.basis}. {pooled}" if figure.basis else pooled
            yield Plot(figure.title, caption, axis, figure.heading, lines, figure.plot_levels)


def draw(plot: Plot, colours: Mapping[str, str]) -> str:
    """An SVG image as a data URI. `colours` are by the names of the lines."""
    from matplotlib import rc_context, ticker
    from matplotlib.figure import Figure as Canvas

    with rc_context(_STYLE):
        figure = Canvas((4.6, 2.7))
        axes = figure.add_axes((0.16, 0.18, 0.82, 0.79), xlabel=plot.x_label, ylabel=plot.y_label)
        for level in plot.levels:
            axes.axhline(level, color="#b9c1cc", linewidth=0.8)
        for style, drawn in (("--", plot.dashed), ("-", plot.lines)):
            for name, (x, y) in drawn.items():
                marker = "o" if style == "-" and np.isfinite(y).sum() <= 20 else ""
                axes.plot(x, y, linestyle=style, marker=marker, color=colours[name], linewidth=1.6)
        if any(np.isfinite(y).any() for _, y in plot.dashed.values()):
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_locator(ticker.NullLocator())
        if plot.x_label in ("Frame", "Slice"):
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        file = io.BytesIO()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return data_uri(file.getvalue(), "image/svg+xml")
