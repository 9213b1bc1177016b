import numpy as np
import pytest
from skimage.transform import iradon, radon

from ldctkit.physics.lesions import lesion_profile
from ldctkit.physics.projector import Beam, PixelGrid, project, reconstruct


def disc(grid, radius_mm, x_mm=0.0, y_mm=0.0):
    centre = ((grid.shape[0] - 1) / 2 + y_mm / grid.spacing_mm[0], (grid.shape[1] - 1) / 2 + x_mm / grid.spacing_mm[1])
    return lesion_profile(grid.shape, centre, (radius_mm / grid.spacing_mm[0], radius_mm / grid.spacing_mm[1]))


GRIDS = [PixelGrid((96, 96), (1.0, 1.0)), PixelGrid((81, 131), (1.2, 0.7))]


@pytest.mark.parametrize("grid", GRIDS)
def test_line_integrals_of_a_disc_are_its_chords(grid):
    beam = Beam.covering(grid, 18, 0.8)
    distance = beam.offsets_mm - (9 * np.cos(beam.angles) - 5 * np.sin(beam.angles))[:, None]
    chords = 2 * np.sqrt(np.maximum(30**2 - distance**2, 0))
    error = project(disc(grid, 30, 9, -5), grid, beam) - chords
    assert np.abs(error[np.abs(np.abs(distance) - 30) > 3]).max() < 0.5  # half a pixel, of chords up to 60 mm


@pytest.mark.parametrize("grid", GRIDS)
def test_a_round_trip_returns_the_image(grid):
    image = 1000 * disc(grid, 35) + 200 * disc(grid, 10, 12, 6)
    beam = Beam.covering(grid, 250, 0.7)
    error = reconstruct(project(image, grid, beam), grid, beam) - image
    for x_mm, y_mm in ((12, 6), (-15, -10)):
        inner = error[disc(grid, 6, x_mm, y_mm) == 1]
        assert abs(inner.mean()) < 1
        assert inner.std() < 6


def test_agrees_with_scikit_image():
    grid, beam = PixelGrid((101, 101), (1.0, 1.0)), Beam(90, 145, 1.0)
    image = disc(grid, 30) + disc(grid, 8, 14, -9)
    degrees = -np.degrees(beam.angles)  # its y axis points up
    ours, theirs = project(image, grid, beam), radon(np.pad(image, 22), degrees).T
    assert np.abs(ours - theirs).mean() < 0.05
    expected = iradon(theirs.T, degrees, output_size=101, circle=False)
    assert np.abs(reconstruct(ours, grid, beam) - expected).mean() < 0.02
