from dataclasses import replace

import numpy as np
import pydicom
import pytest

import ldctkit
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.arrays import ArrayStack
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.physics.lesions import lesion_profile
from ldctkit.simulation.simulate import Simulate
from tests.support.command_line import run_shared_check
from tests.support.exports import files_in, gdcm_hu, small_series, statuses, validator_errors
from tests.support.noise import neighbour_correlation, rms, textured_noise

SPACING = {"spacing_mm": (1.6, 1.6)}
MIDDLE = (..., slice(56, 136), slice(56, 136))


def water(slices=4, radii_px=(85, 85), shape=(192, 192)):
    return np.stack([1000 * lesion_profile(shape, (95.5, 95.5), radii_px) - 1000] * slices)


def added(hu, **options):
    return ldctkit.simulate_array(hu, **SPACING, **options) - hu


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_noise_hu_sets_the_noise_over_the_body_and_keeps_the_mean():
    hu = water()
    noise = added(hu, noise_hu=25)[hu > -500]
    assert noise.std() == pytest.approx(25, rel=0.03)
    assert abs(noise.mean()) < 0.2


def test_variance_is_inverse_to_dose_plus_a_little_electronic_noise():
    clean = water()
    scan = clean + added(clean, noise_hu=12)
    for dose in (0.5, 0.25):
        ratio = (scan + added(scan, dose=dose, seed=1))[MIDDLE].var() / scan[MIDDLE].var()
        assert 0.95 / dose < ratio < 1.3 / dose
    assert rms(added(scan, dose=1)) < 1e-3


@pytest.mark.parametrize("blur_px", [0.4, 0.9])
def test_texture_and_level_come_from_each_slice(blur_px):
    present = textured_noise((3, 192, 192), 1, blur_px) * np.array([8, 16, 32], np.float32)[:, None, None]
    noise = added(water(3) + present, dose=0.5)[MIDDLE]
    assert neighbour_correlation(noise) == pytest.approx(neighbour_correlation(present), abs=0.1)
    assert noise.std(axis=(1, 2)) == pytest.approx([8, 16, 32], rel=0.25)


def test_anatomy_is_not_blurred():
    hu = water(1)
    hu[0, 90:92, 60:130] += 300
    assert np.abs(added(hu, noise_hu=0.01)).max() < 0.1


def test_streaks_run_along_the_thickest_way_through_the_body():
    noise = added(water(radii_px=(50, 90)), noise_hu=20)[MIDDLE]
    assert rms(np.diff(noise, axis=1)) > 1.15 * rms(np.diff(noise, axis=2))


def test_a_body_that_fills_the_field_of_view_gets_even_noise():
    noise = added(np.full((4, 128, 128), 40, np.float32), noise_hu=20)
    assert 0.6 < noise[:, :16].std() / noise[:, 48:80, 48:80].std() < 1.3


@pytest.mark.parametrize(("thickness_mm", "shared"), [(1.0, [0.27, 0.02]), (1.5, [0.55, 0.09]), (2.0, [0.72, 0.28])])
def test_slices_share_noise_as_those_of_real_scanners_do(thickness_mm, shared):
    stack = ArrayStack(water(7), (1.6, 1.6), slice_step_mm=1)
    slices = tuple(replace(info, thickness_mm=thickness_mm) for info in stack.geometry.slices)
    stack.geometry = replace(stack.geometry, slices=slices)
    simulated = TransformedStack.of(stack, Simulate.create(noise_hu=20))
    noise = np.concatenate([simulated.read([index]).hu for index in range(7)]) - water(7)
    assert [correlation(noise[2], other) for other in noise[3:5]] == pytest.approx(shared, abs=0.05)
    assert np.array_equal(noise, simulated.read().hu - water(7))


@pytest.mark.parametrize("options", [{"noise_hu": 20}, {"model": "poisson-gaussian"}])
def test_time_points_patients_and_seeds_get_their_own_noise(options, tmp_path):
    frames = added(water(2)[:, None], **options)
    assert abs(correlation(*frames)) < 0.04
    assert np.array_equal(frames, added(water(2)[:, None], **options))
    assert abs(correlation(frames, added(water(2)[:, None], seed=1, **options))) < 0.04
    for patient in "ab":
        write_synthetic_series(tmp_path / "in" / patient, water(1), description=patient)
    ldctkit.simulate(tmp_path / "in", tmp_path / "out", **options)
    assert abs(correlation(*(gdcm_hu(path) - water(1) for path in files_in(tmp_path / "out")))) < 0.04


@pytest.mark.parametrize("level_hu", [-800, 40, 1000])
def test_poisson_gaussian_follows_its_equation(level_hu):
    noise = added(
        np.full((256, 256), level_hu, np.float32), model="poisson-gaussian", dose=0.25, gaussian_sigma=3, rescale=(1, 0)
    )
    assert noise.var() == pytest.approx((level_hu + 1024) * 4 + (3 * 4) ** 2, rel=0.03)
    assert abs(noise.mean()) < 1


def test_lodopab_keeps_hu_and_its_variance_is_inverse_to_photons():
    few, many = (added(water(1, (60, 60)), photons=photons)[:, 66:126, 66:126] for photons in (10_000, 40_000))
    assert few.var() / many.var() == pytest.approx(4, rel=0.15)
    assert abs(many.mean()) < 1


@pytest.mark.parametrize("shape", [(16, 16), (17, 45), (300, 20)])
@pytest.mark.parametrize("options", [{}, {"photons": 10_000}, {"model": "poisson-gaussian"}])
def test_any_matrix_works(shape, options):
    assert 1 < added(40 + textured_noise(shape, 15), **options).std() < 200


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"dose": dose}, "above 0 and at most 1") for dose in (0, -1, 25)),
        ({"dose": float("nan")}, "not nan"),
        ({"dose": 0.5, "noise_hu": 3}, "not both"),
        ({"photons": 100, "dose": 0.5}, "`dose` is not for lodopab"),
        ({"model": "insertion", "photons": 100}, "`photons` is not for insertion"),
        ({"photons": 0}, "`photons` must be at least 1"),
        ({"noise_hu": float("inf")}, "`noise_hu` takes"),
        ({"model": "other"}, "must be one of"),
    ],
)
def test_a_wrong_request_names_its_fault(options, words):
    with pytest.raises(ldctkit.UsageError, match=words):
        Simulate.create(**options)


def test_a_clean_phantom_asks_for_noise_hu():
    with pytest.raises(ldctkit.LdctkitError, match="`noise_hu`"):
        added(water(1), dose=0.25)


def test_output_keeps_padding_and_exposure_and_states_the_dose(cli, tmp_path):
    hu = (water(1) + textured_noise((1, 192, 192), 10)).round()
    hu[:, :10, :30] = -2000
    (source,) = write_synthetic_series(tmp_path / "in", hu, attributes={"XRayTubeCurrent": 200, "CTDIvol": 9.5})
    assert cli("simulate", tmp_path / "in", tmp_path / "out", "--dose", "0.25").returncode == 0
    (path,) = files_in(tmp_path / "out")
    image = pydicom.dcmread(path)
    assert (image.XRayTubeCurrent, image.CTDIvol) == (200, 9.5)
    assert "25% dose" in image.SeriesDescription
    assert "dose=0.25" in image.DerivationDescription
    assert (gdcm_hu(path)[:, :10, :30] == -2000).all()
    assert validator_errors(path) <= validator_errors(source)


def test_coronal_series_are_skipped(tmp_path):
    small_series(tmp_path / "in", 1, ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    assert statuses(ldctkit.simulate(tmp_path / "in", tmp_path / "out")) == ["skipped"]


def test_noise_is_like_real_quarter_dose_noise(shared_data):
    run_shared_check(shared_data, "realism")
