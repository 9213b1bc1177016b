"""ldctkit denoise"""

from typing import Annotated, Any

import typer

from ldctkit.batch.options import BatchOptions
from ldctkit.cli.common import Json, Out, Quiet, Source
from ldctkit.cli.options import with_method_options, with_options
from ldctkit.methods.denoising import Denoise, DenoiseOptions
from ldctkit.methods.registry import DEFAULT_METHOD, installed_methods

_TOPIC = "Denoising"
_METHOD_HELP = f"One of {', '.join(installed_methods())}. [default: that of --weights, or {DEFAULT_METHOD}]"


@with_method_options("method_options", lambda spec: spec.options)
@with_options("options", DenoiseOptions, topic=_TOPIC)
@with_options("batch", BatchOptions)
def denoise(
    *,
    source: Source,
    out: Out,
    method: Annotated[
        str | None, typer.Option("--method", "-m", metavar="NAME", help=_METHOD_HELP, rich_help_panel=_TOPIC)
    ] = None,
    options: dict[str, Any],
    batch: dict[str, Any],
    json: Json = False,
    quiet: Quiet = False,
    method_options: dict[str, Any],
) -> None:
    """Denoise the CT series in IN into OUT.

    Running the same command again keeps the finished series and does the rest.
    """
    from ldctkit.cli.batch import run_and_show

    transform = Denoise.create(method, maps="maps" in batch, **options, **method_options)
    run_and_show(source, out, transform, batch, json, quiet)
