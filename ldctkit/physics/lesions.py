"""Lesions to insert: the tasks that a user can set, their shapes, and a stack that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from ldctkit.core.errors import UsageError
from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import Chunk, FloatArray, Stack

Tissue = Literal["soft", "lung"]

SCANNER_BLUR_MM = 0.4
"""The standard deviation of the Gaussian that stands for a scanner's blur within the slice."""
_MIN_DIAMETER_MM, _MAX_DIAMETER_MM, _MAX_CONTRAST_HU = 0.5, 20.0, 3000.0
_MAX_TASKS = 24
_ASSUMED_THICKNESS_MM = 1.0  # of a lone slice that gives none
_SAMPLES_A_RADIUS = 24


@dataclass(frozen=True)
class Task:
    """To detect a sphere of known size and contrast, at a known place in this tissue."""

    name: str
    diameter_mm: float
    contrast_hu: float
    """Of the sphere itself. A slice shows less where the sphere does not fill it."""
    tissue: Tissue = "soft"

    @classmethod
    def of(cls, diameter_mm: float, contrast_hu: float, tissue: Tissue = "soft") -> "Task":
        """A task that is named by its size and contrast."""
        name = f"{diameter_mm:g} mm, {contrast_hu:+g} HU" + (" in lung" if tissue == "lung" else "")
        return cls(name, diameter_mm, contrast_hu, tissue)

    @property
    def label(self) -> str:
        """Its name, with the size and contrast where the name does not give them."""
        plain = Task.of(self.diameter_mm, self.contrast_hu).name
        return self.name if self.name.startswith(plain) else f"{self.name} ({plain})"


PRESETS = {
    "liver": Task("liver", 6.0, -25.0),
    "brain": Task("brain", 8.0, -8.0),
    "lung-nodule": Task("lung-nodule", 5.0, 200.0, "lung"),
    "stone": Task("stone", 2.0, 300.0),
}
LESION_HELP = (
    f"A sphere to detect: {', '.join(PRESETS)}, or its mm and HU, such as 5,-20 or 4,200,lung. May be repeated."
)


def parse_tasks(lesions: Any) -> tuple[Task, ...]:
    """One or several of: a `Task`, a preset's name, or a diameter and a contrast as a tuple or as text."""
    is_one = isinstance(lesions, str | Task) or any(isinstance(part, int | float) for part in lesions)
    tasks = tuple(dict.fromkeys(map(_parse_task, [lesions] if is_one else lesions)))
    if len(tasks) > _MAX_TASKS:
        raise UsageError(f"`lesion` was given {len(tasks)} times, and at most {_MAX_TASKS} are tested at once")
    return tasks


def _parse_task(given: Any) -> Task:
    if isinstance(given, Task):
        return given
    text = ",".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    text = text.strip().lower().replace("−", "-")
    if preset := PRESETS.get(text.replace(" ", "-").replace("_", "-")):
        return preset
    parts = [part.strip() for part in text.split(",")]
    tissue: Tissue = "lung" if parts[-1] == "lung" else "soft"
    try:
        diameter_mm, contrast_hu = map(float, parts[:-1] if parts[-1] == tissue else parts)
    except ValueError:
        raise UsageError(f"`lesion` takes {', '.join(PRESETS)}, or mm and HU such as 5,-20; not {given!r}") from None
    if not (_MIN_DIAMETER_MM <= diameter_mm <= _MAX_DIAMETER_MM and 1 <= abs(contrast_hu) <= _MAX_CONTRAST_HU):
        sizes = f"{_MIN_DIAMETER_MM:g} to {_MAX_DIAMETER_MM:g} mm, then 1 to {_MAX_CONTRAST_HU:g} HU of either sign"
        raise UsageError(f"`lesion` takes {sizes}; not {given!r}")
    return Task.of(diameter_mm, contrast_hu, tissue)


@dataclass(frozen=True)
class Lesion:
    """A task's sphere, centred on one pixel of the slice with this index."""

    task: Task
    index: int
    row: int
    column: int


class StackWithLesions(Stack):
    """Adds the lesions as slices are read. They show at every time point."""

    def __init__(self, source: Stack, lesions: Sequence[Lesion]) -> None:
        self.source, self.lesions, self.geometry = source, lesions, source.geometry

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        chunk, geometry = self.source.read(indices), self.geometry
        hu = chunk.hu.copy()
        for image, index in zip(hu, indices, strict=True):
            thickness_mm = slice_thickness_mm(geometry, index)
            for lesion in self.lesions:
                diameter_mm = lesion.task.diameter_mm
                offset_mm = geometry.slices[index].position_mm - geometry.slices[lesion.index].position_mm
                if abs(offset_mm) < (diameter_mm + thickness_mm) / 2:
                    radius_mm = diameter_mm / 2 + 4 * SCANNER_BLUR_MM
                    sphere = sphere_in_slice(diameter_mm, offset_mm, thickness_mm, geometry.spacing_mm, radius_mm)
                    centre = np.add((lesion.row, lesion.column), geometry.offset_px(index, lesion.index))
                    _add_around(image, centre.tolist(), lesion.task.contrast_hu * sphere)
        return Chunk(indices, np.where(chunk.padding, chunk.hu, hu), chunk.padding)


def _add_around(image: FloatArray, centre: list[int], patch: FloatArray) -> None:
    top, left = centre[0] - patch.shape[0] // 2, centre[1] - patch.shape[1] // 2
    patch = patch[max(0, -top) :, max(0, -left) :]
    region = image[max(0, top) :, max(0, left) :][: patch.shape[0], : patch.shape[1]]
    region += patch[: region.shape[0], : region.shape[1]]


def slice_thickness_mm(geometry: Geometry, index: int) -> float:
    """The thickness through which a lesion is seen."""
    return geometry.thickness_mm(index) or _ASSUMED_THICKNESS_MM


@lru_cache(maxsize=256)
def sphere_in_slice(
    diameter_mm: float,
    offset_mm: float,
    thickness_mm: float,
    spacing_mm: tuple[float, float],
    radius_mm: float,
    blur_mm: float = SCANNER_BLUR_MM,
) -> FloatArray:
    """The share of each voxel that a sphere fills, blurred within the slice. Do not change the result: it is shared.

    The slice's middle lies `offset_mm` from the sphere's. The image has the sphere on its middle pixel, and reaches
    `radius_mm` to each side.
    """
    from scipy.special import ndtr

    points_mm = (np.arange(2 * _SAMPLES_A_RADIUS) + 0.5) * diameter_mm / (2 * _SAMPLES_A_RADIUS) - diameter_mm / 2
    height_mm = np.sqrt(np.maximum(diameter_mm**2 / 4 - points_mm[:, None] ** 2 - points_mm**2, 0))
    chord_mm = np.minimum(height_mm, offset_mm + thickness_mm / 2) + np.minimum(height_mm, thickness_mm / 2 - offset_mm)
    weights = []  # for rows, then columns: how much of each blurred point falls into each pixel
    point_mm = diameter_mm / (2 * _SAMPLES_A_RADIUS)
    for pixel_mm in spacing_mm:
        reach = round(radius_mm / pixel_mm)
        edges_mm = (np.arange(-reach, reach + 2) - 0.5) * pixel_mm
        shares = np.diff(ndtr((edges_mm[:, None] - points_mm) / max(blur_mm, point_mm / 2)), axis=0)
        weights.append(shares * point_mm / pixel_mm)
    return (weights[0] @ (np.maximum(chord_mm, 0) / thickness_mm) @ weights[1].T).astype(np.float32)


def lesion_profile(
    shape: tuple[int, int],
    centre_px: tuple[float, float],
    radii_px: tuple[float, float],
    *,
    angle_rad: float = 0.0,
    edge_px: float = 1.0,
) -> FloatArray:
    """An ellipse that is 1 inside and 0 outside, to be multiplied by a contrast and added to an image.

    The centre is (row, column). At angle 0 the radii lie down the rows and across the columns. The value falls
    linearly over `edge_px`, so the default of 1 is close to the share of each pixel that the ellipse covers.
    """
    rows = np.arange(shape[0], dtype=np.float32)[:, None] - np.float32(centre_px[0])
    columns = np.arange(shape[1], dtype=np.float32) - np.float32(centre_px[1])
    cosine, sine = np.float32(np.cos(angle_rad)), np.float32(np.sin(angle_rad))
    first_px, second_px = np.float32(radii_px[0]), np.float32(radii_px[1])
    first = (rows * cosine + columns * sine) / first_px
    second = (columns * cosine - rows * sine) / second_px
    # To first order, the distance to the outline is (level - 1) over the length of the level's gradient.
    level = np.sqrt(first**2 + second**2)
    slope = np.sqrt((first / first_px) ** 2 + (second / second_px) ** 2)
    reach_px = np.divide(level, slope, out=np.full(shape, min(first_px, second_px)), where=slope > 0)
    return np.clip(0.5 + (1 - level) * reach_px / np.float32(edge_px), 0, 1)
