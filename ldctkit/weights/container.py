"""The container of everything that users store: safetensors, with a versioned JSON header and a checksum."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from ldctkit.core.errors import LdctkitError

Arrays = Mapping[str, NDArray[Any]]
_HEADER_KEY = "ldctkit"


@dataclass(frozen=True)
class Stored:
    content: dict[str, Any]
    arrays: Arrays
    digest: str
    version: int


@dataclass(frozen=True)
class FileFormat:
    kind: str
    """What messages call such a file, as in "a ... file"."""
    version: int

    def save(self, path: Path, content: Mapping[str, Any], arrays: Arrays) -> None:
        """Write whole or not at all."""
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        content = json.loads(json.dumps(content))
        header = {"kind": self.kind, "version": self.version, "content": content, "digest": digest(content, arrays)}
        partial = path.with_name(f".{path.name}.partial")
        try:
            with partial.open("wb") as file:
                file.write(safetensors.numpy.save(arrays, {_HEADER_KEY: json.dumps(header)}))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise LdctkitError(f"cannot write {path}: {error.strerror}") from error

    def load(self, path: Path) -> Stored:
        if not path.is_file():
            raise LdctkitError(f"there is no {self.kind} file at {path}")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()[_HEADER_KEY])
                kind, version, content = header["kind"], int(header["version"]), dict(header["content"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise LdctkitError(f"{path} is damaged, or is not an ldctkit {self.kind} file") from error
        if kind != self.kind:
            raise LdctkitError(f"{path} is a {kind} file, not a {self.kind} file")
        if version > self.version:
            raise LdctkitError(f"{path} has format version {version}; upgrade ldctkit, which reads {self.version}")
        if header.get("digest") != digest(content, arrays):
            raise LdctkitError(f"{path} is damaged: its checksum does not match; copy it again")
        return Stored(content, arrays, header["digest"], version)


def digest(content: Mapping[str, Any], arrays: Arrays) -> str:
    state = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        state.update(f"{name}{array.dtype}{array.shape}".encode())
        state.update(array.tobytes())
    return state.hexdigest()
