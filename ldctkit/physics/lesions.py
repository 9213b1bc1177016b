"""The shape of an inserted lesion."""

import numpy as np

from ldctkit.core.stack import FloatArray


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
