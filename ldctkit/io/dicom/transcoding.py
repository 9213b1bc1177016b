"""Carry a source's attributes over into Explicit VR Little Endian without interpreting them.

Text keeps its bytes, so names and illegal identifiers survive exactly, and no value can raise on access.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.datadict import dictionary_has_tag, dictionary_VR, repeater_has_tag
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import BaseTag
from pydicom.valuerep import STANDARD_VR, STR_VR

from ldctkit.io.dicom.parsing import MAX_REMEMBERED_BYTES, Element, raw_element, tags_of

Encoded = dict[int, bytes]
"""Whole elements by tag."""

_STALE = tags_of("""
    SmallestImagePixelValue LargestImagePixelValue SmallestPixelValueInSeries LargestPixelValueInSeries
    SmallestImagePixelValueInPlane LargestImagePixelValueInPlane IconImageSequence HistogramSequence LengthToEnd
    DigitalSignaturesSequence MACParametersSequence ExtendedOffsetTable ExtendedOffsetTableLengths
    EncapsulatedPixelDataValueTotalLength DataSetTrailingPadding InstanceCreationDate InstanceCreationTime
    InstanceCreatorUID
    """)
_WORD_BYTES = {
    **dict.fromkeys(("US", "SS", "OW", "AT"), 2),
    **dict.fromkeys(("UL", "SL", "FL", "OF", "OL"), 4),
    **dict.fromkeys(("FD", "OD", "SV", "UV", "OV"), 8),
}


class Transcoder(NamedTuple):
    signed: bool
    """Decides the VR of values that follow the pixels'."""
    keep_private: bool

    def encode(self, source: Dataset) -> Encoded:
        encoded = {}
        for tag, element in source.items():
            if isinstance(element, RawDataElement) and element.length <= MAX_REMEMBERED_BYTES:
                encoding = element.is_implicit_VR, element.is_little_endian
                content = _encode_raw(self, int(tag), element.VR, element.value or b"", *encoding)
            else:
                content = _encode_element(self.element(element))
            if content:
                encoded[int(tag)] = content
        return encoded

    def dataset(self, source: Dataset) -> Dataset:
        """A copy that pydicom writes as it stands."""
        copy = Dataset({tag: new for tag, old in source.items() if (new := self.element(old)) is not None})
        character_set = copy.get("SpecificCharacterSet")
        copy.set_original_encoding(False, True, convert_encodings(character_set) if character_set else default_encoding)
        return copy

    def element(self, source: Element) -> Element | None:
        """None for one that is left out."""
        tag = source.tag
        is_structural = tag.group in (0, 2, 0xFFFE) or tag.element == 0
        if is_structural or int(tag) in _STALE or (tag.is_private and not self.keep_private):
            return None
        if isinstance(source, RawDataElement):
            source = self._explicit(source)
        if source.VR != "SQ":
            return source
        if isinstance(source, RawDataElement):
            source = convert_raw_data_element(source)
        return DataElement(tag, "SQ", [self.dataset(item) for item in source.value])

    def _explicit(self, source: RawDataElement) -> RawDataElement:
        vr, value = source.VR, source.value or b""
        if vr == "UN":  # its content is always implicit VR, little endian
            source = source._replace(is_implicit_VR=True, is_little_endian=True)
        if vr == "UN" or vr not in STANDARD_VR:
            vr = self._standard_vr(source.tag)
        if vr == "SQ":
            return source._replace(VR=vr)
        word = _WORD_BYTES.get(vr, 1)
        if len(value) % word:
            raise ValueError(f"attribute {source.tag} has a length that does not suit its type")
        if word > 1 and not source.is_little_endian:
            value = np.frombuffer(value, f"u{word}").byteswap().tobytes()
        if vr == "DS":  # as some locales write it
            value = value.replace(b",", b".")
        if len(value) % 2:
            value += b" " if vr in STR_VR and vr != "UI" else b"\0"
        return raw_element(source.tag, vr, value)

    def _standard_vr(self, tag: BaseTag) -> str:
        if tag.is_private or not (dictionary_has_tag(tag) or repeater_has_tag(tag)):
            return "LO" if tag.is_private_creator else "UN"
        vr = dictionary_VR(tag)
        if vr == "US or SS":
            return "SS" if self.signed else "US"
        return "OW" if "OW" in vr else vr


def encode_new(attributes: Dataset, character_set: tuple[str, ...] = ()) -> Encoded:
    """Encode attributes that ldctkit made, or that came through `Transcoder`."""
    return {int(tag): _encode_element(element, character_set) for tag, element in attributes.items()}


@lru_cache(maxsize=4096)
def _encode_raw(transcoder: Transcoder, tag: int, vr: str | None, value: bytes, implicit: bool, little: bool) -> bytes:
    return _encode_element(transcoder.element(raw_element(tag, vr, value, implicit, little)))


def _encode_element(element: Element | None, character_set: tuple[str, ...] = ()) -> bytes:
    if element is None:
        return b""
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    write_data_element(buffer, element, list(character_set))
    return buffer.getvalue()
