"""The real server, on a port of its own."""

import mimetypes
from dataclasses import asdict

import httpx2
import psutil
import pytest

from ldctkit.cli import run
from ldctkit.methods.f2n.edits import Edits
from ldctkit.tuning.routes import PAGE, describe, tune_routes
from ldctkit.web.server import listen
from tests.support.browsers import serving
from tests.support.tuning import QUICK, body_series, open_session

NO_EDITS = asdict(Edits())
FRAME = {"stack": 0, "index": 0, "edits": NO_EDITS}
POSTS = {"api/slice": FRAME, "api/save": NO_EDITS, "api/recipe": NO_EDITS, "api/quit": None}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    body_series(folder / "in", PatientName="Doe^Jane", PatientID="P-4711")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(PAGE, tune_routes(open_session(folder / "in", folder / "out", **QUICK))) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with httpx2.Client(base_url=server.guard.url, trust_env=False, timeout=120) as client:
        yield client


def statuses_of_all(client, base="", headers=None):
    answers = [client.get(base + path, headers=headers) for path in ("", "main.js", "api/session", "api/edits")]
    answers += [client.post(base + path, json=body, headers=headers) for path, body in POSTS.items()]
    return {answer.status_code for answer in answers}


def test_it_listens_on_the_loopback_address_alone(client):
    ours = [found for found in psutil.Process().net_connections() if found.laddr.port == client.base_url.port]
    assert [found.laddr.ip for found in ours if found.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_nothing_is_served_without_the_whole_token(client, folder):
    root = f"http://127.0.0.1:{client.base_url.port}/"
    for base in (root, root + "é/", str(client.base_url)[:-2] + "/", str(client.base_url)[:-1] + "x/"):
        assert statuses_of_all(client, base) == {403}
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    "headers", [{"Host": "other.invalid"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}], ids=str
)
def test_another_host_or_origin_is_refused_even_with_the_token(client, headers):
    assert statuses_of_all(client, headers=headers) == {403}


def test_the_launch_address_works_once(server, client):
    assert client.get(server.guard.launch_url).headers["location"] == server.guard.url
    assert client.get(server.guard.launch_url).status_code == 403


def test_the_page_may_load_only_its_own_files_and_nothing_is_cached(client):
    assert client.get("").headers["content-security-policy"].startswith("default-src 'self';")
    frame = client.post("api/slice", json=FRAME)
    assert (frame.status_code, frame.headers["cache-control"]) == (200, "no-store")


def test_the_page_is_not_told_who_the_patient_is(client, folder):
    answer = client.get("api/session")
    assert answer.json()["description"] == "body"
    assert not any(text in answer.text for text in ("Doe", "P-4711"))


@pytest.mark.parametrize(
    "change",
    [
        {"index": 3},
        {"index": -1},
        {"stack": 1},
        {"map": "stage3_sigma_r_hu"},
        {"selected": 0},
        {"edits": {"everywhere": {"scale": [0, 1, 1, 1]}}},
        {"edits": "none"},
    ],
    ids=str,
)
def test_a_senseless_request_gets_one_line(client, change):
    answer = client.post("api/slice", json=FRAME | change)
    assert (answer.status_code, len(answer.text.splitlines())) == (400, 1)


def test_a_port_that_is_taken_is_named(folder, capsys):
    with listen(0) as taken:
        assert run(["tune", str(folder / "in"), str(folder / "out"), "--port", str(taken.getsockname()[1])]) == 2
    assert "is taken" in capsys.readouterr().err


def test_a_missing_image_shifts_no_time_point(tmp_path):
    body_series(tmp_path / "in", 2, times=3)[0].unlink()
    (scene,) = describe(open_session(tmp_path / "in", tmp_path / "out", **QUICK))["scenes"]
    assert scene["grid"] == [[-1, 0], [1, 2], [3, 4]]


def test_types_do_not_depend_on_the_system(client, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")  # as some Windows registries have it
    for path, kind in (("main.js", "text/javascript"), ("viewer/viewer.css", "text/css"), ("", "text/html")):
        assert client.get(path).headers["content-type"].startswith(kind)


def test_a_tab_that_has_not_seen_the_latest_edits_cannot_replace_them(client):
    revision, capped = client.get("api/edits").json()["revision"], asdict(Edits().capped([50] * 4))
    assert client.post("api/edits", json={"revision": revision, "edits": capped}).json()["accepted"]
    late = client.post("api/edits", json={"revision": revision, "edits": NO_EDITS}).json()
    assert (late["accepted"], late["edits"]["everywhere"]["cap"][0]) == (False, 50)
