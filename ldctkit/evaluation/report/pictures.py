"""The slices that the report shows, as PNG images."""

import base64
import io
from dataclasses import dataclass

import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.evaluation.cases import Case
from ldctkit.evaluation.results import Evaluation
from ldctkit.evaluation.roi import Roi
from ldctkit.metrics.windows import Window

_DIFFERENCE_LIMITS_HU = (5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 1000)


@dataclass(frozen=True)
class View:
    name: str
    position_mm: float
    images: dict[str, str]
    differences: dict[str, str]
    """The first of the viewer's `before` less each of its `after`."""
    regions: dict[str, Roi]


@dataclass(frozen=True)
class Viewer:
    before: list[str]
    """The labels that can stand left of the slider."""
    after: list[str]
    difference_limit_hu: int
    views: list[View]


def build_viewer(case: Case, evaluation: Evaluation, slices: int) -> Viewer:
    geometry, regions = case.geometry, evaluation.regions
    before = [scan.label for scan in (case.input, case.reference) if scan]
    after = [scan.label for scan in case.tests]
    if not before and len(after) > 1:
        before = [after.pop(0)]
    covered = {name: roi.covers(geometry) for name, roi in regions.items()}
    indices = set(case.noisiest.stack.sample(slices).indices)
    for cover in covered.values():
        if not cover[list(indices)].any():
            indices.add(int(np.flatnonzero(cover)[cover.sum() // 2]))
    hu = {scan.label: scan.stack.read(sorted(indices)).hu for scan in case.scans}
    removed = {label: hu[before[0]] - hu[label] for label in after if before}
    # One scale for all methods, so that their differences can be compared by eye.
    largest_hu = max((np.quantile(np.abs(change), 0.99) for change in removed.values()), default=0)
    limit_hu = next((limit for limit in _DIFFERENCE_LIMITS_HU if limit >= largest_hu), _DIFFERENCE_LIMITS_HU[-1])
    numbers, views = geometry.planes + 1, []
    for place, index in enumerate(sorted(indices)):
        info = geometry.slices[index]
        views.append(
            View(
                f"{numbers[index]}" + (f", frame {info.time_index + 1}" if geometry.time_points > 1 else ""),
                info.position_mm,
                {label: _png(images[place], evaluation.options.scoring_window) for label, images in hu.items()},
                {label: _png(change[place], Window(-limit_hu, limit_hu)) for label, change in removed.items()},
                {name: roi for name, roi in regions.items() if covered[name][index]},
            )
        )
    return Viewer(before, after, limit_hu, views)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _png(hu: FloatArray, window: Window) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.rint(255 * window.scale(hu)).astype(np.uint8)).save(file, "PNG")
    return data_uri(file.getvalue(), "image/png")
