"""Keep the images from everybody but the holder of the printed address: other users, and other pages in the browser."""

import secrets
import socket

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ldctkit.core.errors import UsageError
from ldctkit.tuning.routes import build_app
from ldctkit.tuning.session import TuningSession

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is the first part of every path. A cookie would be sent to all other ports of this machine."""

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
            return PlainTextResponse("Open the whole address that `ldctkit tune` printed.", 403)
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
    def __init__(self, session: TuningSession, listener: socket.socket) -> None:
        self._listener = listener
        self.guard = Guard(build_app(session, self.stop), listener.getsockname()[1])
        config = uvicorn.Config(self.guard, log_config=None, lifespan="off", ws="none", proxy_headers=False)
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until `stop` or a signal. A save that is under way is finished first."""
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True
