"""Have pydicom parse a file up to its pixel data, keeping only the attributes that sorting needs."""

import io
import zlib
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from pydicom import uid
from pydicom.datadict import keyword_dict
from pydicom.filereader import data_element_generator, read_partial

from ldctkit.core.errors import LdctkitError
from ldctkit.io.dicom.attributes import Attributes
from ldctkit.io.dicom.suitability import CT_CLASSES, is_known_class

UNDEFINED_LENGTH = 0xFFFFFFFF
_USUAL_HEADER_BYTES = 2**15
_MAX_INFLATED_BYTES = 2**30
_PIXEL_DATA = keyword_dict["PixelData"]
_WANTED = [
    keyword_dict[keyword]
    for keyword in """
    SOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID PatientID PatientName SeriesDescription
    ImageType BurnedInAnnotation VolumeBasedCalculationTechnique ModalityLUTSequence DerivationDescription
    RelatedSeriesSequence SourceImageSequence AcquisitionDate AcquisitionTime AcquisitionDateTime AcquisitionNumber
    InstanceNumber TemporalPositionIdentifier FrameOfReferenceUID ImagePositionPatient ImageOrientationPatient
    PixelSpacing SliceThickness SamplesPerPixel PhotometricInterpretation Rows Columns NumberOfFrames BitsAllocated
    BitsStored HighBit PixelRepresentation PixelPaddingValue RescaleSlope RescaleIntercept RescaleType
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    """.split()  # noqa: SIM905
]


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
        if announced in CT_CLASSES or not is_known_class(announced) or not meta.text("TransferSyntaxUID"):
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
