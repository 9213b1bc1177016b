"""One slice with its maps. The figure holds no text from the series."""

from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ldctkit.core.stack import BoolArray, FloatArray
from ldctkit.metrics.windows import SOFT_TISSUE
from ldctkit.tuning.colours import AXES, COLOUR_MAPS, UNITS, colour_range

_REMOVED_HU = 50


def draw_maps(
    path: Path, title: str, aspect: float, hu: FloatArray, padding: BoolArray, result: FloatArray, maps: FloatArray
) -> None:
    """All stages share a colour scale, and σ_x shares it with σ_y."""
    figure = Figure(figsize=(12, 4.1 * (len(maps) + 1) + 1), dpi=110, layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(len(maps) + 1, 3, subplot_kw={"xticks": [], "yticks": []})
    window = SOFT_TISSUE.low_hu, SOFT_TISSUE.high_hu
    images = {
        "Input": (hu, window),
        "Denoised": (result, window),
        "Removed": (hu - result, (-_REMOVED_HU, _REMOVED_HU)),
    }
    for panel, (name, (image, (low, high))) in zip(panels[0], images.items(), strict=True):
        panel.imshow(image, cmap="gray", vmin=low, vmax=high, aspect=aspect)
        panel.set_title(f"{name}, {low:g} to {high:g} HU")
    for shared in ([0], [1, 2]):
        ends = colour_range(maps[:, shared], hu, padding)
        scale = LogNorm(*ends)
        for axis in shared:
            for stage, panel in enumerate(panels[1:, axis]):
                shown = panel.imshow(maps[stage, axis], cmap=COLOUR_MAPS[axis], norm=scale, aspect=aspect)
                panel.set_title(rf"$\sigma_{AXES[axis]}$, stage {stage + 1}")
        bar = figure.colorbar(
            shown, ax=panels[1:, shared], location="bottom", aspect=20 * len(shared), pad=0.02, label=UNITS[shared[0]]
        )
        ticks = [float(f"{value:.2g}") for value in np.geomspace(*ends, 11)[1::2]]
        bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
        bar.minorticks_off()
    figure.savefig(path)
