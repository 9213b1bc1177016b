"""Table I of the DU-BM3D paper, on your own scans: one model, trained at 100,000 photons and tested at four doses.

    python examples/papers/du_bm3d_table.py TRAIN TEST --work DIR

The paper's plain U-Net is here the same network on groups of one patch, so that only the matching differs.
"""

from pathlib import Path

import common

from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.windows import SOFT_TISSUE

PHOTONS = (10_000, 50_000, 100_000, 500_000)


def main() -> None:
    parser = common.new_parser(__doc__, trains=True)
    parser.add_argument("test", type=Path, help="Routine-dose scans to score on.")
    arguments = parser.parse_args()
    doses = [common.simulated_pairs(arguments.test, arguments, photons=photons, seed=1) for photons in PHOTONS]
    device = arguments.device
    methods: dict[str, Denoise | None] = {
        "Noisy": None,
        "As published": common.as_published(common.trained("du-bm3d", "du-bm3d", arguments), device),
        "The same without matching": common.as_published(
            common.trained("u-net", "du-bm3d", arguments, group=1), device
        ),
        "Our default": Denoise.create("du-bm3d", device=device),
        **common.baselines(device),
    }
    caption = f"PSNR and SSIM in {SOFT_TISSUE}; {common.scope(doses[0])}."
    common.print_head(caption, ["Method", *(f"{photons:,} photons" for photons in PHOTONS)])
    for name, method in methods.items():
        common.print_row([name, *(common.psnr_and_ssim(common.pooled_scores(pairs, method)) for pairs in doses)])


if __name__ == "__main__":
    common.run(main)
