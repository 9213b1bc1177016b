"""Judge a DICOM series' values, settle what its headers leave open, and say what was assumed."""

from collections.abc import Sequence

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.stack import FloatArray, spread_over
from ldctkit.io.dicom.decoding import decode, to_hu
from ldctkit.io.dicom.header import ImageFile
from ldctkit.io.dicom.series import DicomSeries, SeriesReading
from ldctkit.io.dicom.stacking import FrameRef, has_positions
from ldctkit.io.options import ReadOptions, spacing_note
from ldctkit.io.padding import find_fills
from ldctkit.io.series import blaming
from ldctkit.io.values import IDENTITY, Rescale, rescale_for, rescale_note, rescaled

_JUDGED_IMAGES = 3  # where the header does not say HU; else one


def series_of(images: list[ImageFile], copies: dict[str, list[ImageFile]], options: ReadOptions) -> DicomSeries:
    """Raises `NotCtError` or `LdctkitError` where the values are not HU."""
    first, rescale, fills_hu = images[0], IDENTITY, tuple[float, ...]()
    if (sample := _sample(images)) is not None:
        rescale = rescale_for(sample, options.rescale, "header" if first.rescale == "HU" else "file")
        fills_hu = find_fills(rescaled(sample, rescale))
    notes = rescale_note(options.rescale, rescale)
    if rescale != IDENTITY:
        images = [_rescaled(image, rescale) for image in images]
    elif first.rescale == "missing":
        notes.append("no rescale is stated, so the stored values are taken as HU")
    refs = [FrameRef(image, number) for image in images for number in range(len(image.frames))]
    lacks_pixel_size = not all(ref.frame.plane.spacing_mm for ref in refs)
    notes += spacing_note(options.spacing_mm, lacks_pixel_size, not has_positions(refs))
    if not first.frames[0].plane.orientation:
        notes.append("no orientation is stated, so the slices are taken as axial")
    if not first.key.series_uid:
        notes.append("no Series Instance UID is stated, so the images of one folder and SeriesNumber are one series")
    if not first.key.study_uid:
        notes.append("no Study Instance UID is stated, so the output gets one of its own")
    if any(image.identity != image.sop_uid for image in images):
        notes.append("SOP Instance UIDs are missing or repeated, so the images are told apart by position and number")
    return DicomSeries(images, SeriesReading(copies, options.spacing_mm, fills_hu, tuple(notes)))


def _sample(images: Sequence[ImageFile]) -> FloatArray | None:
    """None where the header says HU, and looking would be slow or fails. Damage shows when the series is read."""
    says_hu = images[0].rescale == "HU"
    if says_hu and len(images[len(images) // 2].frames) > 1:
        return None
    slices = []
    for place in spread_over(len(images), 1 if says_hu else min(len(images), _JUDGED_IMAGES)):
        image = images[place]
        try:
            with blaming(image.location):
                stored = decode(image).stored
        except LdctkitError:
            if says_hu:
                return None
            raise
        numbers = spread_over(len(stored), min(len(stored), _JUDGED_IMAGES))
        slices += [to_hu(stored[number], image.frames[number]) for number in numbers]
    return np.stack([image for image in slices if image.shape == slices[0].shape])


def _rescaled(image: ImageFile, rescale: Rescale) -> ImageFile:
    slope, intercept = rescale
    frames = [
        frame._replace(slope=frame.slope * slope, intercept=frame.intercept * slope + intercept)
        for frame in image.frames
    ]
    return image._replace(frames=tuple(frames))
