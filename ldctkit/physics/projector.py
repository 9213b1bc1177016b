"""Parallel-beam projection and filtered back-projection. Lengths are in mm, measured from the image's centre."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.kernels import kernel, run_split
from ldctkit.core.stack import FloatArray

_OVERSAMPLING = 4  # filtered views are interpolated this finely, so that the nearest sample will do
_FRACTION_BITS = 16


@dataclass(frozen=True)
class PixelGrid:
    shape: tuple[int, int]
    spacing_mm: tuple[float, float]

    @property
    def diagonal_mm(self) -> float:
        return float(np.hypot(self.shape[0] * self.spacing_mm[0], self.shape[1] * self.spacing_mm[1]))

    @property
    def pixel_mm(self) -> float:
        return float(np.sqrt(self.spacing_mm[0] * self.spacing_mm[1]))


@dataclass(frozen=True)
class Beam:
    """Views spread over half a turn. The ray (angle, offset) is the line x cos(angle) + y sin(angle) = offset."""

    views: int
    detectors: int
    pitch_mm: float

    @classmethod
    def covering(cls, grid: PixelGrid, views: int, pitch_mm: float) -> "Beam":
        return cls(views, int(np.ceil(grid.diagonal_mm / pitch_mm)) + 3, pitch_mm)

    @property
    def shape(self) -> tuple[int, int]:
        return self.views, self.detectors

    @property
    def angles(self) -> NDArray[np.float64]:
        return np.arange(self.views) * np.pi / self.views

    @property
    def offsets_mm(self) -> NDArray[np.float64]:
        return (np.arange(self.detectors) - (self.detectors - 1) / 2) * self.pitch_mm


def project(image: FloatArray, grid: PixelGrid, beam: Beam) -> FloatArray:
    """Line integrals, (views, detectors), in the image's unit times mm (Joseph's method)."""
    bordered = np.pad(image.astype(np.float32), 1)
    sinogram = np.zeros(beam.shape, np.float32)
    arguments = (bordered, np.ascontiguousarray(bordered.T), *grid.spacing_mm, beam.angles, beam.pitch_mm, sinogram)
    run_split(_project, beam.views, *arguments, cost=image.size)
    return sinogram


def back_project(sinogram: FloatArray, grid: PixelGrid, beam: Beam) -> FloatArray:
    """The mean over the views of the ray nearest to each pixel."""
    if (beam.detectors - 1) * beam.pitch_mm < grid.diagonal_mm:
        raise ValueError("the detector does not cover the image")
    unit = 2**_FRACTION_BITS
    across = np.cos(beam.angles) * grid.spacing_mm[1] / beam.pitch_mm
    down = np.sin(beam.angles) * grid.spacing_mm[0] / beam.pitch_mm
    corner = beam.detectors / 2 - across * (grid.shape[1] - 1) / 2 - down * (grid.shape[0] - 1) / 2
    corner += np.arange(beam.views) * beam.detectors
    corner, down, across = (np.round(value * unit).astype(np.int64) for value in (corner, down, across))
    image = np.zeros(grid.shape, np.float32)
    rays = np.ascontiguousarray(sinogram, np.float32).ravel()
    run_split(_back_project, grid.shape[0], rays, corner, down, across, image, cost=beam.views * grid.shape[1])
    return image / np.float32(beam.views)


def ramp_filter(length: int, pitch_mm: float) -> NDArray[np.float64]:
    """|f| on the grid of `rfft`, made from its impulse response, which keeps the mean of the image right."""
    distance = np.abs(np.fft.fftfreq(length, 1 / length).round())
    impulse = np.where(distance % 2 == 1, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.0)
    impulse[0] = 0.25
    return np.fft.rfft(impulse).real / pitch_mm


def reconstruct(
    sinogram: FloatArray,
    grid: PixelGrid,
    beam: Beam,
    window: Callable[[NDArray[np.floating]], NDArray[np.floating]] | None = None,
) -> FloatArray:
    """Filtered back-projection. The `window` of the ramp filter takes cycles a mm."""
    length = min(odd << (2 * beam.detectors // odd).bit_length() for odd in (1, 3, 5, 9))  # a size that FFTs like
    response = ramp_filter(length, beam.pitch_mm) * np.pi * _OVERSAMPLING
    if window:
        response *= window(np.fft.rfftfreq(length, beam.pitch_mm))
    fine = Beam(beam.views, (beam.detectors - 1) * _OVERSAMPLING + 1, beam.pitch_mm / _OVERSAMPLING)
    filtered = np.fft.irfft(np.fft.rfft(sinogram, length) * response.astype(np.float32), length * _OVERSAMPLING)
    return back_project(filtered[:, : fine.detectors].astype(np.float32), grid, fine)


@kernel
def _project(
    first: int,
    last: int,
    image: FloatArray,
    transposed: FloatArray,
    row_mm: float,
    column_mm: float,
    angles: NDArray[np.float64],
    pitch_mm: float,
    sinogram: FloatArray,
) -> None:
    detectors = sinogram.shape[1]
    for view in range(first, last):
        cos, sin = np.cos(angles[view]), np.sin(angles[view])
        # Step through rows or through columns, whichever the rays cross more squarely.
        if abs(cos) * column_mm >= abs(sin) * row_mm:
            lines, along, between, length = image, cos * column_mm, sin * row_mm, row_mm / abs(cos)
        else:
            lines, along, between, length = transposed, sin * row_mm, cos * column_mm, column_mm / abs(sin)
        count, size = lines.shape
        step = pitch_mm / along
        rays = sinogram[view]
        for index in range(1, count - 1):
            line = lines[index]
            start = (size - 1) / 2 - (index - (count - 1) / 2) * between / along - (detectors - 1) / 2 * step
            enters, leaves = -start / step, (size - 1 - start) / step
            for ray in range(max(0, int(min(enters, leaves)) + 1), min(detectors, int(np.ceil(max(enters, leaves))))):
                position = start + ray * step
                left = np.uint64(min(max(int(position), 0), size - 2))
                share = np.float32(position - left)
                rays[np.uint64(ray)] += line[left] + share * (line[left + np.uint64(1)] - line[left])
        rays *= np.float32(length)


@kernel
def _back_project(
    first: int,
    last: int,
    rays: FloatArray,
    corner: NDArray[np.int64],
    down: NDArray[np.int64],
    across: NDArray[np.int64],
    image: FloatArray,
) -> None:
    # Positions on the detector are fixed-point numbers, and a few views at a time stay in the cache.
    views = len(corner)
    for view in range(0, views - views % 4, 4):
        da, db, dc, dd = across[view], across[view + 1], across[view + 2], across[view + 3]
        for row in range(first, last):
            a, b = corner[view] + row * down[view], corner[view + 1] + row * down[view + 1]
            c, d = corner[view + 2] + row * down[view + 2], corner[view + 3] + row * down[view + 3]
            line = image[row]
            for column in range(len(line)):
                pair = rays[np.uint64(a >> _FRACTION_BITS)] + rays[np.uint64(b >> _FRACTION_BITS)]
                line[column] += pair + rays[np.uint64(c >> _FRACTION_BITS)] + rays[np.uint64(d >> _FRACTION_BITS)]
                a, b, c, d = a + da, b + db, c + dc, d + dd
    for view in range(views - views % 4, views):
        for row in range(first, last):
            for column in range(image.shape[1]):
                image[row, column] += rays[(corner[view] + row * down[view] + column * across[view]) >> _FRACTION_BITS]
