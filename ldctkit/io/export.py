"""Read what IN holds: the series that can be processed, and the rest with a reason for each."""

import os
from dataclasses import dataclass
from pathlib import Path

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import Progress, silent
from ldctkit.io.dicom.grouping import group
from ldctkit.io.dicom.header import read_header
from ldctkit.io.locations import DANGLING, Location, list_files
from ldctkit.io.options import ReadOptions
from ldctkit.io.series import LeftOut, Series
from ldctkit.io.volumes.formats import suffix_of
from ldctkit.io.volumes.grouping import VolumeGrouper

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
            reasons = {files.reason for files in self.skipped}
            why = f": {reasons.pop()}" if len(reasons) == 1 else "; `ldctkit inspect` shows what is there"
            raise LdctkitError(f"no CT was found in {self.root}{why}")
        return self.series


def read_export(
    root: str | os.PathLike[str],
    progress: Progress = silent,
    *,
    rescale: tuple[float, float] | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
) -> Export:
    """Find the series in a file, a folder tree or an archive.

    It reads the headers, and enough of each series to see that it holds HU. All other pixels wait for `Stack.read`.

    Args:
        root: The file, folder or archive.
        progress: Is called with a phase, the steps done and the steps in all.
        rescale: The slope and intercept that give HU, for scans whose values are not HU.
        spacing_mm: The distances between rows, columns and slices, for scans that state none.
    """
    options = ReadOptions(rescale=rescale, spacing_mm=spacing_mm)
    unreadable: dict[str, str] = {}
    listed = list_files(Path(root), unreadable)
    files = listed if isinstance(listed, list) else [listed]
    volumes = VolumeGrouper(options, {file.name: file for file in files} if isinstance(listed, list) else None)
    headers = []
    for number, file in enumerate(files):
        if number % _FILES_A_STEP == 0 or suffix_of(file.name):
            progress("reading headers", number, len(files))
        if is_volume(file):
            volumes.add(file)
        else:
            headers.append(read_header(file))
    volumes.finish()
    dicom, skipped, failed = group((one for one in headers if one.location.name not in volumes.data_files), options)
    failed += volumes.failed + [LeftOut((name,), f"{name}: {reason}") for name, reason in unreadable.items()]
    series = (*dicom, *sorted(volumes.series, key=lambda one: one.files[0].name))
    return Export(Path(root), isinstance(listed, list), series, (*skipped, *volumes.skipped), tuple(failed))


def is_volume(file: Location) -> bool:
    """By its name, unless it is DICOM under that name."""
    if file.size == DANGLING or suffix_of(file.name) is None:
        return False
    try:
        with file.open() as stream:
            return stream.read(132)[128:] != b"DICM"
    except Exception:  # reading it as a volume will say why
        return True
