"""Values that are not HU are refused with the fix, or skipped, in files and in arrays."""

import nibabel
import numpy as np
import pydicom
import pytest

import ldctkit
from ldctkit.cli.app import run
from ldctkit.core.errors import UsageError
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from ldctkit.training.dataset import load_dataset
from ldctkit.training.request import TrainingRequest
from tests.support.exports import denoise_with_toy, statuses
from tests.support.methods import TOY
from tests.support.volumes import SPACING_MM, body_hu, load_volume, save_nifti

HU = body_hu()
RANDOM = np.random.default_rng(1)
BODY = HU > -500
ENCODINGS = {
    "plus 1024": (HU + 1024, (1, -1024), "rescale=(1, -1024)"),
    "plus 1024, unsigned": ((HU + 1024).astype(np.uint16), (1, -1024), "rescale=(1, -1024)"),
    "plus 32768": ((HU + np.int32(32768)).astype(np.uint16), (1, -32768), "rescale=(1, -32768)"),
    "intercept applied twice": (HU - 1024, (1, 1024), "rescale=(1, 1024)"),
    "0 to 1": ((HU + np.float32(1024)) / 4096, (4096, -1024), "rescale=(4096, -1024)"),
    "z-scores": ((HU + np.float32(512)) / 512, (512, -512), "with `rescale`"),
}
NOT_CT = {
    "mask": BODY.astype(np.int16),
    "float mask": BODY.astype(np.float32),
    "labels with high numbers": BODY * np.int16(420) + (HU > 400) * np.int16(130),
    "empty mask": np.zeros_like(HU),
    "MR": np.abs(BODY * 500 + RANDOM.normal(0, 12, HU.shape) + 1j * RANDOM.normal(0, 12, HU.shape)).astype(np.int16),
    "MR without its background": (BODY * RANDOM.normal(600, 150, HU.shape)).clip(0).astype(np.int16),
    "PET": (BODY * RANDOM.gamma(2, 0.7, HU.shape)).astype(np.float32),
    "windowed picture": ((HU.clip(-160, 240) + 160) * (255 / 400)).astype(np.int16),
}
WITHOUT_AIR = {
    "water": RANDOM.normal(0, 4, HU.shape),
    "brain": RANDOM.normal(32, 4, HU.shape).round(),
    "enhanced liver": RANDOM.normal(150, 12, HU.shape).astype(np.float32),
    "crop with bone": HU[:, 16:40, 18:42],
    "bone in water": RANDOM.normal(0, 8, HU.shape) + 950 * np.repeat(HU[:1] > 400, 4, axis=0),
    "clipped to a window": HU.clip(-160, 240),
    "masked organ": np.where(np.abs(HU - 50) < 70, RANDOM.normal(100, 10, HU.shape), 0),
}


def on_array(values, **options):
    return ldctkit.denoise_array(values, spacing_mm=SPACING_MM[:2], method=TOY, device="cpu", **options)


@pytest.mark.parametrize("name", ENCODINGS)
def test_another_encoding_is_refused_with_the_fix_and_then_kept(tmp_path, name):
    values, rescale, fix = ENCODINGS[name]
    source = save_nifti(tmp_path / "scan.nii", values)
    (refused,) = denoise_with_toy(source, tmp_path / "new.nii")
    assert refused.status == "failed"
    assert fix in refused.reason
    with pytest.raises(UsageError, match="not HU"):
        on_array(values)

    (done,) = denoise_with_toy(source, tmp_path / "new.nii", rescale=rescale, neighbours=False)
    new = load_volume(tmp_path / "new.nii")
    assert new.dtype == values.dtype
    assert "from `rescale`" in done.notes[0]
    np.testing.assert_allclose(new * float(rescale[0]) + rescale[1], on_array(HU), atol=0.51)
    np.testing.assert_allclose(on_array(values, rescale=rescale) * rescale[0] + rescale[1], on_array(HU), atol=0.01)


@pytest.mark.parametrize("name", NOT_CT)
def test_what_is_not_ct_is_skipped(tmp_path, name):
    save_nifti(tmp_path / "ct.nii", HU)
    save_nifti(tmp_path / "other.nii", NOT_CT[name])
    export = read_export(tmp_path)
    assert ([series.folder for series in export.series], export.failed) == (["ct.nii"], ())
    assert export.skipped[0].reason.startswith(("not CT", "not HU"))


@pytest.mark.parametrize("name", WITHOUT_AIR)
def test_hu_without_air_pass(tmp_path, name):
    assert read_export(save_nifti(tmp_path / "scan.nii", WITHOUT_AIR[name])).series
    assert on_array(WITHOUT_AIR[name]).shape == WITHOUT_AIR[name].shape


def test_a_doubtful_case_is_settled_by_the_user(tmp_path):
    source = save_nifti(tmp_path / "scan.nii", RANDOM.normal(1050, 20, HU.shape))
    assert "`rescale=(1, 0)` if they are HU, or `rescale=(1, -1024)`" in read_export(source).failed[0].reason
    assert read_export(source, rescale=(1, 0)).series[0].stacks[0].read().hu.mean() == pytest.approx(1050, abs=1)


def test_a_rescale_spares_hu_and_masks_and_must_fit(tmp_path):
    write_synthetic_series(tmp_path / "dicom", HU)
    for name, values in {"hu": HU, "crop": WITHOUT_AIR["water"], "mask": NOT_CT["mask"], "shifted": HU + 1024}.items():
        save_nifti(tmp_path / f"{name}.nii", values)
    save_nifti(tmp_path / "scaled.nii", ENCODINGS["0 to 1"][0])
    export = read_export(tmp_path, rescale=(1, -1024))
    means = {series.folder: round(float(series.stacks[0].read().hu.mean()) / 10) for series in export.series}
    assert means == {"crop.nii": 0} | dict.fromkeys(("dicom", "hu.nii", "shifted.nii"), round(HU.mean() / 10))
    assert export.skipped[0].names == ("mask.nii",)
    assert export.failed[0].reason.startswith("scaled.nii: `rescale` does not give HU")


def test_a_rescale_reads_ct_that_looks_like_mr_and_still_skips_mr_and_pet(tmp_path):
    for name, values in {"ct": (HU + 1024) * np.int16(16), "mr": NOT_CT["MR"], "pet": NOT_CT["PET"]}.items():
        save_nifti(tmp_path / f"{name}.nii", values)
    export = read_export(tmp_path, rescale=(1 / 16, -1024))
    assert ([series.folder for series in export.series], len(export.skipped)) == (["ct.nii"], 2)


def test_dicom_is_judged_too_and_keeps_its_encoding(tmp_path):
    write_synthetic_series(tmp_path / "in", HU + 1024, spacing_mm=SPACING_MM[:2])
    assert "rescale=(1, -1024)" in denoise_with_toy(tmp_path / "in", tmp_path / "out")[0].reason
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out", rescale=(1, -1024), neighbours=False)) == [
        "done"
    ]
    new = pydicom.dcmread(tmp_path / "out/0001.dcm")
    assert new.RescaleIntercept == 0
    np.testing.assert_array_equal(new.pixel_array, np.rint(on_array(HU)[0]) + 1024)


def test_another_rescale_is_another_request(tmp_path):
    source = save_nifti(tmp_path / "scan.nii", HU + 1024)
    denoise_with_toy(source, tmp_path / "new.nii", rescale=(1, -1024))
    assert statuses(denoise_with_toy(source, tmp_path / "new.nii", rescale=(1, -1024))) == ["kept"]
    with pytest.raises(UsageError, match="other settings"):
        denoise_with_toy(source, tmp_path / "new.nii", rescale=(1, -1000))


def test_the_command_line_names_the_flag_and_takes_it(tmp_path, capsys):
    source = str(save_nifti(tmp_path / "scan.nii", HU + 1024))
    assert run(["inspect", source]) == 1
    assert "--rescale 1 -1024" in capsys.readouterr().out
    assert run(["simulate", source, str(tmp_path / "new.nii"), "--noise-hu", "5", "--rescale", "1", "-1024"]) == 0
    assert np.mean(nibabel.load(tmp_path / "new.nii").dataobj) == pytest.approx(HU.mean() + 1024, abs=1)


def test_training_leaves_out_the_masks_of_a_segmentation_data_set(tmp_path):
    for case in range(2):
        hu = body_hu(4, 64, 64, seed=case)
        save_nifti(tmp_path / f"imagesTr/case{case}_0000.nii.gz", hu + 1024)
        save_nifti(tmp_path / f"labelsTr/case{case}.nii.gz", (hu > 400).astype(np.int16))
    request = TrainingRequest(tmp_path, "dncnn-gat", tmp_path / "model", rescale=(1, -1024))
    slices = load_dataset(request, lambda *step: None).slices
    assert len(slices) == 8
    assert all(item.stack.read([item.index]).hu.min() < -1000 for item in slices)
