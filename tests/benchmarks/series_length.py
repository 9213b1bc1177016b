"""Compare the time and peak memory of `ldctkit denoise` on 128 and on 1,280 slices of 512 x 512.

usage: python tests/benchmarks/series_length.py [OPTION...]

Options go to `ldctkit denoise`. Exits 1 past 1.2 times the memory or 10 times the time.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ldctkit.io.dicom.synthetic import write_synthetic_series

# A process inherits its parent's peak memory, so a small one does the measuring.
MEASURE = """
import resource, subprocess, sys, time
begun = time.perf_counter()
subprocess.run([sys.executable, "-m", "ldctkit", "denoise", "--quiet", *sys.argv[1:]], check=True)
print(time.perf_counter() - begun, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def seconds_and_megabytes(slices, options):
    """The best time of two runs, as the first may compile, and the last run's largest process."""
    body = np.hypot(*(np.indices((512, 512)) - 256)) < 200
    image = np.where(body, 40, -990) + np.random.default_rng(0).normal(0, 20, body.shape)
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "in"), Path(scratch, "out")
        write_synthetic_series(source, np.broadcast_to(image.astype(np.int16), (slices, 512, 512)))
        runs = []
        for _ in range(2):
            report = subprocess.check_output([sys.executable, "-c", MEASURE, source, out, *options])
            runs.append([float(word) for word in report.split()])
            shutil.rmtree(out)
    return min(seconds for seconds, _ in runs), runs[-1][1]


def main(*options):
    (short_s, short_mb), (long_s, long_mb) = (seconds_and_megabytes(slices, options) for slices in (128, 1280))
    print(f"128 slices: {short_s:.1f} s, {short_mb:.0f} MB; 1,280 slices: {long_s:.1f} s, {long_mb:.0f} MB")
    print(f"{long_s / short_s:.1f}x the time (at most 10), {long_mb / short_mb:.2f}x the memory (at most 1.2)")
    return long_s > 10 * short_s or long_mb > 1.2 * short_mb


if __name__ == "__main__":
    sys.exit(int(main(*sys.argv[1:])))
