"""Make a few patients stand for many, and draw the limbs and phantoms that the scans lack."""

import numpy as np
import torch
from torch.nn import functional

from ldctkit.core.stack import AIR_HU
from ldctkit.methods.aide.anatomy.builtin import THUMBNAIL_PIXEL_MM, THUMBNAIL_SIDE, thumbnail

_SPACING_MM = (THUMBNAIL_PIXEL_MM, THUMBNAIL_PIXEL_MM)
_Y, _X = (np.indices((THUMBNAIL_SIDE, THUMBNAIL_SIDE)) - THUMBNAIL_SIDE / 2) * THUMBNAIL_PIXEL_MM


def varied(image, random):
    """A thumbnail with other bowel contents, arms at the sides, or a smaller field of view."""
    image = image.copy()
    if random.random() < 0.5:
        for _ in range(random.integers(1, 9)):
            centre, radii = random.uniform((-95, -70), (95, 15)), random.uniform(5, 17, 2)
            hu = random.choice([AIR_HU, random.uniform(150, 600)])
            _paint(image, centre, radii, hu, where=(image > -150) & (image < 150))
    if random.random() < 0.2:
        for side in (-1, 1):
            radius = random.uniform(28, 48)
            edge = np.max(side * _X, where=image > -500, initial=0)
            _limb(image, np.array([side * (edge + radius), random.uniform(-30, 50)]), radius, random)
    if random.random() < 0.3:
        x, y = random.normal(0, 15, 2)
        image[np.hypot(_X - x, _Y - y) > random.uniform(85, 170)] = AIR_HU
    return thumbnail(image, _SPACING_MM)


def drawn(random):
    """A thumbnail of one limb or two, or of a test phantom, filled or hollow."""
    image = np.full(_X.shape, AIR_HU, np.float32)
    if random.random() < 0.4:
        radius = random.uniform(25, 100)
        for side in (-1, 1)[: random.integers(1, 3)]:
            _limb(image, np.array([side * (radius + random.uniform(0, 35)), 0]), radius, random)
    elif random.random() < 0.95:
        radii = random.uniform(40, 190) * np.array([1, min(1, random.uniform(0.6, 1.3))])
        _paint(image, (0, 0), radii, random.choice([random.uniform(-100, 300), random.uniform(300, 1200)]))
        if random.random() < 0.25:
            _paint(image, (0, 0), radii - random.uniform(4, 12), AIR_HU)
            _paint(image, radii * random.uniform(-0.3, 0.3, 2), radii * random.uniform(0.1, 0.6, 2), 100)
        else:
            _paint(image, (0, 0), radii * random.uniform(0.7, 1.1), random.uniform(-60, 140))
        count, ring, size = random.integers(0, 13), random.uniform(0.3, 0.85), random.uniform(3, 0.18 * radii[1] + 3)
        for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
            centre = ring * radii * (np.cos(angle), np.sin(angle))
            _paint(image, centre, (size, size), random.choice([AIR_HU, -500, -100, 30, 120, 340, 950]))
    return thumbnail(image, _SPACING_MM)


def distorted(images):
    """A batch of thumbnails with other builds, positions, contrast phases, bone densities and noise."""
    count = len(images)

    def uniform(low, high, shape=(1, 1)):
        return torch.empty(count, *shape).uniform_(low, high)

    angle = uniform(0, 2 * torch.pi, ())
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(count, 2, 2)
    stretch = uniform(-0.25, 0.55).exp() * uniform(0.87, 1.15, (2, 1))
    stretch[::2, 0] *= -1
    affine = torch.cat([stretch * turn, uniform(-0.05, 0.05, (2, 1))], dim=2)
    knots = functional.affine_grid(affine, [count, 1, 8, 8], align_corners=True) + 0.02 * torch.randn(count, 8, 8, 2)
    grid = functional.interpolate(knots.permute(0, 3, 1, 2), THUMBNAIL_SIDE, mode="bilinear", align_corners=True)
    hu = functional.grid_sample(images[:, None] - AIR_HU, grid.permute(0, 2, 3, 1), align_corners=True)[:, 0] + AIR_HU
    fat, enhanced, bone = hu.clamp(-110, 30) - 30, hu.clamp(50, 200) - 50, hu.clamp(min=200) - 200
    hu = hu + uniform(-0.7, 0.15) * fat * (hu > -200) + uniform(-0.4, 0.5) * enhanced + uniform(-0.4, 0.6) * bone
    return hu + uniform(-15, 15) + uniform(0, 25) * torch.randn(hu.shape[1:])


def _limb(image, centre, radius, random):
    radii = radius * random.uniform(0.85, 1.15, 2)
    _paint(image, centre, radii, -100)
    muscle = radii * random.uniform(0.6, 0.95)
    for _ in range(9):
        _paint(image, centre + muscle * random.uniform(-0.5, 0.5, 2), muscle * random.uniform(0.3, 0.6, 2), 50)
    for _ in range(random.integers(1, 3)):
        place, bone = centre + muscle * random.uniform(-0.4, 0.4, 2), radii * random.uniform(0.12, 0.5)
        _paint(image, place, bone, random.uniform(400, 1400))
        _paint(image, place, np.maximum(bone - random.uniform(2, 7), 1), random.uniform(-80, 250))


def _paint(image, centre, radii, hu, where=True):
    depth_mm = (1 - np.hypot((_X - centre[0]) / radii[0], (_Y - centre[1]) / radii[1])) * min(radii)
    image += np.clip(0.5 + depth_mm / THUMBNAIL_PIXEL_MM, 0, 1) * where * (hu - image)
