"""Table 10 of the DnCNN-GAT paper, on your own scans: the network with and without the Anscombe transform.

    python examples/papers/dncnn_gat_table.py TRAIN TEST --work DIR

TEST is taken to a quarter of its dose with the paper's Poisson-Gaussian noise. The paper's network and ours are each
trained on that noise twice, with the transform and without it.
"""

from functools import partial
from pathlib import Path

import common

import ldctkit
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.fidelity import mse, psnr, ssim
from ldctkit.metrics.windows import PRESETS, SOFT_TISSUE

NOISE = {"model": "poisson-gaussian", "dose": 0.25}
MEASURES = {
    "MSE, HU²": (mse, ".0f"),
    "PSNR, dB": (psnr, ".2f"),
    "SSIM": (ssim, ".3f"),
    "PSNR in the lung window": (partial(psnr, window=PRESETS["lung"]), ".2f"),
    "PSNR in all HU": (partial(psnr, window=PRESETS["full"]), ".2f"),
}


def main() -> None:
    parser = common.new_parser(__doc__, trains=True)
    parser.add_argument("test", type=Path, help="Routine-dose scans to score on.")
    arguments = parser.parse_args()
    pairs, device = common.simulated_pairs(arguments.test, arguments, **NOISE, seed=1), arguments.device
    ldctkit.simulate(arguments.train, low := arguments.work / "low", **NOISE)

    methods: dict[str, Denoise | None] = {"Noisy": None}
    for word, anscombe in (("without", False), ("with", True)):
        weights = common.trained(f"published-{word}", "dncnn-gat", arguments, anscombe=anscombe)
        methods[f"As published, {word} the transform"] = common.as_published(weights, device)
    for word, anscombe in (("without", False), ("with", True)):
        options = {"as_published": False, "from_scratch": True, "low": low, "anscombe": anscombe}
        weights = common.trained(f"ours-{word}", "dncnn-gat", arguments, **options)
        methods[f"Ours, trained on this noise {word} it"] = Denoise.create(weights=weights, device=device)
    methods["Our default"] = Denoise.create("dncnn-gat", device=device)
    methods |= common.baselines(device)

    common.print_head(f"In {SOFT_TISSUE}, unless stated; {common.scope(pairs)}.", ["Method", *MEASURES])
    measures, formats = zip(*MEASURES.values(), strict=True)
    for name, method in methods.items():
        common.print_row([name, *map(format, common.pooled_scores(pairs, method, measures).mean(axis=0), formats)])


if __name__ == "__main__":
    common.run(main)
