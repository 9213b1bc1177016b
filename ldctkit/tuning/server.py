"""Serve the page to this machine alone."""

import socket

import uvicorn

from ldctkit.core.errors import UsageError
from ldctkit.tuning.guard import HOST, Guard
from ldctkit.tuning.routes import build_app
from ldctkit.tuning.session import Session


def listen(port: int) -> socket.socket:
    """On any free port, for 0."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"port {port} is taken or not allowed; choose another, or drop `port`") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or the end of an answer can wait 40 ms
    return listener


class PageServer:
    def __init__(self, session: Session, listener: socket.socket) -> None:
        self._listener = listener
        self.guard = Guard(build_app(session, self.stop), listener.getsockname()[1])
        config = uvicorn.Config(self.guard, log_config=None, lifespan="off", ws="none", proxy_headers=False)
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until `stop` or a signal. A save that is under way is finished first."""
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True
