"""Decode one file's stored values. Each compressed frame must match the header before memory is set aside for it.

Compressed frames go through imagecodecs, which releases the GIL: pydicom's plugins would stall the computing.
"""

import io
from collections.abc import Collection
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
_JPEG_FRAME_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
_PHILIPS_UNCOMPRESSED = "1.3.46.670589.33.1.4.1"  # Explicit VR Little Endian under a private name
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


def decode(image: ImageFile, fills_hu: Collection[float] = ()) -> Decoded:
    dataset = pydicom.dcmread(io.BytesIO(image.location.read()), force=True)
    if "PixelData" not in dataset:
        raise LdctkitError("truncated: the pixel data stop short")
    element = dataset.get_item("PixelData")
    del dataset.PixelData
    dataset.buffer = None  # or the dataset keeps the whole file alive
    shape = (len(image.frames), *image.frames[0].plane.shape)
    syntax = uid.UID(dataset.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
    if syntax == _PHILIPS_UNCOMPRESSED or syntax in uid.UncompressedTransferSyntaxes:
        if getattr(element, "length", None) == UNDEFINED_LENGTH:
            raise LdctkitError("damaged: its pixel data are compressed and its transfer syntax says they are not")
        dtype = stored_type(image.pixels).newbyteorder("<" if dataset.original_encoding[1] else ">")
        stored = np.frombuffer(element.value, dtype, int(np.prod(shape))).reshape(shape).astype(dtype.newbyteorder("="))
        _check_excess(element.value[stored.nbytes :], stored)
    else:
        stored = _decompress(element.value, syntax, stored_type(image.pixels), shape)
    if image.pixels.bits_stored < image.pixels.bits_allocated:
        _take_out_overlays(dataset, stored, image.pixels.bits_stored)
        _keep_bits(stored, image.pixels.bits_stored)
    masks = []
    for values, frame in zip(stored, image.frames, strict=True):
        low, high = image.pixels.padding_range or (None, None)
        padding = find_padding(
            to_hu(values, frame), None if low is None else low * frame.slope + frame.intercept, fills_hu
        )
        if low != high:
            padding |= (values >= low) & (values <= high)
        masks.append(np.packbits(padding, axis=1))
    return Decoded(dataset, stored, masks)


def to_hu(stored: StoredArray, frame: FrameHeader) -> FloatArray:
    hu = stored.astype(np.float32)
    if frame.slope != 1:
        hu *= np.float32(frame.slope)
    hu += np.float32(frame.intercept)
    return hu


def to_stored(hu: FloatArray, source: StoredArray, frame: FrameHeader, pixels: PixelFormat) -> StoredArray:
    """Round, then clip to the range of BitsStored: past it, values wrap around when read."""
    values = hu - np.float32(frame.intercept)
    if frame.slope != 1:
        values /= np.float32(frame.slope)
    lowest = -(2 ** (pixels.bits_stored - 1)) if pixels.signed else 0
    highest = min(lowest + 2**pixels.bits_stored - 1, 2**30)  # which a float32 holds exactly
    stored = np.clip(np.rint(values, out=values), lowest, highest, out=values).astype(source.dtype)
    if pixels.padding_range:  # a real pixel must not become padding, so it stops short on the side that it came from
        low, high = pixels.padding_range
        if (landed := (stored >= low) & (stored <= high)).any():
            old = source[landed].astype(np.int64)
            stored[landed] = np.where(old < low, low - 1, np.where(old > high, high + 1, old))
    return stored


def _check_excess(excess: bytes, stored: StoredArray) -> None:
    """Writers leave bytes after the last pixel. Whole rows or columns of them mean that the matrix is wrong."""
    if any(len(excess) % (side * stored.itemsize) == 0 for side in stored.shape[1:]) and len(set(excess)) > 2:
        raise LdctkitError("damaged: it has more rows or columns of pixels than its header says")


def _take_out_overlays(dataset: Dataset, stored: StoredArray, bits_stored: int) -> None:
    """An overlay in the pixels' unused bits, which the standard has retired, gets an attribute of its own."""
    for group in range(0x6000, 0x6020, 2):
        if (group, 0x0102) in dataset and (group, 0x3000) not in dataset:
            position = dataset[group, 0x0102].value or 0
            if bits_stored <= position < 8 * stored.itemsize:
                packed = np.packbits(stored >> position & 1, axis=None, bitorder="little").tobytes()
                dataset.add_new((group, 0x3000), "OW", packed + bytes(len(packed) % 2))
                dataset.add_new((group, 0x0100), "US", 1)  # OverlayBitsAllocated
                dataset.add_new((group, 0x0102), "US", 0)  # OverlayBitPosition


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
        else:
            _decode_jpeg(frame, syntax, target)
    return stored


def _decode_jpeg(frame: bytes, syntax: uid.UID, target: StoredArray) -> None:
    """Both decoders refuse a frame of another size than `out`. `jpeg8_decode` also takes 12 bits and lossless JPEG."""
    start = 2
    while frame[start + 1] not in _JPEG_FRAME_MARKERS:
        start += 1 if frame[start + 1] == 0xFF else 2 + int.from_bytes(frame[start + 2 : start + 4], "big")
    precision, is_jpeg_ls = frame[start + 4], syntax in uid.JPEGLSTransferSyntaxes
    if precision > 8 * target.itemsize:
        raise LdctkitError("damaged: its compressed image has more bits than its header says")
    values = np.empty(target.shape, np.uint8 if precision <= 8 else np.uint16)
    (imagecodecs.jpegls_decode if is_jpeg_ls else imagecodecs.jpeg8_decode)(frame, out=values)
    np.copyto(target, values, casting="unsafe")
    if is_jpeg_ls:
        _keep_bits(target, precision)


def _keep_bits(stored: StoredArray, bits: int) -> None:
    """Clear the higher bits, or for a signed type fill them with the sign."""
    if unused := 8 * stored.itemsize - bits:
        stored <<= unused
        stored >>= unused


def _decode_jpeg_2000(frame: bytes, target: StoredArray) -> None:
    from openjpeg import get_parameters

    claimed = get_parameters(frame)
    if (claimed["rows"], claimed["columns"], claimed["samples_per_pixel"]) != (*target.shape, 1):
        raise LdctkitError("damaged: its compressed image has another size than its header says")
    if int(claimed["precision"]) > 8 * target.itemsize:
        raise LdctkitError("damaged: its compressed image has more bits than its header says")
    np.copyto(target, imagecodecs.jpeg2k_decode(frame), casting="unsafe")
    _keep_bits(target, int(claimed["precision"]))  # encoders mistake the sign, and the DICOM header decides
