import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import stats
from scipy.ndimage import binary_fill_holes
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import ldctkit
from ldctkit import LdctkitError, UsageError, evaluate
from ldctkit.evaluation.outputs import as_json
from tests.support.methods import TOY
from tests.support.scans import PIXEL_MM, clean_body, ct_noise, save


def soft(hu):
    return np.clip(hu.astype(np.float64), -160, 240) + 160


def psnrs(images, references):
    return [peak_signal_noise_ratio(soft(b), soft(a), data_range=400) for a, b in zip(images, references, strict=True)]


def test_methods_are_scored_and_tested_slice_by_slice(scans, versions):
    tests = scans / "ideal", scans / "blur"
    result = evaluate(*tests, labels=["a", "b"], input=scans / "low", reference=scans / "full", metrics="psnr,ssim")
    expected = {name: psnrs(versions[name], versions["full"]) for name in ("low", "ideal", "blur")}
    for label, name in (("input", "low"), ("a", "ideal"), ("b", "blur")):
        pairs = zip(soft(versions[name]), soft(versions["full"]), strict=True)
        similarity = np.mean([structural_similarity(*pair, data_range=400) for pair in pairs])
        assert result.scores[label]["psnr"].mean == pytest.approx(np.mean(expected[name]), abs=1e-4)
        assert result.scores[label]["ssim"].mean == pytest.approx(similarity, abs=1e-5)
    (comparison,) = (c for c in result.comparisons if (c.metric, c.first, c.second) == ("psnr", "b", "a"))
    assert comparison.unit == "slices"
    assert comparison.test.p == pytest.approx(stats.ttest_rel(expected["blur"], expected["ideal"]).pvalue, rel=1e-2)
    assert any("not independent" in note for note in result.notes)


def test_in_a_tree_each_series_counts_once(tmp_path):
    random, means = np.random.default_rng(0), {"a": [], "b": []}
    for case, slices in enumerate((2, 9, 3)):
        full = random.integers(-50, 50, (slices, 16, 16))
        save(tmp_path / f"full/{case}", full)
        for name, own in means.items():
            noisy = full + random.integers(-9, 10, full.shape) * random.integers(1, 6)
            save(tmp_path / f"{name}/{case}", noisy)
            own.append(np.mean(psnrs(noisy, full)))
    result = evaluate(tmp_path / "a", tmp_path / "b", reference=tmp_path / "full", metrics="psnr")
    summary, (comparison,) = result.scores["test 1"]["psnr"], result.comparisons
    assert (summary.n, summary.mean) == (3, pytest.approx(np.mean(means["a"])))
    assert (comparison.unit, comparison.test.p) == (
        "series",
        pytest.approx(stats.ttest_rel(*means.values()).pvalue, 1e-4),
    )

    for path in (tmp_path / "b/1").iterdir():
        path.unlink()
    with pytest.raises(LdctkitError, match=r"b has nothing that matches .*full.1"):
        evaluate(tmp_path / "a", tmp_path / "b", reference=tmp_path / "full", metrics="psnr")
    assert (
        "1 series of the reference have no test."
        in evaluate(tmp_path / "b", reference=tmp_path / "full", metrics="psnr").notes
    )


def test_padding_counts_as_air_and_body_keeps_to_the_patient(tmp_path):
    full = np.rint(clean_body()[:1])
    body = binary_fill_holes(full[0] > -500)
    test = full + np.where(body, 4, 40)
    test[:, :20], full[:, :20] = -3024, -2000
    folders = {"reference": save(tmp_path / "full", full), "metrics": "mse", "window": "full"}
    whole, patient = (evaluate(save(tmp_path / "test", test), body=only, **folders) for only in (False, True))
    assert whole.scores["test"]["mse"].mean == pytest.approx(np.where(body, 16, 1600)[20:].sum() / body.size, rel=1e-3)
    assert patient.scores["test"]["mse"].mean == pytest.approx(16, rel=0.2)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_volumes_score_as_dicom_does(versions, tmp_path, suffix):
    for name in ("blur", "full"):
        volume = sitk.GetImageFromArray(versions[name].astype(np.int16))
        volume.SetSpacing((PIXEL_MM, PIXEL_MM, 1))
        sitk.WriteImage(volume, tmp_path / f"{name}{suffix}")
    result = evaluate(tmp_path / f"blur{suffix}", reference=tmp_path / f"full{suffix}", metrics="psnr")
    assert result.scores["test"]["psnr"].mean == pytest.approx(np.mean(psnrs(versions["blur"], versions["full"])))


def test_a_test_alone_gets_what_needs_nothing_else(scans):
    scores = evaluate(scans / "low").scores["test"]
    assert set(scores) == {"niqe", "noise_hu", "laa950_percent", "nps_peak_per_mm", "nps_mean_per_mm"}
    assert scores["noise_hu"].mean == pytest.approx(30, rel=0.1)


def test_slices_past_the_patient_do_not_count_towards_noise(tmp_path):
    hu = ct_noise((3, 128, 128), 20) - [[[0]], [[0]], [[1000]]]
    hu[2, 60:] += 900 * (np.arange(68)[:, None] % 12 < 2)  # a table
    noise = evaluate(save(tmp_path, hu), metrics="noise").scores["test"]["noise_hu"]
    assert noise.mean == pytest.approx(20, rel=0.1)


def test_the_noise_figure_is_the_one_that_denoise_prints(tmp_path):
    save(tmp_path / "low", ct_noise((20, 64, 64), 1) * np.geomspace(10, 60, 20)[:, None, None], slice_step_mm=5)
    (printed,) = ldctkit.denoise(tmp_path / "low", tmp_path / "out", method=TOY, device="cpu")
    scores = evaluate(tmp_path / "out", input=tmp_path / "low", metrics="noise").scores
    expected = [printed.as_json()[f"noise_{when}_hu"] for when in ("before", "after")]
    assert [scores[label]["noise_hu"].mean for label in ("input", "toy")] == pytest.approx(expected, abs=0.06)


def test_the_peak_of_anatomy_is_not_given_as_that_of_noise(tmp_path):
    hu = ct_noise((2, 128, 128), 2) + ct_noise((2, 128, 128), 30, seed=1, cutoff_per_px=0.05)
    result = evaluate(save(tmp_path, hu), metrics="nps")
    assert "nps_peak_per_mm" not in result.scores["test"]
    assert any("anatomy outweighs the noise" in note for note in result.notes)


def test_tests_of_different_patients_are_measured_and_not_compared(scans, tmp_path):
    result = evaluate(scans / "low", save(tmp_path, ct_noise((2, 64, 64), 9)), metrics="noise")
    assert [scores["noise_hu"].mean for scores in result.scores.values()] == pytest.approx([30, 9], rel=0.12)
    assert "none is compared" in result.notes[0]


def test_a_denoised_series_is_named_after_its_method(tmp_path):
    save(tmp_path / "low", ct_noise((1, 32, 32), 20), description="denoised elsewhere")
    ldctkit.denoise(tmp_path / "low", tmp_path / "out", method=TOY, device="cpu")
    assert evaluate(tmp_path / "out", tmp_path / "low", metrics="noise").labels == ["toy", "test"]


@pytest.mark.parametrize(
    ("options", "error", "named"),
    [
        ({"metrics": "psnr"}, UsageError, "psnr needs `reference`"),
        ({"metrics": "bias"}, UsageError, "bias needs `input` or `reference`"),
        ({"metrics": "fid"}, UsageError, "`reference` or `routine`"),
        ({"metrics": "lpips"}, UsageError, "no metric 'lpips'"),
        ({"labels": ["a", "b"]}, UsageError, "one `label` for each"),
        ({"labels": ["reference"]}, UsageError, "one `label` for each"),
        ({"metrics": "tssim"}, UsageError, "several time points"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(scans, options, error, named):
    with pytest.raises(error, match=named):
        evaluate(scans / "low", **options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("body", [False, True])
@pytest.mark.parametrize(
    "hu",
    [np.full((2, 64, 64), -1000), np.zeros((2, 64, 64)), ct_noise((16, 16), 20), ct_noise((2, 17, 301), 20)],
    ids=["all padding", "constant", "tiny", "narrow"],
)
def test_what_cannot_be_measured_is_left_out_with_its_reason(toy_installed, tmp_path, hu, body):
    folder = save(tmp_path, hu, spacing_mm=(0.7, 0.7))
    document = as_json(evaluate(folder, input=folder, body=body, probe="toy", device="cpu"))
    assert {"niqe", "nps", "anatomy"} <= document["series"][0]["missing"].keys()
    assert any(note.startswith("Not measured: niqe") for note in document["notes"])


def test_no_pixels_are_kept_as_slices_go_by(tmp_path, monkeypatch):
    monkeypatch.setattr("ldctkit.evaluation.run._MAX_THREADS", 1)
    hu, peaks = ct_noise((64, 192, 192), 20), []
    for slices in (16, 16, 64):  # the first run imports
        folder = save(tmp_path / str(slices), hu[:slices])
        tracemalloc.start()
        evaluate(folder, reference=folder, input=folder, metrics="psnr,ssim,noise,bias")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < hu[16:].nbytes / 4
