"""ldctkit view"""

from typing import Annotated, Any

import typer

from ldctkit.cli.console import warn
from ldctkit.cli.options import with_options
from ldctkit.cli.progress import ProgressDisplay
from ldctkit.cli.serving import Browser, Port, serve_page
from ldctkit.io.options import ReadOptions


@with_options("reading", ReadOptions)
def view(
    *,
    scans: Annotated[list[str], typer.Argument(metavar="SCAN...", help="Folders, archives or files of CT.")],
    reading: dict[str, Any],
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Look at scans in a browser. Those that match are shown in step: side by side, wiped or subtracted."""
    from ldctkit.io.export import read_export
    from ldctkit.web.server import listen
    from ldctkit.web.view.routes import PAGE, view_routes
    from ldctkit.web.view.scenes import find_scenes

    with listen(port) as listener:
        with ProgressDisplay() as progress:
            exports = [read_export(scan, progress, **reading) for scan in scans]
        serve_page(PAGE, view_routes(find_scenes(exports, warn)), listener, browser)
