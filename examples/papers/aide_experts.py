"""What each of A-IDE's experts gains on the general model, in its own window and on its own kind of lesion.

    python examples/papers/aide_experts.py SCANS... [--weights FILE]

Each of SCANS holds low/ and full/, or cases that do, or else routine-dose scans, which are taken to a quarter of their
dose. The model must not have been trained on them. An expert is judged on the slices that are routed to it.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import common
import numpy as np

from ldctkit.core.progress import silent
from ldctkit.evaluation.probe import run_probe
from ldctkit.methods.aide.experts import GENERAL
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.detectability import Reading
from ldctkit.metrics.fidelity import psnr
from ldctkit.metrics.windows import PRESETS as WINDOWS
from ldctkit.physics.lesions import PRESETS as TASKS
from ldctkit.physics.lesions import Task

JUDGED_BY = {
    "chest": ("lung", Task.of(4, 100, "lung")),  # a ground-glass nodule; a solid one is never missed
    "abdomen": ("soft", TASKS["liver"]),
    "pelvis": ("soft", TASKS["stone"]),
    "head": ("brain", TASKS["brain"]),
}
ONE_SLICE = Reading("cho", neighbours=False)


def by_expert(pairs: Sequence[common.Pair], routed: Denoise) -> dict[str, list[common.Pair]]:
    parts = defaultdict(list)
    for pair in pairs:
        planes = defaultdict(list)
        for run in routed.prepare(pair.low, silent).record.details["routing"]["runs"]:
            planes[run["expert"]].extend(range(run["slices"][0] - 1, run["slices"][1]))
        for expert, own in planes.items():
            indices = np.flatnonzero(np.isin(pair.low.geometry.planes, own)).tolist()
            parts[expert].append(
                common.Pair(pair.name, common.Part(pair.low, indices), common.Part(pair.full, indices))
            )
    return parts


def lesion_cells(pairs: Sequence[common.Pair], task: Task, expert: Denoise, general: Denoise) -> list[str]:
    ratios, kept = [], []
    for pair in pairs:
        probes = [run_probe(pair.low, method, [task]) for method in (expert, general)]
        if probes[0] and probes[1]:
            own, other = (probe.lesions[0] for probe in probes)
            ratios.append((own.after[ONE_SLICE] / other.after[ONE_SLICE]).value)
            kept.append([own.kept.mean, other.kept.mean])
    if not ratios:
        return ["no room", ""]
    changes = 100 * (np.array(ratios) - 1)
    spread = f" ({changes.min():+.1f} to {changes.max():+.1f})" if len(changes) > 1 else ""
    return [f"{changes.mean():+.1f} %{spread}", "{:.0f} %, {:.0f} %".format(*100 * np.mean(kept, axis=0))]


def main() -> None:
    parser = common.new_parser(__doc__)
    parser.add_argument("scans", type=Path, nargs="+")
    parser.add_argument("--weights", type=Path, help="By default, the shipped ones.")
    arguments = parser.parse_args()
    pairs = []
    for folder in arguments.scans:
        is_paired = (folder / "low").is_dir() or any(folder.glob("*/low"))
        pairs += common.read_pairs(folder, arguments) if is_paired else common.simulated_pairs(folder, arguments)
    aide = partial(Denoise.create, "aide", weights=arguments.weights, device=arguments.device)
    parts = by_expert(pairs, aide())

    headings = ["Expert", "Slices", "Series", "Window", "PSNR", "Lesion", "d′", "Contrast kept: expert, general"]
    common.print_head("Each expert less the general model. In brackets is the range over the series.", headings)
    for name, (window, task) in JUDGED_BY.items():
        if own := parts.get(name):
            methods, measures = (aide(expert=name), aide(expert=GENERAL)), [partial(psnr, window=WINDOWS[window])]
            expert_db, general_db = (common.pooled_scores(own, method, measures) for method in methods)
            cells = [name, str(len(expert_db)), str(len(own)), window, f"{(expert_db - general_db).mean():+.2f} dB"]
            common.print_row([*cells, task.label, *lesion_cells(own, task, *methods)])


if __name__ == "__main__":
    common.run(main)
