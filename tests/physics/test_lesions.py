from dataclasses import replace

import numpy as np
import pytest

from ldctkit import UsageError
from ldctkit.io.arrays import ArrayStack
from ldctkit.physics.lesions import (
    PRESETS,
    Lesion,
    StackWithLesions,
    Task,
    lesion_profile,
    parse_tasks,
    sphere_in_slice,
)


@pytest.mark.parametrize("seed", range(12))
def test_a_lesion_has_the_area_centre_and_axes_of_its_ellipse(seed):
    random = np.random.default_rng(seed)
    centre, radii, angle = random.uniform(25, 35, 2), random.uniform(2.5, 12, 2), random.uniform(0, np.pi)
    profile = lesion_profile((60, 71), tuple(centre), tuple(radii), angle_rad=angle)
    places, weights = np.indices(profile.shape).reshape(2, -1), profile.ravel()
    assert (profile.dtype, profile.min(), profile.max()) == (np.float32, 0, 1)
    assert profile.sum() == pytest.approx(np.pi * radii.prod(), rel=0.03)
    assert np.average(places, axis=1, weights=weights) == pytest.approx(centre, abs=0.05)
    first_axis = np.array([np.cos(angle), np.sin(angle)])
    variance = first_axis @ np.cov(places, aweights=weights, ddof=0) @ first_axis
    assert variance == pytest.approx(radii[0] ** 2 / 4 + 1 / 12, rel=0.06)


def test_the_edge_falls_over_the_given_width():
    row = lesion_profile((41, 41), (20, 20), (10, 10), edge_px=4)[20]
    assert row[27:34] == pytest.approx([1, 1, 0.75, 0.5, 0.25, 0, 0], abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_contiguous_slices_hold_the_volume_of_the_sphere(seed):
    random = np.random.default_rng(seed)
    diameter_mm, thickness_mm, spacing_mm = random.uniform(1, 12), random.uniform(0.5, 5), random.uniform(0.3, 1, 2)
    offsets_mm = (np.arange(-15, 16) + random.random()) * thickness_mm
    shares = sum(sphere_in_slice(diameter_mm, z, thickness_mm, tuple(spacing_mm), 9.0).sum() for z in offsets_mm)
    assert shares * thickness_mm * spacing_mm.prod() == pytest.approx(np.pi * diameter_mm**3 / 6, rel=0.005)


def test_the_middle_of_a_sphere_shows_the_share_of_the_slice_that_it_fills():
    for offset_mm, thickness_mm, share in ((0, 2, 1), (0, 10, 0.6), (3, 2, 0.5), (4.1, 2, 0)):
        image = sphere_in_slice(6.0, offset_mm, thickness_mm, (0.25, 0.25), 5.0, 0.0)
        assert image[20, 20] == pytest.approx(share, abs=0.01)


def test_a_lesion_is_added_at_every_time_point_and_the_source_is_left_alone():
    hu = np.zeros((2, 7, 32, 32), np.float32)
    stack = StackWithLesions(ArrayStack(hu, (1, 1), 2), [Lesion(Task.of(8, -30), 3, 10, 1)])
    added = stack.read().hu.reshape(hu.shape)
    np.testing.assert_array_equal(added[0], added[1])
    assert added[0, :, 10, 1] == pytest.approx([0, -15, -30, -30, -30, -15, 0], abs=1.2)
    assert not hu.any()


def test_under_a_tilted_gantry_a_lesion_is_still_a_sphere_in_the_patient():
    source = ArrayStack(np.zeros((3, 32, 32)), (1, 1), 3)
    slices = [replace(info, origin_mm=(0, 2 * index, 3 * index)) for index, info in enumerate(source.geometry.slices)]
    source.geometry = replace(source.geometry, slices=tuple(slices))
    added = StackWithLesions(source, [Lesion(Task.of(8, 100), 1, 16, 16)]).read().hu
    y_mm = [np.average(np.arange(32), weights=image.sum(axis=1)) + 2 * index for index, image in enumerate(added)]
    assert y_mm == pytest.approx([18, 18, 18], abs=1e-3)


def test_tasks_are_read_as_users_type_them():
    given = ["Liver", "lung nodule", " 5, −20", (5, -20), "4,+200,lung"]
    assert parse_tasks(given) == (PRESETS["liver"], PRESETS["lung-nodule"], Task.of(5, -20), Task.of(4, 200, "lung"))
    assert parse_tasks("stone") == (PRESETS["stone"],)
    assert parse_tasks((5, -20)) == (Task.of(5, -20),)


@pytest.mark.parametrize("given", ["kidney", "", "5", "5,0", "nan,20", "-20,5", "2,5,-20", "500,20", "5,1e300"])
def test_a_task_that_makes_no_sense_is_refused(given):
    with pytest.raises(UsageError, match="`lesion` takes"):
        parse_tasks([given])
