"""Decode one file's stored values. Each compressed frame must match the header before memory is set aside for it.

The JPEG family goes through imagecodecs, which releases the GIL: pydicom's plugins would stall the computing.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import get_decoder

from ldctkit.core.errors import LdctkitError
from ldctkit.io.dicom.header import ImageFile, PixelFormat
from ldctkit.io.dicom.parsing import UNDEFINED_LENGTH

StoredArray = NDArray[np.integer]
_JPEG_END = b"\xff\xd9"


@dataclass(frozen=True)
class Decoded:
    dataset: Dataset
    """Without its pixel data."""
    stored: StoredArray
    """(frames, rows, columns), in this machine's byte order."""


def stored_type(pixels: PixelFormat) -> np.dtype:
    return np.dtype(f"{'i' if pixels.signed else 'u'}{pixels.bits_allocated // 8}")


def frame_format(frame: StoredArray, pixels: PixelFormat) -> dict[str, Any]:
    """One frame, as pydicom's codecs want it described."""
    return {
        "rows": frame.shape[0],
        "columns": frame.shape[1],
        "number_of_frames": 1,
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "bits_allocated": pixels.bits_allocated,
        "bits_stored": pixels.bits_stored,
        "pixel_representation": int(pixels.signed),
    }


def decode(image: ImageFile, content: bytes) -> Decoded:
    dataset = pydicom.dcmread(io.BytesIO(content), force=True)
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
        stored = _decompress(element.value, syntax, image.pixels, shape)
    if unused := image.pixels.bits_allocated - image.pixels.bits_stored:  # may hold overlays, or lack the sign
        stored <<= unused
        stored >>= unused
    return Decoded(dataset, stored)


def _decompress(data: bytes, syntax: uid.UID, pixels: PixelFormat, shape: tuple[int, int, int]) -> StoredArray:
    decode_frame = _DECODERS.get(syntax)
    if decode_frame is None:
        raise LdctkitError(f"its transfer syntax, {syntax.name}, is not supported; export it uncompressed")
    frames = list(generate_frames(data, number_of_frames=shape[0]))
    if len(frames) != shape[0]:
        raise LdctkitError(f"damaged: it claims {shape[0]} frames and holds {len(frames)}")
    stored = np.empty(shape, stored_type(pixels))
    for frame, target in zip(frames, stored, strict=True):
        if syntax != uid.RLELossless and _JPEG_END not in frame[-16:]:  # decoders make up what is missing
            raise LdctkitError("truncated: the compressed pixel data stop short")
        decode_frame(frame, pixels, target)
    return stored


def _decode_jpeg_ls(frame: bytes, pixels: PixelFormat, target: StoredArray) -> None:
    from imagecodecs import jpegls_decode  # refuses a frame of another size than `out`

    jpegls_decode(frame, out=target.view(f"u{target.itemsize}"))


def _decode_jpeg(frame: bytes, pixels: PixelFormat, target: StoredArray) -> None:
    from imagecodecs import jpeg8_decode  # despite its name, also for 12 bits and lossless JPEG

    jpeg8_decode(frame, out=target.view(f"u{target.itemsize}"))


def _decode_jpeg_2000(frame: bytes, pixels: PixelFormat, target: StoredArray) -> None:
    from imagecodecs import jpeg2k_decode
    from openjpeg import get_parameters

    claimed = get_parameters(frame)
    if (claimed["rows"], claimed["columns"], claimed["samples_per_pixel"]) != (*target.shape, 1):
        raise LdctkitError("damaged: its compressed image has another size than its header says")
    if int(claimed["precision"]) > pixels.bits_allocated:
        raise LdctkitError("damaged: its compressed image has more bits than its header says")
    np.copyto(target, jpeg2k_decode(frame), casting="unsafe")


def _decode_rle(frame: bytes, pixels: PixelFormat, target: StoredArray) -> None:
    options = frame_format(target, pixels)
    target[:], _ = get_decoder(uid.RLELossless).as_array(encapsulate([frame]), decoding_plugin="pydicom", **options)


_DECODERS: dict[str, Callable[[bytes, PixelFormat, StoredArray], None]] = {
    uid.RLELossless: _decode_rle,
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, _decode_jpeg_ls),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, _decode_jpeg_2000),
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _decode_jpeg),
}
