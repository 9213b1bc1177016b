"""Table 2 of the F2N paper, on your own pairs: PSNR and SSIM of each case, as published and by default.

    python examples/papers/f2n_table.py PAIRS [--ablations]

As published, a slice of 512 x 512 pixels takes minutes on a CPU. --slices and --side make the run smaller.
"""

import time
from pathlib import Path

import common
import numpy as np

from ldctkit.core.transformed import TransformedStack
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.windows import SOFT_TISSUE
from ldctkit.physics.body import body_mask

PUBLISHED = {
    "As published, one stage": {"as_published": True, "stages": 1},
    "As published, two stages": {"as_published": True},
}
ABLATIONS = {
    "One step of the fit": {"steps": 1},
    "One set of widths": {"attention": False},
    "One stage": {"stages": 1},
    "No shuffle": {"shuffle": False},
}


def range_variation(pair: common.Pair, device: str) -> str:
    """The standard deviation of σ_r over its mean, within the body of a slice, for each stage."""
    variations = []
    for chunk, output in TransformedStack.of(pair.low, Denoise.create("f2n", maps=True, device=device)).outputs():
        for place, body in enumerate(body_mask(chunk.hu, chunk.padding)):
            stages = [output.maps[f"stage{stage}_sigma_r_hu"][place][body] for stage in (1, 2)]
            variations.append([sigmas_hu.std() / sigmas_hu.mean() for sigmas_hu in stages])
    return "{:.0f} %, {:.0f} %".format(*100 * np.mean(variations, axis=0))


def main() -> None:
    parser = common.new_parser(__doc__)
    parser.add_argument("pairs", type=Path, help=common.PAIRS_HELP)
    parser.add_argument("--ablations", action="store_true", help="Instead, take the parts of our default away in turn.")
    parser.add_argument("--steps", type=int, help="Of each published fit, in place of the paper's 500.")
    arguments = parser.parse_args()
    pairs, device = common.read_pairs(arguments.pairs, arguments), arguments.device
    methods: dict[str, Denoise | None] = {"Low dose": None, "Our default": Denoise.create("f2n", device=device)}
    if arguments.ablations:
        methods |= {name: Denoise.create("f2n", device=device, **options) for name, options in ABLATIONS.items()}
    else:
        for name, options in PUBLISHED.items():
            methods[name] = Denoise.create("f2n", device=device, steps=arguments.steps, **options)
        methods |= common.baselines(device)

    caption = f"PSNR and SSIM in {SOFT_TISSUE}; {common.scope(pairs)}."
    common.print_head(caption, ["Method", *(pair.name for pair in pairs), "CPU seconds a slice"])
    for name, method in methods.items():
        started_s = time.process_time()
        tables = [common.scores(pair, method) for pair in pairs]
        seconds = (time.process_time() - started_s) / sum(map(len, tables))
        common.print_row([name, *map(common.psnr_and_ssim, tables), f"{seconds:.2f}" if method else ""])
    if arguments.ablations:
        common.print_row(["Variation of the default's σ_r", *(range_variation(pair, device) for pair in pairs), ""])


if __name__ == "__main__":
    common.run(main)
