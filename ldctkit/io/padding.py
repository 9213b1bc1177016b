"""Find the pixels outside the reconstructed field of view, whatever the header says of them."""

from collections.abc import Sequence

import numpy as np

from ldctkit.core.stack import AIR_HU, BoolArray, Chunk, FloatArray

FAR_BELOW_AIR_HU = -1400.0  # noise in air reaches -1300 with sharp kernels; the mildest marker in use is -1500
_MIN_SURROUND_PIXELS = 16  # fewer can be equal by chance
_CORNERS = ((0, 1), (-1, -2))  # an edge's index, and that of the line beside it


def find_padding(hu: FloatArray, declared_hu: float | None = None) -> BoolArray:
    """Padding in one slice: values far below air, and a constant surround at or below air, or as declared."""
    padding = hu < FAR_BELOW_AIR_HU
    constant_corners = {
        float(hu[row, column])
        for row, next_row in _CORNERS
        for column, next_column in _CORNERS
        if hu[row, column] == hu[next_row, column] == hu[row, next_column]
    }
    for value in constant_corners:
        if FAR_BELOW_AIR_HU <= value <= AIR_HU + 0.5 or (declared_hu is not None and abs(value - declared_hu) < 0.01):
            constant = hu == value
            # The field of view is convex, so padding reaches the border along both its row and its column.
            # Air that is clipped to the same value is speckled, and does not.
            surround = _runs_from_the_sides(constant) & _runs_from_top_or_bottom(constant)
            if np.count_nonzero(surround) >= _MIN_SURROUND_PIXELS:
                padding |= surround
    return padding


def chunk_from_values(indices: Sequence[int], values: np.ndarray) -> Chunk:
    """A chunk from bare HU, (slices, rows, columns). Values that are not finite count as padding."""
    with np.errstate(over="ignore"):
        hu = values.astype(np.float32, order="C")
    padding = ~np.isfinite(hu)
    for image, mask in zip(hu, padding, strict=True):
        mask |= find_padding(image)
    np.copyto(hu, AIR_HU, where=padding)
    return Chunk(tuple(indices), hu, padding)


def _runs_from_the_sides(mask: BoolArray) -> BoolArray:
    columns = np.arange(mask.shape[1], dtype=np.int16)
    first_gap = mask.argmin(axis=1).astype(np.int16)
    last_gap = columns[-1] - mask[:, ::-1].argmin(axis=1).astype(np.int16)
    first_gap[mask[:, 0] & (first_gap == 0)] = len(columns)  # a row with no gap
    return (columns < first_gap[:, None]) | (columns > last_gap[:, None])


def _runs_from_top_or_bottom(mask: BoolArray) -> BoolArray:
    bits = np.packbits(mask, axis=1)  # eight columns at a time
    runs = np.bitwise_and.accumulate(bits) | np.bitwise_and.accumulate(bits[::-1])[::-1]
    return np.unpackbits(runs.view(np.uint8), axis=1, count=mask.shape[1]).view(np.bool_)
