"""Serve a page to this machine alone."""

import secrets
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.io.series import one_line

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# Not from `mimetypes`, which asks the system: Windows may call a script text/plain, and browsers then refuse it.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_VIEWER = Path(__file__).with_name("viewer")
_MAX_BODY_BYTES = 16 * 2**20

T = TypeVar("T")


class Guard:
    """Keeps the images from everybody but the holder of the printed address: other users, and other web pages.

    The token is the first part of every path. A cookie would be sent to all other ports of this machine.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app, self._hosts = app, (f"{HOST}:{port}", f"localhost:{port}")
        self._token, self._ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self.url = f"http://{HOST}:{port}/{self._token}/"
        self.launch_url = f"http://{HOST}:{port}/{self._ticket}"
        """Leads to `url`, once. It is for a browser's command line, which other users can read."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._own_answer(scope) or self._app
        await answer({**scope, "root_path": f"/{self._token}"}, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        own_origin = f"http://{headers.get('host')}"
        if headers.get("host") not in self._hosts or headers.get("origin", own_origin) != own_origin:
            return PlainTextResponse("This page answers only to its own address.", 403)
        given = scope["path"].removeprefix("/").partition("/")[0].encode()
        if secrets.compare_digest(given, self._ticket.encode()):
            self._ticket = secrets.token_urlsafe(24)
            return RedirectResponse(self.url)
        if not secrets.compare_digest(given, self._token.encode()):
            return PlainTextResponse("Open the whole address that ldctkit printed.", 403)
        return None


def listen(port: int) -> socket.socket:
    """On any free port, for 0."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"port {port} is taken or not allowed; choose another, or drop `port`") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or the end of an answer can wait 40 ms
    return listener


class PageServer:
    """Serves the files in `page`, the viewer's under viewer/, and `routes`. `wording` rewrites error messages."""

    def __init__(
        self, page: Path, routes: Sequence[Route], listener: socket.socket, wording: Callable[[str], str] = str
    ) -> None:
        def refuse(request: Request, error: Exception) -> Response:
            text = wording(one_line(error)).encode(errors="replace")
            return PlainTextResponse(text, 400 if isinstance(error, UsageError) else 500)

        files = {f"/{path.name}": path for path in page.iterdir()} | {"/": page / "index.html"}
        files |= {f"/viewer/{path.name}": path for path in _VIEWER.iterdir()}
        own = [_file_route(address, path) for address, path in files.items() if path.suffix in _TYPES]
        app = Starlette(routes=[*routes, *own], exception_handlers=dict.fromkeys((LdctkitError, OSError), refuse))
        app.add_route("/api/quit", self._quit, methods=["POST"])
        self._listener, self.guard = listener, Guard(app, listener.getsockname()[1])
        config = uvicorn.Config(self.guard, log_config=None, lifespan="off", ws="none", proxy_headers=False)
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until `stop` or a signal. Requests that are under way, such as a save, are finished first."""
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True

    def _quit(self, request: Request) -> Response:
        self.stop()
        return Response()


def posted(path: str, kind: type[T], answer: Callable[[T], Response]) -> Route:
    """A route that takes JSON, and checks it against a type."""
    from pydantic import TypeAdapter, ValidationError

    adapter = TypeAdapter(kind)

    async def endpoint(request: Request) -> Response:
        if int(request.headers.get("content-length", 0)) > _MAX_BODY_BYTES:
            raise UsageError("the request is too large")
        try:
            value = adapter.validate_json(await request.body())
        except ValidationError as error:
            raise UsageError(error.errors()[0]["msg"]) from error
        return await run_in_threadpool(answer, value)

    return Route(path, endpoint, methods=["POST"])


def _file_route(address: str, path: Path) -> Route:
    return Route(address, lambda request: Response(path.read_bytes(), media_type=_TYPES[path.suffix]))
