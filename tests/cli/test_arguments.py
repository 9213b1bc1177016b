import signal
import subprocess
import sys

import pytest

from ldctkit.cli.app import run
from ldctkit.cli.arguments import with_optional_values


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("evaluate a --input b --input c", "--input was given twice"),
        ("evaluate a --window 0 80 --window=-160 240", "--window was given twice"),
        ("simulate a b --dose 0.5 --dose=0.25", "--dose was given twice"),
        ("denoise a b -m f2n --method aide", "--method was given twice"),
        ("denoise a b --shuffle --no-shuffle", "exclude each other"),
        ("train a --out b --out c", "--out was given twice"),
    ],
)
def test_two_values_for_one_option_are_refused(capsys, line, named):
    assert run(line.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert named in message


def test_saying_the_same_twice_is_no_mistake(capsys, tmp_path):
    assert run(
        ["simulate", str(tmp_path), str(tmp_path.with_name("out")), "-q", "-q", "--dose", "0.5", "--dose", "0.5"]
    )
    assert "given twice" not in capsys.readouterr().err


def test_probe_takes_a_method_or_none(tmp_path):
    for words in (["a", "--probe"], ["--probe", "--json", "a"], ["--probe", str(tmp_path)]):
        assert "--probe=recorded" in with_optional_values(["evaluate", *words])
    for method in ("f2n", "misspelt"):
        assert with_optional_values(["evaluate", "--probe", method]) == ["evaluate", "--probe", method]


def run_main_after(cli, preparation, *arguments):
    """In a new process that heeds Ctrl-C, which a test run in the background does not."""
    script = f"""
import atexit, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
{preparation}
from ldctkit.cli import main
main()
"""
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=cli.environment, timeout=50)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("module", "unheard"), [("typer", 0), ("numpy._core._multiarray_umath", 0), ("typer", 1)])
def test_ctrl_c_during_start_up_gives_no_traceback(cli, module, unheard):
    preparation = f"""
sys.addaudithook(lambda event, given: event == "import" and given[0] == {module!r} and signal.raise_signal(2))
send, lost = signal.pthread_kill, [None] * {unheard}
signal.pthread_kill = lambda *given: lost.pop() if lost else send(*given)
sys.stdout.write = lambda text: time.sleep(60)
"""
    done = run_main_after(cli, preparation, "methods", "--json")
    assert (done.returncode, done.stderr.strip()) == (128 + signal.SIGINT, "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_after_the_work_lets_exit_handlers_finish(cli):
    done = run_main_after(cli, 'atexit.register(lambda: signal.raise_signal(2) or print("tidied"))', "--version")
    assert (done.returncode, done.stderr, done.stdout.split()[-1]) == (0, "", "tidied")
