"""Parse a file up to its pixel data with pydicom, and give plain values of the attributes that sorting needs.

pydicom's datasets and value classes cost more than the parsing: with them, a header takes three times as long.
"""

import io
import math
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

from pydicom import DataElement, Dataset, uid
from pydicom.charset import convert_encodings, default_encoding
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.filereader import data_element_generator, read_partial
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag

from ldctkit.core.errors import LdctkitError

ENHANCED_CLASSES = (uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
CT_CLASSES = (uid.CTImageStorage, *ENHANCED_CLASSES)
Element = DataElement | RawDataElement
MAX_REMEMBERED_BYTES = 1024
"""Of a value that is cached. Most repeat from file to file."""
_ASCII_TYPES = {"DS": float, "IS": float, "UI": str, "CS": str, "DA": str, "TM": str, "DT": str}
UNDEFINED_LENGTH, SEQUENCE_END = 0xFFFFFFFF, b"\xfe\xff\xdd\xe0\0\0\0\0"
_USUAL_HEADER_BYTES = 2**15
_MAX_INFLATED_BYTES = 2**30
GE_RECONSTRUCTION = (0x00531040, 0x00531042)
ELSCINT_COMPRESSION = 0x07A11011
_PIXEL_DATA = keyword_dict["PixelData"]


def tags_of(keywords: str) -> list[int]:
    return [keyword_dict[keyword] for keyword in keywords.split()]


_WANTED = tags_of("""
    SOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID PatientID SeriesDescription
    ImageType BurnedInAnnotation VolumeBasedCalculationTechnique ModalityLUTSequence DerivationDescription
    SourceImageSequence AcquisitionDate AcquisitionTime AcquisitionDateTime AcquisitionNumber
    InstanceNumber TemporalPositionIdentifier FrameOfReferenceUID ImagePositionPatient ImageOrientationPatient
    PixelSpacing SliceThickness SamplesPerPixel PhotometricInterpretation Rows Columns NumberOfFrames BitsAllocated
    BitsStored HighBit PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit
    RescaleSlope RescaleIntercept RescaleType Modality SeriesNumber SpacingBetweenSlices GridFrameOffsetVector
    ConvolutionKernel KVP Exposure ExposureInmAs ExposureTime XRayTubeCurrent RevolutionTime SpiralPitchFactor CTDIvol
    ReconstructionAlgorithm ImageComments SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    """)
_WANTED += [*GE_RECONSTRUCTION, ELSCINT_COMPRESSION]


class Attributes:
    """A read-only view. An absent, empty or unintelligible value gives an empty answer."""

    def __init__(self, elements: Iterable[Element] = ()) -> None:
        self._elements = {int(element.tag): element for element in elements}

    @classmethod
    def of(cls, dataset: Dataset) -> "Attributes":
        return cls(dataset.values())

    def __bool__(self) -> bool:
        return bool(self._elements)

    def values(self, keyword: str, character_set: tuple[str, ...] = ()) -> tuple[Any, ...]:
        element = self._elements.get(keyword_dict[keyword])
        if element is None:
            return ()
        if not isinstance(element, RawDataElement):
            return _plain(element.value)
        convert = _convert if element.length <= MAX_REMEMBERED_BYTES else _convert.__wrapped__
        encoding = element.is_implicit_VR, element.is_little_endian, character_set
        return convert(keyword, element.VR, element.value, *encoding)

    def text(self, keyword: str) -> str:
        """For codes and identifiers, which are ASCII."""
        return "\\".join(map(str, self.values(keyword)))

    def free_text(self, keyword: str) -> str:
        """For names and descriptions at the top level, which follow the file's character set."""
        return "\\".join(map(str, self.values(keyword, self.values("SpecificCharacterSet"))))

    def has(self, keyword: str) -> bool:
        """Whether it is there and not empty, even if unintelligible."""
        element = self._elements.get(keyword_dict[keyword])
        value = None if element is None else element.value
        return bool(value.strip(b" \0\\")) if isinstance(value, bytes) else value not in (None, "")

    def private_text(self, *tags: int) -> str:
        values = [self._elements[tag].value for tag in tags if tag in self._elements]
        return " ".join(value.decode(default_encoding) for value in values if isinstance(value, bytes))

    def words(self, keyword: str) -> tuple[str, ...]:
        return tuple(self.text(keyword).upper().split("\\"))

    def numbers(self, keyword: str) -> tuple[float, ...]:
        values = self.values(keyword)
        try:
            return values if math.isfinite(sum(values)) else ()
        except TypeError:
            return ()

    def number(self, keyword: str) -> float | None:
        numbers = self.numbers(keyword)
        return numbers[0] if numbers else None

    def integer(self, keyword: str) -> int:
        numbers = self.numbers(keyword)
        return int(numbers[0]) if numbers else 0

    def items(self, keyword: str) -> list["Attributes"]:
        return [Attributes.of(item) for item in self.values(keyword) if isinstance(item, Dataset)]

    def item(self, keyword: str) -> "Attributes":
        items = self.items(keyword)
        return items[0] if items else Attributes()


def raw_element(tag: int, vr: str | None, value: bytes, implicit: bool = False, little: bool = True) -> RawDataElement:
    return RawDataElement(
        BaseTag(tag),
        VR=vr,
        length=len(value),
        value=value,
        value_tell=0,
        is_implicit_VR=implicit,
        is_little_endian=little,
    )


@lru_cache(maxsize=4096)
def _convert(
    keyword: str, vr: str | None, value: bytes | None, implicit: bool, little: bool, character_set: tuple[str, ...]
) -> tuple[Any, ...]:
    if not value:
        return ()
    tag = keyword_dict[keyword]
    try:
        # Positions, UIDs and times differ in every file, and pydicom's classes for them take 20 times as long.
        if kind := _ASCII_TYPES.get(vr or dictionary_VR(tag)):
            text = (value.replace(b",", b".") if kind is float else value).decode(default_encoding).strip(" \0")
            return tuple([kind(part.strip(" \0")) for part in text.split("\\")]) if text else ()
        raw = raw_element(tag, vr, value, implicit, little)
        return _plain(convert_raw_data_element(raw, encoding=convert_encodings(list(character_set))).value)
    except Exception:  # whether the value is needed is for the caller to say
        return ()


def _plain(value: Any) -> tuple[Any, ...]:
    if value is None or (isinstance(value, str) and not value):
        return ()
    values = value if isinstance(value, MultiValue | Sequence | list) else (value,)
    return tuple(item.strip(" \0") if isinstance(item, str) else item for item in values)


class Parsed(NamedTuple):
    image: Attributes
    meta: Attributes
    has_preamble: bool
    pixel_offset: int | None
    """Where the pixel data start; None in a deflated file."""
    pixel_bytes: int | None
    """None if there are no pixel data."""


class _AtPixels:
    """Tells pydicom to stop at the pixel data, and notes their length."""

    length: int | None = None
    prefix_bytes = 0
    """Of their tag, VR and length, before which pydicom leaves the file."""

    def stop(self, tag: int, vr: str | None, length: int) -> bool:
        if tag.real != _PIXEL_DATA:  # `real` is a plain int, which compares far faster than a pydicom tag
            return False
        self.length, self.prefix_bytes = length, 12 if vr else 8
        return True


def parse(file: BinaryIO) -> Parsed | None:
    """None for a file that is not DICOM. Raises whatever pydicom does for one that is damaged."""
    start = file.read(_USUAL_HEADER_BYTES)
    if start[128:132] == b"DICM":
        return _parse_part_10(file, start)
    if start[:2] not in (b"\x02\0", b"\x08\0", b"\0\x08"):  # the groups that a file without a preamble begins with
        return None
    try:
        return _parse_any(file, start)
    except Exception:
        if uid.CTImageStorage.encode() in start:
            raise
        return None


def _parse_part_10(file: BinaryIO, start: bytes) -> Parsed:
    """A little-endian image with a short header takes half the time of `_parse_any`, as no datasets are built."""
    buffer, pixels, meta = io.BytesIO(start), _AtPixels(), Attributes()
    buffer.seek(132)
    with suppress(Exception):
        meta = _file_meta(buffer)
        syntax = meta.text("TransferSyntaxUID")
        if syntax not in ("", uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian):
            implicit = syntax == uid.ImplicitVRLittleEndian
            image = Attributes(data_element_generator(buffer, implicit, True, pixels.stop, specific_tags=_WANTED))
            if pixels.length is not None:
                return Parsed(image, meta, True, buffer.tell() + pixels.prefix_bytes, pixels.length)
    try:
        return _parse_any(file, start)
    except Exception:
        announced = meta.text("MediaStorageSOPClassUID")
        if announced in CT_CLASSES or uid.UID(announced).type != "SOP Class" or not meta.text("TransferSyntaxUID"):
            raise
        return Parsed(Attributes(), meta, True, None, None)  # a damaged report must not fail the CT beside it


def _file_meta(file: BinaryIO) -> Attributes:
    return Attributes(data_element_generator(file, False, True, lambda tag, vr, length: tag >> 16 != 2))


def _parse_any(file: BinaryIO, start: bytes) -> Parsed:
    deflated = uid.DeflatedExplicitVRLittleEndian.encode() in start[:1024]
    if deflated:
        _check_inflated_size(file, start)
    pixels = _AtPixels()
    file.seek(0)
    dataset = read_partial(file, pixels.stop, force=True, specific_tags=_WANTED)
    image, meta = Attributes.of(dataset), Attributes.of(dataset.file_meta)
    offset = None if deflated else file.tell() + pixels.prefix_bytes
    return Parsed(image, meta, dataset.preamble is not None, offset, pixels.length)


def _check_inflated_size(file: BinaryIO, start: bytes) -> None:
    """pydicom inflates a file whole, however large it grows."""
    file.seek(132 if start[128:132] == b"DICM" else 0)
    _file_meta(file)
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (block := file.read(2**14)):
        size += len(inflater.decompress(block))
        if size > _MAX_INFLATED_BYTES:
            raise LdctkitError(f"it inflates to more than {_MAX_INFLATED_BYTES >> 30} GiB")
