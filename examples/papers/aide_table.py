"""Table 1 of the A-IDE paper, on your own pairs: the general model, each expert on every slice, and the routed whole.

    python examples/papers/aide_table.py TRAIN PAIRS --work DIR [--train-low DIR] [--anatomy biomedclip] [--agent llm]

Anatomy is told from whole slices, so --side spoils the routing.
"""

from functools import partial
from pathlib import Path

import common

from ldctkit.methods.aide.experts import GENERAL, stored_experts
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.fidelity import mse, psnr, ssim
from ldctkit.metrics.windows import Window
from ldctkit.weights.model_file import load_model

PAPERS_WINDOW = Window(-1000, 3000)
MEASURES = {
    "RMSE, HU": (lambda image, reference: mse(image, reference, PAPERS_WINDOW) ** 0.5, 1),
    "PSNR, dB": (partial(psnr, window=PAPERS_WINDOW), 2),
    "SSIM": (partial(ssim, window=PAPERS_WINDOW), 4),
    "PSNR in -160..240 HU": (psnr, 2),
}


def main() -> None:
    parser = common.new_parser(__doc__, trains=True)
    parser.add_argument("pairs", type=Path, help=common.PAIRS_HELP)
    parser.add_argument("--train-low", type=Path, help="The real low dose of TRAIN. Without it, one is simulated.")
    parser.add_argument("--anatomy", default="builtin", help="The paper's is biomedclip, which is a download.")
    parser.add_argument("--agent", default="best-fit", help="The paper's is llm, which needs OPENAI_API_KEY.")
    arguments = parser.parse_args()
    pairs, device = common.read_pairs(arguments.pairs, arguments), arguments.device
    weights = common.trained("aide", "aide", arguments, low=arguments.train_low, anatomy=arguments.anatomy)
    published = partial(common.as_published, weights, device)
    methods: dict[str, Denoise | None] = {
        "Low dose": None,
        "As published, the general model": published(expert=GENERAL),
        **{f"As published, expert {name}": published(expert=name) for name in stored_experts(load_model(weights))},
        "As published, routed": published(anatomy=arguments.anatomy, agent=arguments.agent),
        "Ours, the general model": Denoise.create("aide", expert=GENERAL, device=device),
        "Our default, routed": Denoise.create("aide", device=device),
        **common.baselines(device),
    }
    caption = f"Mean ± SD over {common.scope(pairs)}; in {PAPERS_WINDOW}, unless stated."
    common.print_head(caption, ["Model", *MEASURES])
    measures, digits = zip(*MEASURES.values(), strict=True)
    for name, method in methods.items():
        columns = zip(common.pooled_scores(pairs, method, measures).T, digits, strict=True)
        common.print_row([name, *(f"{one.mean():.{count}f} ± {one.std():.{count}f}" for one, count in columns)])


if __name__ == "__main__":
    common.run(main)
