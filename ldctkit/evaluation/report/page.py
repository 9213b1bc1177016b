"""Fill the report's template."""

import os
from datetime import date
from pathlib import Path

from ldctkit.evaluation import wording
from ldctkit.evaluation.catalogue import METRICS
from ldctkit.evaluation.findings import findings
from ldctkit.evaluation.report.pictures import build_viewer
from ldctkit.evaluation.report.plots import plot_sections, scan_colours
from ldctkit.evaluation.results import Comparison, Evaluation
from ldctkit.version import __version__

MAX_ILLUSTRATED_SERIES = 20
_SCANS_WITH_THREE_SLICES = 12  # past this many, one slice of each keeps the file small enough to send


def write_report(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ldctkit.evaluation.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    colours, illustrated = scan_colours(evaluation.labels), evaluation.results[:MAX_ILLUSTRATED_SERIES]
    slices = 3 if sum(len(result.case.scans) for result in illustrated) <= _SCANS_WITH_THREE_SLICES else 1
    tests: dict[tuple[str, str], dict[str, Comparison]] = {}
    for comparison in evaluation.comparisons:
        tests.setdefault((comparison.first, comparison.second), {})[comparison.metric] = comparison
    page = environment.get_template("report.html.jinja").render(
        evaluation=evaluation,
        wording=wording,
        findings=findings(evaluation),
        colours=colours,
        tests=tests,
        tested=[metric for key, metric in METRICS.items() if any(key in by_key for by_key in tests.values())],
        viewers=[build_viewer(result.case, evaluation.settings, slices) for result in illustrated],
        plots=[plot_sections(result, evaluation.settings.window, colours) for result in illustrated],
        version=__version__,
        today=date.today().isoformat(),
    )
    Path(path).write_text(page, "utf-8")
