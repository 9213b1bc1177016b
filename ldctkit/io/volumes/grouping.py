"""Make series of volume files, and judge their values. Numbered files of one slice each make one series."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.stack import spread_over
from ldctkit.io.locations import Location, folder_address
from ldctkit.io.options import ReadOptions
from ldctkit.io.series import LeftOut, blaming
from ldctkit.io.values import JUDGED_SLICES, NOT_CT, NotCtError, Rescale, Values, classify, rescale_for, rescaled
from ldctkit.io.volumes.file import VolumeFile
from ldctkit.io.volumes.formats import WITH_GEOMETRY, family_of, stem_of
from ldctkit.io.volumes.series import VolumeSeries

_LAST_NUMBER = re.compile(r"([0-9]{1,9})(?=[^0-9/]*$)")
_FIRST_IMAGES = 2


@dataclass
class VolumeGrouper:
    """Takes the volume files of an export one by one. `finish` then gives its series."""

    options: ReadOptions
    listed: Mapping[str, Location] | None
    """All files of a tree by name; None where IN is one file."""
    series: list[VolumeSeries] = field(default_factory=list)
    skipped: list[LeftOut] = field(default_factory=list)
    failed: list[LeftOut] = field(default_factory=list)
    data_files: set[str] = field(default_factory=set)
    """The names of those that belong to a header."""
    _numbered: dict[str, list[VolumeFile]] = field(default_factory=dict)

    def add(self, location: Location) -> None:
        try:
            with blaming(location):
                file = VolumeFile.read(location, self.listed)
        except LdctkitError as error:
            self._leave_out([location], error)
            return
        self.data_files.update(data.name for data in file.locations[1:])
        if file.shape[:2] == (1, 1) and (pattern := _pattern(location.name)):
            self._numbered.setdefault(pattern, []).append(file)
        else:
            self._add_series([file])

    def finish(self) -> None:
        damaged = {_pattern(files.names[0]): files for files in self.failed}
        for pattern, files in self._numbered.items():
            if lost := damaged.get(pattern):  # so that no series comes out with a hole
                names = (*lost.names, *(file.location.name for file in files))
                self.failed[self.failed.index(lost)] = LeftOut(tuple(sorted(names)), lost.reason)
                continue
            for alike in _alike(files):
                self._add_series(alike)

    def _add_series(self, files: Sequence[VolumeFile]) -> None:
        first, numbers = files[0].location, np.zeros(1)
        key = first.address
        if len(files) > 1:
            numbers = np.array([_number(file) for file in files])
            numbers = (numbers - numbers[0]) / np.diff(numbers).min()
            key = f"{folder_address(first)}\\{_pattern(posixpath.basename(first.name))}\\{files[0].shape}"
        try:
            rescale = self._rescale(files)
        except LdctkitError as error:
            self._leave_out([location for file in files for location in file.locations], error)
            return
        self.series.append(VolumeSeries(files, numbers.tolist(), key, rescale, self.options))

    def _rescale(self, files: Sequence[VolumeFile]) -> Rescale:
        """Most scans show air in their first slices, which spares decoding the rest."""
        file, header = files[0], files[0].header
        if len(files) > 1:
            chosen = [files[place] for place in spread_over(len(files), min(len(files), JUDGED_SLICES))]
            images = np.stack([rescaled(one.decode(), one.header.rescale) for one in chosen])
        else:
            images = rescaled(file.decode(_FIRST_IMAGES), header.rescale)
            if min(images.shape[1:]) < 3 or classify(images[:JUDGED_SLICES])[0] is not Values.HU:
                is_whole = images.size == np.prod(header.size)
                slices = file.as_slices(images if is_whole else rescaled(file.decode(), header.rescale))
                count = slices.shape[0] * slices.shape[1]
                images = slices[np.unravel_index(spread_over(count, min(count, JUDGED_SLICES)), slices.shape[:2])]
        with blaming(file.location):
            if header.dtype.kind == "b" or (
                header.dtype.itemsize == 1 and header.rescale == (1, 0) and not self.options.rescale
            ):
                is_mask = classify(images)[0] in (Values.LABELS, Values.FLAT)
                raise NotCtError(NOT_CT[Values.LABELS if is_mask else Values.EIGHT_BIT])
            return rescale_for(images[:JUDGED_SLICES], self.options.rescale, "file", header.usual_rescale)

    def _leave_out(self, files: Sequence[Location], error: LdctkitError) -> None:
        names = tuple(file.name for file in files)
        if isinstance(error.__cause__, NotCtError):
            self.skipped.append(LeftOut(names, str(error.__cause__)))
        else:
            self.failed.append(LeftOut(names, str(error)))


def _pattern(name: str) -> str | None:
    """The name without its last number, for the formats that do not say where a slice lies."""
    stem, family = stem_of(name), family_of(name)
    if family in WITH_GEOMETRY or not _LAST_NUMBER.search(stem):
        return None
    return _LAST_NUMBER.sub("\0", stem) + name[len(stem) :]


def _number(file: VolumeFile) -> int:
    return int(_LAST_NUMBER.findall(stem_of(file.location.name))[-1])


def _alike(files: list[VolumeFile]) -> Iterator[list[VolumeFile]]:
    """Those of one size and type, in the order of their numbers."""
    groups: dict[object, list[VolumeFile]] = {}
    for file in sorted(files, key=_number):
        groups.setdefault((file.shape, file.header.dtype, file.header.pixel_mm), []).append(file)
    for group in groups.values():
        if len({_number(file) for file in group}) == len(group):
            yield group
        else:
            yield from ([file] for file in group)
