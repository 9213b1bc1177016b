"""DICOM stacks in HU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.errors import LdctkitError
from ldctkit.core.stack import AIR_HU, Chunk, FloatArray, Stack
from ldctkit.io.dicom.decoding import Decoded, StoredArray, decode, stored_type
from ldctkit.io.dicom.header import Frame, ImageFile, PixelFormat
from ldctkit.io.dicom.stacking import Layout
from ldctkit.io.padding import find_padding
from ldctkit.io.series import blaming
from ldctkit.io.whole_files import remembered


@dataclass(frozen=True)
class Loaded:
    decoded: Decoded
    packed_padding: list[NDArray[np.uint8]]
    """Of each frame, a bit a pixel."""


class DicomStack(Stack):
    def __init__(self, layout: Layout, load: Callable[[ImageFile], Loaded]) -> None:
        self.geometry = layout.geometry
        self.refs = layout.refs
        self._load = load

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        shape = (len(indices), *self.geometry.shape)
        hu, padding = np.empty(shape, np.float32), np.empty(shape, np.bool_)
        for place in reversed(range(len(indices))):  # to meet a thread that reads ahead, rather than wait behind it
            ref = self.refs[indices[place]]
            loaded = self._load(ref.image)
            _rescale(loaded.decoded.stored[ref.number], ref.frame, out=hu[place])
            padding[place] = np.unpackbits(loaded.packed_padding[ref.number], axis=1, count=shape[2]).view(np.bool_)
        np.copyto(hu, AIR_HU, where=padding)
        return Chunk(tuple(indices), hu, padding)


def load(image: ImageFile, copies: Sequence[ImageFile]) -> Loaded:
    """Decode a file, and make sure that those with the same SOP Instance UID are true copies."""
    return remembered(image.location, lambda: _load(image, copies)) if len(image.frames) > 1 else _load(image, copies)


def _load(image: ImageFile, copies: Sequence[ImageFile]) -> Loaded:
    with blaming(image.location):
        decoded = decode(image, image.location.read())
    for copy in copies:
        with blaming(copy.location):
            if copy.frames != image.frames or not np.array_equal(
                decode(copy, copy.location.read()).stored, decoded.stored
            ):
                raise LdctkitError(f"it has the SOP Instance UID of {image.location.name} but is another image")
    hu, declared = np.empty(decoded.stored.shape[1:], np.float32), image.pixels.padding_value
    masks = []
    for stored, frame in zip(decoded.stored, image.frames, strict=True):
        declared_hu = None if declared is None else declared * frame.slope + frame.intercept
        masks.append(np.packbits(find_padding(_rescale(stored, frame, out=hu), declared_hu), axis=1))
    return Loaded(decoded, masks)


def _rescale(stored: StoredArray, frame: Frame, out: FloatArray) -> FloatArray:
    out[:] = stored
    if frame.slope != 1:
        out *= np.float32(frame.slope)
    out += np.float32(frame.intercept)
    return out


def to_stored(hu: FloatArray, frame: Frame, pixels: PixelFormat) -> StoredArray:
    """Round, then clip to the range of BitsStored: past it, values wrap around when read."""
    values = hu - np.float32(frame.intercept)
    if frame.slope != 1:
        values /= np.float32(frame.slope)
    least = -(2 ** (pixels.bits_stored - 1)) if pixels.signed else 0
    np.clip(np.rint(values, out=values), least, least + 2**pixels.bits_stored - 1, out=values)
    return values.astype(stored_type(pixels))
