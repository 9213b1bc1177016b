"""ldctkit reader-study"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from ldctkit.cli.common import Json
from ldctkit.cli.console import counted, plain, show, show_json, warn
from ldctkit.cli.options import with_options
from ldctkit.cli.progress import ProgressDisplay
from ldctkit.cli.serving import Browser, Port, serve_page
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.reader_study.options import StudyOptions

reader_study = typer.Typer(help="Have radiologists score or compare scans, blinded, and get the tables.")

Folder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Scans = Annotated[
    list[Path] | None, typer.Option(metavar="FOLDER", help="Also look here for scans that moved. May be repeated.")
]


@reader_study.command()
@with_options("options", StudyOptions)
def create(
    *,
    folder: Annotated[Path, typer.Argument(metavar="STUDY", help="A new folder for the study.")],
    arms: Annotated[list[Path], typer.Argument(metavar="ARM...", help="The same cases in each: low dose, denoised...")],
    options: dict[str, Any],
) -> None:
    """Pair the arms' scans into cases, and write the study's folder."""
    from ldctkit.reader_study.study import create_study

    with ProgressDisplay() as progress:
        study = create_study(folder, arms, StudyOptions(**options), progress, warn)
    show(*(plain(f"arm   {arm.label}: {arm.path}") for arm in study.arms))
    show(*(plain(f"case  {number}: {arms[0] / case.folder}") for number, case in enumerate(study.cases, start=1)))
    readings = len(study.cases) * len(study.showings) + study.repeats
    show(f"Each reader gets {counted(readings, 'reading')}, with {counted(study.repeats, 'repeat')} among them.")
    show(plain(f"Keep {folder} from the readers: it tells the arms. Next: ldctkit reader-study serve {folder}"))


@reader_study.command()
def serve(folder: Folder, scans: Scans = None, port: Port = 0, browser: Browser = True) -> None:
    """Show the cases to readers, in a browser on this machine."""
    from ldctkit.reader_study.routes import PAGE, study_routes
    from ldctkit.reader_study.scans import find_scans
    from ldctkit.reader_study.study import Study
    from ldctkit.web.server import listen

    study = Study.load(folder)
    with listen(port) as listener:
        with ProgressDisplay() as progress:
            stacks = find_scans(study, folder, scans or (), progress)
        serve_page(PAGE, study_routes(folder, study, stacks, warn), listener, browser)


@reader_study.command()
def results(
    folder: Folder,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the tables as a page.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the tables as CSV.")] = None,
    readings: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every single answer as CSV.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace those files if they exist.")] = False,
    scans: Scans = None,
    json: Json = False,
) -> None:
    """Give the scores or preferences, their tests, and the readers' agreement."""
    from ldctkit.cli.evaluate import show_tables
    from ldctkit.evaluation.outputs import check_outputs, csv_text, write_whole
    from ldctkit.evaluation.report.page import render
    from ldctkit.reader_study.readers import all_readers
    from ldctkit.reader_study.results import StudyResults
    from ldctkit.reader_study.scans import find_scans
    from ldctkit.reader_study.study import STUDY_FILE, Study

    study, outputs = Study.load(folder), [path for path in (report, csv, readings) if path]
    for path in outputs:
        if any(path.resolve().is_relative_to(folder.resolve() / own) for own in (STUDY_FILE, "readers")):
            raise UsageError(f"{path} belongs to the study, and is never replaced; name another file")
    check_outputs(*outputs, overwrite=overwrite)
    found = StudyResults.of(study, all_readers(folder, study))
    try:
        with ProgressDisplay() as progress:
            find_scans(study, folder, scans or (), progress)
    except LdctkitError as error:
        warn(error)
        found = replace(found, notes=["Scans have changed or moved since the study was created.", *found.notes])
    if report:
        titles = {"title": "Reader study", "subtitle": found.summary}
        write_whole(report, render("results.html.jinja", "ldctkit.reader_study", results=found, **titles))
    for target, rows in ((csv, found.records()), (readings, found.readings())):
        if target:
            write_whole(target, csv_text(rows))
    if json:
        show_json({"tables": found.records(), "readings": found.readings(), "notes": found.notes})
        return
    show(found.summary)
    for question, sections in (*found.by_question.items(), ("", found.others)):
        if question and found.readers:
            show("", Text(plain(question), "bold cyan"))
        for table in (section.table for section in sections):
            show_tables(replace(table, rows=[list(map(plain, row)) for row in table.rows]))
    show("", *map(plain, found.notes), *(plain(f"Wrote {path}") for path in outputs))
