"""Evaluation of real patients and phantoms, against what plain pydicom and NumPy make of the same files."""

import numpy as np
import pydicom
import pytest
from scipy.ndimage import gaussian_filter

from ldctkit import LdctkitError, evaluate
from tests.support.scans import save

CASES = ("L096-D45-3mm", "L143-B30-3mm", "L143-D45-3mm", "L506-B30-1mm")


def read(folder):
    images = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda image: image.ImagePositionPatient[2])
    return np.stack([image.pixel_array * image.RescaleSlope + image.RescaleIntercept for image in images])


def circle(x, y, radius):
    rows, columns = np.indices((512, 512))
    return np.hypot(columns - x, rows - y) <= radius


@pytest.mark.parametrize("case", CASES)
def test_quarter_dose_has_the_plain_psnr_twice_the_noise_and_a_worse_niqe(shared_data, case):
    low, full = (shared_data / "pairs" / case / side for side in ("low", "full"))
    scores = evaluate(low, reference=full, metrics="psnr,niqe,noise").scores
    error = (read(low).clip(-160, 240) - read(full).clip(-160, 240)) / 400
    assert scores["test"]["psnr"].mean == pytest.approx(np.mean(-10 * np.log10((error**2).mean(axis=(1, 2)))), abs=1e-3)
    assert scores["test"]["noise_hu"].mean / scores["reference"]["noise_hu"].mean == pytest.approx(2, rel=0.15)
    assert scores["test"]["niqe"].mean > scores["reference"]["niqe"].mean


def test_fid_and_kid_rank_quarter_dose_below_full_dose(shared_data, inception):
    pair, routine = shared_data / "pairs/L143-D45-3mm", shared_data / "routine/ACRIN-FLT-013"
    scores = evaluate(pair / "low", reference=pair / "full", routine=routine, metrics="fid,kid").scores
    for key in ("fid", "kid"):
        assert scores["test"][key].mean > scores["reference"][key].mean


@pytest.mark.parametrize("case", CASES[1:3])
def test_a_blur_and_a_shift_are_exposed_and_true_full_dose_is_not(shared_data, tmp_path, case):
    low, full = (read(shared_data / "pairs" / case / side)[1:3] for side in ("low", "full"))
    tests = {"blur": gaussian_filter(low, (0, 0.7, 0.7)), "shift": low + 5, "full": full}
    folders = [save(tmp_path / name, hu) for name, hu in tests.items()]
    result = evaluate(*folders, labels=list(tests), input=save(tmp_path / "low", low), metrics="bias,anatomy")
    faults = {label: {f.check for f in own if f.status == "warning"} for label, own in result.findings.items()}
    assert "anatomy" in faults["blur"]
    assert faults["shift"] == {"bias"}
    assert "anatomy" not in faults["full"]
    assert abs(result.scores["full"]["bias_soft_tissue_hu"].mean) < 2


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("role", ["input", "reference"])
def test_a_true_full_dose_judged_against_its_quarter_dose_raises_no_alarm(shared_data, case, role):
    low, full = (shared_data / "pairs" / case / side for side in ("low", "full"))
    result = evaluate(full, **{role: low}, metrics="noise,bias,specks,anatomy,calcium")
    assert [finding for finding in result.findings["test"] if finding.status == "warning"] == []


def test_real_scans_that_do_not_belong_together_are_refused(shared_data):
    low, full = (read(shared_data / "pairs/L096-D45-3mm" / side)[:3] for side in ("low", "full"))
    other, test = read(shared_data / "pairs/L143-B30-3mm/full")[:3], gaussian_filter(low, (0, 1, 1))
    for scans, cause in [
        ({"input": low, "reference": other}, "another patient"),
        ({"input": full, "reference": low}, "swapped"),
        ({"input": other}, "different anatomy"),
    ]:
        with pytest.raises(LdctkitError, match=cause):
            evaluate(test, **scans, metrics="noise")


def test_the_spectrum_of_water_adds_up_to_its_variance(shared_data):
    (result,) = evaluate(shared_data / "phantom/water", metrics="nps,noise").results
    hu, spectrum = read(shared_data / "phantom/water"), result.details["test"]["noise_power_spectrum"]
    sigma_hu = (hu[1:] - hu[:-1])[:, circle(262, 259, 200)].std() / np.sqrt(2)
    variance = np.trapezoid(2 * np.pi * spectrum.frequency_per_mm * spectrum.power_hu2_mm2, spectrum.frequency_per_mm)
    assert np.sqrt(variance) == pytest.approx(sigma_hu, rel=0.1)
    assert result.scores["test"]["noise_hu"].mean == pytest.approx(sigma_hu, rel=0.1)


def test_two_inserts_of_a_catphan_agree_on_the_mtf_and_cnr_is_the_plain_one(shared_data):
    folder, found = shared_data / "phantom/catphan-inserts", []
    for edge in ("151,429,38", "451,257,34"):
        scores = evaluate(folder, metrics="mtf", mtf_edge=edge, cnr=("151,84,14", "200,220,25")).scores["test"]
        found.append([scores["mtf50_per_mm"].mean, scores["mtf10_per_mm"].mean])
    assert found[0] == pytest.approx(found[1], rel=0.06)
    target, background = read(folder)[:, circle(151, 84, 14)], read(folder)[:, circle(200, 220, 25)]
    expected = (target.mean(axis=1) - background.mean(axis=1)) / background.std(axis=1, ddof=1)
    assert scores["cnr"].mean == pytest.approx(expected.mean(), rel=1e-4)


def test_the_mtf_of_a_wire_is_that_of_its_plain_fourier_transform(shared_data):
    folder = shared_data / "phantom/wire"
    scores = evaluate(folder, metrics="mtf", mtf_wire="262,297,50").scores["test"]
    image = read(folder).mean(axis=0)
    spread = (image - image[circle(262, 297, 50) & ~circle(262, 297, 40)].mean()) * circle(262, 297, 40)
    transform = np.abs(np.fft.rfft(spread.sum(axis=0), 8192))
    frequency = np.fft.rfftfreq(8192, 50 / 512)
    for key, level in (("mtf50_per_mm", 0.5), ("mtf10_per_mm", 0.1)):
        assert scores[key].mean == pytest.approx(frequency[np.argmax(transform < level * transform[0])], rel=0.03)


def test_three_phases_without_times_run_against_frame_number(shared_data):
    (result,) = evaluate(shared_data / "series/three-phases", metrics="tssim", tac="253,288,8").results
    curve = result.details["test"]["time_attenuation"]
    assert curve["frame"].tolist() == [1, 2, 3]
    assert result.scores["test"]["tssim"].n == 12
    assert curve["hu"].argmax() == 0  # the aorta, in the arterial phase
