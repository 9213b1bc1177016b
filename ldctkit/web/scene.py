"""What a viewer shows: scans on one grid, and the description of them that the page gets. It names no patient."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.geometry import GAP, Geometry, Vector
from ldctkit.core.stack import BoolArray, FloatArray, Stack
from ldctkit.metrics.windows import PRESETS, SOFT_TISSUE, Window

_MIN_LUNG_SHARE = 0.2  # of the body's cross-section; bowel gas takes less
_MIN_BRAIN_SHARE = 0.35
_COARSE_SIDE = 128


@dataclass(frozen=True)
class Circle:
    """A mark on the image, in pixels. The centre of the top left pixel is 0, 0."""

    label: str
    x: float
    y: float
    radius: float
    indices: Sequence[int] | None = None
    """The slices that show it; by default all."""


@dataclass(frozen=True)
class Scene:
    scans: Mapping[str, Stack]
    """By their labels. Their slices are in one order."""
    start: int | None = None
    """The index of the slice to open on; by default a middle one."""
    pair: tuple[str, str] | None = None
    """The two scans that are compared at first; by default the first two."""
    circles: tuple[Circle, ...] = ()
    window: Window | None = None
    """The one to open in; by default one that suits the anatomy."""

    @property
    def first(self) -> Stack:
        return next(iter(self.scans.values()))

    @property
    def start_index(self) -> int:
        return middle_index(self.first.geometry) if self.start is None else int(self.start)

    def describe(self, held: Sequence[int] | None = None, reformats: bool = False) -> dict[str, Any]:
        """For `Viewer.open` in viewer.js. `held` lists the slices that its source has, if not all."""
        geometry, labels = self.first.geometry, list(self.scans)
        window = self.window or suitable_window(self.first, self.start_index)
        return {
            "labels": [label.encode(errors="replace").decode() for label in labels],
            "pair": [labels.index(label) for label in self.pair] if self.pair else [0, min(1, len(labels) - 1)],
            "shape": geometry.shape,
            "spacing_mm": geometry.spacing_mm,
            "sides": [sides(axis) for axis in (geometry.row_direction, geometry.column_direction, geometry.normal)],
            "sides_known": geometry.in_patient,
            "positions_mm": geometry.planes_mm.tolist(),
            "positions_known": geometry.positions_known,
            "grid": geometry.grid.tolist(),
            "instance_numbers": [info.instance_number for info in geometry.slices],
            "held": None if held is None else [int(index) for index in held],
            "reformats": _reformat_layout(geometry) if reformats and can_reformat(geometry) else None,
            "start": self.start_index,
            "window": [window.low_hu + window.range_hu / 2, window.range_hu],
            "circles": [asdict(circle) | {"indices": _listed(circle.indices)} for circle in self.circles],
        }

    def describe_blinded(self) -> dict[str, Any]:
        """Without the table positions and the numbers by which the series could be looked up."""
        geometry = self.first.geometry
        return self.describe() | {
            "positions_known": False,
            "positions_mm": list(range(len(geometry.planes_mm))),
            "instance_numbers": [],
        }


def slice_name(geometry: Geometry, index: int) -> str:
    """Slices count from 1 at the lowest position, as in the viewer."""
    info = geometry.slices[index]
    name = f"slice {geometry.planes[index] + 1}"
    if geometry.time_points > 1:
        name += f", time point {info.time_index + 1}"
    return name if info.instance_number is None else f"{name} (InstanceNumber {info.instance_number})"


def middle_index(geometry: Geometry) -> int:
    """The earliest image of the middle position."""
    images = geometry.grid[:, len(geometry.planes_mm) // 2]
    return int(images[images != GAP][0])


def sides(direction: Vector) -> str:
    """The sides of the patient from which and to which it runs."""
    axis = int(np.abs(direction).argmax())
    return ("RL", "AP", "FH")[axis][:: 1 if direction[axis] > 0 else -1]


def can_reformat(geometry: Geometry) -> bool:
    return geometry.positions_known and len(geometry.planes_mm) >= 3


def plane_shifts(geometry: Geometry) -> NDArray[np.intp]:
    """(planes, 2): by how many columns and rows each plane lies off the middle one, as under a tilted gantry."""
    origins_mm = np.empty((len(geometry.planes_mm), 3))
    origins_mm[geometry.planes] = [info.origin_mm for info in geometry.slices]
    axes = np.transpose([geometry.row_direction, geometry.column_direction])
    shifts_mm = (origins_mm - origins_mm[len(origins_mm) // 2]) @ axes
    return np.rint(shifts_mm / geometry.spacing_mm[::-1]).astype(np.intp)


def suitable_window(stack: Stack, index: int) -> Window:
    """For lung if this slice has much of it, for brain if a skull holds most of a slice, and else for soft tissue."""
    images = [_coarse(hu) for hu in stack.read(sorted({index, *stack.sample_indices(3)}, key=index.__ne__)).hu]
    tissue = images[0] > -500
    lung = _enclosed(tissue) & ~tissue & (images[0] > -950)
    if lung.sum() > _MIN_LUNG_SHARE * (lung.sum() + tissue.sum()):
        return PRESETS["lung"]
    for hu in images:
        brain = _enclosed(hu > 400) & (hu > 0) & (hu < 60)
        if brain.sum() > _MIN_BRAIN_SHARE * (hu > -500).sum():
            return PRESETS["brain"]
    return SOFT_TISSUE


def _reformat_layout(geometry: Geometry) -> dict[str, Any]:
    thickness_mm = np.empty(len(geometry.planes_mm))
    thickness_mm[geometry.planes] = [geometry.thickness_mm(index) for index in range(len(geometry.slices))]
    return {"shifts": plane_shifts(geometry).tolist(), "thickness_mm": thickness_mm.tolist()}


def _listed(indices: Sequence[int] | None) -> list[int] | None:
    return None if indices is None else [int(index) for index in indices]


def _coarse(hu: FloatArray) -> FloatArray:
    factor = max(1, min(hu.shape) // _COARSE_SIDE)
    rows, columns = (side // factor for side in hu.shape)
    return hu[: rows * factor, : columns * factor].reshape(rows, factor, columns, factor).mean(axis=(1, 3))


def _enclosed(wall: BoolArray) -> BoolArray:
    """The pixels that have some of the wall above, below, left and right of them."""
    inside = np.ones_like(wall)
    for axis in (0, 1):
        inside &= np.logical_or.accumulate(wall, axis)
        inside &= np.flip(np.logical_or.accumulate(np.flip(wall, axis), axis), axis)
    return inside
