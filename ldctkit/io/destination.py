"""Where output goes, what is there already, and whether it may be replaced."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.provenance import Stamp
from ldctkit.io.dicom.header import ImageFile, read_header
from ldctkit.io.export import Export
from ldctkit.io.locations import STAGING_PREFIX, Location
from ldctkit.io.series import Series
from ldctkit.io.volumes.series import SUFFIXES, VolumeSeries, is_volume, read_volume


class Occupant(NamedTuple):
    """Something that is in OUT."""

    stamp: Stamp | None = None
    """None for all that ldctkit did not derive."""
    series_uid: str = ""
    image_uid: str | None = None
    """None if the file is damaged."""


@dataclass(frozen=True)
class Verdict:
    finished: bool
    """Every image of this very request is there."""
    to_remove: tuple[str, ...] = ()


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
            existing = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
            if not existing.is_dir():
                raise UsageError(f"{existing} is in the way of a folder; move it, or choose another OUT")
        return destination

    def name_of(self, file: Location) -> str:
        """Relative to `folder`."""
        return self.file_name or file.name

    def occupants(self, names: Iterable[str]) -> dict[str, Occupant]:
        """Of those names that are taken."""
        return {name: _occupant(self.folder / name) for name in names if os.path.lexists(self.folder / name)}

    def survey(self, folders: Iterable[str]) -> dict[str, Occupant]:
        """All that is directly inside these folders."""
        names: list[str] = []
        for folder in folders:
            prefix = "" if folder == "." else f"{folder}/"
            with suppress(OSError):  # if it cannot be read it cannot be written, and the series will say so
                paths = (self.folder / folder).iterdir()
                names += [prefix + path.name for path in paths if not path.name.startswith(STAGING_PREFIX)]
        return self.occupants(names)

    def judge(self, series: Series, stamp: Stamp, occupants: Mapping[str, Occupant], overwrite: bool) -> Verdict:
        """`occupants` are under the series' own names, or are earlier output of its source that lies among those."""
        expected = [occupants.get(self.name_of(file)) for file in series.files]
        ours = [found for found in expected if found and found.stamp and found.stamp.request == stamp.request]
        images = {found.image_uid for found in ours} - {None}
        if len(images) == len(expected) and len({found.series_uid for found in ours}) == 1:
            return Verdict(finished=True)
        for name, found in occupants.items():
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
        return Verdict(finished=False, to_remove=tuple(occupants))


def _occupant(path: Path) -> Occupant:
    if path.is_symlink() or not path.is_file():
        return Occupant()
    with suppress(LdctkitError, OSError):
        location = Location.of(path, path.name)
        if is_volume(path.name):
            volume = read_volume(location)
            return Occupant(volume.stamp, volume.uid, volume.uid) if isinstance(volume, VolumeSeries) else Occupant()
        header = read_header(location)
        if isinstance(header, ImageFile):
            return Occupant(header.stamp, header.key.series_uid, header.sop_uid)
        return Occupant(header.stamp)
    return Occupant()
