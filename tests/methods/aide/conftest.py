import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.methods.aide.stand_ins import LetterReader, completion, write_small_clip


@pytest.fixture
def closed_url():
    """A loopback address that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture(autouse=True)
def no_outside_server(monkeypatch, closed_url):
    """Whatever a test or a fault does, the client never turns to its default server, nor finds a real key."""
    monkeypatch.setenv("OPENAI_BASE_URL", closed_url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append((self.headers, self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if server.reply is None:
            server.closing.wait()
            return
        body = (server.reply if isinstance(server.reply, str) else json.dumps(server.reply)).encode()
        self.send_response(server.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def chat_server():
    """Keeps `requests`, and answers each with `status` and `reply`. With a reply of None, it never answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ChatHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.closing = [], threading.Event()
        server.status, server.reply = 200, completion('{"expert": "pelvis"}')
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def letter_reader(monkeypatch):
    """Takes the place of the shipped classifier."""
    monkeypatch.setattr("ldctkit.methods.aide.anatomy.builtin.RegionClassifier.load", LetterReader)


@pytest.fixture(scope="session")
def clip_folder(tmp_path_factory):
    return write_small_clip(tmp_path_factory.mktemp("clip"))
