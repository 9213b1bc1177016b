"""Plain Python values from pydicom's raw elements, quickly: converting them costs more than finding them."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pydicom import DataElement, Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag

Element = DataElement | RawDataElement
MAX_REMEMBERED_BYTES = 1024
"""Of a value that is cached. Most repeat from file to file."""

_ASCII_TYPES = {"DS": float, "IS": float, "UI": str, "CS": str, "DA": str, "TM": str, "DT": str}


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
        _, vr, length, value, _, implicit, little_endian, *_ = element
        convert = _convert if length <= MAX_REMEMBERED_BYTES else _convert.__wrapped__
        return convert(keyword, vr, value, implicit, little_endian, character_set)

    def text(self, keyword: str) -> str:
        """For codes and identifiers, which are ASCII."""
        return "\\".join(map(str, self.values(keyword)))

    def free_text(self, keyword: str) -> str:
        """For names and descriptions at the top level, which follow the file's character set."""
        return "\\".join(map(str, self.values(keyword, self.values("SpecificCharacterSet"))))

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
            return tuple([kind(part.strip(" \0")) for part in value.decode(default_encoding).split("\\")])
        raw = RawDataElement(BaseTag(tag), vr, len(value), value, 0, implicit, little)
        return _plain(convert_raw_data_element(raw, encoding=convert_encodings(list(character_set))).value)
    except Exception:  # whether the value is needed is for the caller to say
        return ()


def _plain(value: Any) -> tuple[Any, ...]:
    if value is None or (isinstance(value, str) and not value):
        return ()
    values = value if isinstance(value, MultiValue | Sequence | list) else (value,)
    return tuple(_builtin(item) for item in values)


def _builtin(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip(" \0")
    if isinstance(value, int):
        return int(value)
    return float(value) if isinstance(value, float) else value
