"""The report's plots, as SVG images. Titles and legends are left to the page, so no user's text is drawn here."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from ldctkit.evaluation.results import CaseResult, Figure, Lines, Plot

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes
_BASELINE_COLOURS = {"input": "#aab3c0", "reference": "#1b2430"}
_NARROWEST_PT, _WIDEST_PT, _MAX_MARKED_POINTS = 1.1, 4.4, 20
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
}


@dataclass(frozen=True)
class Drawn:
    plot: Plot
    image: str
    legend: dict[str, str]
    """Colours by name."""


def draw_all(plots: Iterable[Plot], colours: Mapping[str, str]) -> list[Drawn]:
    """Those that have a line. A name that is not among `colours` gets a colour of the plot's own."""
    drawn = []
    for plot in plots:
        if legend := {name: colours.get(name, own) for name, own in colours_of(plot.lines).items()}:
            drawn.append(Drawn(plot, draw(plot, legend), legend))
    return drawn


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
        for name, (x, y) in plot.dashed.items():
            axes.plot(x, y, linestyle="--", color=colours[name], linewidth=_WIDEST_PT, alpha=0.4)
        for name, (low, high) in plot.bands.items():
            axes.fill_between(plot.lines[name][0], low, high, color=colours[name], alpha=0.15, linewidth=0)
        # Each line is narrower than those beneath it, so that lines that coincide all show.
        widths_pt = np.linspace(_NARROWEST_PT, _WIDEST_PT, max(len(plot.lines), 2))[: len(plot.lines)][::-1]
        for (name, (x, y)), width_pt in zip(plot.lines.items(), widths_pt, strict=True):
            marker = "o" if np.isfinite(y).sum() <= _MAX_MARKED_POINTS else ""
            axes.plot(x, y, color=colours[name], linewidth=width_pt, marker=marker, markersize=1.4 * width_pt + 1)
        if any(np.isfinite(y).any() for _, y in plot.dashed.values()):
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_locator(ticker.NullLocator())
        if plot.x_label in ("Frame", "Slice"):
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        file = io.BytesIO()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
