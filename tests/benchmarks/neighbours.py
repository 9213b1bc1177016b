"""What neighbouring slices gain against a clean truth: neighbours.py THIN_SERIES.

No scan is free of noise. The truth is the scan after a strong denoising within each slice, which leaves its detail
along z as it was; simulated noise is then added to that.
"""

import sys
from dataclasses import replace

import numpy as np

import ldctkit
from ldctkit.methods.learned.inference import NetworkRunner

NOISE_HU = 45

(stack,) = ldctkit.read_export(sys.argv[1]).series[0].stacks
grid = {"spacing_mm": stack.geometry.spacing_mm, "slice_step_mm": float(np.diff(stack.geometry.planes_mm).min())}
truth = ldctkit.denoise_array(stack.read().hu[:16], method="dncnn-gat", strength=1.3, neighbours=False, **grid)
low = ldctkit.simulate_array(truth, noise_hu=NOISE_HU, **grid)


def psnr_db(hu):
    errors = (hu.clip(-160, 240) - truth.clip(-160, 240))[2:-2] / 400
    return float(np.mean(-10 * np.log10(np.mean(errors**2, axis=(1, 2)))))


print(f"input {psnr_db(low):.2f} dB")
for method in ("f2n", "dncnn-gat", "du-bm3d", "aide"):
    alone, together = (ldctkit.denoise_array(low, method=method, neighbours=used, **grid) for used in (False, True))
    print(f"{method}: alone {psnr_db(alone):.2f}, with neighbours {psnr_db(together):.2f} dB", flush=True)

denoise = NetworkRunner.denoise
NetworkRunner.denoise = lambda self, one, stack: denoise(self, replace(one, adjacent_hu=(None, None)), stack)
print(
    f"du-bm3d, matching within the slice only: {psnr_db(ldctkit.denoise_array(low, method='du-bm3d', **grid)):.2f} dB"
)
