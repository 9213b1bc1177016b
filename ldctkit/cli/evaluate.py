"""ldctkit evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table
from rich.text import Text

from ldctkit.cli.common import Json, Quiet
from ldctkit.cli.console import console, plain, show, show_json, spell_flags
from ldctkit.cli.options import with_options
from ldctkit.evaluation.options import EvaluateOptions

if TYPE_CHECKING:
    from ldctkit.evaluation import results

_STATUS_STYLES = {"pass": "green", "warning": "bold red", "info": "cyan", "unsure": "yellow", "untested": "yellow"}


@with_options("options", EvaluateOptions)
def evaluate(
    *,
    tests: Annotated[list[Path], typer.Argument(metavar="TEST...", help="What to judge: one folder for each method.")],
    reference: Annotated[Path | None, typer.Option(metavar="FULL", help="The full-dose scan.")] = None,
    input: Annotated[Path | None, typer.Option(metavar="LOW", help="The scan that TEST was made from.")] = None,
    options: dict[str, Any],
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure image quality, with a reference or without, and compare methods.

    An ROI is a circle, X,Y,RADIUS in pixels from the top left. Add @SLICE or @FIRST-LAST to keep it to some slices.
    """
    from ldctkit.cli.progress import ProgressDisplay
    from ldctkit.evaluation import call, outputs, tables

    with ProgressDisplay(quiet) as progress:
        evaluation = call.evaluate(*tests, reference=reference, input=input, progress=progress, **options)
    files = {"report": evaluation.options.report, "CSV file": evaluation.options.csv}
    written = [f"The {name} is at {plain(path)}" for name, path in files.items() if path]
    if json:
        show_json(outputs.as_json(evaluation))
        for line in () if quiet else written:
            console(stderr=True).print(line, soft_wrap=True)
        return
    show(Text(evaluation.scope, "bold"))
    for result in evaluation.results:
        width = max(len(scan.label) for scan in result.case.scans)
        show(result.case.title, *(f"  {scan.label:{width}}  {plain(scan.path)}" for scan in result.case.scans))
    if len(evaluation.results) > 1:
        show_tables(tables.headline_table(evaluation))
    show_tables(*tables.score_tables(evaluation), *(table for result in evaluation.results for table in result.tables))
    show("", *(f"Note: {spell_flags(note)}" for note in evaluation.notes))
    show_findings(evaluation)
    if written:
        show("", *written)


def show_findings(evaluation: "results.Evaluation") -> None:
    for label, findings in evaluation.findings.items():
        show("", Text(label, "bold"))
        for finding in findings:
            status = f"  {finding.status:9}", _STATUS_STYLES[finding.status]
            show(Text.assemble(status, f"{finding.headline}. {spell_flags(finding.detail)}"))
    show("", Text("Summary", "bold"), *(f"  {sentence}" for sentence in evaluation.verdict))


def show_tables(*tables: "results.Table") -> None:
    """A narrow terminal folds cells, and never cuts a figure short."""
    for table in tables:
        columns = [Column(name, overflow="fold") for name in table.names]
        columns += [Column(name, justify="right", overflow="fold") for name in table.figures]
        drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for row in table.rows:
            drawn.add_row(*row)
        if table.rows:
            show("", Text(table.title, "bold"), drawn)
