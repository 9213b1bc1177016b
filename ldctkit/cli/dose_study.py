"""ldctkit dose-study"""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from ldctkit.batch.options import BatchOptions
from ldctkit.cli.common import Json, Quiet
from ldctkit.cli.console import plain, show, show_json, spell_flags, warn
from ldctkit.cli.evaluate import show_tables
from ldctkit.cli.options import with_method_options, with_options
from ldctkit.evaluation.dose_study.options import DoseStudyOptions
from ldctkit.methods.options import DenoiseOptions
from ldctkit.methods.registry import DEFAULT_METHOD, installed_methods

_METHOD_HELP = f"One of {', '.join(installed_methods())}, or none. May be repeated. [default: {DEFAULT_METHOD}]"
_WEIGHTS_HELP = "A model made by `ldctkit train`, which is tested with its own method. May be repeated."


@with_method_options("method_options", lambda spec: spec.options)
@with_options("denoising", DenoiseOptions, without=("weights",))
@with_options("choice", BatchOptions, only=("series", "description"))
@with_options("options", DoseStudyOptions)
def dose_study(
    *,
    full_dose: Annotated[Path, typer.Argument(metavar="FULL", help="Routine-dose CT: one series, or a cohort.")],
    method: Annotated[list[str] | None, typer.Option("--method", "-m", metavar="NAME", help=_METHOD_HELP)] = None,
    weights: Annotated[list[Path] | None, typer.Option(metavar="FILE", help=_WEIGHTS_HELP)] = None,
    options: dict[str, Any],
    choice: dict[str, Any],
    json: Json = False,
    quiet: Quiet = False,
    denoising: dict[str, Any],
    method_options: dict[str, Any],
) -> None:
    """Find how far a protocol's dose can be lowered before lesions are harder to detect.

    It inserts lesions, simulates each dose, denoises, and lets model observers read the result.

    No denoising and thicker slices always stand beside the methods, as controls.
    """
    from ldctkit.cli.progress import ProgressDisplay
    from ldctkit.evaluation.dose_study.run import dose_study as run

    given = options | choice | denoising | method_options
    with ProgressDisplay(quiet) as progress:
        study = run(full_dose, method=method or (), weights=weights or (), progress=progress, **given)
    if json:
        show_json(study.as_json())
    else:
        show(Text(plain(f"Dose study of {study.scope}{study.protocol}"), "bold"))
        show_tables(*(table for verdict in study.verdicts for table in study.tables(verdict.task)))
        show("", Text("Verdicts", "bold"), *(plain(verdict.sentence) for verdict in study.verdicts))
        show("", Text("Limits", "bold"), *(plain(spell_flags(limit)) for limit in study.limits))
        show("", *(plain(f"{kind}: {options[kind]}") for kind in ("report", "csv") if kind in options))
    for reason in () if quiet else study.skipped:
        warn(reason, label="skipped")
    for reason in study.failed:
        warn(reason, label="failed")
    if study.failed:
        raise typer.Exit(1)
