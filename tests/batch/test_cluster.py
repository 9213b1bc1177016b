"""A real Dask scheduler and its workers, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.command_line import json_lines, toy
from tests.support.exports import denoise_with_toy, small_series, snapshot
from tests.support.processes import events, running, wait_until

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def cluster(cli, tmp_path):
    """`cluster(workers, *their_options)` starts one, and returns its address."""
    environment = {**cli.environment, "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
    contact = tmp_path / "scheduler.json"
    with ExitStack() as processes, (tmp_path / "dask.log").open("w") as log:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK, "--scheduler-file", contact]
            processes.enter_context(running(subprocess.Popen(command, env=environment, stdout=log, stderr=log)))

        def start(workers, *options):
            dask("scheduler", "--port", 0)
            for _ in range(workers):
                dask("worker", "--nthreads", 1, "--memory-limit", 0, "--local-directory", tmp_path, *options)
            wait_until(lambda: (tmp_path / "dask.log").read_text().count("Registered to") == workers)
            return json.loads(contact.read_text())["address"]

        yield start


def test_a_worker_that_is_killed_midway_costs_nothing(cli, cluster, tmp_path):
    source, out, log, gate = (tmp_path / name for name in ("in", "out", "log", "gate"))
    for name in "abcd":
        small_series(source / name)
    arguments = toy(source, out, "--scheduler", cluster(2, "--no-nanny"), "--most-slices", 1, "--gate", gate)
    with running(cli.start(*arguments, "--log", log)) as process:
        wait_until(lambda: len(events(log, "wait")) == 2)
        os.kill(int(events(log, "wait")[0][0]), signal.SIGKILL)
        gate.touch()
        stdout, stderr = process.communicate(timeout=180)
    assert (process.returncode, stderr, stdout.count('"status": "done"')) == (0, "", 4)
    assert len(events(log, "load")) == 2
    assert [line["status"] for line in json_lines(cli(*arguments, "--log", log))] == ["kept"] * 4
    denoise_with_toy(source, tmp_path / "expected", most_slices=1, gate=gate, log=log)
    assert snapshot(out) == snapshot(tmp_path / "expected")


def test_a_series_that_kills_every_worker_fails_alone(cli, cluster, tmp_path):
    for name in "abc":
        small_series(tmp_path / "in" / name, rows=48 if name == "a" else 24)
    run = cli(*toy(tmp_path / "in", tmp_path / "out", "--scheduler", cluster(1), "--fault", "kill", "--fault-rows", 48))
    assert {line["description"]: line["status"] for line in json_lines(run)} == {
        "a": "failed",
        "b": "done",
        "c": "done",
    }
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["b", "c"]


def test_a_scheduler_that_does_not_answer_gets_one_line(cli, tmp_path):
    small_series(tmp_path / "in")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        environment = {**cli.environment, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "200ms"}
        run = cli(*toy(tmp_path / "in", tmp_path / "out", "--scheduler", address), env=environment)
    assert run.returncode == 1
    (line,) = run.stderr.splitlines()
    assert line.startswith(f"error: no Dask scheduler answers at {address}")
