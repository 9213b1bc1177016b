"""Fill the report's template, with as many slices as fit in its size."""

import math
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import jinja2

from ldctkit.evaluation import tables
from ldctkit.evaluation.outputs import write_whole
from ldctkit.evaluation.report import plots
from ldctkit.evaluation.report.pictures import KeySlices, Still, map_still
from ldctkit.evaluation.results import Evaluation, Plot
from ldctkit.version import __version__
from ldctkit.web.embedding import EmbeddedViewer, embed_viewer, viewer_assets

_MAX_ILLUSTRATED_SERIES = 20
_BYTES_A_PIXEL = 2.5  # what a key slice of one scan takes, in the viewer and as a picture
_BYTES_OF_PLOTS = 200_000
_BYTES_OF_LINKS = 20_000  # which the page gains once it knows the viewers' slices


@dataclass(frozen=True)
class _Illustrations:
    stills: list[Still]
    maps: list[Still]
    plots: list[plots.Drawn]


def render(template: str, package: str | None = None, **values: Any) -> str:
    """A page from a template of this package, or of another that builds on `base.html.jinja`. Text stays text."""
    loaders = [jinja2.PackageLoader(name, ".") for name in (package, __package__) if name]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"version": __version__, "today": date.today().isoformat()}
    return environment.get_template(template).render(**values)


def write_report(evaluation: Evaluation, path: Path) -> None:
    """It exceeds `report_mb` only where the slices of its warnings and regions alone do."""
    max_bytes, colours = int(evaluation.options.report_mb * 1e6), plots.colours_of(evaluation.labels)
    chosen, illustrations = _series_to_illustrate(evaluation, max_bytes), {}
    for keys in chosen:
        result = keys.result
        curves: list[Plot] = [*plots.slice_plots(result, evaluation.figures.values()), *result.plots]
        maps = [map_still(found) for found in result.maps if found.arrays]
        with result.case.held():
            illustrations[result.case.number] = _Illustrations(keys.stills(), maps, plots.draw_all(curves, colours))
    viewers: dict[int, EmbeddedViewer] = {}
    values = {"evaluation": evaluation, "tables": tables, "colours": colours, "assets": viewer_assets()}
    values |= {"illustrations": illustrations, "viewers": viewers}
    room = max_bytes - len(render("report.html.jinja", None, **values).encode()) - _BYTES_OF_LINKS
    for place, keys in enumerate(chosen):
        case = keys.result.case
        share = room * _size(keys) // sum(map(_size, chosen[place:]))
        with case.held():
            viewers[case.number] = embed_viewer(keys.scene(), f"viewer-{case.number}", share, keys.required)
        room -= len(viewers[case.number].html)
    write_whole(path, render("report.html.jinja", None, **values))


def _series_to_illustrate(evaluation: Evaluation, max_bytes: int) -> list[KeySlices]:
    """Every series that holds a warning's worst slices, and as many of the others as fit."""
    everything = [KeySlices.of(result, evaluation) for result in evaluation.results]
    chosen: list[KeySlices] = []
    size = 0
    for keys in sorted(everything, key=lambda keys: not keys.warned_label):
        size += _size(keys)
        if keys.warned_label or not chosen or (size < max_bytes and len(chosen) < _MAX_ILLUSTRATED_SERIES):
            chosen.append(keys)
    return chosen


def _size(keys: KeySlices) -> int:
    """Roughly, in bytes, with no more than its key slices."""
    case = keys.result.case
    images = len(keys.required) * (len(case.scans) + len(case.tests))
    return _BYTES_OF_PLOTS + int(_BYTES_A_PIXEL * images * math.prod(case.geometry.shape))
