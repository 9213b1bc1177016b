"""The report's plots, as SVG images. Titles and legends are left to the page, so no user's text is drawn here."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ldctkit.evaluation.catalogue import BIAS_KEYS, METRICS
from ldctkit.evaluation.findings import MAX_ANATOMY_PERCENT
from ldctkit.evaluation.report.pictures import data_uri
from ldctkit.evaluation.results import CaseResult, Probe
from ldctkit.evaluation.roi import slice_numbers
from ldctkit.metrics.windows import Window

Lines = dict[str, tuple[ArrayLike, ArrayLike]]

_TEST_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes
_BASELINE_COLOURS = {"input": "#8a94a3", "reference": "#1b2430"}
_LESION_COLOURS = ("#5e3c99", "#e08214", "#1b7837")
_ALONG_Z = ("psnr", "ssim", "noise_hu", "bias_soft_tissue_hu", "anatomy_removed_percent", "niqe", "tssim", "cnr")
_LEVELS = {  # zero and the tolerances keep an axis from magnifying what does not matter
    "noise_hu": (0.0,),
    "anatomy_removed_percent": (0.0, MAX_ANATOMY_PERCENT),
    **{key: (-tissue.tolerance_hu, 0.0, tissue.tolerance_hu) for tissue, key in BIAS_KEYS.items()},
}
_FREQUENCY = "Spatial frequency (1/mm)"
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


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    image: str
    legend: dict[str, str]
    """Colours by name."""


def scan_colours(labels: Sequence[str]) -> dict[str, str]:
    colours = cycle(_TEST_COLOURS)
    return {label: _BASELINE_COLOURS.get(label) or next(colours) for label in labels}


def plot_sections(result: CaseResult, window: Window, colours: dict[str, str]) -> dict[str, list[Plot]]:
    """By heading."""
    sections = {
        "Slice by slice": list(_along_z(result, window, colours)),
        "Spectra and curves": [*_spectra(result, colours), *_in_regions(result, colours)],
        **{f"Inserted lesions, through {probe.method}": _lesions(probe) for probe in result.probes},
    }
    return {heading: plots for heading, plots in sections.items() if plots}


def _along_z(result: CaseResult, window: Window, colours: dict[str, str]) -> Iterator[Plot]:
    geometry = result.case.geometry
    numbers, frames = slice_numbers(geometry), np.array([info.time_index + 1 for info in geometry.slices])
    over_time = frames.max() > numbers.max()
    groups, axis = (frames, "Frame") if over_time else (numbers, "Position (mm)")
    places = frames if over_time else np.array([info.position_mm for info in geometry.slices])
    pooled = "" if groups.max() == len(groups) else f"Mean of all {'slices' if over_time else 'frames'}."

    def means(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):  # NaN leaves a gap in the line
            return (np.bincount(groups, np.where(known, values, 0)) / np.bincount(groups, known))[1:]

    for metric in map(METRICS.__getitem__, _ALONG_Z if groups.max() > 1 else ()):
        lines: Lines = {
            label: (means(places), means(columns[metric.key]))
            for label, columns in result.columns.items()
            if metric.key in columns and np.isfinite(columns[metric.key]).any()
        }
        if lines:
            caption = f"{window}. {pooled}" if metric.windowed else pooled
            yield _plot(metric.title, caption, axis, metric.heading, lines, colours, _LEVELS.get(metric.key, ()))


def _spectra(result: CaseResult, colours: dict[str, str]) -> Iterator[Plot]:
    power: Lines = {label: (s.frequency_per_mm, s.power_hu2_mm2) for label, s in result.spectra.items()}
    if power:
        caption = (
            "From the same flat patches of soft tissue. In a patient, some anatomy adds to the lowest frequencies."
        )
        yield _plot("Noise power spectrum", caption, _FREQUENCY, "Power (HU² mm²)", power, colours, (0,))
    if len(power) > 1:
        shapes: Lines = {label: (x, np.divide(y, np.max(y))) for label, (x, y) in power.items()}
        caption = "A peak farther left means a coarser, blotchier grain."
        yield _plot("Its shape", caption, _FREQUENCY, "Share of the peak", shapes, colours, (0,))


def _in_regions(result: CaseResult, colours: dict[str, str]) -> Iterator[Plot]:
    if result.mtfs:
        # Far past the 10 % point there is only noise. NaN, for a curve that never gets there, hides nothing.
        limit = 1.6 * np.max([mtf.frequency_at(0.1) for mtf in result.mtfs.values()])
        lines: Lines = {
            label: (mtf.frequency_per_mm, np.where(mtf.frequency_per_mm > limit, np.nan, mtf.modulation))
            for label, mtf in result.mtfs.items()
        }
        caption = "A denoiser's resolution depends on contrast: this holds for the contrast in the region."
        yield _plot("Modulation transfer function", caption, _FREQUENCY, "MTF", lines, colours, (0.1, 0.5))
    if curves := result.curves:
        timed = curves.axis == "time_s"
        caption = "" if timed else "Against frame number, because the files give no usable times."
        lines = {label: (curves.times, hu) for label, hu in curves.hu.items()}
        yield _plot("Time-attenuation curve", caption, "Time (s)" if timed else "Frame", "Mean (HU)", lines, colours)


def _lesions(probe: Probe) -> list[Plot]:
    kept: Lines = {}
    before: Lines = {}
    after: Lines = {}
    for contrast_hu in dict.fromkeys(lesion.contrast_hu for lesion in probe.lesions):
        name, lesions = f"{contrast_hu:+g} HU", [each for each in probe.lesions if each.contrast_hu == contrast_hu]
        diameters_mm = [lesion.diameter_mm for lesion in lesions]
        kept[name] = diameters_mm, [100 * lesion.kept.mean for lesion in lesions]
        before[name] = diameters_mm, [lesion.d_prime_before for lesion in lesions]
        after[name] = diameters_mm, [lesion.d_prime_after for lesion in lesions]
    colours, axis = dict(zip(kept, _LESION_COLOURS, strict=True)), "Diameter (mm)"
    how = "Discs were added to flat soft tissue of the input, which was denoised with and without them."
    observer = "Dashed before, solid after. A model observer that knows the lesion's place and shape; not a reader."
    return [
        _plot("Contrast that survives", how, axis, "Kept (%)", kept, colours, (0, 100)),
        _plot("Detectability", observer, axis, "d′", after, colours, dashed=before),
    ]


def _plot(
    title: str,
    caption: str,
    x_label: str,
    y_label: str,
    lines: Lines,
    colours: dict[str, str],
    levels: Sequence[float] = (),
    dashed: Lines | None = None,
) -> Plot:
    """`levels` get a rule. With `dashed` lines to compare against, the scale is logarithmic, so ratios can be read."""
    from matplotlib import rc_context, ticker
    from matplotlib.figure import Figure

    with rc_context(_STYLE):
        figure = Figure((4.6, 2.7))
        axes = figure.add_axes((0.16, 0.18, 0.82, 0.79), xlabel=x_label, ylabel=y_label)
        for level in levels:
            axes.axhline(level, color="#b9c1cc", linewidth=0.8)
        for style, drawn in (("--", dashed or {}), ("-", lines)):
            for name, (x, y) in drawn.items():
                marker = "o" if style == "-" and np.isfinite(y).sum() <= 20 else ""
                axes.plot(x, y, linestyle=style, marker=marker, color=colours[name], linewidth=1.6)
        if dashed and any(np.isfinite(y).any() for _, y in dashed.values()):
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_locator(ticker.NullLocator())
        if x_label == "Frame":
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        file = io.BytesIO()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Plot(title, caption, data_uri(file.getvalue(), "image/svg+xml"), {name: colours[name] for name in lines})
