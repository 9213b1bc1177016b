import numpy as np
import pytest

from ldctkit.physics.lesions import lesion_profile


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
