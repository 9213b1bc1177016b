"""Print the A-IDE paper's table: the general baseline, each expert on every slice, and the routed whole.

    python tests/benchmarks/aide_table.py PAIRS [--weights FILE]

PAIRS holds CASE/low and CASE/full for each case.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from ldctkit.core.progress import silent
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.export import read_export
from ldctkit.methods.aide import SPEC
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.fidelity import mse, psnr, ssim
from ldctkit.metrics.windows import SOFT_TISSUE
from ldctkit.weights.model_file import load_model
from tests.support.exports import pair_stacks


def scores(pairs, operation):
    """(slices, 3): RMSE, PSNR and SSIM. Without an operation, those of the low dose."""
    rows = []
    for low, full in pairs:
        outputs = ((c, c.hu) for c in (TransformedStack.of(low, operation) if operation else low).chunks())
        for chunk, images in outputs:
            for pair in zip(images, full.read(chunk.indices).hu, strict=True):
                rows.append((mse(*pair) ** 0.5, psnr(*pair), ssim(*pair)))
    return np.array(rows)


def places_by_expert(pairs, routed):
    places, before = defaultdict(list), 0
    for low, _ in pairs:
        for run in routed.prepare(low, silent).record.details["routing"]["runs"]:
            first, last = run["slices"]
            places[run["expert"]] += range(before + first - 1, before + last)
        before += len(low)
    return places


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--weights", type=Path, default=SPEC.weights)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    lows = sorted(arguments.pairs.glob("*/low")) or parser.error(f"{arguments.pairs} holds no CASE/low")
    pairs = [pair for low in lows for pair in pair_stacks(read_export(low), read_export(low.with_name("full")))]

    def aide(expert=None):
        return Denoise.create(SPEC, weights=arguments.weights, device=arguments.device, expert=expert)

    experts = load_model(arguments.weights, SPEC.name).extras["experts"]
    operations = {
        "Low dose": None,
        "Baseline (general)": aide("general"),
        **{f"Expert {name}": aide(name) for name in experts},
        "A-IDE (routed)": aide(),
    }
    groups = places_by_expert(pairs, aide())
    print(f"{sum(len(low) for low, _ in pairs)} slices; {SOFT_TISSUE}; mean ± SD over slices.")
    print("The last columns are the PSNR on the slices that are routed to each expert.\n")
    columns = ["Model", "RMSE, HU", "PSNR, dB", "SSIM", *(f"{name} ({len(group)})" for name, group in groups.items())]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name, operation in operations.items():
        table = scores(pairs, operation)
        cells = [f"{one.mean():.{d}f} ± {one.std():.{d}f}" for one, d in zip(table.T, (2, 2, 4), strict=True)]
        cells += [f"{table[group, 1].mean():.2f}" for group in groups.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
