"""One slice before and after denoising, beside its reference."""

from collections.abc import Mapping
from pathlib import Path

from ldctkit.evaluation.results import CaseResult
from ldctkit.metrics.windows import SOFT_TISSUE

_NIGHT, _PALE = "#0e1622", "#9fb0c5"


def save_before_and_after(result: CaseResult, titles: Mapping[str, str], path: Path) -> None:
    """`titles` are by the role of a scan."""
    from matplotlib.figure import Figure

    scans = result.case.scans
    figure = Figure((5.2 * len(scans), 6), facecolor=_NIGHT, layout="constrained")
    for axes, scan in zip(figure.subplots(1, len(scans)), scans, strict=True):
        scores = result.scores[scan.label]
        caption = f"noise {scores['noise_hu'].mean:.0f} HU"
        if "psnr" in scores:
            caption += f", PSNR {scores['psnr'].mean:.1f} dB ({SOFT_TISSUE})"
        axes.imshow(SOFT_TISSUE.scale(scan.stack.sample(1).hu[0]), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        axes.set_title(titles[scan.role], color="white", fontsize=16)
        axes.set_xlabel(caption, color=_PALE, fontsize=11)
        axes.set(xticks=[], yticks=[])
    figure.savefig(path, dpi=100)
