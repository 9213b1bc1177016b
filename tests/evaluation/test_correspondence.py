"""Scans that do not belong together are refused, a rescan is not, and tests are named by what sets them apart."""

import shutil

import nibabel
import numpy as np
import pydicom
import pytest

import ldctkit
from ldctkit import LdctkitError, evaluate
from tests.support.methods import TOY
from tests.support.scans import PIXEL_MM, clean_body, ct_noise, noisy_body, save


def denoise(source, out, **options):
    ldctkit.denoise(source, out, method=TOY, device="cpu", **options)
    return out


@pytest.fixture(scope="module")
def denoised(scans, tmp_path_factory):
    return denoise(scans / "low", tmp_path_factory.mktemp("denoised") / "out")


def test_another_patient_at_the_same_positions_is_refused(scans, tmp_path):
    other = save(tmp_path, np.rot90(noisy_body(10), axes=(1, 2)))
    with pytest.raises(LdctkitError, match="another patient"):
        evaluate(scans / "ideal", input=scans / "low", reference=other, metrics="psnr")
    with pytest.raises(LdctkitError, match=r"not made from the input .* different anatomy"):
        evaluate(scans / "ideal", input=other, metrics="noise")


def test_another_patient_on_another_grid_is_named_as_that(scans, tmp_path):
    with pytest.raises(LdctkitError, match=r"spacings differ.*another patient"):
        evaluate(scans / "ideal", reference=save(tmp_path, noisy_body(10), spacing_mm=(1, 1)), metrics="psnr")


def test_a_swap_of_input_and_reference_is_refused(scans, denoised):
    for test, cause in ((denoised, "was made from the reference"), (scans / "ideal", "times the noise of the input")):
        with pytest.raises(LdctkitError, match=f"swapped.*{cause}"):
            evaluate(test, input=scans / "full", reference=scans / "low", metrics="psnr")


def test_another_exposure_is_not_taken_for_the_source(scans, denoised, tmp_path):
    other = save(tmp_path, noisy_body(30, seed=7))
    for test, cause in ((denoised, "headers name other images"), (scans / "blur", "two exposures")):
        with pytest.raises(LdctkitError, match=f"not made from the input .*{cause}"):
            evaluate(test, input=other, metrics="noise")


def test_a_volume_is_known_by_its_noise_wherever_it_has_moved(tmp_path):
    shared = noisy_body(15)
    for seed in (1, 2):
        hu = shared + ct_noise(shared.shape, 26, seed)
        nibabel.save(nibabel.Nifti1Image(hu.T, np.diag([PIXEL_MM, PIXEL_MM, 1, 1])), tmp_path / f"{seed}.nii")
    out = denoise(tmp_path / "1.nii", tmp_path / "out.nii")
    assert "toy" in evaluate(out, input=shutil.move(tmp_path / "1.nii", tmp_path / "moved.nii"), metrics="noise").labels
    with pytest.raises(LdctkitError, match="not made from the input"):
        evaluate(out, input=tmp_path / "2.nii", metrics="noise")


def test_a_filter_that_turns_the_noise_over_is_still_made_from_its_input(versions):
    assert "test" in evaluate(1.5 * clean_body() - 0.5 * versions["low"], input=versions["low"], metrics="noise").labels


@pytest.mark.parametrize("with_input", [False, True])
@pytest.mark.parametrize("rescan", ["offset", "moved"])
def test_a_rescan_gets_the_figures_that_need_no_registration(scans, tmp_path, rescan, with_input):
    save(tmp_path, np.roll(noisy_body(10, seed=1), 2 if rescan == "moved" else 0, axis=2))
    for path in tmp_path.iterdir() if rescan == "offset" else ():
        image = pydicom.dcmread(path)
        image.ImagePositionPatient[2] = f"{image.ImagePositionPatient[2] + 0.4:.1f}"
        image.save_as(path)
    scans = {"reference": tmp_path, "input": scans / "low" if with_input else None, "test": scans / "ideal"}
    test = scans.pop("test")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ldctkit.evaluation.measures.features.FeatureDistances.lacks", lambda *_: "no time")
        result = evaluate(test, **scans)
    assert result.scores["reference"]["noise_hu"].mean == pytest.approx(10, rel=0.15)
    assert not {"psnr", "ssim", "false_specks"} & result.figures.keys()
    assert ("bias_fat_hu" in result.figures) == with_input
    assert any(note.startswith("Not measured: psnr") and "rescan" in note for note in result.notes)
    with pytest.raises(LdctkitError, match=r"psnr was asked for.*rescan"):
        evaluate(test, **scans, metrics="psnr")


def test_labels_tell_tests_apart_by_what_differs(tmp_path):
    full = save(tmp_path / "full", noisy_body(10)[:1])
    weak, strong = (denoise(full, tmp_path / str(strength), strength=strength) for strength in (0.5, 1))
    assert evaluate(weak, strong, metrics="noise").labels == ["toy, strength 0.5", "toy, strength 1"]
    for dose in (0.5, 0.25):
        ldctkit.simulate(full, tmp_path / f"low{dose}", dose=dose)
    tests = tmp_path / "low0.5", tmp_path / "low0.25", denoise(tmp_path / "low0.25", tmp_path / "out")
    labels = ["simulated, 50 % dose", "simulated, 25 % dose", "toy, 25 % dose", "reference"]
    assert evaluate(*tests, reference=full, metrics="psnr").labels == labels
    kernels = [
        save(tmp_path / name, noisy_body(10)[:1], attributes={"ConvolutionKernel": name}) for name in ("B30f", "B70f")
    ]
    assert evaluate(*kernels, metrics="noise").labels == ["test, B30f", "test, B70f"]
