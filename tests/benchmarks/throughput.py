"""Time each method on 128 slices of 512 x 512 that are already in memory, after a warm-up.

python -m tests.benchmarks.throughput [--device cuda]
"""

import argparse
import time

import numpy as np

import ldctkit
from ldctkit.physics.phantoms import body_phantom
from tests.benchmarks.everything import METHODS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    phantom = body_phantom(slices=4)
    options = {"spacing_mm": phantom.spacing_mm, "slice_step_mm": 1, "device": parser.parse_args().device}
    hu = np.tile(ldctkit.simulate_array(phantom.hu, spacing_mm=phantom.spacing_mm, noise_hu=30), (32, 1, 1))
    for method in METHODS:
        ldctkit.denoise_array(hu[:16], method=method, **options)
        start = time.perf_counter()
        ldctkit.denoise_array(hu, method=method, **options)
        seconds = time.perf_counter() - start
        print(f"{method}: {seconds:.2f} s, {len(hu) / seconds:.0f} slices a second")
