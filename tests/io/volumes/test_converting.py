"""`format`, and the ending of OUT."""

import itertools
import subprocess

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import ldctkit
from ldctkit.core.errors import UsageError
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from tests.support.checker import add_checker, checker, pass_through
from tests.support.exports import denoise_with_toy, edit, files_in, pair_stacks, program, statuses
from tests.support.volumes import ORIGIN_MM, SPACING_MM, body_hu, save_nifti, save_volume

HU = body_hu()
HU[:, :3] = -2000


def dicom(folder, hu=HU, orientation=(1, 0, 0, 0, 1, 0)):
    paths = write_synthetic_series(folder, hu, spacing_mm=SPACING_MM[:2], description=folder.name)
    normal = np.cross(orientation[:3], orientation[3:])
    for number, path in enumerate(paths):
        origin = (ORIGIN_MM + number * SPACING_MM[2] * normal).round(4).tolist()
        edit(path, ImagePositionPatient=origin, ImageOrientationPatient=list(orientation), SliceThickness=2.5)
    return paths


def names_in(folder):
    return [path.relative_to(folder).as_posix() for path in files_in(folder)]


@pytest.mark.parametrize(
    "orientation", [(1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, -1, 0), (0.8, 0.6, 0, -0.6, 0.8, 0), (1, 0, 0, 0, 0, -1)]
)
def test_the_geometry_and_voxels_are_those_of_dcm2niix(tmp_path, orientation):
    dicom(tmp_path / "in", orientation=orientation)
    add_checker(tmp_path / "in", tmp_path / "dicom")
    subprocess.run(
        [program("dcm2niix"), "-f", "theirs", "-o", tmp_path, tmp_path / "dicom"], check=True, capture_output=True
    )
    theirs = sitk.ReadImage(tmp_path / "theirs.nii")
    for name in ("ours.nii.gz", "ours.nrrd", "ours.mha", "ours.mhd"):
        assert statuses(add_checker(tmp_path / "in", tmp_path / name)) == ["done"]
        ours = sitk.ReadImage(tmp_path / name)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(theirs), strict=True)
        for field in ("GetOrigin", "GetSpacing", "GetDirection"):
            assert getattr(ours, field)() == pytest.approx(getattr(theirs, field)(), abs=1e-3)


def test_an_array_holds_the_slices_as_dicom_does_with_their_padding(tmp_path):
    dicom(tmp_path / "in")
    add_checker(tmp_path / "in", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.where(HU == -2000, HU, HU + checker(HU.shape)))


def test_values_past_16_bits_and_time_points_survive(tmp_path):
    for path in write_synthetic_series(tmp_path / "in", np.stack([HU, HU + 5]), times_s=[0, 1.5]):
        edit(path, RescaleSlope=60)
    pass_through(tmp_path / "in", tmp_path / "out.nii", rescale=(1, 0))
    image = nibabel.load(tmp_path / "out.nii")
    np.testing.assert_array_equal(image.get_fdata().T[:, :, ::-1], np.stack([HU, HU + 5]) * 60.0)
    assert image.header.get_zooms()[3] == 1.5


def test_each_series_of_a_tree_becomes_a_file_named_after_its_folder(tmp_path):
    dicom(tmp_path / "in/one/ct")
    dicom(tmp_path / "in/two")
    for path in dicom(tmp_path / "other"):
        path.rename(tmp_path / "in/two" / f"other{path.name}")
    save_volume(tmp_path / "in/three.mha", HU)
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out", format="nifti")) == ["done"] * 4
    one, three, *two = names_in(tmp_path / "out")
    assert (one, three, [name[:4] for name in two]) == ("one/ct.nii.gz", "three.nii.gz", ["two-"] * 2)
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out", format="nifti")) == ["kept"] * 4
    assert len(pair_stacks(read_export(tmp_path / "out"), read_export(tmp_path / "in"))) == 4
    with pytest.raises(UsageError, match="OUT names one file, and IN would make 4"):
        denoise_with_toy(tmp_path / "in", tmp_path / "all.nii.gz")


@pytest.mark.parametrize(
    ("out", "options"), [("out.png", {}), ("out.tif", {}), ("out.zip", {}), ("out.nii", {"format": "nrrd"})]
)
def test_an_out_whose_name_would_lie_is_refused(tmp_path, out, options):
    for source in (dicom(tmp_path / "in")[0], tmp_path / "in"):
        with pytest.raises(UsageError, match="OUT"):
            denoise_with_toy(source, tmp_path / out, **options)
    assert not (tmp_path / out).exists()


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    dicom(tmp_path / "gap")[1].unlink()
    assert "unevenly spaced" in denoise_with_toy(tmp_path / "gap", tmp_path / "out.nii")[0].reason
    source = save_volume(tmp_path / "scan.npy", HU)
    assert "give `spacing_mm`" in denoise_with_toy(source, tmp_path / "out.nii")[0].reason
    assert "cannot become DICOM" in denoise_with_toy(source, f"{tmp_path}/out/", format="dicom")[0].reason
    denoise_with_toy(source, tmp_path / "out.nii", spacing_mm=SPACING_MM)
    assert nibabel.load(tmp_path / "out.nii").header.get_zooms() == pytest.approx((0.5, 0.8, 2.5))


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (0, 1, 2)])
def test_a_volume_is_paired_with_its_dicom_whichever_way_its_axes_run(tmp_path, order):
    dicom(tmp_path / "dicom")
    for flips in itertools.chain(*(itertools.combinations(range(3), count) for count in range(4))):
        volume = read_export(save_nifti(tmp_path / "scan.nii", HU, order, flips))
        for sides in ((volume, read_export(tmp_path / "dicom")), (read_export(tmp_path / "dicom"), volume)):
            ((first, second),) = pair_stacks(*sides)
            np.testing.assert_array_equal(first.read().hu, second.read().hu)


@pytest.mark.parametrize("format", ["nifti", "nrrd", "npy"])
def test_a_converted_cohort_scores_as_its_dicom_does(tmp_path, format):
    for number, name in enumerate("ab"):
        full = body_hu(seed=number)
        dicom(tmp_path / "full" / name, full)
        dicom(tmp_path / "low" / name, full + np.random.default_rng(9).normal(0, 25, full.shape))
    scores = []
    for out, options in (("dicom", {}), ("volumes", {"format": format})):
        denoise_with_toy(tmp_path / "low", tmp_path / out, **options)
        evaluation = ldctkit.evaluate(tmp_path / out, reference=tmp_path / "full", metrics="psnr")
        scores.append(evaluation.scores["toy"]["psnr"].mean)
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
