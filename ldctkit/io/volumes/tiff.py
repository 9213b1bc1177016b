"""TIFF stacks and single images, through tifffile."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import Provenance
from ldctkit.io.values import IDENTITY, NotCtError
from ldctkit.io.volumes.formats import VolumeHeader

_MM = {"mm": 1.0, "cm": 10.0, "micron": 1e-3, "um": 1e-3}
_MM_PER_INCH = 25.4


def read_header(path: Path) -> VolumeHeader:
    with _open(path) as file:
        page, imagej = file.pages.first, file.imagej_metadata or {}
        if page.samplesperpixel > 1 and page.bitspersample <= 8:
            raise NotCtError("a picture in colour, which holds no HU")
        if len({series.shape for series in file.series}) > 1:
            raise NotCtError("a TIFF whose images differ in size; save the scan alone")
        shape = file.series[0].shape if len(file.series) == 1 else (len(file.series), *file.series[0].shape)
        # An inch's worth of dots is a default for printing, except from ITK, whose own default is 1 mm.
        unit_mm = _MM.get(imagej.get("unit", "")) or {2: None, 3: 10.0}.get(page.resolutionunit)
        if page.software == "InsightToolkit" and not np.allclose(page.resolution, _MM_PER_INCH):
            unit_mm = _MM_PER_INCH
        per_column, per_row = page.resolution
        header = VolumeHeader.of_array(
            shape, page.dtype, page.software, imagej=page.description if imagej else None, resolution=page.resolution
        )
        return header._replace(
            pixel_mm=(unit_mm / per_row, unit_mm / per_column) if unit_mm and per_row and per_column else None,
            step_mm=abs(imagej["spacing"]) * unit_mm if unit_mm and imagej.get("spacing") else None,
            rescale=(imagej["c1"], imagej["c0"]) if imagej.get("cf") == 0 else IDENTITY,  # ImageJ's straight line
        )


def read_values(path: Path, header: VolumeHeader, first: int | None = None) -> np.ndarray:
    with _open(path) as file:
        if len(file.series) == 1:
            return file.asarray()
        return np.stack([series.asarray() for series in file.series])


def write(path: Path, header: VolumeHeader, values: np.ndarray, provenance: Provenance, compress: bool) -> None:
    own = header.own_fields or {}
    options: dict[str, Any] = {"compression": "zlib" if compress else None}
    if own["imagej"]:  # which reads no compressed stack by its description
        options = {"description": own["imagej"], "metadata": None, "resolution": own["resolution"], "resolutionunit": 1}
    elif header.pixel_mm:
        options |= {"resolution": (10 / header.pixel_mm[1], 10 / header.pixel_mm[0]), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path, values, photometric="minisblack", software=str(provenance), ome=False, **options)


@contextmanager
def _open(path: Path) -> Iterator[tifffile.TiffFile]:
    """tifffile only logs that a file is cut short, and goes on without the last images."""

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record)
        return False

    errors: list[logging.LogRecord] = []
    tifffile.logger().addFilter(refuse)
    try:
        with tifffile.TiffFile(path, is_ome=False, is_mmstack=False, is_ndtiff=False) as file:  # those name other files
            yield file
    finally:
        tifffile.logger().removeFilter(refuse)
    if errors:
        raise LdctkitError("truncated or damaged: some of its images cannot be read")
