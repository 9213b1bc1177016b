"""ldctkit fit-niqe"""

from pathlib import Path
from typing import Annotated, Any

import typer

from ldctkit.cli.common import Json, Quiet
from ldctkit.cli.console import plain, show, show_json
from ldctkit.cli.options import with_options
from ldctkit.io.options import ReadOptions


@with_options("reading", ReadOptions)
def fit_niqe(
    *,
    routine: Annotated[Path, typer.Argument(metavar="ROUTINE", help="A folder tree of routine-dose CT.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model, for `ldctkit evaluate --niqe-model`.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing FILE.")] = False,
    reading: dict[str, Any],
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Fit a NIQE model to your own routine-dose scans."""
    from ldctkit.cli.progress import ProgressDisplay
    from ldctkit.evaluation.measures.niqe import fit_niqe_model
    from ldctkit.evaluation.outputs import check_outputs

    check_outputs(out, overwrite=overwrite)
    with ProgressDisplay(quiet) as progress:
        model = fit_niqe_model(routine, out, reading=ReadOptions(**reading), progress=progress)
    if json:
        show_json({"model": out, "patches": model.patches})
    else:
        show(f"Fitted on {model.patches} patches. Use it with: ldctkit evaluate --niqe-model {plain(out)}")
