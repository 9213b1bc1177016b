"""Time every command, as a whole process, and the Python API, in a warm one, on series of several sizes.

    python -m tests.benchmarks.everything [--slices 1 128 1280] [--sides 512 1024] [--syntaxes raw j2k] [--only NAME...]

The whole matrix takes hours on two cores. The series are a body phantom with simulated noise.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pydicom

import ldctkit
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.phantoms import body_phantom

METHODS = ("f2n", "dncnn-gat", "du-bm3d", "aide")


def write_series(folder, slices, side, syntax):
    """Four different slices, repeated along z."""
    phantom = body_phantom((side, side), min(slices, 4))
    hu = ldctkit.simulate_array(phantom.hu, spacing_mm=phantom.spacing_mm, noise_hu=30).clip(-1024)
    originals = [pydicom.dcmread(path) for path in write_synthetic_series(folder, hu, spacing_mm=phantom.spacing_mm)]
    for image in originals if syntax == "j2k" else ():
        image.compress(pydicom.uid.JPEG2000Lossless, generate_instance_uid=False)
    for index, image in zip(range(slices), itertools.cycle(originals)):
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = pydicom.uid.generate_uid()
        image.ImagePositionPatient[2], image.InstanceNumber = index, index + 1
        image.save_as(folder / f"{index + 1:04}.dcm")


def jobs(source, out):
    """For each name, the command's arguments and the same through the API."""
    cpu, weights = ("--device", "cpu"), out / "model.safetensors"
    return {
        "inspect": (("inspect", source), lambda: ldctkit.read_export(source)),
        **{
            method: (
                ("denoise", source, out, "--method", method, *cpu),
                lambda method=method: ldctkit.denoise(source, out, method=method, device="cpu"),
            )
            for method in METHODS
        },
        "simulate": (("simulate", source, out), lambda: ldctkit.simulate(source, out)),
        "evaluate": (("evaluate", source, "--reference", source), lambda: ldctkit.evaluate(source, reference=source)),
        "dose-study": (("dose-study", source, *cpu), lambda: ldctkit.dose_study(source, device="cpu")),
        "train": (
            ("train", source, "--method", "dncnn-gat", "--out", weights, "--steps", "50", *cpu),
            lambda: ldctkit.train(source, method="dncnn-gat", out=weights, steps=50, device="cpu"),
        ),
    }


def seconds(work, out):
    start = time.perf_counter()
    work()
    elapsed = time.perf_counter() - start
    shutil.rmtree(out, ignore_errors=True)
    return elapsed


def command(*arguments, **environment):
    line = [sys.executable, "-m", "ldctkit", *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True, env={**os.environ, **environment})


def once_only(scratch, names):
    source, out = scratch / "warm-up", scratch / "out"
    write_series(source, 4, 128, "raw")
    for name in names:
        arguments, call = jobs(source, out)[name]
        seconds(call, out)
        if name in ("f2n", "simulate"):
            first, later = (seconds(command(*arguments, NUMBA_CACHE_DIR=str(scratch / name)), out) for _ in range(2))
            print(f"{name}: the first run compiles for {first - later:.1f} s")
    for arguments in (("--help",), ("methods",), ("demo", out)):
        print(f"{arguments[0]}: {seconds(command(*arguments), out):.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, nargs="+", default=[1, 128, 1280])
    parser.add_argument("--sides", type=int, nargs="+", default=[512, 1024])
    parser.add_argument("--syntaxes", nargs="+", choices=["raw", "j2k"], default=["raw", "j2k"])
    parser.add_argument("--only", nargs="+", choices=list(jobs(Path(), Path())), default=list(jobs(Path(), Path())))
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        source, out = Path(name, "in"), Path(name, "out")
        once_only(Path(name), asked.only)
        print("Seconds, as command / API", "| Series | " + " | ".join(asked.only) + " |", sep="\n")
        for side, syntax, slices in itertools.product(asked.sides, asked.syntaxes, asked.slices):
            write_series(source, slices, side, syntax)
            cells = [
                "-"
                if job in ("train", "dose-study") and slices < 4
                else " / ".join(f"{seconds(work, out):.1f}" for work in (command(*arguments), call))
                for job, (arguments, call) in ((job, jobs(source, out)[job]) for job in asked.only)
            ]
            print(f"| {slices} × {side}², {syntax} | " + " | ".join(cells) + " |", flush=True)
            shutil.rmtree(source)


if __name__ == "__main__":
    main()
