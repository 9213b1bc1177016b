"""Find the pixels that hold no scan: those outside the field of view, and regions that were filled with a constant."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from ldctkit.core.stack import AIR_HU, BoolArray, Chunk, FloatArray

FAR_BELOW_AIR_HU = -1400.0  # noise in air reaches -1300 with sharp kernels; the mildest marker in use is -1500
_MIN_SURROUND_PIXELS = 16  # fewer can be equal by chance
_CORNERS = ((0, 1), (-1, -2))  # an edge's index, and that of the line beside it
_BLOCK = 8
_MIN_FILLED_SHARE, _MIN_BLOCKS = 0.01, 4
_MAX_FILLS = 2  # more constant regions make a drawing
_MIN_PIECE_PIXELS = 9  # of a fill; noise does not join so many equal ones
_MIN_CUT_HU = 100  # air that a scanner clipped fades into its surroundings, and a fill cuts through them


def find_padding(hu: FloatArray, declared_hu: float | None = None, fills_hu: Collection[float] = ()) -> BoolArray:
    """Padding in one slice. `fills_hu` are the constants that `find_fills` found in other slices of its scan."""
    padding = _find_surround(hu, declared_hu)
    for value in {*fills_hu, *_fills_in(hu, padding)}:
        padding |= _pieces(hu == value)
    return padding


def find_fills(images: Iterable[np.ndarray]) -> tuple[float, ...]:
    """The constants with which masking or defacing has filled regions of these slices."""
    slices = (_as_float32(image) for image in images)
    return tuple(sorted({value for hu in slices for value in _fills_in(hu, _find_surround(hu, None))}))


def _find_surround(hu: FloatArray, declared_hu: float | None) -> BoolArray:
    """Values far below air, and a constant surround at or below air, or as declared."""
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


def chunk_from_values(indices: Sequence[int], values: np.ndarray, fills_hu: Collection[float] = ()) -> Chunk:
    """A chunk from bare HU, (slices, rows, columns). Values that are not finite count as padding."""
    hu = _as_float32(values)
    padding = ~np.isfinite(hu)
    for image, mask in zip(hu, padding, strict=True):
        mask |= find_padding(image, None, fills_hu)
    np.copyto(hu, AIR_HU, where=padding)
    return Chunk(tuple(indices), hu, padding)


def _as_float32(values: np.ndarray) -> FloatArray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, order="C")


def _fills_in(hu: FloatArray, surround: BoolArray) -> list[float]:
    """Constant regions in a slice that is noisy elsewhere. A drawn phantom has none."""
    rows, columns = hu.shape[0] // _BLOCK, hu.shape[1] // _BLOCK
    blocks = hu[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).swapaxes(1, 2)
    first, inside = blocks[..., 0, 0], ~surround[: rows * _BLOCK : _BLOCK, : columns * _BLOCK : _BLOCK]
    flat = inside & (first == blocks[..., -1, -1]) & (first == blocks[..., 0, -1]) & np.isfinite(first)
    needed = max(_MIN_BLOCKS, _MIN_FILLED_SHARE * first.size)
    if np.count_nonzero(flat) < needed:
        return []
    flat[flat] = (blocks[flat] == first[flat][:, None, None]).all(axis=(1, 2))
    values, counts = np.unique(first[flat], return_counts=True)
    with np.errstate(over="ignore", invalid="ignore"):
        slopes = np.sign(np.diff(blocks[inside & ~flat]))
    is_noisy = np.mean(slopes[..., 1:] * slopes[..., :-1] < 0, axis=(1, 2)) > 0.15  # an edge seldom turns back
    if np.count_nonzero(counts >= _MIN_BLOCKS) > _MAX_FILLS or is_noisy.sum() < max(_MIN_BLOCKS, len(is_noisy) / 3):
        return []
    fills = []
    for value, count in zip(values.tolist(), counts, strict=True):
        is_saturated = value > 200 and value == np.nanmax(hu) and count < 0.05 * first.size  # metal, or clipped bone
        if count >= needed and not is_saturated and (value > AIR_HU + 0.5 or _cuts_through(hu, value, surround)):
            fills.append(value)
    return fills


def _cuts_through(hu: FloatArray, value: float, surround: BoolArray) -> bool:
    filled = _pieces(hu == value)
    border = (filled[:, 1:] != filled[:, :-1]) & ~(surround[:, 1:] | surround[:, :-1])
    return bool(border.any() and np.median(np.abs(hu[:, 1:][border] - hu[:, :-1][border])) > _MIN_CUT_HU)


def _pieces(equal: BoolArray) -> BoolArray:
    from scipy.ndimage import label

    labels, _ = label(equal)
    return equal & (np.bincount(labels.ravel()) >= _MIN_PIECE_PIXELS)[labels]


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
