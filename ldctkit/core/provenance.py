"""The note that ldctkit leaves in each file it derives, by which a later run knows its own finished work."""

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple

from ldctkit.version import __version__

_PATTERN = re.compile(r"ldctkit (denoise|simulate) source=([0-9a-f]{12}) request=([0-9a-f]{24})$")


class Stamp(NamedTuple):
    """Short enough for the 80 characters of a NIfTI description."""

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
        match = _PATTERN.search(text)
        return cls(*match.groups()) if match else None

    def __str__(self) -> str:
        return f"ldctkit {self.kind} source={self.source} request={self.request}"


@dataclass(frozen=True)
class Derivation:
    """What is written into the files of an output series."""

    stamp: Stamp
    label: str
    settings: str
    records: tuple[str, ...]
    """What preparing decided, for each stack."""
    digest: str
    """Stands for the request and for all that preparing decided."""


def source_hash(source_key: str) -> str:
    return digest(source_key)[:12]


def digest(*parts: str | bytes | memoryview) -> str:
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        state.update(memoryview(data).nbytes.to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()
