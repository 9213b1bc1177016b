"""PNG with one channel of 16 bits, through Pillow."""

from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ldctkit.core.provenance import Provenance
from ldctkit.io.values import NotCtError
from ldctkit.io.volumes.formats import VolumeHeader

_NOTES_KEY = "Software"


def read_header(path: Path) -> VolumeHeader:
    with Image.open(path, formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:  # pictures are often misnamed
        if image.mode != "I;16":
            raise NotCtError("a picture of 8 bits or in colour, which holds no HU")
        return VolumeHeader(image.size, np.dtype(np.uint16), note=str(image.info.get(_NOTES_KEY, "")))


def read_values(path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
    with Image.open(path, formats=["PNG"]) as image:
        return np.asarray(image)


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    text = PngInfo()
    text.add_text(_NOTES_KEY, str(provenance))
    Image.fromarray(values).save(path, "PNG", pnginfo=text, compress_level=1)
