"""How a series was made. It is written into the output as one line of ASCII, and read back from there."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ldctkit.core.transform import Description, Record, Settings
from ldctkit.version import __version__

UNCHANGED = "unchanged"
"""The label of a series from which denoising removed nothing."""
MAX_TEXT = 1024  # of DICOM's DerivationDescription
_STAMP = re.compile(r"ldctkit (denoise|simulate) source=([0-9a-f]{12}) request=([0-9a-f]{24})$")
_TEXT = re.compile(r"ldctkit (\S+), ([^:]*): ?([^;]*)(?:; (.*))?; research use only(?:; digest=([0-9a-f]+))?; ")


class Stamp(NamedTuple):
    """The part by which a later run knows its own finished work. It fits the 80 characters of a NIfTI description."""

    kind: str
    source: str
    """Says which series of which patient this came from, and stays the same if its files change."""
    request: str
    """Stands for the source's bytes, the version and all settings: the same request needs no second run."""

    @classmethod
    def create(cls, kind: str, source_key: str, *request: str) -> "Stamp":
        return cls(kind, source_hash(source_key), digest(__version__, kind, *request)[:24])

    @classmethod
    def parse(cls, text: str) -> "Stamp | None":
        match = _STAMP.search(text)
        return cls(*match.groups()) if match else None

    def __str__(self) -> str:
        return f"ldctkit {self.kind} source={self.source} request={self.request}"


@dataclass(frozen=True)
class Provenance:
    """A file that holds only the stamp, such as a volume from 0.1.0, leaves the other fields empty."""

    stamp: Stamp
    version: str
    label: str
    """Such as `denoised f2n, edited`."""
    settings: Settings
    """`Denoise.from_settings` repeats the run from these."""
    record: str
    """What preparing decided, in words. It may be cut short."""
    digest: str
    """Stands for all that decided the pixels."""

    @classmethod
    def create(cls, stamp: Stamp, description: Description, records: Sequence[Record]) -> "Provenance":
        """`records` has one for each stack."""
        decided = digest(stamp.request, *(part for record in records for part in (record.text, record.digest)))
        texts = "; ".join(dict.fromkeys(record.text for record in records if record.text))
        label = _ascii(description.label).replace(":", " ")
        return cls(stamp, __version__, label, dict(description.settings), _ascii(texts), decided[:32])

    @staticmethod
    @lru_cache(maxsize=64)  # all images of a series hold the same text
    def parse(text: str) -> "Provenance | None":
        """Read what `str` gives. None if ldctkit did not write it."""
        stamp, match = Stamp.parse(text), _TEXT.match(text)
        if stamp is None:
            return None
        version, label, words, record, decided = match.groups("") if match else [""] * 5
        settings = {name: _value(word) for name, word in re.findall(r"(\w+)=(\S*)", words)}
        return Provenance(stamp, version, label, settings, record, decided)

    @property
    def kind(self) -> str:
        return self.stamp.kind

    @property
    def source(self) -> str:
        return self.stamp.source

    def __str__(self) -> str:
        ending = f"; research use only; digest={self.digest}; {self.stamp}"
        text = f"ldctkit {self.version}, {self.label}: "
        settings = " ".join(f"{name}={_word(value)}" for name, value in self.settings.items())
        if len(text + settings + ending) < MAX_TEXT - 2:  # some of them would repeat another run
            text += settings
        if self.record:
            text += f"; {self.record}"
        return text[: MAX_TEXT - len(ending)] + ending


def _word(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value, separators=(",", ":"))
    word = quote(value, safe="#:/+,@").replace("~", "%7E")
    return word if _value(word) == value else f'"{word}"'


def _value(word: str) -> Any:
    try:
        value = json.loads(word)
    except ValueError:
        value = word
    if isinstance(value, list):
        return tuple(value)
    return unquote(value) if isinstance(value, str) else value


def _ascii(text: str) -> str:
    """Japanese character sets have other signs in place of the backslash and the tilde."""
    return re.sub(r"[^ -\[\]-}]", "?", text)


def source_hash(source_key: str) -> str:
    return digest(source_key)[:12]


def digest(*parts: str | bytes | memoryview) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        state.update(memoryview(data).nbytes.to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()
