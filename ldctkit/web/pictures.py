"""Still pictures of slices, turned and scaled as the viewer shows them."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import FloatArray
from ldctkit.metrics.windows import Window
from ldctkit.web.scene import sides

Grey = NDArray[np.uint8]

_ROUND_RANGES_HU = np.outer(10.0 ** np.arange(6), [1, 1.5, 2, 3, 5, 7]).ravel()


def grey(hu: FloatArray, window: Window) -> Grey:
    return np.rint(window.scale(hu) * 255).astype(np.uint8)


def difference_window(difference_hu: FloatArray, hu: FloatArray) -> Window:
    """Three times the difference's own noise in tissue, rounded up. viewer/pixels.js does the same."""
    in_tissue = np.abs(difference_hu[hu > -500])
    noise_hu = 1.4826 * np.median(in_tissue) if in_tissue.size else 0
    range_hu = next((float(end) for end in _ROUND_RANGES_HU if end >= 3 * noise_hu), 3 * float(noise_hu))
    return Window(-range_hu, range_hu)


def picture(pixels: Grey, geometry: Geometry) -> Image.Image:
    """With square pixels, the patient's right on the left, and the front or the head at the top."""
    if sides(geometry.row_direction) in ("LR", "PA"):
        pixels = pixels[:, ::-1]
    if sides(geometry.column_direction) in ("PA", "FH"):
        pixels = pixels[::-1]
    stretch = np.minimum(np.divide(geometry.spacing_mm, min(geometry.spacing_mm)), 8)
    rows, columns = np.rint(pixels.shape[:2] * stretch).astype(int).tolist()
    return Image.fromarray(np.ascontiguousarray(pixels)).resize((columns, rows), Image.Resampling.BILINEAR)


def png_uri(pixels: Grey, geometry: Geometry) -> str:
    picture(pixels, geometry).save(file := io.BytesIO(), "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
