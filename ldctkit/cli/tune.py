"""ldctkit tune"""

from typing import TYPE_CHECKING, Any

from ldctkit.batch.options import BatchOptions
from ldctkit.cli.common import Out, Source
from ldctkit.cli.console import counted, plain, show, warn
from ldctkit.cli.options import with_method_options, with_options
from ldctkit.cli.progress import ProgressDisplay
from ldctkit.cli.serving import Browser, Port, serve_page
from ldctkit.core.options import NoOptions
from ldctkit.methods import f2n
from ldctkit.methods.denoising import Denoise, DenoiseOptions

if TYPE_CHECKING:
    from ldctkit.batch.results import SeriesResult


@with_method_options("method_options", lambda spec: spec.options if spec is f2n.SPEC else NoOptions)
@with_options("options", DenoiseOptions, only=("neighbours", "device", "seed"))
@with_options("batch", BatchOptions, without=("min_slices", "maps", "preview", "dry_run", "jobs", "scheduler"))
def tune(
    *,
    source: Source,
    out: Out,
    batch: dict[str, Any],
    port: Port = 0,
    browser: Browser = True,
    options: dict[str, Any],
    method_options: dict[str, Any],
) -> None:
    """See and edit F2N's filter in a browser.

    Fits F2N to one series in IN. Save, on the page, writes the denoised series into OUT.
    """
    from ldctkit.tuning.routes import PAGE, tune_routes
    from ldctkit.tuning.session import TuningSession
    from ldctkit.web.server import listen

    transform = Denoise.create(f2n.SPEC, **options, **method_options)
    with listen(port) as listener:
        with ProgressDisplay() as progress:
            session = TuningSession(source, out, transform, BatchOptions(**batch), progress, _report)
        try:
            serve_page(PAGE, tune_routes(session), listener, browser)
        finally:
            if session.saved != session.edits:
                warn("nothing was saved" if session.saved is None else "the last edits were not saved")


def _report(result: "SeriesResult") -> None:
    show(plain(f"saved {result.input} -> {result.output} ({counted(result.slices, 'slice')})"))
