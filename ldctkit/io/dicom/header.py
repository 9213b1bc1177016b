"""Read from one file's header all that is needed to sort it into a stack, and refuse what cannot be decoded."""

import os
import re
from datetime import date
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Vector
from ldctkit.core.provenance import Provenance, Stamp
from ldctkit.core.stack import matrix_problem
from ldctkit.io.dicom.parsing import (
    CT_CLASSES,
    ENHANCED_CLASSES,
    SEQUENCE_END,
    UNDEFINED_LENGTH,
    Attributes,
    Parsed,
    parse,
)
from ldctkit.io.dicom.protocol import protocol_of_frame
from ldctkit.io.dicom.suitability import describe_class, frame_problem, image_problem, is_known_class
from ldctkit.io.locations import MAX_FILE_BYTES, Location
from ldctkit.io.series import ScanProtocol, one_line

_NOT_DICOM, _EMPTY = "not a DICOM file", "an empty file"
_GREY = ("MONOCHROME1", "MONOCHROME2")
_TIME = re.compile(r"([0-9]{2})(?::?([0-9]{2})(?::?([0-9]{2}(?:\.[0-9]+)?))?)?")  # old files have colons


class SeriesKey(NamedTuple):
    """Careless anonymisers give different patients one series UID."""

    series_uid: str
    study_uid: str
    patient_id: str


class Plane(NamedTuple):
    frame_of_reference: str
    shape: tuple[int, int]
    spacing_mm: tuple[float, float]
    orientation: tuple[float, float, float, float, float, float]


class PixelFormat(NamedTuple):
    bits_allocated: int
    bits_stored: int
    signed: bool
    padding_value: int | None


class FrameHeader(NamedTuple):
    plane: Plane
    origin_mm: Vector
    protocol: ScanProtocol
    slope: float
    intercept: float
    temporal_index: int
    time_s: float | None
    acquisition_number: int
    source_identity: str | None


class ImageFile(NamedTuple):
    location: Location
    key: SeriesKey
    description: str
    sop_uid: str
    instance_number: int | None
    enhanced: bool
    pixels: PixelFormat
    frames: tuple[FrameHeader, ...]
    provenance: Provenance | None
    patient_name: str


class OtherFile(NamedTuple):
    location: Location
    reason: str
    damaged: bool = False
    """True for what is, or may have been, a CT slice."""
    key: SeriesKey | None = None
    description: str = ""
    stamp: Stamp | None = None

    @property
    def is_dicom(self) -> bool:
        return self.reason not in (_NOT_DICOM, _EMPTY)


class _UnsuitableError(Exception):
    pass


def read_header(location: Location) -> ImageFile | OtherFile:
    key, description, stamp = None, "", None
    try:
        with location.open() as file:
            parsed = parse(file)
            if parsed is None:
                return OtherFile(location, _NOT_DICOM if location.size else _EMPTY)
            image = parsed.image
            patient_id, description = image.free_text("PatientID"), image.free_text("SeriesDescription")
            key = SeriesKey(image.text("SeriesInstanceUID"), image.text("StudyInstanceUID"), patient_id)
            stamp = Stamp.parse(image.text("DerivationDescription"))
            _check_class(parsed)
            if problem := image_problem(image):
                raise _UnsuitableError(problem)
            if parsed.pixel_bytes is None:
                raise LdctkitError("truncated or damaged: it has no pixel data")
            result = _image_file(location, key, description, image)
            _check_pixel_length(file, result, parsed.pixel_offset, parsed.pixel_bytes)
            return result
    except _UnsuitableError as error:
        return OtherFile(location, str(error), False, key, description)
    except Exception as error:  # damaged data makes pydicom raise nearly anything
        cause = "" if isinstance(error, LdctkitError) else "cannot be read: "
        return OtherFile(location, cause + one_line(error), True, key, description, stamp)


def _check_class(parsed: Parsed) -> None:
    """The dataset and the file meta each name the class. Either may be missing, or cut short with the file."""
    own, announced = parsed.image.text("SOPClassUID"), parsed.meta.text("MediaStorageSOPClassUID")
    if own in CT_CLASSES:
        return
    if announced in CT_CLASSES and not (own and is_known_class(own) and parsed.image.text("SeriesInstanceUID")):
        raise LdctkitError("truncated or damaged: its SOP class is missing or garbled")
    if own or parsed.meta.text("TransferSyntaxUID"):
        raise _UnsuitableError(describe_class(own or announced))
    if parsed.has_preamble:
        raise LdctkitError("truncated or damaged: it has no SOP class")
    raise _UnsuitableError(_NOT_DICOM)


def _check_pixel_length(file: BinaryIO, image: ImageFile, offset: int | None, length: int) -> None:
    if length == UNDEFINED_LENGTH:
        file.seek(-len(SEQUENCE_END), os.SEEK_END)
        if file.read() != SEQUENCE_END:  # other attributes may follow the pixels
            file.seek(offset or 0)
            if SEQUENCE_END not in file.read():
                raise LdctkitError("truncated: the pixel data stop short")
        return
    if offset is not None and offset + length > image.location.size:
        raise LdctkitError("truncated: the pixel data stop short")
    rows, columns = image.frames[0].plane.shape
    needed = rows * columns * len(image.frames) * image.pixels.bits_allocated // 8
    if not needed <= length < needed + min(rows, columns):
        raise LdctkitError(f"damaged: it has {length} bytes of pixel data where its header calls for {needed}")


def _image_file(location: Location, key: SeriesKey, description: str, image: Attributes) -> ImageFile:
    enhanced = image.text("SOPClassUID") in ENHANCED_CLASSES
    count = image.integer("NumberOfFrames") if enhanced else max(1, image.integer("NumberOfFrames"))
    shape = image.integer("Rows"), image.integer("Columns")
    if location.size > MAX_FILE_BYTES:
        raise LdctkitError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
    if problem := matrix_problem(*shape, count):
        raise LdctkitError(problem)
    if enhanced:
        shared = image.item("SharedFunctionalGroupsSequence")
        frames = tuple(_frame(image, own, shared) for own in image.items("PerFrameFunctionalGroupsSequence"))
    else:
        frames = (_frame(image),)
    if len(frames) != count:
        raise LdctkitError(f"damaged: it claims {count} frames and describes {len(frames)}")
    sop_uid = image.text("SOPInstanceUID")
    if not sop_uid or not key.series_uid:
        raise LdctkitError(f"it has no {'SeriesInstanceUID' if sop_uid else 'SOPInstanceUID'}")
    return ImageFile(
        location,
        key,
        description,
        sop_uid,
        image.integer("InstanceNumber") if image.numbers("InstanceNumber") else None,
        enhanced,
        _pixel_format(image),
        frames,
        Provenance.parse(image.text("DerivationDescription")),
        image.free_text("PatientName"),
    )


def _pixel_format(image: Attributes) -> PixelFormat:
    allocated, stored = image.integer("BitsAllocated"), image.integer("BitsStored")
    representation = image.number("PixelRepresentation")
    if allocated not in (8, 16) or not 8 <= stored <= allocated or representation not in (0, 1):
        raise LdctkitError(f"its pixels are not CT's ({stored} of {allocated} bits, representation {representation})")
    if image.integer("SamplesPerPixel") != 1 or image.text("PhotometricInterpretation") not in _GREY:
        raise LdctkitError("its SamplesPerPixel or PhotometricInterpretation is missing or malformed")
    if image.integer("HighBit") >= stored:  # readers disagree on which bits then hold the value
        raise LdctkitError(f"its HighBit ({image.integer('HighBit')}) contradicts its BitsStored ({stored})")
    padding = image.values("PixelPaddingValue")[:1]
    value = None
    if padding and isinstance(padding[0], int | bytes):
        # Writers confuse US and SS here, and implicit VR says neither: only the bits count.
        bits = padding[0] % 2**16 if isinstance(padding[0], int) else int.from_bytes(padding[0][:2], "little")
        value = bits - 2**16 if representation and bits >= 2**15 else bits
    return PixelFormat(allocated, stored, representation == 1, value)


def _frame(image: Attributes, own: Attributes | None = None, shared: Attributes | None = None) -> FrameHeader:
    """A frame of Enhanced CT has its own and the shared functional groups. A classic image has all at its top level."""

    def group(keyword: str) -> Attributes:
        return image if own is None or shared is None else own.item(keyword) or shared.item(keyword)

    rescale = group("PixelValueTransformationSequence") or image  # where some converters leave it
    if problem := frame_problem(group("CTImageFrameTypeSequence"), rescale):
        raise _UnsuitableError(problem)
    measures, content = group("PixelMeasuresSequence"), group("FrameContentSequence")
    moment = content.text("AcquisitionDateTime") or content.text("FrameAcquisitionDateTime")
    plane = _plane(
        image.text("FrameOfReferenceUID"),
        (image.integer("Rows"), image.integer("Columns")),
        _required(measures, "PixelSpacing", 2),
        _required(group("PlaneOrientationSequence"), "ImageOrientationPatient", 6),
    )
    return FrameHeader(
        plane,
        _required(group("PlanePositionSequence"), "ImagePositionPatient", 3),
        protocol_of_frame(image, group),
        *_rescale(rescale),
        content.integer("TemporalPositionIdentifier") or content.integer("TemporalPositionIndex"),
        _seconds(content.text("AcquisitionDate") or moment[:8], content.text("AcquisitionTime") or moment[8:]),
        content.integer("AcquisitionNumber") or content.integer("FrameAcquisitionNumber"),
        _source_identity(group("DerivationImageSequence")),
    )


@lru_cache(maxsize=256)
def _plane(frame_of_reference: str, shape: tuple[int, int], spacing_mm: Any, orientation: Any) -> Plane:
    if not all(0.001 <= step <= 1000 for step in spacing_mm):
        raise LdctkitError(f"its PixelSpacing of {spacing_mm[0]:g} x {spacing_mm[1]:g} mm is impossible")
    row, column = orientation[:3], orientation[3:]
    for first, second, expected in ((row, row, 1), (column, column, 1), (row, column, 0)):
        if not abs(sum(a * b for a, b in zip(first, second, strict=True)) - expected) < 0.05:
            raise LdctkitError("its ImageOrientationPatient is not two perpendicular unit vectors")
    return Plane(frame_of_reference, shape, spacing_mm, orientation)


def _rescale(attributes: Attributes) -> tuple[float, float]:
    (slope,), (intercept,) = _required(attributes, "RescaleSlope", 1), _required(attributes, "RescaleIntercept", 1)
    if not (1e-3 <= abs(slope) <= 1e3 and abs(intercept) <= 1e5):
        raise LdctkitError(f"its rescale (slope {slope:g}, intercept {intercept:g}) cannot give HU")
    return slope, intercept


def _required(attributes: Attributes, keyword: str, count: int) -> Any:
    numbers = attributes.numbers(keyword)
    if len(numbers) != count or max(map(abs, numbers)) > 1e9:
        raise LdctkitError(f"its {keyword} is missing or malformed")
    return numbers


def _source_identity(attributes: Attributes) -> str | None:
    sources = attributes.items("SourceImageSequence")
    if len(sources) != 1 or sources[0].text("ReferencedSOPClassUID") not in CT_CLASSES:  # scanners cite raw data here
        return None
    return frame_identity(sources[0].text("ReferencedSOPInstanceUID"), sources[0].integer("ReferencedFrameNumber"))


def frame_identity(sop_uid: str, frame_number: int) -> str:
    """Frames count from 1; 0 stands for a single-frame image."""
    return f"{sop_uid}#{frame_number}" if frame_number else sop_uid


def _seconds(day: str, time: str) -> float | None:
    clock = _TIME.match(time)
    if clock is None:
        return None
    hours, minutes, seconds = clock.groups("0")
    return _day_number(day) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds)


@lru_cache
def _day_number(day: str) -> int:
    try:
        return date.fromisoformat(day).toordinal()
    except ValueError:
        return 0
