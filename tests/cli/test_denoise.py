import os
import pty
import subprocess

import numpy as np
import pytest

from tests.support.command_line import json_lines, toy
from tests.support.exports import gdcm_hu, noisy_hu, small_series


@pytest.fixture
def source(tmp_path):
    small_series(tmp_path / "in/a", description="[red]Liver\x1b[2J")
    (tmp_path / "in/notes.txt").write_text("not an image")
    return tmp_path / "in"


def test_json_has_a_line_for_each_series_and_nothing_else(cli, source, tmp_path):
    run = cli(*toy(source, tmp_path / "out", "--chatty"))
    skipped, done = json_lines(run)
    assert run.returncode == 0
    assert {"status", "series_uid", "input", "slices", "reason", "seconds"} <= skipped.keys() & done.keys()
    assert (skipped["status"], skipped["reason"]) == ("skipped", "a document")
    assert (done["status"], done["slices"], done["input"]) == ("done", 3, str(source / "a"))
    assert done["stacks"][0]["details"] == {"answer": 42}


def test_piped_text_has_no_control_codes_and_reads_no_markup(cli, source, tmp_path):
    run = cli("denoise", source, tmp_path / "out", "-m", "toy", "--device", "cpu")
    assert "\x1b" not in run.stdout + run.stderr
    assert "[red]Liver" in run.stdout
    assert run.stdout.splitlines()[-1] == "1 done, 1 skipped"


def test_a_terminal_shows_the_batch_the_series_and_the_time_left(cli, source, tmp_path):
    small_series(source / "b")
    screen, terminal = pty.openpty()
    environment = {**cli.environment, "TERM": "xterm", "COLUMNS": "120", "TTY_INTERACTIVE": "1"}
    arguments = toy(source, tmp_path / "out", "--pause-s", 0.12, "--most-slices", 1)
    with cli.start(*arguments, stderr=terminal, stdout=subprocess.DEVNULL, env=environment) as process:
        os.close(terminal)
        shown = b""
        with open(screen, "rb", buffering=0) as file, pytest.raises(OSError, match="Input/output"):  # noqa: PTH123
            while more := file.read(4096):
                shown += more
    assert process.returncode == 0
    for text in (b"batch", b"1/2 series", b"slices", b"0:00:"):
        assert text in shown
    assert b"\x1b[2J" not in shown


def test_quiet_prints_nothing_and_a_methods_options_reach_it(cli, source, tmp_path):
    options = "--method toy --device cpu --effect checker --size-hu 8 --strength 0 --quiet"
    run = cli("denoise", source, tmp_path / "out", *options.split())
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
    np.testing.assert_array_equal(gdcm_hu(tmp_path / "out/a/0001.dcm")[0], noisy_hu()[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method blur", "there is no method 'blur'"),
        ("--strength -1", "--strength must be"),
        ("--strength nan", "--strength takes"),
        ("--device gpu", "--device must be"),
        ("--method toy --effect sharpen", "--effect must be one of"),
        ("--jobs -1", "--jobs must be"),
        ("--jobs 2 --scheduler tcp://127.0.0.1:1", "exclude each other"),
        ("--frobnicate", "No such option"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_code_2(cli, source, tmp_path, options, cause):
    run = cli("denoise", source, tmp_path / "out", *options.split())
    (line,) = run.stderr.splitlines()
    assert (run.returncode, line[:7]) == (2, "error: ")
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_no_ct_is_exit_code_1(cli, source, tmp_path):
    run = cli(*toy(source / "notes.txt", tmp_path / "out"))
    assert run.returncode == 1
    assert run.stderr.startswith("error: no CT to denoise")


def test_a_file_name_that_is_not_unicode_is_mirrored(cli, tmp_path):
    name = os.fsdecode(b"M\xfcller")
    small_series(tmp_path / "in" / name, description="chest")
    assert cli("denoise", tmp_path / "in", tmp_path / "out", "-m", "toy", "--device", "cpu").returncode == 0
    assert (tmp_path / "out" / name / "0001.dcm").is_file()


def test_a_failed_file_is_named_once(cli, tmp_path):
    (path,) = small_series(tmp_path / "in", 1)
    path.write_bytes(path.read_bytes()[:-2])
    assert cli(*toy(path, tmp_path / "out")).stderr == f"failed: {path}: truncated: the pixel data stop short\n"
