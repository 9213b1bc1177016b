import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import ndtr

from ldctkit import evaluate
from ldctkit.evaluation.measures.noise import NO_DOSE_CLAIM
from tests.support.scans import PIXEL_MM, clean_body, ct_noise

GRID = {"spacing_mm": (PIXEL_MM, PIXEL_MM)}


@pytest.fixture(scope="module")
def without_reference(scans):
    names = ["ideal", "blur", "shift"]
    return evaluate(*(scans / name for name in names), labels=names, input=scans / "low")


def warnings_on(label, evaluation):
    return {finding.check for finding in evaluation.findings[label] if finding.status == "warning"}


def test_removing_only_noise_draws_no_warning(without_reference):
    scores = without_reference.scores["ideal"]
    assert not warnings_on("ideal", without_reference)
    assert scores["noise_hu"].mean == pytest.approx(7.5, rel=0.12)
    assert abs(scores["nps_peak_shift_percent"].mean) < 10


def test_a_blur_is_exposed_although_it_lowers_noise(without_reference):
    scores = without_reference.scores["blur"]
    assert "anatomy" in warnings_on("blur", without_reference)
    assert scores["noise_hu"].mean < 15
    assert scores["nps_peak_shift_percent"].mean < -30
    assert NO_DOSE_CLAIM in without_reference.notes


def test_a_shift_of_5_hu_is_exposed(without_reference):
    assert warnings_on("shift", without_reference) == {"bias"}
    for tissue in ("lung", "fat", "soft_tissue"):
        assert without_reference.scores["shift"][f"bias_{tissue}_hu"].mean == pytest.approx(5, abs=0.01)


def finding(evaluation, check, label="test"):
    (found,) = (finding for finding in evaluation.findings[label] if finding.check == check)
    return found


def discs(places, contrast_hu, radius_px, shape=(192, 192)):
    rows, columns = np.indices(shape)
    return sum(contrast_hu * np.clip(radius_px + 0.5 - np.hypot(rows - y, columns - x), 0, 1) for y, x in places)


@pytest.mark.parametrize("role", ["input", "reference"])
def test_one_blurred_and_one_shifted_slice_are_named_though_the_means_pass(role):
    clean = np.tile(clean_body()[:1], (30, 1, 1))
    source = clean + ct_noise(clean.shape, 10)
    test = source.copy()
    test[4], test[17] = gaussian_filter(test[4], 1), test[17] + 40
    result = evaluate(test, **{role: source}, metrics="bias,anatomy", **GRID)
    assert (
        abs(result.scores["test"]["bias_soft_tissue_hu"].mean)
        < 2
        > result.scores["test"]["anatomy_removed_percent"].mean
    )
    for check, number in (("anatomy", 5), ("bias", 18)):
        found = finding(result, check)
        assert (found.status, found.slices[0].slice) == ("warning", number)
        assert f"slice {number}" in found.detail
    assert "+40 HU" in finding(result, "bias").detail


def test_more_noise_is_a_warning(versions):
    noisier = versions["low"] + ct_noise(versions["low"].shape, 30 * 8**0.5, seed=5)
    result = evaluate(noisier, input=versions["low"], metrics="noise", **GRID)
    assert finding(result, "noise").status == "warning"
    assert int(finding(result, "noise").headline.split()[2]) == pytest.approx(200, abs=25)
    assert "higher" in result.verdict[0]


def test_a_fall_of_the_mtf_is_a_warning_and_each_region_counts():
    columns = np.indices((3, 64, 128))[2] + np.indices((3, 64, 128))[1] / 10

    def edges(first_px, second_px):
        return 1000 * (ndtr((columns - 35) / first_px) - ndtr((columns - 99) / second_px)) - 1000

    result = evaluate(edges(1.0, 1.2), input=edges(1.0, 1.0), metrics="mtf", mtf_edge=[(32, 32, 20), "96,32,20"])
    ratios = [
        result.scores["test"][key].mean / result.scores["input"][key].mean for key in ("mtf50_per_mm", "mtf50_per_mm_2")
    ]
    assert ratios == pytest.approx([1, 1 / 1.2], rel=0.02)
    assert sorted(found.status for found in result.findings["test"] if found.check == "mtf") == ["pass", "warning"]


@pytest.mark.parametrize("with_reference", [False, True])
def test_noise_peaks_that_a_filter_spares_are_false_specks_and_a_linear_filter_makes_none(with_reference):
    shape = (4, 192, 192)
    full = ct_noise(shape, 15, seed=1)
    low = full + ct_noise(shape, 26, seed=2)
    smooth = gaussian_filter(low, (0, 1, 1))
    spared = 0.25 * low + 0.5 * low * (np.abs(smooth) > 3.2 * smooth.std())
    result = evaluate(
        spared,
        0.25 * low,
        label=["spared", "linear"],
        input=low,
        reference=full if with_reference else None,
        metrics="specks",
    )
    assert [finding(result, "specks", label).status for label in ("spared", "linear")] == ["warning", "pass"]


def test_one_invented_point_is_a_warning_and_a_real_one_is_not():
    stone = np.zeros((4, 192, 192))
    stone[2] = discs([(90, 70)], 200, 1.5)
    noise = ct_noise(stone.shape, 20)
    invented, real = (evaluate(noise / 2 + stone, input=low, metrics="specks") for low in (noise, noise + stone))
    assert (finding(invented, "specks").status, finding(invented, "specks").slices[0].slice) == ("warning", 3)
    assert finding(invented, "specks").slices[0].points == ((70, 90),)
    assert finding(real, "specks").status == "pass"


@pytest.mark.parametrize("role", ["input", "reference"])
def test_calcifications_that_drop_under_130_hu_are_counted(role):
    places = [(y, x) for y in (40, 80, 120, 160) for x in (50, 100, 150)]
    noise = ct_noise((1, 192, 192), 12) + 40
    test = (noise + 40) / 2 + discs(places[:4], 150, 1.5) + discs(places[4:], 50, 1.5)
    result = evaluate(test, **{role: noise + discs(places, 150, 1.5)}, metrics="calcium")
    assert result.scores["test"]["calcifications_lost"].mean == pytest.approx(100 * 8 / 12)
    assert finding(result, "calcium").status == "warning"
    assert "Of 12 " in finding(result, "calcium").detail


def test_laa_950_is_the_share_of_the_lungs_and_leaves_bowel_gas_out():
    shape = (2, 256, 256)
    clean = discs([(128, 128)], 1000, 120, shape[1:]) - 1000
    clean += discs([(128, 70)], -900, 45, shape[1:]) + discs([(128, 180)], -1000, 35, shape[1:])
    noise = ct_noise(shape, 1)
    result = evaluate(clean + 15 * noise, input=clean + 50 * noise, reference=clean + 25 * noise, metrics="laa")
    shares = [result.scores[label]["laa950_percent"].mean for label in ("input", "test", "reference")]
    assert shares == pytest.approx([100 * ndtr(-50 / noise_hu) for noise_hu in (50, 15, 25)], abs=0.7)
    assert finding(result, "laa").status == "warning"


def test_without_a_probe_it_says_that_lesions_were_not_tested(without_reference):
    assert finding(without_reference, "lesions", "ideal").status == "untested"
    assert any(line.startswith("ideal has no warning") and "not tested" in line for line in without_reference.verdict)


@pytest.mark.parametrize(("second_hu", "significant"), [(12, "is significant"), (10, "is not significant")])
def test_the_summary_says_which_test_is_best_by_how_much_and_how_surely(second_hu, significant):
    full, shape = clean_body(), clean_body().shape
    tests = {
        "a": full + ct_noise(shape, 10, seed=1),
        "b": full + ct_noise(shape, second_hu, seed=1)[::-1] + 0.3,
        "c": full + 30,
    }
    result = evaluate(*tests.values(), label=list(tests), reference=full, metrics="psnr", preset="full", **GRID)
    psnr = {label: result.scores[label]["psnr"].mean for label in "ab"}
    best, second = sorted(psnr, key=psnr.get, reverse=True)
    assert result.verdict[0].startswith(f"{best} is best")
    assert f"{psnr[best] - psnr[second]:.2f} dB higher than that of {second}, which {significant}" in result.verdict[0]


def test_every_figure_says_which_way_is_better(scans):
    result = evaluate(scans / "blur", input=scans / "low", cnr=("65,112,4", "80,95,8"))
    assert len(result.figures) > 10
    assert all(figure.better for figure in result.figures.values())


def test_a_doubt_reaches_the_summary(versions):
    shifted = versions["low"] + np.array([4.9, 4.9, 4.9, -4.9])[:, None, None]
    result = evaluate(shifted, input=versions["low"], metrics="bias", **GRID)
    assert finding(result, "bias").status == "unsure"
    assert "HU values may be shifted" in result.verdict[0]
