"""Run the real `ldctkit` command in a process of its own, with the toy method installed as a plugin."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class CommandLine:
    def __init__(self, scratch):
        metadata = scratch / "toy-0.dist-info"
        metadata.mkdir(parents=True, exist_ok=True)
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 0\n")
        (metadata / "entry_points.txt").write_text("[ldctkit.methods]\ntoy = tests.support.methods:TOY\n")
        self.environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(scratch), str(CHECKOUT)])}

    def start(self, *arguments, **more):
        command = [sys.executable, "-m", "ldctkit", *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, **{"env": self.environment, "preexec_fn": _heed_ctrl_c, **streams, **more})

    def __call__(self, *arguments, **more):
        with self.start(*arguments, **more) as process:
            try:
                stdout, stderr = process.communicate(timeout=300)
            finally:
                process.kill()
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def _heed_ctrl_c():
    """A test run in the background ignores it, and would pass that on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def toy(source, out, *more):
    """The arguments that denoise with the toy method."""
    return "denoise", source, out, "--method", "toy", "--device", "cpu", "--json", *more


def json_lines(run):
    return [json.loads(line) for line in run.stdout.splitlines()]


def run_shared_check(shared_data, name, *arguments):
    """The checks that lie beside the real scans drive the `ldctkit` on PATH."""
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    command = [sys.executable, shared_data.parent / "bin" / name, *arguments]
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert run.returncode == 0, run.stdout + run.stderr
