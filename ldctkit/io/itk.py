"""SimpleITK, loaded when needed, with its errors cut down to one line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ldctkit.errors import LdctkitError


@contextmanager
def simple_itk() -> Iterator[Any]:
    import SimpleITK

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield SimpleITK
    except RuntimeError as error:
        gist = re.sub(r"^.*ERROR: (\w+\(0x\w+\): )?", "", str(error), count=1, flags=re.DOTALL)
        raise LdctkitError(f"SimpleITK says: {' '.join(gist.split())[:200]}") from error
