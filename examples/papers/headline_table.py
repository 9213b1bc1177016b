"""The README's table: what each method gains, keeps and invents on real pairs of low and full dose.

    python examples/papers/headline_table.py PAIRS [--volume SERIES] [--method NAME]...

The PSNR gain is a mean over the slices of each case, and then over the cases. Lesions are spheres that are inserted
into the low dose, as by `ldctkit evaluate --probe`. The gain in d′ needs adjacent slices, and is measured on --volume.
"""

from collections.abc import Sequence
from pathlib import Path

import common
import numpy as np

from ldctkit.core.remembered import RememberedStack
from ldctkit.core.stack import Stack
from ldctkit.core.transformed import TransformedStack
from ldctkit.evaluation.observing import LesionTrial
from ldctkit.evaluation.probe import run_probe
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.registry import available_methods
from ldctkit.metrics.detectability import Reading
from ldctkit.metrics.fidelity import psnr
from ldctkit.metrics.specks import false_specks
from ldctkit.metrics.windows import SOFT_TISSUE
from ldctkit.physics.lesions import Task

KEPT_TASKS = (Task.of(8, -30), Task.of(2, 250), Task.of(5, 150, "lung"))
FAINT_TASKS = (Task.of(4, -30), Task.of(8, -15))
INSERTIONS = 32
ONE_SLICE = Reading("cho", neighbours=False)


def on_pairs(pairs: Sequence[common.Pair], method: Denoise) -> list[str]:
    gains_db, specks = [], []
    kept: dict[Task, list[float]] = {task: [] for task in KEPT_TASKS}
    for pair in pairs:
        low = pair.low
        denoised, gains_of_slices_db = TransformedStack.of(low, method), []
        for chunk in denoised.chunks():
            low_hu, full_hu = (stack.read(chunk.indices).hu for stack in (low, pair.full))
            for before, after, full in zip(low_hu, chunk.hu, full_hu, strict=True):
                gains_of_slices_db.append(psnr(after, full) - psnr(before, full))
            specks.extend(false_specks(chunk.hu, full_hu, chunk.padding, low.geometry.spacing_mm))
        gains_db.append(np.mean(gains_of_slices_db))
        for trial in LesionTrial.plan(low, KEPT_TASKS, INSERTIONS):
            for task, observation in trial.observe(low, denoised.prepared)[0].items():
                kept[task].append(observation.kept.mean)
    shares = [f"{100 * np.mean(cases):.0f} %" if cases else "no room" for cases in kept.values()]
    return [f"{np.mean(gains_db):.2f} dB", *shares, f"{np.mean(specks):.2f}"]


def on_volume(volume: Stack, method: Denoise) -> list[str]:
    """For a reader of one slice, and in brackets for the least favourable of the four observers."""
    probe = run_probe(volume, method, FAINT_TASKS)
    cells = dict.fromkeys(FAINT_TASKS, "no room")
    for lesion in probe.lesions if probe else ():
        gain = lesion.after[ONE_SLICE] / lesion.before[ONE_SLICE]
        cells[lesion.task] = f"{gain.value:.2f} ({lesion.gain.value:.2f})"
    return list(cells.values())


def main() -> None:
    parser = common.new_parser(__doc__)
    parser.add_argument("pairs", type=Path, help=common.PAIRS_HELP)
    parser.add_argument("--volume", type=Path, help="A low-dose series of adjacent slices.")
    parser.add_argument("--method", action="append", help="By default, all that are installed.")
    arguments = parser.parse_args()
    pairs = common.read_pairs(arguments.pairs, arguments)
    volume = RememberedStack(max(common.read_stacks(arguments.volume), key=len)) if arguments.volume else None
    names = arguments.method or [spec.name for spec in available_methods()]
    methods = {name: Denoise.create(name, device=arguments.device) for name in names}

    headings = ["Method", "PSNR gain", *(f"Kept: {task.name}" for task in KEPT_TASKS), "False specks a slice"]
    caption = f"{common.scope(pairs)}. PSNR is in {SOFT_TISSUE}."
    if volume:
        headings += [f"d′ gain: {task.name}" for task in FAINT_TASKS]
        caption += " d′ is that of a Hotelling observer of one slice, with the least favourable observer in brackets."
    common.print_head(caption, headings)
    for name, method in methods.items():
        common.print_row([f"`{name}`", *on_pairs(pairs, method), *(on_volume(volume, method) if volume else [])])


if __name__ == "__main__":
    common.run(main)
