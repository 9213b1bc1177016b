"""How maps are named and coloured, and the figure of one slice with its maps. It holds no text from the series."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import Chunk, FloatArray
from ldctkit.core.transform import Output
from ldctkit.metrics.windows import SOFT_TISSUE

_REMOVED_HU = 50
_ROOM_AIR_HU = -950.0
_MIN_RATIO = 1.2  # so that a flat map looks flat


class MapName(NamedTuple):
    """The parts of a key of `Output.maps`, such as `stage1_sigma_r_hu` or `sigma_z_mm`."""

    stage: str | None
    quantity: str
    unit: str

    @classmethod
    def parse(cls, key: str) -> "MapName":
        stage, quantity, unit = re.findall(r"(?:stage(\d+)_)?(.+?)(?:_(hu|mm))?$", key)[0]
        return cls(stage or None, quantity, unit.replace("hu", "HU"))

    @property
    def file_stem(self) -> str:
        return f"{self.quantity}_stage{self.stage}" if self.stage else self.quantity

    @property
    def title(self) -> str:
        return self.quantity.replace("sigma", "σ") + (f", stage {self.stage}" if self.stage else "")

    @property
    def colour_map(self) -> str:
        return "magma" if self.unit == "HU" else "viridis"


def colour_range(maps: FloatArray, hu: FloatArray) -> tuple[float, float]:
    """The ends of a logarithmic scale for maps whose last axes are those of `hu`. Air does not stretch it."""
    matter = hu > _ROOM_AIR_HU
    values = maps[..., matter] if matter.any() else maps
    low, high = np.percentile(values[values > 0], [1, 99]).tolist() if values.any() else (1.0, 1.0)
    spare = max(1.0, _MIN_RATIO * low / high) ** 0.5
    return low / spare, high * spare


def draw_maps(path: Path, geometry: Geometry, chunk: Chunk, output: Output, index: int) -> None:
    """Maps that have the same unit share a colour scale."""
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    place, aspect = chunk.indices.index(index), geometry.spacing_mm[0] / geometry.spacing_mm[1]
    hu, result, window = chunk.hu[place], output.hu[place], (SOFT_TISSUE.low_hu, SOFT_TISSUE.high_hu)
    maps = {MapName.parse(key): values[place] for key, values in output.maps.items()}
    rows = 1 + (len(maps) + 2) // 3
    figure = Figure(figsize=(13, 4 * rows), dpi=110, layout="constrained")
    figure.suptitle(f"The widths of the filter in slice {geometry.planes[index] + 1} of {len(geometry.planes_mm)}")
    panels = [figure.add_subplot(rows, 3, 1 + number, xticks=[], yticks=[]) for number in range(3 + len(maps))]
    images = ("Input", hu, window), ("Denoised", result, window), ("Removed", hu - result, (-_REMOVED_HU, _REMOVED_HU))
    for panel, (title, image, (low, high)) in zip(panels, images, strict=False):
        panel.imshow(image, cmap="gray", vmin=low, vmax=high, aspect=aspect)
        panel.set_title(f"{title}, {low:g} to {high:g} HU")
    for panel, (name, values) in zip(panels[3:], maps.items(), strict=True):
        ends = colour_range(np.array([maps[other] for other in maps if other.unit == name.unit]), hu)
        shown = panel.imshow(values.clip(*ends), cmap=name.colour_map, norm=LogNorm(*ends), aspect=aspect)
        panel.set_title(name.title)
        ticks = np.geomspace(*ends, 11)[1::2]
        figure.colorbar(shown, label=name.unit, ticks=ticks, format="%.3g", shrink=0.85).minorticks_off()
    figure.savefig(path)
