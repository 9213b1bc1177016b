"""Read from one file's header all that is needed to sort it into a stack, and refuse what cannot be decoded."""

import zlib
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from pydicom import uid
from pydicom.datadict import keyword_dict
from pydicom.dataset import FileDataset
from pydicom.filereader import read_partial
from pydicom.valuerep import DA, TM

from ldctkit.errors import LdctkitError
from ldctkit.io.dicom.attributes import Attributes
from ldctkit.io.dicom.suitability import CT_CLASSES, ENHANCED_CLASSES, class_problem, frame_problem, image_problem
from ldctkit.io.locations import Location
from ldctkit.io.provenance import Stamp
from ldctkit.io.series import one_line
from ldctkit.io.stack import matrix_problem

NOT_DICOM = "not a DICOM file"
_PIXEL_DATA = keyword_dict["PixelData"]
_UNDEFINED_LENGTH = 0xFFFFFFFF
_SEQUENCE_END = b"\xfe\xff\xdd\xe0\0\0\0\0"
_MOST_INFLATED_BYTES = 2**30
_WANTED = [
    keyword_dict[keyword]
    for keyword in """
    SOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID PatientID SeriesDescription FrameOfReferenceUID
    ImageType BurnedInAnnotation VolumeBasedCalculationTechnique ModalityLUTSequence DerivationDescription
    RelatedSeriesSequence SourceImageSequence AcquisitionDate AcquisitionTime AcquisitionDateTime AcquisitionNumber
    InstanceNumber TemporalPositionIdentifier ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness
    SamplesPerPixel PhotometricInterpretation Rows Columns NumberOfFrames BitsAllocated BitsStored PixelRepresentation
    PixelPaddingValue RescaleSlope RescaleIntercept RescaleType SharedFunctionalGroupsSequence
    PerFrameFunctionalGroupsSequence PatientName
    """.split()  # noqa: SIM905
]


class SeriesKey(NamedTuple):
    """Careless anonymisers give different patients one series UID."""

    series_uid: str
    study_uid: str
    patient_id: str


class Plane(NamedTuple):
    frame_of_reference: str
    shape: tuple[int, int]
    spacing_mm: tuple[float, ...]
    orientation: tuple[float, ...]


class PixelFormat(NamedTuple):
    bits_allocated: int
    bits_stored: int
    signed: bool
    padding_value: int | None


class Frame(NamedTuple):
    plane: Plane
    origin_mm: tuple[float, ...]
    thickness_mm: float | None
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
    instance_number: int
    enhanced: bool
    pixels: PixelFormat
    frames: tuple[Frame, ...]
    stamp: Stamp | None
    source_series_uid: str | None
    patient_name: str


class OtherFile(NamedTuple):
    location: Location
    reason: str
    damaged: bool = False
    """True for what is, or may have been, a CT slice."""
    key: SeriesKey | None = None
    description: str = ""
    stamp: Stamp | None = None


class _UnsuitableError(Exception):
    pass


def read_header(location: Location) -> ImageFile | OtherFile:
    key, description, stamp = None, "", None
    try:
        with location.open() as file:
            start = file.read(1024)
            if start[128:132] != b"DICM" and start[:2] not in (b"\x02\0", b"\x08\0", b"\0\x08"):
                return OtherFile(location, NOT_DICOM if start else "an empty file")
            try:
                dataset, pixel_bytes = _parse(file, start)
            except Exception:
                if start[128:132] == b"DICM" or uid.CTImageStorage.encode() in start:
                    raise
                return OtherFile(location, NOT_DICOM)
            image, meta = Attributes(dataset), Attributes(dataset.file_meta)
            classes = image.words("SOPClassUID")[:1] + meta.words("MediaStorageSOPClassUID")[:1]
            if not classes and dataset.preamble is None:
                return OtherFile(location, NOT_DICOM)
            key = SeriesKey(image.text("SeriesInstanceUID"), image.text("StudyInstanceUID"), image.text("PatientID"))
            description, stamp = image.text("SeriesDescription"), Stamp.parse(image.text("DerivationDescription"))
            _check_class(classes, has_content=bool(image) or uid.UID(classes[0] if classes else "").keyword != "")
            if problem := image_problem(image):
                raise _UnsuitableError(problem)
            if pixel_bytes is None:
                raise LdctkitError("truncated or damaged: it has no pixel data")
            result = _image_file(location, key, description, stamp, image)
            if meta.text("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
                _check_pixel_length(file, result, pixel_bytes)
            return result
    except _UnsuitableError as error:
        return OtherFile(location, str(error), False, key, description)
    except Exception as error:  # damaged data makes pydicom raise nearly anything
        cause = "" if isinstance(error, LdctkitError) else "cannot be read: "
        return OtherFile(location, cause + one_line(error), True, key, description, stamp)


def _parse(file: BinaryIO, start: bytes) -> tuple[FileDataset, int | None]:
    """The header and the length of the pixel data, at which the file is left."""
    if uid.DeflatedExplicitVRLittleEndian.encode() in start:
        _check_inflated_size(file, start)
    lengths = []

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if tag.real != _PIXEL_DATA:  # `real` is a plain int, which compares far faster than a pydicom tag
            return False
        lengths.append(length)
        return True

    file.seek(0)
    dataset = read_partial(file, at_pixels, force=True, specific_tags=_WANTED)
    return dataset, lengths[-1] if lengths else None


def _check_class(classes: tuple[str, ...], has_content: bool) -> None:
    """`classes` holds the dataset's SOP class, then the file meta's; either may be missing or cut short."""
    if not classes or not has_content:
        raise LdctkitError("truncated or damaged: it has no SOP class")
    if problem := class_problem(classes[0]):
        if classes[-1] in CT_CLASSES:
            raise LdctkitError("truncated or damaged: it names two different SOP classes")
        raise _UnsuitableError(problem)


def _check_inflated_size(file: BinaryIO, start: bytes) -> None:
    """pydicom inflates a file whole, however large it grows."""
    file.seek(144 + int.from_bytes(start[140:144], "little"))  # past the file meta group, by its group length
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (block := file.read(2**14)):
        size += len(inflater.decompress(block))
        if size > _MOST_INFLATED_BYTES:
            raise LdctkitError(f"it inflates to more than {_MOST_INFLATED_BYTES >> 30} GiB")


def _check_pixel_length(file: BinaryIO, image: ImageFile, pixel_bytes: int) -> None:
    available = image.location.size - file.tell() - 8
    if pixel_bytes == _UNDEFINED_LENGTH:
        start = file.tell()
        file.seek(-len(_SEQUENCE_END), 2)
        if file.read() != _SEQUENCE_END:  # other attributes may follow the pixels
            file.seek(start)
            if _SEQUENCE_END not in file.read():
                raise LdctkitError("truncated: the pixel data stop short")
        return
    rows, columns = image.frames[0].plane.shape
    needed = rows * columns * len(image.frames) * image.pixels.bits_allocated // 8
    if available < pixel_bytes:
        raise LdctkitError("truncated: the pixel data stop short")
    if not needed <= pixel_bytes < needed + min(rows, columns):
        raise LdctkitError(f"damaged: it has {pixel_bytes} bytes of pixel data where its header calls for {needed}")


def _image_file(
    location: Location, key: SeriesKey, description: str, stamp: Stamp | None, image: Attributes
) -> ImageFile:
    enhanced = image.text("SOPClassUID") in ENHANCED_CLASSES
    count = image.integer("NumberOfFrames") if enhanced else max(1, image.integer("NumberOfFrames"))
    shape = image.integer("Rows"), image.integer("Columns")
    if problem := matrix_problem(*shape, count):
        raise LdctkitError(problem)
    if enhanced:
        shared = image.item("SharedFunctionalGroupsSequence")
        frames = tuple(_enhanced_frame(image, own, shared) for own in image.items("PerFrameFunctionalGroupsSequence"))
    else:
        frames = (_classic_frame(image),)
    if len(frames) != count:
        raise LdctkitError(f"damaged: it claims {count} frames and describes {len(frames)}")
    for keyword in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID"):
        if len(image.values(keyword)) != 1:
            raise LdctkitError(f"it has no {keyword}")
    return ImageFile(
        location,
        key,
        description,
        image.text("SOPInstanceUID"),
        image.integer("InstanceNumber"),
        enhanced,
        _pixel_format(image),
        frames,
        stamp,
        image.item("RelatedSeriesSequence").text("SeriesInstanceUID") if stamp else None,
        image.text("PatientName"),
    )


def _pixel_format(image: Attributes) -> PixelFormat:
    allocated, stored = image.integer("BitsAllocated"), image.integer("BitsStored")
    representation = image.number("PixelRepresentation")
    if allocated not in (8, 16) or not 8 <= stored <= allocated or representation not in (0, 1):
        raise LdctkitError(f"its pixels are not CT's ({stored} of {allocated} bits, representation {representation})")
    padding = image.values("PixelPaddingValue")[:1]
    value = None
    if padding and isinstance(padding[0], int | bytes):
        # Writers confuse US and SS here, and implicit VR says neither: only the bits count.
        bits = padding[0] % 2**16 if isinstance(padding[0], int) else int.from_bytes(padding[0][:2], "little")
        value = bits - 2**16 if representation and bits >= 2**15 else bits
    return PixelFormat(allocated, stored, representation == 1, value)


def _classic_frame(image: Attributes) -> Frame:
    if problem := frame_problem(image, image):
        raise _UnsuitableError(problem)
    moment = image.text("AcquisitionDateTime")
    return Frame(
        _plane(image, measures=image, orientation=image),
        _required(image, "ImagePositionPatient", 3),
        image.number("SliceThickness"),
        *_rescale(image),
        image.integer("TemporalPositionIdentifier"),
        _seconds(image.text("AcquisitionDate") or moment[:8], image.text("AcquisitionTime") or moment[8:]),
        image.integer("AcquisitionNumber"),
        _source_identity(image),
    )


def _enhanced_frame(image: Attributes, own: Attributes, shared: Attributes) -> Frame:
    def group(keyword: str) -> Attributes:
        return own.item(keyword) or shared.item(keyword)

    rescale, measures = group("PixelValueTransformationSequence"), group("PixelMeasuresSequence")
    if problem := frame_problem(group("CTImageFrameTypeSequence"), rescale):
        raise _UnsuitableError(problem)
    content = group("FrameContentSequence")
    moment = content.text("FrameAcquisitionDateTime")
    return Frame(
        _plane(image, measures, group("PlaneOrientationSequence")),
        _required(group("PlanePositionSequence"), "ImagePositionPatient", 3),
        measures.number("SliceThickness"),
        *_rescale(rescale),
        content.integer("TemporalPositionIndex"),
        _seconds(moment[:8], moment[8:]),
        content.integer("FrameAcquisitionNumber"),
        _source_identity(group("DerivationImageSequence")),
    )


def _plane(image: Attributes, measures: Attributes, orientation: Attributes) -> Plane:
    return _checked_plane(
        image.text("FrameOfReferenceUID"),
        (image.integer("Rows"), image.integer("Columns")),
        _required(measures, "PixelSpacing", 2),
        _required(orientation, "ImageOrientationPatient", 6),
    )


@lru_cache(maxsize=256)
def _checked_plane(
    frame_of_reference: str, shape: tuple[int, int], spacing_mm: tuple[float, ...], orientation: tuple[float, ...]
) -> Plane:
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


def _required(attributes: Attributes, keyword: str, count: int) -> tuple[float, ...]:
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


@lru_cache(maxsize=256)
def _seconds(day: str, time: str) -> float | None:
    with suppress(ValueError):
        if clock := TM(time.partition("+")[0].partition("-")[0].replace(":", "")):
            days = 0
            with suppress(ValueError):
                days = (DA(day) or date.min).toordinal()
            return days * 86400 + clock.hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6
    return None
