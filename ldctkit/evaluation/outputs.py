"""Refuse, before any work, an output file that would cost the user something."""

import os
from pathlib import Path

from pydicom.misc import is_dicom

from ldctkit.core.errors import UsageError
from ldctkit.io.export import read_export


def check_outputs(*paths: Path | None, overwrite: bool) -> None:
    given = [path for path in paths if path]
    if len({path.resolve() for path in given}) < len(given):
        raise UsageError(f"{given[-1]} is named for two outputs; give each its own file")
    for path in given:
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise UsageError(f"cannot write {path}: {path.parent} is not a folder that you can write in")
        if path.is_file():
            if is_dicom(path) or (export := read_export(path)).series or export.failed:
                raise UsageError(f"{path} holds medical data, which is never replaced; name another file")
            if not overwrite:
                raise UsageError(f"{path} exists; name another file, or add `overwrite`")
