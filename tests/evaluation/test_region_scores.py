import numpy as np
import pytest
from scipy.special import ndtr
from skimage.metrics import structural_similarity

from ldctkit import LdctkitError, UsageError, evaluate
from ldctkit.physics.phantoms import perfusion_phantom
from tests.support.scans import save

ROWS, COLUMNS = np.indices((64, 96))
LEFT_VENTRICLE = "73,56,4"


def test_cnr_is_measured_in_the_given_circles_and_slices(tmp_path):
    hu = np.rint(np.random.default_rng(0).normal(0, 10, (3, 64, 96)))
    target, background = np.hypot(COLUMNS - 70, ROWS - 20) <= 6, np.hypot(COLUMNS - 25, ROWS - 40) <= 15
    hu[1:, target] += 50
    result = evaluate(save(tmp_path, hu), metrics="cnr", cnr=("70,20,6@2-3", "25,40,15"))
    expected = [(image[target].mean() - image[background].mean()) / image[background].std(ddof=1) for image in hu[1:]]
    assert result.results[0].columns["test"]["cnr"] == pytest.approx([np.nan, *expected], nan_ok=True, rel=1e-5)


@pytest.mark.parametrize("kind", ["mtf_edge", "mtf_wire"])
def test_mtf_is_in_cycles_a_millimetre_with_oblong_pixels(tmp_path, kind):
    x_mm, y_mm, sigma_mm = (COLUMNS - 50.3) * 0.3, (ROWS - 30.6) * 0.4, 0.6
    edge, wire = ndtr((0.8 * x_mm + 0.6 * y_mm) / sigma_mm), np.exp(-(x_mm**2 + y_mm**2) / (2 * sigma_mm**2))
    save(tmp_path, 2000 * (edge if kind == "mtf_edge" else wire), spacing_mm=(0.4, 0.3))
    scores = evaluate(tmp_path, metrics="mtf", **{kind: "50,30,25"}).scores["test"]
    expected = np.sqrt(-np.log([0.5, 0.1]) / 2) / (np.pi * sigma_mm)
    assert [scores["mtf50_per_mm"].mean, scores["mtf10_per_mm"].mean] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("timed", [True, False])
def test_a_dynamic_series_gets_its_curve_and_tssim(tmp_path, timed):
    phantom = perfusion_phantom((128, 128), frames=8, interval_s=2.5)
    hu = np.rint(np.repeat(phantom.hu[:, None], 2, axis=1))
    hu[:, 1, :30] = 100  # the two positions differ, and must not be compared with each other
    for name, values in (("low", hu), ("test", hu + 3)):
        save(tmp_path / name, values, times_s=phantom.times_s + 100 if timed else None)
    result = evaluate(tmp_path / "test", input=tmp_path / "low", metrics="tssim", tac=LEFT_VENTRICLE)
    curves, frames = (
        result.results[0].details["input"]["time_attenuation"],
        np.clip(hu, -160, 240).reshape(16, 128, 128) + 160.0,
    )
    assert curves["hu"] == pytest.approx(phantom.curves_hu["left_ventricle"], abs=0.5)
    assert curves["time_s" if timed else "frame"] == pytest.approx(phantom.times_s if timed else np.arange(1, 9))
    assert any("against frame number" in note for note in result.notes) != timed
    assert result.scores["test"]["tac_error_hu"].mean == pytest.approx(3)
    similarities = [structural_similarity(frames[i], frames[i + 2], data_range=400) for i in range(14)]
    assert result.scores["input"]["tssim"].mean == pytest.approx(np.mean(similarities), abs=1e-5)


@pytest.mark.parametrize(
    ("regions", "error", "named"),
    [
        ({"tac": "12,12"}, UsageError, "X,Y,RADIUS"),
        ({"tac": "12,5,12,5,3"}, UsageError, "X,Y,RADIUS"),
        ({"tac": "12,12,0"}, UsageError, "radius"),
        ({"tac": "250,100,10"}, UsageError, "outside the image"),
        ({"tac": "100,100,10@5"}, UsageError, "at most 4"),
        ({"cnr": ("99,99,9@1", "50,99,9@2")}, UsageError, "share no slice"),
        ({"cnr": ("99,99,9", "99,99,5")}, UsageError, "within the target"),
        ({"tac": "100,100,10"}, LdctkitError, "only one time point"),
        ({"mtf_wire": "80,95,8"}, LdctkitError, "no clear edge or wire"),
    ],
)
def test_a_region_that_cannot_be_used_says_why(scans, regions, error, named):
    with pytest.raises(error, match=named):
        evaluate(scans / "low", metrics="noise", **regions)


@pytest.mark.parametrize(("slices", "frames"), [("@1", [0, 1, 2, 3]), ("", [0, 2, 3])])
def test_a_missing_image_shifts_no_time_point_of_a_curve(tmp_path, slices, frames):
    levels_hu = np.array([40, 40, 340, 100])
    save(tmp_path, np.broadcast_to(levels_hu[:, None, None, None], (4, 2, 32, 32)), times_s=[0, 2, 4, 6])
    (tmp_path / "0004.dcm").unlink()  # the second slice of the second frame
    (result,) = evaluate(tmp_path, metrics="tac", tac=f"16,16,5{slices}").results
    curve = result.details["test"]["time_attenuation"]
    assert curve["hu"].tolist() == levels_hu[frames].tolist()
    assert curve["time_s"].tolist() == [2 * frame for frame in frames]
