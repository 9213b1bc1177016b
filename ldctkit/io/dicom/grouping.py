"""Group headers into series. A damaged file takes its whole series with it, so that none comes out with a hole."""

import re
from collections.abc import Iterable

from ldctkit.io.dicom.header import ImageFile, OtherFile, SeriesKey
from ldctkit.io.dicom.series import DicomSeries
from ldctkit.io.locations import Location
from ldctkit.io.series import LeftOut


def group(headers: Iterable[ImageFile | OtherFile]) -> tuple[list[DicomSeries], list[LeftOut], list[LeftOut]]:
    """The sound series, what is skipped, and what failed."""
    images: dict[SeriesKey, list[ImageFile]] = {}
    others: list[OtherFile] = []
    for header in headers:
        if isinstance(header, ImageFile):
            images.setdefault(header.key, []).append(header)
        else:
            others.append(header)
    others = _mark_lost_slices(others, images)
    damaged = _assign_damaged([other for other in others if other.damaged], images)
    skipped = [other for other in others if not other.damaged]
    series = []
    for key, members in images.items():
        if key not in damaged:
            series.append(_without_copies(members, skipped))
    failed = [_failure(files, images.get(key, [])) for key, files in damaged.items()]
    return series, _gather(skipped), failed


def _mark_lost_slices(files: list[OtherFile], images: dict[SeriesKey, list[ImageFile]]) -> list[OtherFile]:
    """A broken transfer leaves empty or blank files. Only a name like the slices' own tells them from clutter."""
    folders = {file.location.folder for file in files if not file.is_dicom}
    slices = (image.location for members in images.values() for image in members)
    patterns = {_name_pattern(location) for location in slices if location.folder in folders}
    return [
        file._replace(damaged=True, reason=f"{file.reason}, though it is named like the slices beside it")
        if not file.is_dicom and _name_pattern(file.location) in patterns
        else file
        for file in files
    ]


def _name_pattern(location: Location) -> tuple[str, ...]:
    return location.folder, *re.split(r"[0-9]+", location.name.rpartition("/")[2])


def _assign_damaged(
    files: list[OtherFile], images: dict[SeriesKey, list[ImageFile]]
) -> dict[SeriesKey, list[OtherFile]]:
    neighbours: dict[str, set[SeriesKey]] = {}
    for key, members in images.items() if files else ():
        for image in members:
            neighbours.setdefault(image.location.folder, set()).add(key)
    assigned: dict[SeriesKey, list[OtherFile]] = {}
    for file in files:
        # A header that is cut off has no series UID, or the start of one: any series beside it may be its own.
        uid = file.key.series_uid if file.key else ""
        beside = neighbours.get(file.location.folder, set())
        keys = [file.key] if file.key in images else sorted(key for key in beside if key.series_uid.startswith(uid))
        if len(keys) != 1:
            keys = [file.key if file.key and uid else SeriesKey("", file.location.name, "")]
        assigned.setdefault(keys[0], []).append(file)
    return assigned


def _failure(damaged: list[OtherFile], sound: list[ImageFile]) -> LeftOut:
    more = f" (and {len(damaged) - 1} more like it)" if len(damaged) > 1 else ""
    reason = f"{damaged[0].location.name}: {damaged[0].reason}{more}"
    files: list[ImageFile | OtherFile] = [*sound, *damaged]
    uid = files[0].key.series_uid if files[0].key else ""
    return LeftOut(tuple(sorted(file.location.name for file in files)), reason, uid, files[0].description)


def _without_copies(members: list[ImageFile], skipped: list[OtherFile]) -> DicomSeries:
    first: dict[str, ImageFile] = {}
    copies: dict[str, list[ImageFile]] = {}
    for image in members:
        if first.setdefault(image.sop_uid, image) is not image:
            copies.setdefault(image.sop_uid, []).append(image)
            reason = "a copy of another file (same SOP Instance UID)"
            skipped.append(OtherFile(image.location, reason, key=image.key, description=image.description))
    return DicomSeries(list(first.values()), copies)


def _gather(files: list[OtherFile]) -> list[LeftOut]:
    """One entry for each reason and series, or folder where there is no series."""
    groups: dict[tuple[str, str, str], list[OtherFile]] = {}
    for file in files:
        uid = file.key.series_uid if file.key else ""
        groups.setdefault((file.reason, uid, "" if uid else file.location.folder), []).append(file)
    return [
        LeftOut(tuple(file.location.name for file in members), reason, uid, members[0].description)
        for (reason, uid, _), members in groups.items()
    ]
