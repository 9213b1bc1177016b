"""Tell CT slices in Hounsfield units from everything else that an export holds."""

import re
from functools import lru_cache

from pydicom import uid

from ldctkit.io.dicom.parsing import Attributes

_IMAGE_TYPES = {
    "a localizer": r"LOCALIZER|SCOUT|TOPOGRAM|SURVIEW",
    "a projection (MIP)": r"MIP|MINIP|MNIP|MAX_IP|MIN_IP|MAXIMUM|MINIMUM|PJN|PROJECTION IMAGE",
    "a rendering": r"VRT|SSD|VOLREN|VOLUME_RENDER|SURFACE_RENDER|RENDERED|RENDERING",
    "a screenshot": r"SCREEN ?SAVE|SCREENSHOT|DOSE_INFO|CT_SOM5 PROT",
    "not HU (a material or parameter map)": r"MAT_(?!REMOVED)[A-Z_]+|EFF_ATOMIC_NUM|ELECTRON_DENSITY|RCBF|RCBV|MTT|TTP",
}


def is_known_class(sop_class: str) -> bool:
    return uid.UID(sop_class).type == "SOP Class"


@lru_cache
def describe_class(sop_class: str) -> str:
    if sop_class == uid.MediaStorageDirectoryStorage:
        return "a DICOMDIR"
    name = uid.UID(sop_class).name.removesuffix(" Storage") if is_known_class(sop_class) else "an unknown SOP class"
    return f"not a CT image ({name})"


def image_problem(image: Attributes) -> str | None:
    if image.words("BurnedInAnnotation") == ("YES",):
        return "has burned-in text"
    if image.integer("SamplesPerPixel") > 1 or image.text("PhotometricInterpretation") == "PALETTE COLOR":
        return "a colour rendering"
    if image.values("ModalityLUTSequence"):
        return "not HU (values go through a lookup table)"
    return _type_problem(image.words("ImageType") + image.words("VolumeBasedCalculationTechnique"))


def frame_problem(frame_type: Attributes, rescale: Attributes) -> str | None:
    """US means only "unspecified", and GDCM adds it by itself. HU_MOD is virtual non-contrast."""
    units = rescale.text("RescaleType").upper()
    if units not in ("", "HU", "HU_MOD", "US") and not units.startswith(
        "HOUN"
    ):  # some spell it out, and some misspell it
        return f"not HU (RescaleType {units})"
    return _type_problem(frame_type.words("FrameType") + frame_type.words("VolumeBasedCalculationTechnique"))


@lru_cache(maxsize=256)
def _type_problem(words: tuple[str, ...]) -> str | None:
    text = "\\".join(words)
    found = (what for what, terms in _IMAGE_TYPES.items() if re.search(rf"(?<![A-Z])({terms})(?![A-Z])", text))
    return next(found, None)
