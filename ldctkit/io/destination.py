"""Where output goes, what is there already, and whether it may be replaced."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.provenance import Stamp
from ldctkit.io import archives
from ldctkit.io.dicom.header import ImageFile, read_header
from ldctkit.io.export import Export, is_volume
from ldctkit.io.locations import STAGING_PREFIX, Location
from ldctkit.io.series import Series, blaming
from ldctkit.io.volumes.formats import (
    CONVERTED_TO,
    FAMILIES,
    SUFFIX_OF_FORMAT,
    family_of,
    format_of,
    headers_for,
    names_written,
    stem_of,
    suffix_of,
)
from ldctkit.io.volumes.series import VolumeSeries

_NOT_WRITTEN = (".jpg", ".jpeg", ".bmp", ".gif", ".npz", ".mat", ".hdr", ".img", ".raw", ".gz", *archives.SUFFIXES)
_TARGETS = ", ".join(suffix for suffix, family in FAMILIES.items() if family in CONVERTED_TO)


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
    """Set where OUT names a single file."""
    suffix: str | None = None
    """Of the volume format that every series is written in; None keeps each one's own."""

    @classmethod
    def choose(cls, export: Export, out: str | os.PathLike[str], format: str | None = None) -> "Destination":
        if not os.fspath(out):
            raise UsageError("OUT is empty; name a folder")
        path, source = Path(os.path.realpath(out)), export.root.resolve()
        is_named_as_file = bool(suffix_of(path.name)) or path.name.lower().endswith((".dcm", *_NOT_WRITTEN))
        if path.is_dir() or os.fspath(out).endswith(("/", os.sep)) or (export.is_tree and not is_named_as_file):
            destination = cls(path, None, SUFFIX_OF_FORMAT.get(format or ""))
        elif format in SUFFIX_OF_FORMAT and not is_named_as_file:
            destination = cls(path, None, SUFFIX_OF_FORMAT[format])
        else:
            destination = cls(path.parent, path.name, _suffix_for_file(export, path.name, format))
        folders = {destination.folder}
        if destination.file_name is None:
            below = {file.folder for series in export.series for file in series.files}
            folders |= {(destination.folder / folder).resolve() for folder in below}
        if source.is_dir():
            if source.is_relative_to(path) or any(folder.is_relative_to(source) for folder in folders):
                raise UsageError(f"OUT ({out}) overlaps IN ({export.root}); choose a folder outside IN")
        elif not export.is_tree:
            names = [name for names in destination.names_of(export, export.series, False).values() for name in names]
            sources = {source, *(Path(file.path).resolve() for series in export.series for file in series.files)}
            if path == source or any((destination.folder / name).resolve() in sources for name in names):
                raise UsageError(f"OUT ({out}) would replace IN ({export.root}); choose another name")
        for folder in folders:
            nearest = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
            if not nearest.is_dir():
                raise UsageError(f"{nearest} is in the way of a folder; move it, or choose another OUT")
        return destination

    def names_of(self, export: Export, chosen: Sequence[Series], compress: bool) -> dict[Series, tuple[str, ...]]:
        """The files that each chosen series becomes, relative to `folder`. The choice renames none."""
        stems = {series.source_key: _stem(series, export) for series in export.series}
        sharing, names = Counter(stem.casefold() for stem in stems.values()), {}
        if (
            self.file_name
            and (count := sum(len(series.stacks) if self.suffix else len(series.files) for series in chosen)) > 1
        ):
            fix = "choose one with `series`, or give a folder and `format`" if self.suffix else "give a folder"
            raise UsageError(f"OUT names one file, and IN would make {count}; {fix}")
        for series in chosen:
            stem = stems[series.source_key]
            if self.file_name:
                own = [self.file_name]
            elif self.suffix:
                if sharing[stem.casefold()] > 1:
                    stem += f"-{series.source_hash[:6]}"
                count = len(series.stacks)
                own = [f"{stem}{f'-stack{number + 1}' if count > 1 else ''}{self.suffix}" for number in range(count)]
            elif isinstance(series, VolumeSeries):
                own = [file.location.name for file in series.stack.files]
            else:
                names[series] = tuple(file.name for file in series.files)
                continue
            names[series] = tuple(part for name in own for part in names_written(name, compress))
        return names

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

    def is_finished(
        self, names: Sequence[str], stamp: Stamp, existing: Mapping[str, ExistingFile], overwrite: bool
    ) -> bool:
        """Whether every image of this very request is there. If not, raises unless all of `existing` may be replaced.

        Those lie under the series' own names, or are earlier output of its source that lies among them.
        """
        expected = [existing.get(name) for name in names]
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


def _suffix_for_file(export: Export, name: str, format: str | None) -> str | None:
    """`Destination.suffix` where OUT names a file. Raises where IN cannot become that file."""
    family, own = family_of(name), None
    if not export.is_tree and any(isinstance(series, VolumeSeries) for series in export.series):
        own = family_of(export.root.name)
    if format and family != family_of(SUFFIX_OF_FORMAT.get(format, "")):
        raise UsageError(f"OUT's name does not end as `format='{format}'` does; leave one of them out")
    if family in CONVERTED_TO or (family and family == own):
        return suffix_of(name)
    if export.series and (export.is_tree or own or family or name.lower().endswith(_NOT_WRITTEN)):
        same = "be a folder" if export.is_tree else "end as IN does" if own else "name a DICOM file"
        raise UsageError(f"OUT must end in one of {_TARGETS}, or {same}; for a folder, end it with a slash")
    return None


def _stem(series: Series, export: Export) -> str:
    """Of a converted series: the name of its one file, or else of its folder."""
    if len(series.files) == 1 or series.folder == series.files[0].name:
        name = series.files[0].name
        if suffix_of(name) or not export.is_tree:
            return re.sub(r"\.(dcm|ima)$", "", stem_of(name), flags=re.IGNORECASE)
    if series.folder != ".":
        return series.folder
    name = export.root.resolve().name
    return archives.without_suffix(name) or name or "series"


def _existing_file(path: Path) -> ExistingFile:
    if path.is_symlink() or not path.is_file():
        return ExistingFile()
    for name in headers_for(path.name):  # a data file is known by its header
        if (header := _existing_file(path.with_name(name))).stamp:
            return header._replace(image_uid=path.name)
    with suppress(LdctkitError, OSError):
        location = Location.of(path, path.name)
        if is_volume(location):
            with blaming(location):
                note = format_of(path.name).read_header(path).note
            return ExistingFile(Stamp.parse(note), note, path.name)
        found = read_header(location)
        if isinstance(found, ImageFile):
            return ExistingFile(
                found.provenance.stamp if found.provenance else None, found.key.series_uid, found.sop_uid
            )
        return ExistingFile(found.stamp)
    return ExistingFile()
