"""Read what IN holds: the series that can be processed, and the rest with a reason for each."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.io.dicom.grouping import group
from ldctkit.io.dicom.header import ImageFile, OtherFile, read_header
from ldctkit.io.locations import Location, list_files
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
    listing = list_files(Path(root))
    dicom, skipped, failed = group(_headers([file for file in listing.files if not is_volume(file.name)], progress))
    series: list[Series] = [*dicom]
    for file in listing.files:
        try:
            volume = read_volume(file) if is_volume(file.name) else None
        except LdctkitError as error:
            failed.append(LeftOut((file.name,), str(error)))
            continue
        if isinstance(volume, Series):
            series.append(volume)
        elif volume:
            skipped.append(volume)
    failed += [LeftOut((name,), f"{name}: {reason}") for name, reason in listing.unreadable.items()]
    return Export(Path(root), listing.is_tree, tuple(series), tuple(skipped), tuple(failed))


def _headers(files: list[Location], progress: Progress) -> Iterator[ImageFile | OtherFile]:
    for start in range(0, len(files), _FILES_A_STEP):
        progress("reading headers", start, len(files))
        yield from map(read_header, files[start : start + _FILES_A_STEP])
