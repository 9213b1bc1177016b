"""SimpleITK, loaded when needed."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ldctkit.core.errors import LdctkitError

_STDERR = 2
_redirecting = threading.Lock()


@contextmanager
def simple_itk(failure: str) -> Iterator[Any]:
    """`failure` replaces ITK's own messages, which run to pages and often name the wrong cause."""
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        with _without_stderr():
            yield SimpleITK
    except RuntimeError as error:
        sheared = "orthonormal" in str(error)
        raise LdctkitError("its axes are sheared and it has no qform; use the DICOM" if sheared else failure) from error


@contextmanager
def _without_stderr() -> Iterator[None]:
    """ITK's MetaImage and NIfTI libraries print their complaints themselves, whatever ITK is told."""
    with _redirecting, open(os.devnull, "wb") as sink:  # noqa: PTH123
        saved = os.dup(_STDERR)
        try:
            os.dup2(sink.fileno(), _STDERR)
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
