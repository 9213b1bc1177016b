"""Plain Python values from a dataset, quickly."""

import math
from functools import lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag

_MOST_REMEMBERED_BYTES = 1024


class Attributes:
    """A read-only view. An absent, empty or unintelligible value gives an empty answer."""

    def __init__(self, dataset: Dataset | None = None) -> None:
        self._elements = {int(tag): element for tag, element in dataset.items()} if dataset is not None else {}
        encodings = dataset.original_character_set if dataset is not None else ""
        self._encodings = (encodings or "iso8859",) if isinstance(encodings, str) else tuple(encodings)

    def __bool__(self) -> bool:
        return bool(self._elements)

    def values(self, keyword: str) -> tuple[Any, ...]:
        element = self._elements.get(keyword_dict[keyword])
        if element is None:
            return ()
        if not isinstance(element, RawDataElement):
            return _plain(element.value)
        # Most values repeat from file to file, and pydicom spends far longer converting them than finding them.
        convert = _convert if element.length <= _MOST_REMEMBERED_BYTES else _convert.__wrapped__
        return convert(keyword, element.VR, element.value, *element[5:7], self._encodings)

    def text(self, keyword: str) -> str:
        return "\\".join(map(str, self.values(keyword)))

    def words(self, keyword: str) -> tuple[str, ...]:
        return tuple(str(value).upper() for value in self.values(keyword))

    def numbers(self, keyword: str) -> tuple[float, ...]:
        values = self.values(keyword)
        return values if all(isinstance(value, int | float) and math.isfinite(value) for value in values) else ()

    def number(self, keyword: str) -> float | None:
        numbers = self.numbers(keyword)
        return numbers[0] if numbers else None

    def integer(self, keyword: str) -> int:
        return int(self.number(keyword) or 0)

    def items(self, keyword: str) -> list["Attributes"]:
        return [Attributes(item) for item in self.values(keyword) if isinstance(item, Dataset)]

    def item(self, keyword: str) -> "Attributes":
        items = self.items(keyword)
        return items[0] if items else Attributes()


@lru_cache(maxsize=4096)
def _convert(
    keyword: str, vr: str | None, value: bytes | None, implicit: bool, little_endian: bool, encodings: tuple[str, ...]
) -> tuple[Any, ...]:
    raw = RawDataElement(BaseTag(keyword_dict[keyword]), vr, len(value or b""), value, 0, implicit, little_endian)
    try:
        return _plain(convert_raw_data_element(raw, encoding=list(encodings)).value)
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
