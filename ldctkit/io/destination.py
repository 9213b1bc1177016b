"""Where output goes, what is there already, and whether it may be replaced."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.provenance import Stamp
from ldctkit.io.dicom.header import ImageFile, OtherFile, read_header
from ldctkit.io.export import Export
from ldctkit.io.locations import STAGING_PREFIX, Location
from ldctkit.io.series import Series
from ldctkit.io.volumes.series import SUFFIXES, VolumeSeries, is_volume, read_volume


class ExistingFile(NamedTuple):
    """A file that is in OUT."""

    stamp: Stamp | None = None
    """None for all that ldctkit did not derive."""
    series_uid: str = ""
    image_uid: str | None = None
    """None if the file is damaged."""


@dataclass(frozen=True)
class Destination:
    folder: Path
    """Absolute."""
    file_name: str | None = None
    """Set where OUT names the output of a single file."""

    @classmethod
    def choose(cls, export: Export, out: str | os.PathLike[str]) -> "Destination":
        if not os.fspath(out):
            raise UsageError("OUT is empty; name a folder")
        path, source = Path(os.path.realpath(out)), export.root.resolve()
        if export.is_tree or path.is_dir() or os.fspath(out).endswith(("/", os.sep)):
            destination = cls(path)
        else:
            destination = cls(path.parent, path.name)
            if is_volume(path.name) != is_volume(export.root.name):
                kind = f"end in one of {', '.join(SUFFIXES)}" if is_volume(export.root.name) else "be DICOM, as IN is"
                raise UsageError(f"OUT must {kind}; for a folder, end it with a slash")
        folders = {destination.folder} | {
            (destination.folder / folder).resolve()
            for folder in {file.folder for series in export.series for file in series.files}
        }
        if source.is_dir():
            if source.is_relative_to(path) or any(folder.is_relative_to(source) for folder in folders):
                raise UsageError(f"OUT ({out}) overlaps IN ({export.root}); choose a folder outside IN")
        elif (
            destination.folder / (destination.file_name or export.root.name)
        ).resolve() == source and not export.is_tree:
            raise UsageError(f"OUT ({out}) would replace IN ({export.root}); choose another name")
        for folder in folders:
            nearest = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
            if not nearest.is_dir():
                raise UsageError(f"{nearest} is in the way of a folder; move it, or choose another OUT")
        return destination

    def name_of(self, file: Location) -> str:
        """Relative to `folder`."""
        return self.file_name or file.name

    def existing(self, names: Iterable[str]) -> dict[str, ExistingFile]:
        """Of those names that are taken."""
        return {name: _existing_file(self.folder / name) for name in names if os.path.lexists(self.folder / name)}

    def survey(self, folders: Iterable[str]) -> dict[str, ExistingFile]:
        """All that is directly inside these folders."""
        names: list[str] = []
        for folder in folders:
            prefix = "" if folder == "." else f"{folder}/"
            with suppress(OSError):  # if it cannot be read it cannot be written, and the series will say so
                paths = (self.folder / folder).iterdir()
                names += [prefix + path.name for path in paths if not path.name.startswith(STAGING_PREFIX)]
        return self.existing(names)

    def is_finished(self, series: Series, stamp: Stamp, existing: Mapping[str, ExistingFile], overwrite: bool) -> bool:
        """Whether every image of this very request is there. If not, raises unless all of `existing` may be replaced.

        Those lie under the series' own names, or are earlier output of its source that lies among them.
        """
        expected = [existing.get(self.name_of(file)) for file in series.files]
        ours = [found for found in expected if found and found.stamp and found.stamp.request == stamp.request]
        images = {found.image_uid for found in ours} - {None}
        if len(images) == len(expected) and len({found.series_uid for found in ours}) == 1:
            return True
        for name, found in existing.items():
            path = self.folder / name
            if found.stamp is None:
                raise UsageError(f"{path} is in the way, and ldctkit did not make it; move it, or choose another OUT")
            if found.stamp.request == stamp.request:  # the remains of this very request
                continue
            if found.stamp.source != stamp.source:
                raise UsageError(f"{path} is in the way, and was made from another series; choose another OUT")
            if not overwrite:
                raise UsageError(
                    f"{path} was made with other settings, or its source has changed; add `overwrite` to replace it"
                )
        return False


def _existing_file(path: Path) -> ExistingFile:
    if path.is_symlink() or not path.is_file():
        return ExistingFile()
    with suppress(LdctkitError, OSError):
        location = Location.of(path, path.name)
        found = read_volume(location) if is_volume(path.name) else read_header(location)
        if isinstance(found, VolumeSeries) and found.provenance:
            return ExistingFile(found.provenance.stamp, found.uid, found.uid)
        if isinstance(found, ImageFile) and found.provenance:
            return ExistingFile(found.provenance.stamp, found.key.series_uid, found.sop_uid)
        if isinstance(found, OtherFile):
            return ExistingFile(found.stamp)
    return ExistingFile()
