"""The DU-BM3D paper's experiment: PSNR and SSIM against a series, after lodopab noise at four photon counts.

python -m tests.benchmarks.photon_table SERIES WEIGHTS...
"""

import sys
import tempfile
from pathlib import Path

import ldctkit
from ldctkit.evaluation.outputs import as_json

PHOTONS = (10_000, 50_000, 100_000, 500_000)


def main(series, *weights):
    print("| Photons | Noisy | " + " | ".join(Path(file).stem for file in weights) + " |")
    for photons in PHOTONS:
        with tempfile.TemporaryDirectory() as scratch:
            low, *outs = (Path(scratch, str(number)) for number in range(1 + len(weights)))
            ldctkit.simulate(series, low, photons=photons)
            for file, out in zip(weights, outs, strict=True):
                ldctkit.denoise(low, out, weights=file)
            found = as_json(ldctkit.evaluate(low, *outs, reference=series, metrics="psnr,ssim"))["series"]
        cells = ["{psnr[mean]:.2f} dB, {ssim[mean]:.3f}".format(**entry["metrics"]) for entry in found]
        print(f"| {photons:,} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
