"""ldctkit denoise"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ldctkit.cli.batch import BatchRequest, run_operation, with_batch_options
from ldctkit.cli.common import Out, Source
from ldctkit.cli.console import warn
from ldctkit.cli.options import with_method_options, with_options
from ldctkit.methods.denoising import Denoise, DenoiseOptions
from ldctkit.methods.registry import DEFAULT_METHOD, installed_methods

_METHOD_HELP = f"One of {', '.join(installed_methods())}. [default: that of --weights, or {DEFAULT_METHOD}]"


@with_method_options("method_options", lambda spec: spec.options)
@with_options("options", DenoiseOptions)
@with_batch_options
def denoise(
    *,
    source: Source,
    out: Out,
    method: Annotated[str | None, typer.Option("--method", "-m", metavar="NAME", help=_METHOD_HELP)] = None,
    options: dict[str, Any],
    maps: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the widths of f2n's filter here.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Also denoise series that ldctkit has denoised.")] = False,
    batch: BatchRequest,
    method_options: dict[str, Any],
) -> None:
    """Denoise the CT series in IN into OUT.

    Running the same command again keeps the finished series and does the rest.
    """
    operation = Denoise.create(method, maps=maps is not None, **options, **method_options)
    runner = None
    if maps is not None:
        from ldctkit.tuning.maps.run import run_batch_with_maps

        runner = partial(run_batch_with_maps, maps=maps, warn=warn)
    run_operation(source, out, operation, replace(batch, options=replace(batch.options, again=again)), runner)
