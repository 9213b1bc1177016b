"""What every file that ldctkit writes has in common."""

from pydicom import Dataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset

from ldctkit.core.provenance import digest
from ldctkit.version import __version__

_COMMON_TYPE_2 = """
    PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime ReferringPhysicianName StudyID
    AccessionNumber SeriesNumber PositionReferenceIndicator"""
_CLASSIC_TYPE_2 = " InstanceNumber SliceThickness KVP AcquisitionNumber PatientPosition"
_ENHANCED_TYPE_2 = " AcquisitionContextSequence"


def uid_from(*parts: str | bytes | memoryview) -> uid.UID:
    """A UID under the 2.25 root: a version 8 UUID (RFC 9562) made from a hash of the parts."""
    number = int(digest(*parts)[:32], 16)
    number = number & ~(0xF << 76) & ~(0x3 << 62) | 0x8 << 76 | 0x2 << 62
    return uid.UID(f"2.25.{number}")


IMPLEMENTATION_UID = uid_from("ldctkit")


def file_meta(sop_class: str, sop_uid: str, syntax: uid.UID) -> FileMetaDataset:
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = uid.UID(sop_class), uid.UID(sop_uid)
    meta.TransferSyntaxUID = syntax
    meta.ImplementationClassUID, meta.ImplementationVersionName = IMPLEMENTATION_UID, f"LDCTKIT_{__version__}"[:16]
    return meta


def empty_type_2_attributes(enhanced: bool) -> Dataset:
    """These must be in an image, if only empty. Anonymisers delete them."""
    attributes = Dataset()
    for keyword in (_COMMON_TYPE_2 + (_ENHANCED_TYPE_2 if enhanced else _CLASSIC_TYPE_2)).split():
        attributes.add_new(keyword, dictionary_VR(keyword), None)
    return attributes
