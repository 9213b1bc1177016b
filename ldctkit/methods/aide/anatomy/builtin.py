"""The shipped classifier of coarse regions. Its recipe is examples/anatomy_classifier."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import AIR_HU, Chunk, FloatArray
from ldctkit.methods.aide.structures import HEAD, OTHER, TRUNK, Description
from ldctkit.methods.learned.storage import arrays_of, load_arrays
from ldctkit.physics.body import body_mask
from ldctkit.weights.container import FileFormat

SHIPPED = Path(__file__).with_name("regions.safetensors")
THUMBNAIL_SIDE, THUMBNAIL_PIXEL_MM = 96, 5.0
CLASSES = (*TRUNK, OTHER)
_FORMAT = FileFormat("region classifier", 1)
_RINGS, _SPOKES, _REACH_MM = 32, 80, 210.0
_WINDOWS_HU = ((-900, -300), (-150, 50), (150, 650))  # air from tissue, fat from muscle, bone from the rest
_SKULL_MM, _SKULL_HU, _SKULL_SHARE = (35.0, 115.0), 250.0, 0.85
_BRAIN_HU = (5.0, 70.0)


def thumbnail(hu: FloatArray, spacing_mm: tuple[float, float]) -> FloatArray:
    """The patient without the table, centred, in pixels so coarse that noise and kernel hardly show."""
    rows, columns = (
        int(np.clip(round(count * step / THUMBNAIL_PIXEL_MM), 1, 4 * THUMBNAIL_SIDE))
        for count, step in zip(hu.shape, spacing_mm, strict=True)
    )
    small = np.asarray(Image.fromarray(hu).resize((columns, rows), Image.Resampling.BOX))
    body = body_mask(small)
    top, left = np.argwhere(body).mean(axis=0).round().astype(int) if body.any() else (0, 0)
    alone = np.where(ndimage.binary_dilation(body), small, np.float32(AIR_HU))
    padded = np.pad(alone, THUMBNAIL_SIDE // 2, constant_values=AIR_HU)
    return padded[top : top + THUMBNAIL_SIDE, left : left + THUMBNAIL_SIDE]


class RegionClassifier(nn.Module):
    """Convolves in polar coordinates and pools over the angle, so it does not matter how the patient lies."""

    def __init__(self) -> None:
        super().__init__()
        radii = torch.linspace(0, _REACH_MM / (THUMBNAIL_SIDE * THUMBNAIL_PIXEL_MM / 2), _RINGS)
        angles = torch.arange(_SPOKES) * (2 * torch.pi / _SPOKES)
        self.polar_grid = radii[:, None, None] * torch.stack([angles.cos(), angles.sin()], dim=-1)
        self.stages = nn.Sequential(_stage(3, 16), _stage(16, 32), _stage(32, 48), _stage(48, 64))
        self.head = nn.Linear(2 * 64 * _RINGS // 2 ** len(self.stages), len(CLASSES))

    def forward(self, thumbnails: Tensor) -> Tensor:
        """From (slices, rows, columns) in HU to the logits of `CLASSES`."""
        polar = self._polar(thumbnails)
        tissues = torch.stack([((polar - low) / (high - low)).clamp(0, 1) for low, high in _WINDOWS_HU], dim=-1)
        features = self.stages(tissues.permute(0, 3, 1, 2)).flatten(1, 2)
        return self.head(torch.cat([features.mean(dim=-1), features.amax(dim=-1)], dim=1))

    @torch.inference_mode()
    def describe(self, chunk: Chunk, geometry: Geometry) -> list[Description]:
        thumbnails = torch.from_numpy(np.stack([thumbnail(hu, geometry.spacing_mm) for hu in chunk.hu]))
        # Strides leave the network a little sensitive to turns; the mean over turns and mirrors is not.
        views = [view.rot90(turns, (1, 2)) for view in (thumbnails, thumbnails.mT) for turns in range(4)]
        logits = self(torch.cat(views)).unflatten(0, (len(views), -1)).mean(dim=0)
        descriptions: list[Description] = []
        for row, polar in zip(logits.softmax(dim=1).tolist(), self._polar(thumbnails), strict=True):
            shares = dict(zip(CLASSES, row, strict=True)) | {HEAD: 0.0}
            if _is_brain_in_skull(polar):
                shares[HEAD], shares[OTHER] = shares[OTHER], 0.0
            descriptions.append(shares)
        return descriptions

    def _polar(self, thumbnails: Tensor) -> Tensor:
        grid = self.polar_grid.expand(len(thumbnails), -1, -1, -1)
        return functional.grid_sample(thumbnails[:, None], grid, align_corners=False)[:, 0]

    def save(self, path: Path, notes: Mapping[str, Any]) -> None:
        _FORMAT.save(path, notes, arrays_of(self))

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "RegionClassifier":
        classifier = cls()
        load_arrays(classifier, _FORMAT.load(path).arrays)
        return classifier.eval()


def _is_brain_in_skull(polar: Tensor) -> bool:
    """By rule, as one head is too few to learn from: soft tissue in the middle, and bone nearly all around it."""
    inner, outer = (round(mm / _REACH_MM * (_RINGS - 1)) for mm in _SKULL_MM)
    enclosed = (polar[inner : outer + 1].amax(dim=0) > _SKULL_HU).float().mean()
    return bool(enclosed >= _SKULL_SHARE and _BRAIN_HU[0] < polar[:inner].median() < _BRAIN_HU[1])


def _stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.CircularPad2d((2, 2, 0, 0)),
        nn.Conv2d(inputs, outputs, (3, 5), stride=2, padding=(1, 0), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )
