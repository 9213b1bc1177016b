"""Turn a source file and its new pixels into a derived image. docs/dicom.md lists what is kept and what changes."""

import io
import struct
from functools import lru_cache

import imagecodecs
from pydicom import DataElement, Dataset, config, uid
from pydicom.charset import convert_encodings, encode_string
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset
from pydicom.filewriter import write_file_meta_info
from pydicom.valuerep import format_number_as_ds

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
_ENERGY_TYPES = (("VMI",), ("MAT_REMOVED",))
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
    def __init__(self, provenance: Provenance, options: WriteOptions, content_digest: str) -> None:
        """`content_digest` is the source's. UIDs that it lacks are made from that, the same for every run."""
        self.provenance, self.content_digest = provenance, content_digest
        self.options = options
        self.series_uid = uid_from("series", provenance.digest)
        self._series_attributes = lru_cache(maxsize=16)(self._make_series_attributes)

    def derive(self, image: ImageFile, source: Dataset, stored: StoredArray) -> list[bytes | memoryview]:
        """The parts of the new file."""
        pixels = stored.astype(stored.dtype.newbyteorder("<"), copy=False).data.cast("B")
        sop_uid = uid_from(self.series_uid, image.identity, pixels)
        sop_class, source_uid = image.sop_class, image.sop_uid or uid_from(self.content_digest, image.identity)
        transcoder = Transcoder(image.pixels.signed, self.options.keep_private)
        elements = transcoder.encode(source)
        series_inputs = b"".join(elements.get(tag, b"") for tag in _SERIES_INPUTS)
        for tag in _REPLACED:
            elements.pop(tag, None)

        own = self._mended(image, source)
        own.SOPInstanceUID, own.HighBit = sop_uid, image.pixels.bits_stored - 1
        if source.file_meta.get("TransferSyntaxUID") in _LOSSY_SYNTAXES:
            own.LossyImageCompression = "01"
        if image.enhanced:
            self._add_enhanced(own, image, source_uid, source, transcoder)
        else:
            own.SourceImageSequence = [_source_reference(sop_class, source_uid)]
        elements = {
            **_missing_attributes(image.enhanced, keyword_dict["PatientOrientationCodeSequence"] in elements),
            **elements,
            **self._series_attributes(series_inputs, image.enhanced, bool(image.provenance)),
            **encode_new(own),
        }

        compress = self.options.compress and stored.itemsize <= 2
        syntax = uid.JPEGLSLossless if compress else uid.ExplicitVRLittleEndian
        meta = DicomBytesIO()
        write_file_meta_info(meta, file_meta(sop_class, sop_uid, syntax))
        before = b"".join(elements[tag] for tag in sorted(elements) if tag < keyword_dict["PixelData"])
        after = b"".join(elements[tag] for tag in sorted(elements) if tag > keyword_dict["PixelData"])
        pixel_data = _compressed(stored) if compress else _native(pixels)
        return [bytes(128) + b"DICM" + meta.getvalue() + before, *pixel_data, after]

    def _made(self, name: str) -> uid.UID:
        return uid_from(name, self.content_digest)

    def _mended(self, image: ImageFile, source: Dataset) -> Dataset:
        """The required attributes that the source lacks, and that are known without making anything up."""
        old, new, frame = Attributes.of(source), Dataset(), image.frames[0]
        if not old.text("SOPClassUID"):
            new.SOPClassUID = image.sop_class
        if not image.key.study_uid:
            new.StudyInstanceUID = self._made("study")
        if not frame.plane.frame_of_reference:
            new.FrameOfReferenceUID = self._made(f"frame of reference {frame.plane.orientation}")
        if image.rescale == "missing" or not (image.enhanced or old.has("RescaleSlope")):
            new.RescaleSlope, new.RescaleIntercept = map(format_number_as_ds, (frame.slope, frame.intercept))
        return new

    def _add_enhanced(
        self, own: Dataset, image: ImageFile, source_uid: str, source: Dataset, transcoder: Transcoder
    ) -> None:
        for keyword in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
            groups = [transcoder.dataset(item) for item in source.get(keyword) or []]
            setattr(own, keyword, groups)
            for group in groups:
                group.pop("DerivationImageSequence", None)
                for item in group.get("CTImageFrameTypeSequence") or []:
                    item.FrameType = _enhanced_type(Attributes.of(item).words("FrameType"))
        for number, group in enumerate(own.PerFrameFunctionalGroupsSequence, start=1):
            reference = _source_reference(image.sop_class, source_uid)
            reference.ReferencedFrameNumber = number
            codes = [_code(self.provenance.kind)]
            group.DerivationImageSequence = [_item(DerivationCodeSequence=codes, SourceImageSequence=[reference])]
        instance = _item(ReferencedSOPClassUID=image.sop_class, ReferencedSOPInstanceUID=source_uid)
        series = _item(SeriesInstanceUID=image.key.series_uid or self._made("series"), ReferencedSOPSequence=[instance])
        study = _item(StudyInstanceUID=image.key.study_uid or self._made("study"), ReferencedSeriesSequence=[series])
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
        new["SeriesDescription"] = _series_description(inputs, self.provenance.label)
        new.DerivationDescription = str(self.provenance)
        new.DerivationCodeSequence = [_code(kind)]
        study_uid, series_uid = old.text("StudyInstanceUID"), old.text("SeriesInstanceUID")
        if study_uid and series_uid:
            related = _item(StudyInstanceUID=study_uid, SeriesInstanceUID=series_uid, PurposeOfReferenceCodeSequence=[])
            new.RelatedSeriesSequence = [related]
        image_type = old.words("ImageType")
        if enhanced:
            new.ImageType, new.ContentQualification = _enhanced_type(image_type), "RESEARCH"
        else:
            is_multi_energy = old.text("MultienergyCTAcquisition") == "YES" or image_type[3:4] in _ENERGY_TYPES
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


def _series_description(source: Dataset, label: str) -> DataElement:
    """The source's bytes as they are, if they leave room for the label: not every character set survives decoding."""
    ending = f" [{label[: _MAX_LO - 3]}]".encode()
    old, room = Attributes.of(source), _MAX_LO - len(ending)
    text = old.free_text("SeriesDescription")
    start = (source.get_item("SeriesDescription").value or b"").rstrip(b" \0") if text else b""
    if len(start) > room or "\\" in text or not text.isprintable():
        text = "".join(letter if letter.isprintable() and letter not in "\\\ufffd" else " " for letter in text)
        if len(text) == len(start) and start.decode("latin-1").isprintable() and b"\\" not in start:
            start = start[:room]
        else:
            encodings = convert_encodings(list(old.values("SpecificCharacterSet")))
            while len(start := encode_string(text, encodings) if text else b"") > room:
                text = text[:-1]
    return DataElement("SeriesDescription", "LO", (start.rstrip() + ending).lstrip(), validation_mode=config.IGNORE)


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
