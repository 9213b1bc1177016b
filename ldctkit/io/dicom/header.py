"""Read from one file's header all that is needed to sort it into a stack, and refuse what cannot be decoded."""

import os
import re
from datetime import date
from functools import lru_cache
from typing import BinaryIO, Literal, NamedTuple

import numpy as np
from pydicom import uid

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance, Stamp
from ldctkit.core.stack import matrix_problem
from ldctkit.io.dicom.parsing import (
    CT_CLASSES,
    ELSCINT_COMPRESSION,
    ENHANCED_CLASSES,
    SEQUENCE_END,
    UNDEFINED_LENGTH,
    Attributes,
    Parsed,
    parse,
)
from ldctkit.io.dicom.protocol import protocol_of_frame
from ldctkit.io.dicom.suitability import describe_class, frame_problem, image_problem, is_known_class
from ldctkit.io.locations import MAX_FILE_BYTES, Location, folder_address
from ldctkit.io.other_files import describe_other
from ldctkit.io.series import ScanProtocol, one_line
from ldctkit.io.values import NotCtError

_ELSCINT = "its pixels are in Philips' private compression (Elscint); export the series uncompressed, or with JPEG"
_GREY = ("MONOCHROME1", "MONOCHROME2")
_TIME = re.compile(r"([0-9]{2})(?::?([0-9]{2})(?::?([0-9]{2}(?:\.[0-9]+)?))?)?")  # old files have colons


class SeriesKey(NamedTuple):
    """Careless anonymisers give different patients one series UID."""

    series_uid: str
    study_uid: str
    patient_id: str
    place: str = ""
    """Tells series apart where their UIDs cannot: the folder, and what the headers say of the series."""


class Plane(NamedTuple):
    frame_of_reference: str
    shape: tuple[int, int]
    spacing_mm: tuple[float, ...]
    """This and the orientation are empty where the header lacks them."""
    orientation: tuple[float, ...]


class PixelFormat(NamedTuple):
    bits_allocated: int
    bits_stored: int
    signed: bool
    padding_range: tuple[int, int] | None
    """The lowest and the highest stored value that the header calls padding."""


class FrameHeader(NamedTuple):
    plane: Plane
    origin_mm: tuple[float, ...]
    """Empty where the header lacks it."""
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
    sop_class: str
    sop_uid: str
    identity: str
    """The SOP Instance UID, or a stand-in where that is missing or repeated."""
    instance_number: int | None
    is_original: bool
    rescale: Literal["HU", "unspecified", "missing"]
    pixels: PixelFormat
    frames: tuple[FrameHeader, ...]
    provenance: Provenance | None

    @property
    def enhanced(self) -> bool:
        return self.sop_class in ENHANCED_CLASSES

    @property
    def has_position(self) -> bool:
        return all(frame.origin_mm and frame.plane.orientation for frame in self.frames)


class OtherFile(NamedTuple):
    location: Location
    reason: str
    damaged: bool = False
    """True for what is, or may have been, a CT slice."""
    key: SeriesKey | None = None
    description: str = ""
    stamp: Stamp | None = None
    is_dicom: bool = True


def read_header(location: Location) -> ImageFile | OtherFile:
    key, description, stamp = None, "", None
    if location.size <= 0:
        return OtherFile(location, describe_other(location, b"")[0], is_dicom=False)
    try:
        with location.open() as file:
            parsed = parse(file)
            sop_class = _sop_class(parsed) if parsed else None
            if parsed is None or sop_class is None:
                file.seek(0)
                return OtherFile(location, *describe_other(location, file.read(2**12)), is_dicom=False)
            image = parsed.image
            patient_id, description = image.free_text("PatientID"), image.free_text("SeriesDescription")
            key = SeriesKey(image.text("SeriesInstanceUID"), image.text("StudyInstanceUID"), patient_id)
            stamp = Stamp.parse(image.text("DerivationDescription"))
            if not sop_class:
                raise LdctkitError("truncated or damaged: its SOP class is missing or garbled")
            if problem := image_problem(image) if sop_class in CT_CLASSES else describe_class(sop_class):
                raise NotCtError(problem)
            if parsed.pixel_bytes is None:
                is_elscint = "PMSCT" in image.private_text(ELSCINT_COMPRESSION)
                raise LdctkitError(_ELSCINT if is_elscint else "truncated or damaged: it has no pixel data")
            if not key.series_uid:
                key = key._replace(place=f"{folder_address(location)}\\{image.text('SeriesNumber')}\\{description}")
            result = _image_file(location, key, description, sop_class, parsed)
            _check_pixel_length(file, result, parsed.pixel_offset, parsed.pixel_bytes)
            return result
    except NotCtError as error:
        return OtherFile(location, str(error), False, key, description)
    except Exception as error:  # damaged data makes pydicom raise nearly anything
        cause = "" if isinstance(error, LdctkitError) else "cannot be read: "
        return OtherFile(location, cause + one_line(error), True, key, description, stamp)


def _sop_class(parsed: Parsed) -> str | None:
    """The dataset and the file meta each name it. Empty if it is lost with a part of the file; None if not DICOM."""
    own, announced = parsed.image.text("SOPClassUID"), parsed.meta.text("MediaStorageSOPClassUID")
    if own in CT_CLASSES:
        return own
    if announced in CT_CLASSES:
        is_other = own and is_known_class(own) and parsed.image.text("SeriesInstanceUID")
        return own if is_other else "" if own else announced
    if not (own or announced) and parsed.image.text("Modality") == "CT" and parsed.image.has("RescaleIntercept"):
        return uid.CTImageStorage
    if own or parsed.meta.text("TransferSyntaxUID"):
        return own or announced or "unknown"
    return "" if parsed.has_preamble else None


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
    if not needed <= length < needed + needed // len(image.frames):
        raise LdctkitError(f"damaged: it has {length} bytes of pixel data where its header calls for {needed}")


def _image_file(location: Location, key: SeriesKey, description: str, sop_class: str, parsed: Parsed) -> ImageFile:
    image = parsed.image
    count = max(1, image.integer("NumberOfFrames"))
    if location.size > MAX_FILE_BYTES:
        raise LdctkitError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
    if problem := matrix_problem(image.integer("Rows"), image.integer("Columns"), count):
        raise LdctkitError(problem)
    own_groups, shared = image.items("PerFrameFunctionalGroupsSequence"), image.item("SharedFunctionalGroupsSequence")
    rescale = image
    if sop_class in ENHANCED_CLASSES or (count > 1 and own_groups):
        frames = tuple(_frame(image, own, shared) for own in own_groups)
        groups = (group.item("PixelValueTransformationSequence") for group in (*own_groups[:1], shared))
        rescale = next(filter(None, groups), image)
    else:
        frames = _classic_frames(image, count)
    if len(frames) != count:
        raise LdctkitError(f"damaged: it claims {count} frames and describes {len(frames)}")
    sop_uid = image.text("SOPInstanceUID") or parsed.meta.text("MediaStorageSOPInstanceUID")
    units: Literal["HU", "unspecified"] = "unspecified" if rescale.words("RescaleType") == ("US",) else "HU"
    return ImageFile(
        location,
        key,
        description,
        sop_class,
        sop_uid,
        sop_uid,
        image.integer("InstanceNumber") if image.numbers("InstanceNumber") else None,
        image.words("ImageType")[0] == "ORIGINAL",
        units if rescale.has("RescaleIntercept") else "missing",
        _pixel_format(image),
        frames,
        Provenance.parse(image.text("DerivationDescription")),
    )


def _classic_frames(image: Attributes, count: int) -> tuple[FrameHeader, ...]:
    """The class has one frame, but cone-beam scanners put a whole volume into it."""
    first = _frame(image)
    if count == 1:
        return (first,)
    offsets_mm, step_mm = image.numbers("GridFrameOffsetVector"), image.number("SpacingBetweenSlices")
    if len(offsets_mm) != count:
        offsets_mm = tuple(number * step_mm for number in range(count)) if step_mm else ()
    origins: list[tuple[float, ...]] = [()] * count
    if offsets_mm and first.origin_mm and (orientation := first.plane.orientation):
        normal = np.cross(orientation[:3], orientation[3:])
        origins = [tuple((first.origin_mm + (mm - offsets_mm[0]) * normal).tolist()) for mm in offsets_mm]
    sources = [first.source_identity and frame_identity(first.source_identity, number + 1) for number in range(count)]
    return tuple(
        first._replace(origin_mm=o, source_identity=source) for o, source in zip(origins, sources, strict=True)
    )


def _pixel_format(image: Attributes) -> PixelFormat:
    allocated, stored = image.integer("BitsAllocated"), image.integer("BitsStored")
    representation = image.number("PixelRepresentation")
    if allocated not in (8, 16, 32) or not 8 <= stored <= allocated or representation not in (0, 1):
        raise LdctkitError(f"its pixels are not CT's ({stored} of {allocated} bits, representation {representation})")
    if image.integer("SamplesPerPixel") != 1 or image.text("PhotometricInterpretation") not in _GREY:
        raise LdctkitError("its SamplesPerPixel or PhotometricInterpretation is missing or malformed")
    if image.integer("HighBit") >= stored:  # readers disagree on which bits then hold the value
        raise LdctkitError(f"its HighBit ({image.integer('HighBit')}) contradicts its BitsStored ({stored})")
    ends = []
    for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"):
        values = image.values(keyword)
        if not (values and isinstance(values[0], int | bytes)):
            break
        # Writers confuse US and SS here, and implicit VR says neither: only the bits count.
        bits = values[0] % 2**16 if isinstance(values[0], int) else int.from_bytes(values[0][:2], "little")
        ends.append(bits - 2**16 if representation and bits >= 2**15 else bits)
    return PixelFormat(allocated, stored, representation == 1, (min(ends), max(ends)) if ends else None)


def _frame(image: Attributes, own: Attributes | None = None, shared: Attributes | None = None) -> FrameHeader:
    """A frame of Enhanced CT has its own and the shared functional groups. A classic image has all at its top level."""

    def group(keyword: str) -> Attributes:
        return image if own is None or shared is None else own.item(keyword) or shared.item(keyword)

    rescale = group("PixelValueTransformationSequence") or image  # where some converters leave it
    if problem := frame_problem(group("CTImageFrameTypeSequence"), rescale):
        raise NotCtError(problem)
    measures, content = group("PixelMeasuresSequence"), group("FrameContentSequence")
    moment = content.text("AcquisitionDateTime") or content.text("FrameAcquisitionDateTime")
    plane = _plane(
        image.text("FrameOfReferenceUID"),
        (image.integer("Rows"), image.integer("Columns")),
        _numbers(measures, "PixelSpacing", 2),
        _numbers(group("PlaneOrientationSequence"), "ImageOrientationPatient", 6),
    )
    return FrameHeader(
        plane,
        _numbers(group("PlanePositionSequence"), "ImagePositionPatient", 3),
        protocol_of_frame(image, group),
        *_rescale(rescale),
        content.integer("TemporalPositionIdentifier") or content.integer("TemporalPositionIndex"),
        _seconds(content.text("AcquisitionDate") or moment[:8], content.text("AcquisitionTime") or moment[8:]),
        content.integer("AcquisitionNumber") or content.integer("FrameAcquisitionNumber"),
        _source_identity(group("DerivationImageSequence")),
    )


@lru_cache(maxsize=256)
def _plane(
    frame_of_reference: str, shape: tuple[int, int], spacing_mm: tuple[float, ...], orientation: tuple[float, ...]
) -> Plane:
    if not all(0.001 <= step <= 1000 for step in spacing_mm):
        raise LdctkitError(f"its PixelSpacing of {spacing_mm[0]:g} x {spacing_mm[1]:g} mm is impossible")
    row, column = orientation[:3], orientation[3:]
    for first, second, expected in ((row, row, 1), (column, column, 1), (row, column, 0)):
        if orientation and not abs(sum(a * b for a, b in zip(first, second, strict=True)) - expected) < 0.05:
            raise LdctkitError("its ImageOrientationPatient is not two perpendicular unit vectors")
    return Plane(frame_of_reference, shape, spacing_mm, orientation)


def _rescale(attributes: Attributes) -> tuple[float, float]:
    (slope,) = _numbers(attributes, "RescaleSlope", 1) or (1.0,)
    (intercept,) = _numbers(attributes, "RescaleIntercept", 1) or (0.0,)
    if not (1e-3 <= abs(slope) <= 1e3 and abs(intercept) <= 1e5):
        raise LdctkitError(f"its rescale (slope {slope:g}, intercept {intercept:g}) cannot give HU")
    return slope, intercept


def _numbers(attributes: Attributes, keyword: str, count: int) -> tuple[float, ...]:
    """Empty where the attribute is absent or empty."""
    numbers = attributes.numbers(keyword)
    if (len(numbers) != count or max(map(abs, numbers)) > 1e9) and attributes.has(keyword):
        raise LdctkitError(f"its {keyword} is malformed")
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
