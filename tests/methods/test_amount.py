"""How much noise goes: by default, to a target, and under F2N's edits."""

import numpy as np
import pytest

import ldctkit
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.f2n.edits import Adjustment, Edits
from ldctkit.physics.lesions import lesion_profile
from tests.support.noise import rms, textured_noise
from tests.support.tuning import QUICK, box, open_session

NETWORK = {"method": "dncnn-gat", "device": "cpu"}


def left(diameter_mm, noise_hu):
    body = lesion_profile((192, 192), (96, 96), (90, 90))
    noisy = 1040 * body - 1000 + textured_noise(body.shape, noise_hu, 0.6)
    result = ldctkit.denoise_array(noisy, spacing_mm=(diameter_mm / 180,) * 2, **NETWORK)
    return result[56:136, 56:136].std() / noise_hu


def test_more_noise_stays_the_cleaner_a_scan_is_for_its_anatomy():
    assert left(300, 5) > 0.9 > left(300, 10) > 0.65 > left(300, 30)
    assert left(170, 5) < 0.65


def test_each_slice_meets_the_target_and_quiet_ones_are_left_alone(tmp_path):
    hu = np.rint(40 + textured_noise((3, 160, 160), 1, 0.6) * np.array([10, 25, 50])[:, None, None])
    result = ldctkit.denoise_array(hu, target_noise_hu=15, **NETWORK)
    assert np.array_equal(result[0], hu[0])
    assert result[1:].std(axis=(1, 2)) == pytest.approx(15, rel=0.06)
    write_synthetic_series(tmp_path / "in", hu, slice_step_mm=10)
    (done,) = ldctkit.denoise(tmp_path / "in", tmp_path / "out", target_noise_hu=15, **NETWORK)
    assert "1 of 3 sampled slices are under 15 HU already" in done.stacks[0].record


def test_a_target_excludes_a_strength():
    with pytest.raises(ldctkit.UsageError, match="drop one"):
        ldctkit.denoise_array(np.zeros((16, 16)), target_noise_hu=10, strength=0.5)


@pytest.mark.parametrize("method", ["f2n", "dncnn-gat"])
def test_calcifications_stay_over_130_hu(method):
    places = [(row, column) for row in range(16, 190, 26) for column in range(16, 190, 26)]
    clean = 40 + 190 * sum(lesion_profile((200, 200), place, (1.4, 1.4), edge_px=1.5) for place in places)
    result = ldctkit.denoise_array(clean + textured_noise(clean.shape, 28, 0.6), method=method, device="cpu")
    assert np.mean([result[row - 1 : row + 2, column - 1 : column + 2].max() >= 130 for row, column in places]) > 0.93


def test_f2ns_use_of_z_shows_in_its_maps_and_obeys_its_edits(tmp_path):
    write_synthetic_series(tmp_path / "in", 40 + textured_noise((5, 96, 96), 30, 0.6), slice_step_mm=1)
    session = open_session(tmp_path / "in", tmp_path / "out", **QUICK)
    plain = session.frame(0, 2, Edits())
    assert np.median(plain.maps["sigma_z_mm"]) == pytest.approx(0.9, abs=0.1)
    capped = session.frame(0, 2, Edits(Adjustment(cap=(None, None, None, 0.3))))
    assert capped.maps["sigma_z_mm"].max() <= 0.3 and capped.after.std() > 1.15 * plain.after.std()
    spared = session.frame(0, 2, Edits(regions=(box(20, 20, 80, 80, first=2, last=2, scale=(0.01, 1, 1, 1)),)))
    assert spared.maps["sigma_z_mm"][20:80, 20:80].max() < 0.01
    assert rms((spared.after - spared.before)[32:68, 32:68]) < 0.5
