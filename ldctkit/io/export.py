"""Read what IN holds: the series that can be processed, and the rest with a reason for each."""

import os
from dataclasses import dataclass
from pathlib import Path

from ldctkit.errors import LdctkitError
from ldctkit.io.dicom.grouping import group
from ldctkit.io.dicom.header import read_header
from ldctkit.io.locations import list_files
from ldctkit.io.series import LeftOut, Series


@dataclass(frozen=True)
class Export:
    root: Path
    is_tree: bool
    """False for a single image file; true for a folder or an archive."""
    series: tuple[Series, ...]
    skipped: tuple[LeftOut, ...]
    """Not CT slices in HU, which is normal."""
    failed: tuple[LeftOut, ...]
    """Series with a damaged file. They are not in `series`."""

    def sound_series(self) -> tuple[Series, ...]:
        """For work that needs all of IN: raises if a series is damaged or there is none."""
        if self.failed:
            raise LdctkitError(f"in {self.root}: {self.failed[0].reason}")
        if not self.series:
            raise LdctkitError(f"no CT was found in {self.root}; `ldctkit inspect` shows what is there")
        return self.series


def read_export(root: str | os.PathLike[str]) -> Export:
    """Read the headers of a file, a folder tree or a zip archive. Pixels wait for `Stack.read`."""
    listing = list_files(Path(root))
    series, skipped, failed = group(map(read_header, listing.files))
    failed += [LeftOut((name,), f"{name}: {reason}") for name, reason in listing.unreadable.items()]
    return Export(Path(root), listing.is_tree, tuple(series), tuple(skipped), tuple(failed))
