"""Time `--help`, and `inspect` on a small folder, beside `import torch`.

usage: python tests/benchmarks/start_up.py

Exits 1 if either takes more than a third as long.
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

from ldctkit.io.dicom.synthetic import write_synthetic_series


def seconds(*arguments):
    command = [sys.executable, *arguments]
    return min(timeit.repeat(lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=5))


def main():
    torch_s, shares = seconds("-c", "import torch"), []
    print(f"import torch: {torch_s:.2f} s (whole process, best of 5)")
    with tempfile.TemporaryDirectory() as folder:
        write_synthetic_series(Path(folder), np.zeros((10, 512, 512)))
        for arguments in (["--help"], ["inspect", folder]):
            shares.append(seconds("-m", "ldctkit", *arguments) / torch_s)
            print(f"ldctkit {arguments[0]}: {shares[-1] * torch_s:.2f} s, {shares[-1]:.2f} of that")
    return max(shares) > 1 / 3


if __name__ == "__main__":
    sys.exit(int(main()))
