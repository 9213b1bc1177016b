"""Time 30 frames of 32 slices of 512 x 512 beside as many plain slices: dynamic_series.py [OPTION...]

Options go to `ldctkit denoise`. The phantom breathes by three pixels, so every frame is registered.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import ldctkit
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.phantoms import body_phantom

FRAMES, SLICES, STEP_MM = 30, 32, 1.0

if sys.argv[1:2] == ["--write"]:  # in a process of its own, whose memory the measured ones do not inherit
    body = body_phantom((512, 512), SLICES, STEP_MM)
    grid = {"spacing_mm": body.spacing_mm, "slice_step_mm": STEP_MM}
    noise = (ldctkit.simulate_array(body.hu, noise_hu=30, **grid) - body.hu).astype(np.int16)
    breaths = np.rint(3 * np.sin(1.3 * np.arange(FRAMES))).astype(int)
    frames = [np.roll(body.hu.astype(np.int16), by, 1) + np.roll(noise, frame, 0) for frame, by in enumerate(breaths)]
    write_synthetic_series(Path(sys.argv[2], "dynamic"), np.stack(frames), times_s=range(FRAMES), **grid)
    write_synthetic_series(Path(sys.argv[2], "plain"), np.concatenate(frames), **grid)
    sys.exit()

with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([sys.executable, __file__, "--write", scratch], check=True)
    for name in ("plain", "dynamic"):
        start = time.perf_counter()
        command = [
            "ldctkit",
            "denoise",
            Path(scratch, name),
            Path(scratch, f"{name}-out"),
            "-q",
            "-j",
            "0",
            *sys.argv[1:],
        ]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        if status:
            sys.exit("ldctkit failed")
        print(f"{name}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)
