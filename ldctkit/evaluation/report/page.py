"""Fill the report's template."""

from datetime import date
from pathlib import Path

from ldctkit.evaluation import tables
from ldctkit.evaluation.outputs import write_whole
from ldctkit.evaluation.report import plots
from ldctkit.evaluation.report.pictures import build_viewer
from ldctkit.evaluation.results import Evaluation
from ldctkit.version import __version__

MAX_ILLUSTRATED_SERIES = 20
_SCANS_WITH_THREE_SLICES = 12  # past this many, one slice of each keeps the file small enough to send


def write_report(evaluation: Evaluation, path: Path) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ldctkit.evaluation.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    illustrated = evaluation.results[:MAX_ILLUSTRATED_SERIES]
    slices = 3 if sum(len(result.case.scans) for result in illustrated) <= _SCANS_WITH_THREE_SLICES else 1
    page = environment.get_template("report.html.jinja").render(
        evaluation=evaluation,
        tables=tables,
        plots=plots,
        viewers=[build_viewer(result.case, evaluation, slices) for result in illustrated],
        version=__version__,
        today=date.today().isoformat(),
    )
    write_whole(path, page)
