"""A DICOM series, and its stacks in HU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ldctkit.errors import LdctkitError
from ldctkit.io.dicom.decoding import Decoded, StoredArray, decode
from ldctkit.io.dicom.header import Frame, ImageFile
from ldctkit.io.dicom.stacking import Layout, lay_out
from ldctkit.io.locations import Location
from ldctkit.io.padding import find_padding
from ldctkit.io.series import Series, blaming
from ldctkit.io.stack import AIR_HU, Chunk, FloatArray, Stack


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

    def read(self, indices: Sequence[int]) -> Chunk:
        shape = (len(indices), *self.geometry.shape)
        hu, padding = np.empty(shape, np.float32), np.empty(shape, np.bool_)
        for place, index in enumerate(indices):
            ref = self.refs[index]
            loaded = self._load(ref.image)
            _rescale(loaded.decoded.stored[ref.number], ref.frame, out=hu[place])
            padding[place] = np.unpackbits(loaded.packed_padding[ref.number], axis=1, count=shape[2]).view(np.bool_)
        np.copyto(hu, AIR_HU, where=padding)
        return Chunk(tuple(indices), hu, padding)


class DicomSeries(Series):
    def __init__(self, images: Sequence[ImageFile], copies: dict[str, list[ImageFile]]) -> None:
        """`copies` holds further files with an image's SOP Instance UID. Their pixels are compared when it is read."""
        self.images = tuple(images)
        self.copies = copies
        first = images[0]
        self.uid, self.patient_id, self.description = first.key.series_uid, first.key.patient_id, first.description
        self.source_uid = first.source_series_uid
        self.made_by = first.stamp.kind if first.stamp else None

    @property
    def files(self) -> tuple[Location, ...]:
        return tuple(image.location for image in self.images)

    @cached_property
    def layouts(self) -> tuple[Layout, ...]:
        return lay_out(self.images)

    @property
    def stacks(self) -> tuple[DicomStack, ...]:
        return tuple(DicomStack(layout, self.load) for layout in self.layouts)

    def load(self, image: ImageFile) -> Loaded:
        copies = self.copies.get(image.sop_uid, ())
        if len(image.frames) > 1:
            return _load_multi_frame(image, *copies)
        return _load(image, *copies)


def _load(image: ImageFile, *copies: ImageFile) -> Loaded:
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


_load_multi_frame = lru_cache(maxsize=2)(_load)  # two, for a test series and its reference


def _rescale(stored: StoredArray, frame: Frame, out: FloatArray) -> FloatArray:
    out[:] = stored
    if frame.slope != 1:
        out *= np.float32(frame.slope)
    out += np.float32(frame.intercept)
    return out
