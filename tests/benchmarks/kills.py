"""Kill a batch at random moments, and check after each kill and each rerun that nothing is lost or corrupt.

usage: python tests/benchmarks/kills.py [KILLS [OPTION...]]

Options go to `ldctkit denoise`, such as `--method dncnn-gat --jobs 2`. Exits 1 on any fault.
"""

import hashlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from ldctkit.io.dicom.synthetic import write_synthetic_series

SERIES, SLICES = 4, 24


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() or path.name.startswith("."))
    return {path.relative_to(folder): path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in paths}


def start(source, out, options):
    command = [sys.executable, "-m", "ldctkit", "denoise", source, out, "--quiet", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)


def undisturbed_seconds(source, out, options):
    begun = time.perf_counter()
    with start(source, out, options) as process:
        if process.wait():
            sys.exit("a run that was left alone failed")
    return time.perf_counter() - begun


def was_killed(process, delay_s, with_its_workers):
    with process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(delay_s)
            return False
        (os.killpg if with_its_workers else os.kill)(process.pid, signal.SIGKILL)
        process.communicate()  # ends when the workers, which share the pipe, are gone
        return True


def main(kills="30", *options):
    chance, states, faults = random.Random(0), Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "in"), Path(scratch, "out")
        for number in range(SERIES):
            hu = np.random.default_rng(number).normal(40, 20, (SLICES, 256, 256))
            write_synthetic_series(source / str(number), hu, description=str(number))
        inputs = contents(source)
        undisturbed_seconds(source, Path(scratch, "expected"), options)  # the first run may compile
        seconds = undisturbed_seconds(source, out, options)
        expected = contents(Path(scratch, "expected"))
        while states.total() < int(kills):
            shutil.rmtree(out)
            out.mkdir()
            if not was_killed(start(source, out, options), chance.uniform(0, seconds), chance.random() < 0.5):
                continue
            found = contents(out)
            visible = {name: digest for name, digest in found.items() if not name.parts[0].startswith(".")}
            states[f"{len(visible)} images published{', staging left' if len(found) > len(visible) else ''}"] += 1
            undisturbed_seconds(source, out, options)
            faults += not (visible.items() <= expected.items() and contents(out) == expected)
        faults += contents(source) != inputs
    print(f"{kills} kills of a {seconds:.1f} s batch of {SERIES} series: {faults} faults")
    for state, count in sorted(states.items()):
        print(f"  {count} with {state}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(int(main(*sys.argv[1:])))
