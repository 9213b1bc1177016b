"""Write an array of HU as a new CT series of an imaginary patient, for demonstrations and tests."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydicom import uid
from pydicom.valuerep import format_number_as_ds

from ldctkit.core.provenance import digest
from ldctkit.io.arrays import ArrayStack
from ldctkit.io.dicom.deriving import empty_type_2_attributes, file_meta, uid_from

_START = datetime(2000, 1, 1, 12)


def write_synthetic_series(
    folder: Path,
    hu: ArrayLike,
    *,
    spacing_mm: tuple[float, float] = (0.7, 0.7),
    slice_step_mm: float = 1.0,
    times_s: Sequence[float] | None = None,
    description: str = "synthetic phantom",
    attributes: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write `hu`, shaped as for `ArrayStack`, as 0001.dcm and so on, rounded to whole HU.

    The UIDs follow from the arguments. `attributes` sets any others by keyword, or deletes them with None.
    """
    stack = ArrayStack(hu, spacing_mm, slice_step_mm, times_s)
    rows, columns = stack.geometry.shape
    seed = digest(repr((stack.geometry, description, attributes)))
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, (info, values) in enumerate(zip(stack.geometry.slices, stack.values, strict=True), start=1):
        image = empty_type_2_attributes(enhanced=False)
        image.SOPClassUID, image.SOPInstanceUID = uid.CTImageStorage, uid_from(seed, str(number))
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
            setattr(image, keyword, uid_from(seed, keyword))
        image.PatientName, image.PatientID = "Phantom^Synthetic", f"PHANTOM-{seed[:8]}"
        image.Modality, image.Manufacturer, image.SeriesDescription = "CT", "ldctkit", description
        image.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
        image.StudyDate, image.StudyTime, image.StudyID = f"{_START:%Y%m%d}", f"{_START:%H%M%S}", "1"
        image.SeriesNumber, image.InstanceNumber, image.AcquisitionNumber = 1, number, info.time_index + 1
        image.BodyPartExamined, image.PatientPosition = "ABDOMEN", "HFS"
        if info.time_s is not None:
            moment = _START + timedelta(seconds=info.time_s)
            image.AcquisitionDate, image.AcquisitionTime = f"{moment:%Y%m%d}", f"{moment:%H%M%S.%f}"
        corner_mm = -(columns - 1) / 2 * spacing_mm[1], -(rows - 1) / 2 * spacing_mm[0]
        image.ImagePositionPatient = _decimals(*corner_mm, info.position_mm)
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.PixelSpacing, image.SliceThickness = _decimals(*spacing_mm), _decimals(slice_step_mm)
        image.RescaleIntercept, image.RescaleSlope, image.RescaleType = 0, 1, "HU"
        image.WindowCenter, image.WindowWidth = 40, 400
        image.file_meta = file_meta(image.SOPClassUID, image.SOPInstanceUID, uid.ExplicitVRLittleEndian)
        stored = np.rint(np.clip(values, -(2**15), 2**15 - 1)).astype("<i2")
        image.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        for keyword, value in (attributes or {}).items():
            if value is None:
                image.pop(keyword, None)
            else:
                setattr(image, keyword, value)
        paths.append(folder / f"{number:04}.dcm")
        image.save_as(paths[-1], enforce_file_format=True)
    return paths


def _decimals(*values: float) -> list[str]:
    return [format_number_as_ds(round(float(value), 6)) for value in values]
