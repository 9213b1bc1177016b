"""ldctkit tune"""

import threading
import webbrowser
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ldctkit.batch.options import BatchOptions
from ldctkit.cli.common import Device, Out, Seed, Source
from ldctkit.cli.console import counted, plain, show, warn
from ldctkit.cli.options import with_method_options
from ldctkit.cli.progress import ProgressDisplay
from ldctkit.core.options import NoOptions
from ldctkit.methods import f2n
from ldctkit.methods.denoising import Denoise

if TYPE_CHECKING:
    from ldctkit.batch.results import SeriesResult


@with_method_options("method_options", lambda spec: spec.options if spec is f2n.SPEC else NoOptions)
def tune(
    *,
    source: Source,
    out: Out,
    series: Annotated[str | None, typer.Option(metavar="UID", help="The series, where IN holds several.")] = None,
    description: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="The same, by a part of its description.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let Save replace an earlier run's output.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Accept a series that ldctkit has denoised.")] = False,
    compress: Annotated[bool, typer.Option("--compress", help="Save as lossless JPEG-LS.")] = False,
    keep_private: Annotated[bool, typer.Option("--keep-private", help="Save with private DICOM tags.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, as well as print its address.")] = True,
    device: Device = "auto",
    seed: Seed = 0,
    method_options: dict[str, Any],
) -> None:
    """See and edit F2N's filter in a browser.

    Fits F2N to one series in IN. Save, on the page, writes the denoised series into OUT.
    """
    from ldctkit.tuning.server import PageServer, listen
    from ldctkit.tuning.session import Session

    operation = Denoise.create(f2n.SPEC, device=device, seed=seed, **method_options)
    options = BatchOptions(
        overwrite=overwrite,
        series=(series,) if series else (),
        description=description,
        again=again,
        compress=compress,
        keep_private=keep_private,
    )
    with listen(port) as listener:
        with ProgressDisplay() as progress:
            session = Session(source, out, operation, options, progress, _report)
        server = PageServer(session, listener)
        show(f"Open {server.guard.url}", "Whoever has this address sees the images. Quit on the page, or press Ctrl-C.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[server.guard.launch_url], daemon=True).start()
        try:
            server.run()
        finally:
            if session.saved != session.edits:
                warn("nothing was saved" if session.saved is None else "the last edits were not saved")


def _report(result: "SeriesResult") -> None:
    show(plain(f"saved {result.input} -> {result.output} ({counted(result.slices, 'slice')})"))
