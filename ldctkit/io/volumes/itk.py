"""SimpleITK, loaded when needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ldctkit.errors import LdctkitError


@contextmanager
def simple_itk(failure: str) -> Iterator[Any]:
    """`failure` replaces ITK's own messages, which run to pages and often name the wrong cause."""
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield SimpleITK
    except RuntimeError as error:
        sheared = "orthonormal" in str(error)
        raise LdctkitError("its axes are sheared and it has no qform; use the DICOM" if sheared else failure) from error
