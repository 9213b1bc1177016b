"""Decode one file's stored values. Each compressed frame must match the header before memory is set aside for it.

Compressed frames go through imagecodecs, which releases the GIL: pydicom's plugins would stall the computing.
"""

import io
from typing import NamedTuple

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames

from ldctkit.core.errors import LdctkitError
from ldctkit.core.stack import FloatArray
from ldctkit.io.dicom.header import FrameHeader, ImageFile, PixelFormat
from ldctkit.io.dicom.parsing import UNDEFINED_LENGTH
from ldctkit.io.padding import find_padding

StoredArray = NDArray[np.integer]
_COMPRESSED_SYNTAXES = (
    uid.RLETransferSyntaxes + uid.JPEGTransferSyntaxes + uid.JPEGLSTransferSyntaxes + uid.JPEG2000TransferSyntaxes
)
_JPEG_END = b"\xff\xd9"


class Decoded(NamedTuple):
    dataset: Dataset
    """Without its pixel data."""
    stored: StoredArray
    """(frames, rows, columns), in this machine's byte order."""
    packed_padding: list[NDArray[np.uint8]]
    """Of each frame, a bit a pixel."""

    @property
    def nbytes(self) -> int:
        return self.stored.nbytes


def stored_type(pixels: PixelFormat) -> np.dtype:
    return np.dtype(f"{'i' if pixels.signed else 'u'}{pixels.bits_allocated // 8}")


def decode(image: ImageFile) -> Decoded:
    dataset = pydicom.dcmread(io.BytesIO(image.location.read()), force=True)
    if "PixelData" not in dataset:
        raise LdctkitError("truncated: the pixel data stop short")
    element = dataset.get_item("PixelData")
    del dataset.PixelData
    dataset.buffer = None  # or the dataset keeps the whole file alive
    shape = (len(image.frames), *image.frames[0].plane.shape)
    syntax = uid.UID(dataset.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
    if syntax in uid.UncompressedTransferSyntaxes:
        if getattr(element, "length", None) == UNDEFINED_LENGTH:
            raise LdctkitError("damaged: its pixel data are compressed and its transfer syntax says they are not")
        dtype = stored_type(image.pixels).newbyteorder("<" if dataset.original_encoding[1] else ">")
        stored = np.frombuffer(element.value, dtype, int(np.prod(shape))).reshape(shape).astype(dtype.newbyteorder("="))
    else:
        stored = _decompress(element.value, syntax, stored_type(image.pixels), shape)
    if unused := image.pixels.bits_allocated - image.pixels.bits_stored:  # may hold overlays, or lack the sign
        stored <<= unused
        stored >>= unused
    declared, masks = image.pixels.padding_value, []
    for values, frame in zip(stored, image.frames, strict=True):
        declared_hu = None if declared is None else declared * frame.slope + frame.intercept
        masks.append(np.packbits(find_padding(to_hu(values, frame), declared_hu), axis=1))
    return Decoded(dataset, stored, masks)


def to_hu(stored: StoredArray, frame: FrameHeader) -> FloatArray:
    hu = stored.astype(np.float32)
    if frame.slope != 1:
        hu *= np.float32(frame.slope)
    hu += np.float32(frame.intercept)
    return hu


def to_stored(hu: FloatArray, frame: FrameHeader, pixels: PixelFormat) -> StoredArray:
    """Round, then clip to the range of BitsStored: past it, values wrap around when read."""
    values = hu - np.float32(frame.intercept)
    if frame.slope != 1:
        values /= np.float32(frame.slope)
    lowest = -(2 ** (pixels.bits_stored - 1)) if pixels.signed else 0
    np.clip(np.rint(values, out=values), lowest, lowest + 2**pixels.bits_stored - 1, out=values)
    return values.astype(stored_type(pixels))


def _decompress(data: bytes, syntax: uid.UID, dtype: np.dtype, shape: tuple[int, int, int]) -> StoredArray:
    if syntax not in _COMPRESSED_SYNTAXES:
        raise LdctkitError(f"its transfer syntax, {syntax.name}, is not supported; export it uncompressed")
    frames = list(generate_frames(data, number_of_frames=shape[0]))
    if len(frames) != shape[0]:
        raise LdctkitError(f"damaged: it claims {shape[0]} frames and holds {len(frames)}")
    stored = np.empty(shape, dtype)
    for frame, target in zip(frames, stored, strict=True):
        if syntax == uid.RLELossless:
            target[:] = np.frombuffer(imagecodecs.dicomrle_decode(frame, dtype), dtype).reshape(shape[1:])
        elif _JPEG_END not in frame[-16:]:  # decoders make up what is missing
            raise LdctkitError("truncated: the compressed pixel data stop short")
        elif syntax in uid.JPEG2000TransferSyntaxes:
            _decode_jpeg_2000(frame, target)
        elif syntax in uid.JPEGLSTransferSyntaxes:  # these two refuse a frame of another size than `out`
            imagecodecs.jpegls_decode(frame, out=target.view(f"u{dtype.itemsize}"))
        else:  # despite its name, also for 12 bits and lossless JPEG
            imagecodecs.jpeg8_decode(frame, out=target.view(f"u{dtype.itemsize}"))
    return stored


def _decode_jpeg_2000(frame: bytes, target: StoredArray) -> None:
    from openjpeg import get_parameters

    claimed = get_parameters(frame)
    if (claimed["rows"], claimed["columns"], claimed["samples_per_pixel"]) != (*target.shape, 1):
        raise LdctkitError("damaged: its compressed image has another size than its header says")
    if int(claimed["precision"]) > 8 * target.itemsize:
        raise LdctkitError("damaged: its compressed image has more bits than its header says")
    np.copyto(target, imagecodecs.jpeg2k_decode(frame), casting="unsafe")
