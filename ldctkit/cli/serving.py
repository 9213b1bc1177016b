"""What the commands that open a page have in common."""

import socket
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ldctkit.cli.console import show, spell_flags

if TYPE_CHECKING:
    from starlette.routing import Route

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="On 127.0.0.1; 0 takes a free one.")]
Browser = Annotated[bool, typer.Option(help="Open the page, as well as print its address.")]


def serve_page(page: Path, routes: Sequence["Route"], listener: socket.socket, browser: bool) -> None:
    """Until the user quits on the page, or presses Ctrl-C."""
    from ldctkit.web.server import PageServer

    server = PageServer(page, routes, listener, spell_flags)
    show(f"Open {server.guard.url}", "Whoever has this address sees the images. Quit on the page, or press Ctrl-C.")
    if browser:
        threading.Thread(target=webbrowser.open, args=[server.guard.launch_url], daemon=True).start()
    server.run()
