"""A fault fails its own series, leaves nothing behind, and a rerun ends as an undisturbed run does."""

import errno
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest

from tests.support.command_line import json_lines, toy
from tests.support.exports import denoise_with_toy, files_in, program, small_series, snapshot, statuses
from tests.support.processes import events, running, wait_until


@pytest.fixture
def source(tmp_path):
    """Only b has 48 rows."""
    for name in "abc":
        small_series(tmp_path / "in" / name, rows=48 if name == "b" else 24)
    return tmp_path / "in"


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [("raise", "ZeroDivisionError: on purpose"), ("nan", "not finite"), ("crash", "Segmentation"), ("kill", "Killed")],
)
def test_a_fault_fails_only_its_series(cli, source, tmp_path, fault, reason, jobs):
    run = cli(*toy(source, tmp_path / "out", "--fault", fault, "--fault-rows", 48, "--jobs", jobs))
    assert run.returncode == 1
    assert {line["description"]: line["status"] for line in json_lines(run)} == {
        "a": "done",
        "b": "failed",
        "c": "done",
    }
    assert run.stderr.splitlines()[-1].startswith(f"failed: {source / 'b'}: ")
    assert reason in run.stderr.splitlines()[-1]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "c"]


def test_a_file_that_cannot_be_decoded_fails_its_series_by_name(source, tmp_path):
    denoise_with_toy(source, tmp_path / "packed", compress=True)
    path = tmp_path / "packed/b/0003.dcm"
    path.write_bytes(path.read_bytes().replace(b"\xff\xd8\xff\xf7", bytes(4)))
    results = denoise_with_toy(tmp_path / "packed", tmp_path / "out", again=True)
    assert statuses(results) == ["done", "failed", "done"]
    assert results[1].reason.startswith("b/0003.dcm: damaged")
    assert len(files_in(tmp_path / "out")) == 6


def test_running_out_of_memory_retries_with_smaller_chunks(tmp_path):
    small_series(tmp_path / "in", 7)
    denoise_with_toy(tmp_path / "in", tmp_path / "whole")
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "pieces", most_slices=2)) == ["done"]
    for whole, pieces in zip(files_in(tmp_path / "whole"), files_in(tmp_path / "pieces"), strict=True):
        assert pydicom.dcmread(whole).PixelData == pydicom.dcmread(pieces).PixelData
    (result,) = denoise_with_toy(tmp_path / "in", tmp_path / "none", most_slices=0)
    assert result.reason.startswith("out of memory on a single slice")


def test_a_write_that_stops_short_leaves_no_image(cli, source, tmp_path):
    limit = 4096  # b's files are larger
    run = cli(
        *toy(source, tmp_path / "out"), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit,) * 2)
    )
    assert [line["status"] for line in json_lines(run)] == ["done", "failed", "done"]
    assert "cannot write to" in run.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a", "c"]


@pytest.mark.parametrize(("owner", "name"), [(os, "fsync"), (Path, "rename")])
def test_a_disk_that_fills_at_any_step_is_made_good_by_a_rerun(source, tmp_path, monkeypatch, owner, name):
    denoise_with_toy(source / "a", tmp_path / "expected")
    for failing in range(3):
        out, steps, real = tmp_path / str(failing), iter(range(-failing, 99)), getattr(owner, name)

        def step(*arguments, steps=steps, real=real):
            if next(steps) >= 0:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, step)
            (result,) = denoise_with_toy(source / "a", out)
        assert result.reason.endswith("No space left on device")
        assert snapshot(out) == {}
        assert statuses(denoise_with_toy(source / "a", out)) == ["done"]
        assert snapshot(out) == snapshot(tmp_path / "expected")


@pytest.mark.parametrize(("locked", "expected"), [(".", ["failed"] * 3), ("b", ["done", "failed", "done"])])
def test_an_unwritable_folder(cli, source, tmp_path, locked, expected):
    (tmp_path / "out/b").mkdir(parents=True)
    (tmp_path / "out" / locked).chmod(0o555)
    command = [sys.executable, "-m", "ldctkit", *toy(source, tmp_path / "out")]
    if os.geteuid() == 0:  # root may write anywhere
        command = [program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]
    run = subprocess.run(command, env=cli.environment, capture_output=True, text=True)
    assert [line["status"] for line in json_lines(run)] == expected
    assert run.stderr.splitlines()[-1].endswith("Permission denied")
    assert not list((tmp_path / "out").glob(".*"))


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_a_signal_in_the_middle_of_a_series(cli, tmp_path, number, code):
    source, out, log, gate = (tmp_path / name for name in ("in", "out", "log", "gate"))
    small_series(source / "a", 1)
    small_series(source / "b", 2)
    inputs, options = snapshot(source), ("--most-slices", 1, "--gate", gate, "--log", log)
    with running(cli.start(*toy(source, out, *options))) as process:
        wait_until(lambda: events(log, "wait") and list(out.glob(".*/b/0001.dcm")))
        process.send_signal(number)
        _, stderr = process.communicate(timeout=180)  # ends only when the worker, which shares the pipes, is gone too
    assert (process.returncode, stderr) == (code, "")
    assert sorted(path.name for path in out.glob("[!.]*")) == ["a"]
    assert bool(list(out.glob(".*"))) == (number == signal.SIGKILL)

    gate.touch()
    assert [line["status"] for line in json_lines(cli(*toy(source, out, *options)))] == ["kept", "done"]
    denoise_with_toy(source, tmp_path / "expected", most_slices=1, gate=gate, log=log)
    assert snapshot(out) == snapshot(tmp_path / "expected")
    assert snapshot(source) == inputs


@pytest.mark.parametrize(("seed", "second_status"), [(0, "kept"), (1, "failed")])
def test_two_runs_into_one_out_do_not_mix(cli, tmp_path, seed, second_status):
    source, out, log, gate = (tmp_path / name for name in ("in", "out", "log", "gate"))
    small_series(source)
    arguments = toy(source, out, "--most-slices", 1, "--gate", gate, "--log", log)
    with running(cli.start(*arguments)) as first:
        wait_until(lambda: events(log, "wait"))
        with running(cli.start(*arguments, "--seed", seed)) as second:
            wait_until(lambda: len(events(log, "load")) == 2)
            gate.touch()
            assert f'"status": "{second_status}"' in second.communicate(timeout=180)[0]
        assert first.wait(180) == 0
    denoise_with_toy(source, tmp_path / "expected", most_slices=1, gate=gate, log=log)
    assert snapshot(out) == snapshot(tmp_path / "expected")
