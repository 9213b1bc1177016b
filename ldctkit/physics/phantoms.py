"""Noise-free phantoms in HU: a body at the level of the diaphragm, and a cardiac perfusion sequence.

Anatomy is laid out in millimetres from the centre of the image, x towards its right and y downwards.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ldctkit.core.stack import AIR_HU, BoolArray, FloatArray
from ldctkit.physics.lesions import lesion_profile

FIELD_OF_VIEW_MM = 360.0
_FAT_HU, _MUSCLE_HU, _LUNG_HU, _LIVER_HU, _BLOOD_HU, _MARROW_HU, _CORTEX_HU = -100, 50, -850, 105, 190, 230, 850
_LIVER_LESIONS = ((-88, -22, 9, -35), (-52, -48, 5, -35), (-98, 14, 3.5, -45), (-30, -20, 6, 30))  # x, y, radius, HU

Point = tuple[float, float]


@dataclass(frozen=True)
class BodyPhantom:
    hu: FloatArray
    """(slices, rows, columns), from the feet towards the head."""
    spacing_mm: tuple[float, float]
    slice_spacing_mm: float


@dataclass(frozen=True)
class PerfusionPhantom:
    hu: FloatArray
    """(frames, rows, columns), all at one position."""
    spacing_mm: tuple[float, float]
    times_s: NDArray[np.float64]
    masks: Mapping[str, BoolArray]
    """The pixels wholly inside right_ventricle, left_ventricle, myocardium (the healthy part) and defect."""
    curves_hu: Mapping[str, NDArray[np.float64]]
    """The true value of every pixel in each mask, by frame."""


def body_phantom(shape: tuple[int, int] = (512, 512), slices: int = 8, slice_spacing_mm: float = 3.0) -> BodyPhantom:
    """Lung bases, liver with vessels and low-contrast lesions, spleen, stomach, aorta, spine and ribs."""
    levels_mm = (np.arange(slices) - (slices - 1) / 2) * slice_spacing_mm
    canvases = [_abdomen(shape, z_mm) for z_mm in levels_mm]
    return BodyPhantom(np.stack([canvas.hu for canvas in canvases]), canvases[0].spacing_mm, slice_spacing_mm)


def perfusion_phantom(
    shape: tuple[int, int] = (256, 256), frames: int = 20, interval_s: float = 1.5
) -> PerfusionPhantom:
    """A still heart while a bolus passes the right ventricle, the left, and the myocardium, which has a defect."""
    times_s = np.asarray(np.arange(frames) * interval_s, np.float64)
    curves_hu = {
        "right_ventricle": 40 + 420 * _bolus(times_s, arrival_s=1, rise_s=5),
        "left_ventricle": 40 + 350 * _bolus(times_s, arrival_s=5, rise_s=7),
        "myocardium": 45 + 70 * _bolus(times_s, arrival_s=7, rise_s=11),
        "defect": 45 + 25 * _bolus(times_s, arrival_s=9, rise_s=14),
    }
    canvas = _Canvas(shape)
    cavity = _chest_wall(canvas, 0.0)
    _lungs(canvas, cavity, 0.0)
    canvas.paint(canvas.blob((8, -22), (70, 58), 1) + canvas.blob((0, 35), (28, 40), 2), _FAT_HU)
    _spine(canvas, 0.0)
    wall = canvas.ellipse((26, -20), (40, 36))
    layers = (
        ("right_ventricle", canvas.blob((-16, -32), (36, 32), 3)),
        ("myocardium", wall),
        ("defect", wall * canvas.ellipse((58, -6), (22, 22))),
        ("left_ventricle", canvas.ellipse((26, -20), (26, 22)) + canvas.ellipse((16, 36), (12, 12))),
    )
    hu = np.repeat(canvas.hu[None], frames, axis=0)
    masks: dict[str, BoolArray] = {}
    for name, cover in layers:
        hu += cover * (curves_hu[name][:, None, None].astype(np.float32) - hu)
        masks = {earlier: mask & (cover == 0) for earlier, mask in masks.items()} | {name: cover == 1}
    return PerfusionPhantom(hu, canvas.spacing_mm, times_s, masks, curves_hu)


def _bolus(times_s: NDArray[np.float64], arrival_s: float, rise_s: float) -> NDArray[np.float64]:
    """A gamma variate that peaks at 1."""
    phase = np.maximum(times_s - arrival_s, 0) / rise_s
    return (phase * np.exp(1 - phase)) ** 3


class _Canvas:
    """Shapes are covers: the share of each pixel that they fill."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.pixel_mm = FIELD_OF_VIEW_MM / min(shape)
        self.spacing_mm = (self.pixel_mm, self.pixel_mm)
        self.hu = np.full(shape, AIR_HU, np.float32)

    def paint(self, cover: FloatArray, hu: float) -> None:
        self.hu += np.minimum(cover, 1) * (np.float32(hu) - self.hu)

    def ellipse(self, centre: Point, radii: Point, angle_rad: float = 0.0) -> FloatArray:
        cover = np.zeros(self.shape, np.float32)
        self.stamp(cover, centre, radii, angle_rad)
        return cover

    def stamp(self, cover: FloatArray, centre: Point, radii: Point, angle_rad: float = 0.0) -> None:
        """Add an ellipse to a cover. Its first radius points `angle_rad` from x towards y."""
        row, column = (mm / self.pixel_mm + (size - 1) / 2 for mm, size in zip(centre[::-1], self.shape, strict=True))
        reach = max(radii) / self.pixel_mm + 2
        top, left = max(0, int(row - reach)), max(0, int(column - reach))
        box = cover[top : max(0, int(row + reach) + 1), left : max(0, int(column + reach) + 1)]
        radii_px = (radii[1] / self.pixel_mm, radii[0] / self.pixel_mm)
        profile = lesion_profile(box.shape, (row - top, column - left), radii_px, angle_rad=-angle_rad, edge_px=1.5)
        np.maximum(box, profile * min(1.0, 2 * min(radii_px)), out=box)

    def blob(self, centre: Point, radii: Point, seed: int, roughness: float = 0.035) -> FloatArray:
        """An ellipse with a wavy outline, as organs have."""
        y, x = ((np.arange(size, dtype=np.float32) - (size - 1) / 2) * self.pixel_mm for size in self.shape)
        across, down = (x - centre[0]) / radii[0], (y[:, None] - centre[1]) / radii[1]
        direction = np.arctan2(down, across)
        phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, 4).tolist()
        waves = sum(np.cos(order * direction + phase) * 2 / order for order, phase in enumerate(phases, start=2))
        depth_mm = (1 + roughness * waves - np.sqrt(across**2 + down**2)) * min(radii)
        return np.clip(0.5 + depth_mm / (1.5 * self.pixel_mm), 0, 1).astype(np.float32)

    def vessels(self, root: Point, heading_rad: float, length_mm: float, radius_mm: float, seed: int) -> FloatArray:
        """A tree that forks four times."""
        cover, random = np.zeros(self.shape, np.float32), np.random.default_rng(seed)
        branches = [(np.array(root, float), heading_rad)]
        for _ in range(5):
            forks = []
            for start, heading in branches:
                step = length_mm * random.uniform(0.7, 1.2) * np.array([np.cos(heading), np.sin(heading)])
                self.stamp(cover, tuple(start + step / 2), (0.65 * float(np.hypot(*step)), radius_mm), heading)
                forks += [(start + step, heading + side * random.uniform(0.2, 0.7)) for side in (-1, 1)]
            branches, length_mm, radius_mm = forks, 0.75 * length_mm, 0.68 * radius_mm
        return cover


def _abdomen(shape: tuple[int, int], z_mm: float) -> _Canvas:
    canvas = _Canvas(shape)
    cavity = _chest_wall(canvas, z_mm)
    _lungs(canvas, cavity, z_mm)
    dome = 1 - 0.25 * float(np.tanh(z_mm / 50))  # the organs shrink towards the head, and the lungs take their place
    below = cavity * np.maximum(
        canvas.blob((-52, -22), (80 * dome, 72 * dome), 4), canvas.blob((48, -28), (72 * dome, 62 * dome), 5)
    )
    canvas.paint(below + canvas.blob((2, 30), (36, 42), 2), _FAT_HU)
    liver = cavity * np.maximum(
        canvas.blob((-56, -22), (72 * dome, 68 * dome), 4), canvas.blob((-4, -56), (52 * dome, 26 * dome), 6)
    )
    canvas.paint(liver, _LIVER_HU)
    canvas.paint(liver * canvas.vessels((-22, 10), 3.3 + z_mm / 90, 20, 2.6, 7), 165)
    for x, y, radius_mm, contrast_hu in _LIVER_LESIONS:
        depth_mm = (z_mm + 15) % 30 - 15  # ellipsoids, repeated every 30 mm
        if (section := 1 - (depth_mm / (1.6 * radius_mm)) ** 2) > 0:
            canvas.paint(liver * canvas.ellipse((x, y), (radius_mm * section**0.5,) * 2), _LIVER_HU + contrast_hu)
    canvas.paint(below * canvas.blob((88, 2), (24 * dome, 27 * dome), 8, 0.09), 120)  # spleen
    canvas.paint(below * canvas.blob((54, -32), (29, 25), 9, 0.06), 70)  # stomach
    canvas.paint(below * canvas.blob((54, -32), (24, 20), 9, 0.06), 15)
    canvas.paint(below * canvas.ellipse((54, -44), (13, 6)), AIR_HU)
    canvas.paint(canvas.ellipse((-16, 14), (12, 9), 0.4), 150)  # vena cava
    canvas.paint(canvas.ellipse((15, 26), (12, 12)), _BLOOD_HU)  # aorta, with a calcified plaque
    canvas.paint(canvas.ellipse((24, 33), (2.2, 1.1), -0.9), 600)
    _spine(canvas, z_mm)
    return canvas


def _chest_wall(canvas: _Canvas, z_mm: float) -> FloatArray:
    """Paints skin, fat, muscle and ribs, and returns the cavity within."""
    for radii, hu in (((166, 122), 20), ((164, 120), _FAT_HU), ((151, 108), _MUSCLE_HU)):
        canvas.paint(canvas.blob((0, 0), radii, 0, 0.012), hu)
    cortex, marrow = np.zeros((2, *canvas.shape), np.float32)
    for turn in np.arange(-0.95, 1.2, 0.42) + 0.12 * np.sin(z_mm / 25):
        for side in (-1, 1):
            centre = (side * 140 * np.cos(turn), 97 * np.sin(turn) - 2)
            tangent = np.arctan2(97 * np.cos(turn), -side * 140 * np.sin(turn))
            canvas.stamp(cortex, centre, (10, 4.4), tangent)
            canvas.stamp(marrow, centre, (8, 2.6), tangent)
    canvas.paint(cortex, _CORTEX_HU)
    canvas.paint(marrow, _MARROW_HU)
    return canvas.blob((0, -2), (133, 90), 0, 0.012)


def _lungs(canvas: _Canvas, cavity: FloatArray, z_mm: float) -> None:
    canvas.paint(cavity, _LUNG_HU)
    for seed, (side, heading) in enumerate(((1, 0.45), (1, -0.4), (-1, np.pi - 0.45), (-1, np.pi + 0.4))):
        tree = canvas.vessels((side * 34, 36), heading + side * z_mm / 120, 26, 2.0, seed)
        canvas.paint(cavity * tree, 60)
    canvas.paint(cavity * canvas.ellipse((52, 66), (3.5, 3.5)), _LUNG_HU + 200)  # a ground-glass nodule


def _spine(canvas: _Canvas, z_mm: float) -> None:
    waist = 1 + 0.06 * float(np.cos(z_mm / 4.5))
    for side in (-1, 1):
        canvas.paint(canvas.blob((side * 21, 91), (21, 15), 10), _MUSCLE_HU + 5)
    canvas.paint(canvas.ellipse((0, 68), (25, 24)), _MUSCLE_HU)
    arch = canvas.ellipse((0, 76), (13, 12)) + canvas.ellipse((0, 95), (3, 12))
    arch += canvas.ellipse((18, 82), (12, 3.5), 0.4) + canvas.ellipse((-18, 82), (12, 3.5), -0.4)
    canvas.paint(arch, 600)
    canvas.paint(canvas.ellipse((0, 54), (19 * waist, 16 * waist)), _CORTEX_HU)
    canvas.paint(canvas.ellipse((0, 54), (17.2 * waist, 14.2 * waist)), _MARROW_HU)
    canvas.paint(canvas.ellipse((0, 76), (8, 7)), 25)
