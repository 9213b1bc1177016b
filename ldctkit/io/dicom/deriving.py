"""Turn a source file and its new pixels into a derived image. docs/dicom.md lists what is kept and what changes."""

import io
import struct
from functools import lru_cache

import imagecodecs
from pydicom import Dataset, uid
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset
from pydicom.filewriter import write_file_meta_info

from ldctkit.core.provenance import Provenance, digest
from ldctkit.io.dicom.decoding import StoredArray
from ldctkit.io.dicom.header import ImageFile
from ldctkit.io.dicom.parsing import SEQUENCE_END, UNDEFINED_LENGTH, Attributes, tags_of
from ldctkit.io.dicom.transcoding import Encoded, Transcoder, encode_new
from ldctkit.io.series import WriteOptions
from ldctkit.version import __version__

_CODES = {
    "denoise": ("113087", "Smoothing"),
    "simulate": ("113042", "Pixel by pixel addition"),
    "source": ("121322", "Source image for image processing operation"),
    "scanner": ("109101", "Acquisition Equipment"),
    "software": ("109102", "Processing Equipment"),
}
_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
_MAX_LO = 64
_COMMON_TYPE_2 = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime ReferringPhysicianName StudyID
    AccessionNumber SeriesNumber PositionReferenceIndicator"""
_CLASSIC_TYPE_2 = " InstanceNumber SliceThickness KVP AcquisitionNumber PatientPosition"
_ENHANCED_TYPE_2 = " AcquisitionContextSequence"
_INSTITUTION = tags_of("InstitutionName InstitutionAddress InstitutionalDepartmentName")
_DEVICE = tags_of(
    """Manufacturer ManufacturerModelName StationName DeviceSerialNumber DeviceUID SoftwareVersions UDISequence
    SpatialResolution DateOfLastCalibration TimeOfLastCalibration"""
)
_SERIES_INPUTS = sorted(
    _INSTITUTION
    + _DEVICE
    + tags_of(
        """SpecificCharacterSet ImageType SeriesDescription SeriesNumber StudyInstanceUID SeriesInstanceUID
        ContributingEquipmentSequence MultienergyCTAcquisition"""
    )
)
_REPLACED = _DEVICE + tags_of("GantryID SourceImageSequence DerivationCodeSequence")
_JPEG_LS_FRAME = b"\xff\xf7\0\x0b"
_PIXEL_DATA_TAG = b"\xe0\x7f\x10\0"


def uid_from(*parts: str | bytes | memoryview) -> uid.UID:
    """A UID under the 2.25 root: a version 8 UUID (RFC 9562) made from a hash of the parts."""
    number = int(digest(*parts)[:32], 16)
    number = number & ~(0xF << 76) & ~(0x3 << 62) | 0x8 << 76 | 0x2 << 62
    return uid.UID(f"2.25.{number}")


def file_meta(sop_class: str, sop_uid: str, syntax: uid.UID) -> FileMetaDataset:
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = uid.UID(sop_class), uid.UID(sop_uid)
    meta.TransferSyntaxUID = syntax
    meta.ImplementationClassUID, meta.ImplementationVersionName = uid_from("ldctkit"), f"LDCTKIT_{__version__}"[:16]
    return meta


def empty_type_2_attributes(enhanced: bool) -> Dataset:
    """These must be in an image, if only empty. Anonymisers delete them."""
    attributes = Dataset()
    for keyword in (_COMMON_TYPE_2 + (_ENHANCED_TYPE_2 if enhanced else _CLASSIC_TYPE_2)).split():
        attributes.add_new(keyword, dictionary_VR(keyword), None)
    return attributes


class Deriver:
    def __init__(self, provenance: Provenance, options: WriteOptions) -> None:
        self.provenance = provenance
        self.options = options
        self.series_uid = uid_from("series", provenance.digest)
        self._series_attributes = lru_cache(maxsize=16)(self._make_series_attributes)

    def derive(self, image: ImageFile, source: Dataset, stored: StoredArray) -> list[bytes | memoryview]:
        """The parts of the new file."""
        pixels = stored.astype(stored.dtype.newbyteorder("<"), copy=False).data.cast("B")
        sop_uid = uid_from(self.series_uid, image.sop_uid, pixels)
        sop_class = Attributes.of(source).text("SOPClassUID")
        transcoder = Transcoder(image.pixels.signed, self.options.keep_private)
        elements = transcoder.encode(source)
        series_inputs = b"".join(elements.get(tag, b"") for tag in _SERIES_INPUTS)
        for tag in _REPLACED:
            elements.pop(tag, None)

        own = Dataset()
        own.SOPInstanceUID, own.HighBit = sop_uid, image.pixels.bits_stored - 1
        if source.file_meta.get("TransferSyntaxUID") in _LOSSY_SYNTAXES:
            own.LossyImageCompression = "01"
        if image.enhanced:
            self._add_enhanced(own, image, sop_class, source, transcoder)
        else:
            own.SourceImageSequence = [_source_reference(sop_class, image.sop_uid)]
        elements = {
            **_missing_attributes(image.enhanced, keyword_dict["PatientOrientationCodeSequence"] in elements),
            **elements,
            **self._series_attributes(series_inputs, image.enhanced, bool(image.provenance)),
            **encode_new(own),
        }

        syntax = uid.JPEGLSLossless if self.options.compress else uid.ExplicitVRLittleEndian
        meta = DicomBytesIO()
        write_file_meta_info(meta, file_meta(sop_class, sop_uid, syntax))
        before = b"".join(elements[tag] for tag in sorted(elements) if tag < keyword_dict["PixelData"])
        after = b"".join(elements[tag] for tag in sorted(elements) if tag > keyword_dict["PixelData"])
        pixel_data = _compressed(stored) if self.options.compress else _native(pixels)
        return [bytes(128) + b"DICM" + meta.getvalue() + before, *pixel_data, after]

    def _add_enhanced(
        self, own: Dataset, image: ImageFile, sop_class: str, source: Dataset, transcoder: Transcoder
    ) -> None:
        for keyword in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
            groups = [transcoder.dataset(item) for item in source.get(keyword) or []]
            setattr(own, keyword, groups)
            for group in groups:
                group.pop("DerivationImageSequence", None)
                for item in group.get("CTImageFrameTypeSequence") or []:
                    item.FrameType = _enhanced_type(Attributes.of(item).words("FrameType"))
        for number, group in enumerate(own.PerFrameFunctionalGroupsSequence, start=1):
            reference = _source_reference(sop_class, image.sop_uid)
            reference.ReferencedFrameNumber = number
            codes = [_code(self.provenance.kind)]
            group.DerivationImageSequence = [_item(DerivationCodeSequence=codes, SourceImageSequence=[reference])]
        instance = _item(ReferencedSOPClassUID=sop_class, ReferencedSOPInstanceUID=image.sop_uid)
        series = _item(SeriesInstanceUID=image.key.series_uid, ReferencedSOPSequence=[instance])
        study = _item(StudyInstanceUID=image.key.study_uid, ReferencedSeriesSequence=[series])
        own.SourceImageEvidenceSequence = [study]
        for keyword in ("ConcatenationUID", "SOPInstanceUIDOfConcatenationSource"):
            if keyword in source:
                setattr(own, keyword, uid_from(self.series_uid, Attributes.of(source).text(keyword)))

    def _make_series_attributes(self, encoded_inputs: bytes, enhanced: bool, source_is_ours: bool) -> Encoded:
        """The new attributes that are the same for all images with these `_SERIES_INPUTS`."""
        inputs = read_dataset(io.BytesIO(encoded_inputs), is_implicit_VR=False, is_little_endian=True)
        old, kind = Attributes.of(inputs), self.provenance.kind
        kept = Transcoder(signed=False, keep_private=True).dataset(inputs)

        contributor = Dataset({tag: element for tag, element in kept.items() if tag in _INSTITUTION + _DEVICE})
        contributor.set_original_encoding(False, True, "iso8859")
        contributor.PurposeOfReferenceCodeSequence = [_code("software" if source_is_ours else "scanner")]
        if not old.text("Manufacturer"):
            contributor.Manufacturer = "unknown"

        new = Dataset()
        new.ContributingEquipmentSequence = [*(kept.get("ContributingEquipmentSequence") or []), contributor]
        new.Manufacturer = new.ManufacturerModelName = "ldctkit"
        new.SoftwareVersions, new.DeviceSerialNumber = __version__, "0"
        new.SeriesInstanceUID = self.series_uid
        new.SeriesNumber = _series_number(old.integer("SeriesNumber"), self.provenance)
        new.SeriesDescription = _series_description(old.free_text("SeriesDescription"), self.provenance.label)
        new.DerivationDescription = str(self.provenance)
        new.DerivationCodeSequence = [_code(kind)]
        related = _item(StudyInstanceUID=old.text("StudyInstanceUID"), SeriesInstanceUID=old.text("SeriesInstanceUID"))
        related.PurposeOfReferenceCodeSequence = []
        new.RelatedSeriesSequence = [related]
        image_type = old.words("ImageType")
        if enhanced:
            new.ImageType, new.ContentQualification = _enhanced_type(image_type), "RESEARCH"
        else:
            is_multi_energy = old.text("MultienergyCTAcquisition") == "YES" or image_type[3:4] == ("VMI",)
            new.ImageType = ["DERIVED", "SECONDARY", _third(image_type), *(image_type[3:4] if is_multi_energy else ())]
        return encode_new(new, old.values("SpecificCharacterSet"))


@lru_cache
def _missing_attributes(enhanced: bool, has_orientation_code: bool) -> Encoded:
    attributes = empty_type_2_attributes(enhanced)
    if has_orientation_code:  # the two exclude each other
        attributes.pop("PatientPosition", None)
    return encode_new(attributes)


def _enhanced_type(source: tuple[str, ...]) -> list[str]:
    return ["DERIVED", "PRIMARY", _third(source), "FILTERED", *source[4:5]]


def _third(image_type: tuple[str, ...]) -> str:
    return "".join(image_type[2:3]) or "AXIAL"


def _series_description(source: str, label: str) -> str:
    ending = f" [{label[: _MAX_LO - 3]}]"
    start = "".join(letter if letter.isprintable() and letter not in "\\\ufffd" else " " for letter in source)
    return (start.encode()[: _MAX_LO - len(ending)].decode(errors="ignore").rstrip() + ending).lstrip()


def _series_number(source: int, provenance: Provenance) -> int:
    """Ends in the source's three digits. Those before them stand for the method and its settings."""
    settings = [item for item in provenance.settings.items() if item[0] != "device"]
    code = 100 + int(digest(repr((source, provenance.label, settings))), 16) % 99_900
    return code * 1000 + abs(source) % 1000


def _source_reference(sop_class: str, sop_uid: str) -> Dataset:
    return _item(
        ReferencedSOPClassUID=sop_class,
        ReferencedSOPInstanceUID=sop_uid,
        PurposeOfReferenceCodeSequence=[_code("source")],
        SpatialLocationsPreserved="YES",
    )


def _code(name: str) -> Dataset:
    value, meaning = _CODES[name]
    return _item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)


def _item(**values: object) -> Dataset:
    item = Dataset()
    item.update(values)  # type: ignore[arg-type]
    return item


def _native(pixels: memoryview) -> list[bytes | memoryview]:
    """Written by hand to spare three copies of the pixels."""
    filler = bytes(len(pixels) % 2)
    return [_PIXEL_DATA_TAG + b"OW\0\0" + struct.pack("<I", len(pixels) + len(filler)), pixels, filler]


def _compressed(stored: StoredArray) -> list[bytes | memoryview]:
    frames = []
    for frame in stored.view(f"u{stored.itemsize}"):
        stream = bytes(imagecodecs.jpegls_encode(frame, out=2 * frame.nbytes + 1024))  # pure noise grows
        frames.append(b"\xff\xd8" + stream[stream.index(_JPEG_LS_FRAME) :])  # DICOM has no SPIFF header before it
    return [_PIXEL_DATA_TAG + b"OB\0\0" + struct.pack("<I", UNDEFINED_LENGTH), encapsulate(frames), SEQUENCE_END]
