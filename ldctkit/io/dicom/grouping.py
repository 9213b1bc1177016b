"""Group headers into series. A damaged file takes its whole series with it, so that none comes out with a hole."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import digest
from ldctkit.io import archives
from ldctkit.io.dicom.assumptions import series_of
from ldctkit.io.dicom.header import ImageFile, OtherFile, SeriesKey
from ldctkit.io.dicom.series import DicomSeries
from ldctkit.io.locations import DANGLING, Location, folder_address
from ldctkit.io.options import ReadOptions
from ldctkit.io.series import LeftOut
from ldctkit.io.values import NotCtError

_SCAN_SUFFIXES = (".dcm", ".ima", ".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", *archives.SUFFIXES)


def group(
    headers: Iterable[ImageFile | OtherFile], options: ReadOptions
) -> tuple[list[DicomSeries], list[LeftOut], list[LeftOut]]:
    """The sound series, what is skipped, and what failed."""
    images: dict[SeriesKey, list[ImageFile]] = {}
    others: list[OtherFile] = []
    for header in headers:
        if isinstance(header, ImageFile):
            images.setdefault(header.key, []).append(header)
        else:
            others.append(header)
    images = {part[0].key: part for members in images.values() for part in _split_if_uids_repeat(members)}
    for key, members in list(images.items()):
        images[key] = _complete_images(members, others)
    others = _mark_lost_slices(others, images)
    damaged = _assign_damaged([other for other in others if other.damaged], images)
    skipped = [other for other in others if not other.damaged]
    series, failed = [], [_failure(files, images.get(key, [])) for key, files in damaged.items()]
    for key, members in images.items():
        if key in damaged:
            continue
        first, copies = _without_copies(members, skipped)
        try:
            series.append(series_of(first, copies, options))
        except NotCtError as error:
            skipped += [OtherFile(image.location, str(error), False, key, image.description) for image in first]
        except LdctkitError as error:
            names = tuple(image.location.name for image in first)
            failed.append(LeftOut(names, str(error), key.series_uid, first[0].description))
    return series, _gather(skipped), failed


def _what_it_shows(image: ImageFile) -> tuple[object, ...]:
    """Tells apart the images that an anonymiser gave one UID."""
    where = [
        (frame.plane, frame.origin_mm, frame.temporal_index, frame.time_s, frame.acquisition_number)
        for frame in image.frames
    ]
    if image.instance_number is None and not any(image.frames[0].origin_mm):
        with suppress(Exception):  # if it cannot be read, decoding will say so
            return (digest(image.location.read()),)
    return image.instance_number, *where


def _split_if_uids_repeat(members: list[ImageFile]) -> list[list[ImageFile]]:
    """Where different images share a SOP Instance UID, each gets an identity, and each folder is a series."""
    uses = Counter(image.sop_uid for image in members)
    shown = {image.location: _what_it_shows(image) for image in members if uses[image.sop_uid] > 1 or not image.sop_uid}
    kinds = Counter(uid for uid, _ in {(image.sop_uid, shown.get(image.location)) for image in members})
    if max(kinds.values()) == 1 and "" not in kinds:
        return [members]
    is_one_for_all = len(kinds) == 1 or all(count > 1 for count in kinds.values())
    folders: dict[str, list[ImageFile]] = {}
    for image in members:
        if kinds[image.sop_uid] > 1 or not image.sop_uid:
            image = image._replace(
                identity=f"{image.sop_uid}@{digest(repr((image.key[:3], shown[image.location])))[:16]}"
            )
        folders.setdefault(image.location.folder if is_one_for_all else "", []).append(image)
    if len(folders) == 1:
        return list(folders.values())
    return [
        [image._replace(key=image.key._replace(place=folder_address(part[0].location))) for image in part]
        for part in folders.values()
    ]


def _complete_images(members: list[ImageFile], others: list[OtherFile]) -> list[ImageFile]:
    """An image that lacks what the others of its series have joins `others`: as a picture, or as a damaged slice."""
    has_position = any(image.has_position for image in members)
    members, all_members = [image for image in members if image.has_position == has_position], members
    has_rescale = any(image.rescale != "missing" for image in members)
    complete = []
    for image in all_members:
        if image.has_position != has_position:
            reason = (
                "it lacks the position that the other slices have"
                if image.is_original
                else "a picture without geometry"
            )
            others.append(OtherFile(image.location, reason, image.is_original, image.key, image.description))
        elif has_rescale and image.rescale == "missing":
            reason = "it lacks the RescaleIntercept that the other slices have"
            others.append(OtherFile(image.location, reason, True, image.key, image.description))
        else:
            complete.append(image)
    return complete


def _mark_lost_slices(files: list[OtherFile], images: dict[SeriesKey, list[ImageFile]]) -> list[OtherFile]:
    """A broken transfer leaves empty or blank files. Only a name like the slices' own tells them from clutter."""
    folders = {file.location.folder for file in files if not file.is_dicom}
    slices = (image.location for members in images.values() for image in members)
    patterns = {_name_pattern(location) for location in slices if location.folder in folders}
    marked = []
    for file in files:
        if not file.is_dicom and not file.damaged and _name_pattern(file.location) in patterns:
            file = file._replace(
                damaged=True, is_dicom=True, reason=f"{file.reason}, though it is named like the slices beside it"
            )
        elif file.location.size == DANGLING and file.location.name.lower().endswith(_SCAN_SUFFIXES):
            file = file._replace(damaged=True, reason=f"{file.reason}; fetch the file, or remove the link")
        marked.append(file)
    return marked


def _name_pattern(location: Location) -> tuple[str, ...]:
    """What is left of the name without its numbers, be they decimal, hexadecimal, a UID or a UUID."""
    stem, suffix = posixpath.splitext(posixpath.basename(location.name))
    if not suffix[1:].isalpha():
        stem, suffix = stem + suffix, ""
    return location.folder, *re.split(r"[0-9A-Fa-f]+(?:[.-][0-9A-Fa-f]+)*", stem), suffix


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
        beside = neighbours.get(file.location.folder, set()) if file.is_dicom else set()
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


def _without_copies(
    members: list[ImageFile], skipped: list[OtherFile]
) -> tuple[list[ImageFile], dict[str, list[ImageFile]]]:
    first: dict[str, ImageFile] = {}
    copies: dict[str, list[ImageFile]] = {}
    for image in members:
        if first.setdefault(image.identity, image) is not image:
            copies.setdefault(image.identity, []).append(image)
            reason = "a copy of another file (same SOP Instance UID)"
            skipped.append(OtherFile(image.location, reason, key=image.key, description=image.description))
    return list(first.values()), copies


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
