"""The dose study's report."""

from pathlib import Path

import numpy as np

from ldctkit.evaluation.dose_study.results import NONE, THICKER
from ldctkit.evaluation.dose_study.study import DoseStudy
from ldctkit.evaluation.dose_study.verdicts import percent
from ldctkit.evaluation.outputs import write_whole
from ldctkit.evaluation.report.page import render
from ldctkit.evaluation.report.plots import colours_of, draw_all
from ldctkit.evaluation.results import Plot, Table
from ldctkit.metrics.detectability import READINGS
from ldctkit.metrics.windows import Window
from ldctkit.physics.lesions import Task
from ldctkit.web.pictures import grey, png_uri

_MIN_WINDOW_HU = 60
_CONTROL_COLOURS = {NONE: "#1b2430", THICKER: "#8a94a3"}


def write_report(study: DoseStudy, path: Path) -> None:
    """It holds no path, and no text from the headers."""
    tasks = [verdict.task for verdict in study.verdicts]
    colours = colours_of(study.settings) | _CONTROL_COLOURS
    page = render(
        "dose_study.html.jinja",
        __package__,
        title="Can the dose be lowered?",
        subtitle=f"Dose study of {study.scope}",
        study=study,
        curves={task: draw_all(_curves(study, task), colours) for task in tasks},
        grids={task: _grid(study, task) for task in tasks},
        protocols=_protocols(study),
    )
    write_whole(path, page)


def _curves(study: DoseStudy, task: Task) -> list[Plot]:
    points, plots = study.points_of(task), []
    for reading in READINGS:
        lines, bands = {}, {}
        for method in dict.fromkeys(point.method for point in points):
            own = [point for point in points if point.method == method]
            lines[method] = [100 * point.dose for point in own], [point.d_primes[reading].value for point in own]
            bands[method] = tuple(np.transpose([point.d_primes[reading].ci95 for point in own]))
        level = (1 - study.margin) * points[0].d_primes[reading].value
        caption = (
            f"Higher is better. Bands are 95 % intervals. The rule is the routine d′ less {percent(study.margin)}."
        )
        plots.append(Plot(reading.label, caption, "Dose (% of routine)", "d′", dict(lines), (level,), bands=bands))
    return plots


def _grid(study: DoseStudy, task: Task) -> tuple[int, Window, dict[str, dict[str, str]]]:
    """The number of the scan, one window for all, and the pictures by method and dose."""
    number, pictures = study.pictures[task]
    routine_hu = pictures[1.0, NONE]
    level_hu = round(np.median(routine_hu) + task.contrast_hu / 4)
    spread_hu = 1.48 * np.median(np.abs(routine_hu - np.median(routine_hu)))
    half_hu = round(max(6 * spread_hu, 0.8 * abs(task.contrast_hu), _MIN_WINDOW_HU / 2))
    window, geometry = Window(level_hu - half_hu, level_hu + half_hu), study.patients[number].geometry
    grid: dict[str, dict[str, str]] = {}
    for (dose, method), hu in pictures.items():
        grid.setdefault(method, {})[percent(dose)] = png_uri(grey(hu, window), geometry)
    return number + 1, window, grid


def _protocols(study: DoseStudy) -> Table:
    rows = []
    for number, patient in enumerate(study.patients, start=1):
        protocol = patient.protocol
        words = [str(number), protocol.kernel or "–", protocol.reconstruction or "not stated"]
        values = protocol.thickness_mm, patient.geometry.spacing_mm[0], protocol.kvp, protocol.mas, protocol.ctdivol_mgy
        rows.append(words + ["–" if value is None else f"{value:.3g}" for value in values])
    figures = "Thickness (mm)", "Pixel (mm)", "kVp", "mAs", "CTDIvol (mGy)"
    return Table("The routine protocol", ("Scan", "Kernel", "Reconstruction"), figures, rows)
