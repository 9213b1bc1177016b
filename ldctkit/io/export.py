"""Read what IN holds: the series that can be processed, and the rest with a reason for each."""

import os
from dataclasses import dataclass
from pathlib import Path

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.io.dicom.grouping import group
from ldctkit.io.dicom.header import read_header
from ldctkit.io.locations import list_files
from ldctkit.io.series import LeftOut, Series
from ldctkit.io.volumes.series import is_volume, read_volume

_FILES_A_STEP = 250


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


def read_export(root: str | os.PathLike[str], progress: Progress = silent) -> Export:
    """Read the headers of a file, a folder tree or a zip archive. Pixels wait for `Stack.read`."""
    unreadable: dict[str, str] = {}
    listed = list_files(Path(root), unreadable)
    headers, volumes, failed = [], [], []
    for number, file in enumerate(files := listed if isinstance(listed, list) else [listed]):
        if number % _FILES_A_STEP == 0:
            progress("reading headers", number, len(files))
        try:
            if is_volume(file.name):
                volumes.append(read_volume(file))
            else:
                headers.append(read_header(file))
        except LdctkitError as error:
            failed.append(LeftOut((file.name,), str(error)))
    dicom, skipped, damaged = group(headers)
    failed += [LeftOut((name,), f"{name}: {reason}") for name, reason in unreadable.items()]
    series = (*dicom, *(volume for volume in volumes if isinstance(volume, Series)))
    skipped += [volume for volume in volumes if isinstance(volume, LeftOut)]
    return Export(Path(root), isinstance(listed, list), series, tuple(skipped), tuple(damaged + failed))
