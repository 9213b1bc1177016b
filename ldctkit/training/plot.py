"""The loss plot."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from ldctkit.training.checkpoint import Stage


def save_loss_plot(path: Path, stages: Mapping[str, Stage]) -> None:
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    losses, psnr, lesions = figure.subplots(1, 3)
    start = 0
    for number, (name, stage) in enumerate(stages.items()):
        history = stage.history[1:] or stage.history  # an untrained network's loss would flatten the rest
        steps, colour = [start + step for step, _, _ in history], f"C{number}"
        losses.plot(
            steps, [loss or float("nan") for _, loss, _ in history], ":", color=colour, label=f"{name}, training"
        )
        losses.plot(steps, [scores.loss for _, _, scores in history], ".-", color=colour, label=f"{name}, validation")
        psnr.plot(steps, [scores.psnr_db - scores.input_psnr_db for _, _, scores in history], ".-", color=colour)
        lesions.plot(steps, [scores.lesions_kept for _, _, scores in history], ".-", color=colour)
        start += stage.steps
    titles = ("Loss", "Validation PSNR gain (dB, -160..240 HU)", "Lesion contrast kept")
    for axes, title in zip((losses, psnr, lesions), titles, strict=True):
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
