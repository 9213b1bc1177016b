import resource
import shutil
import struct

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from ldctkit.core.errors import UsageError
from ldctkit.io.export import read_export
from tests.support.checker import add_checker, checker, pass_through
from tests.support.command_line import json_lines, toy
from tests.support.exports import denoise_with_toy, files_in, noisy_hu, statuses

NAMES = ["scan.nii", "scan.nii.gz", "scan.nrrd", "scan.mha"]
HU = noisy_hu(4)
CHECKER = checker(HU.shape)
OBLIQUE_AND_LEFT_HANDED = (0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, -1)


def write_volume(path, values, compress=False):
    image = sitk.GetImageFromArray(values, isVector=False)
    if values.ndim == 3:
        image.SetOrigin((-12.5, 30, 101))
        image.SetSpacing((0.5, 0.8, 2.5))
        image.SetDirection(OBLIQUE_AND_LEFT_HANDED)
    path.parent.mkdir(exist_ok=True)
    sitk.WriteImage(image, path, compress)
    return path


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "compress"), [(np.int16, False), (np.float32, True)])
def test_type_and_geometry_survive(tmp_path, name, dtype, compress):
    source = write_volume(tmp_path / "in" / name, HU.astype(dtype))
    arguments = tmp_path / "in", tmp_path / "out"
    assert statuses(add_checker(*arguments, compress=compress)) == ["done"]
    (output,) = files_in(tmp_path / "out")
    old, new = sitk.ReadImage(source), sitk.ReadImage(output)
    np.testing.assert_array_equal(voxels(output), (HU + CHECKER).astype(dtype), strict=True)
    for field in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(new, field)() == pytest.approx(getattr(old, field)(), abs=1e-9)
    assert statuses(add_checker(*arguments, compress=compress)) == ["kept"]
    assert "already denoised" in denoise_with_toy(output, tmp_path / name)[0].reason


def test_a_stack_runs_along_the_normal_with_row_spacing_first(tmp_path):
    (stack,) = read_export(write_volume(tmp_path / "scan.nrrd", HU)).series[0].stacks
    assert stack.geometry.spacing_mm == pytest.approx((0.8, 0.5))
    np.testing.assert_array_equal(stack.read(range(4)).hu, HU[::-1])


@pytest.mark.parametrize("shape", [(24, 32), (2, 2, 24, 32)])
def test_two_and_four_axes(tmp_path, shape):
    values = np.resize(HU, shape).astype(np.int16)
    add_checker(write_volume(tmp_path / "scan.nii", values), tmp_path / "new.nii")
    np.testing.assert_array_equal(voxels(tmp_path / "new.nii"), values + CHECKER)


def test_the_name_of_out_chooses_the_format(tmp_path):
    source = write_volume(tmp_path / "scan.nii.gz", HU)
    pass_through(source, tmp_path / "new.nrrd")
    assert (tmp_path / "new.nrrd").read_bytes().startswith(b"NRRD")
    np.testing.assert_array_equal(voxels(tmp_path / "new.nrrd"), HU)
    with pytest.raises(UsageError, match="OUT must end in one of"):
        denoise_with_toy(source, tmp_path / "new.dcm")


def test_a_volume_in_a_zip(tmp_path):
    write_volume(tmp_path / "in/scan.nii.gz", HU)
    pass_through(shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in"), tmp_path / "out")
    np.testing.assert_array_equal(voxels(tmp_path / "out/scan.nii.gz"), HU)


def test_nifti_keeps_its_nan_and_the_shear_of_a_tilted_scan(tmp_path):
    values = HU.astype(np.float32)
    values[1, 2, 3] = np.nan
    source = write_volume(tmp_path / "scan.nii", values)
    content = bytearray(source.read_bytes())
    struct.pack_into("<f", content, 296 + 8, 0.75)  # srow_y's step for each slice
    source.write_bytes(content)
    pass_through(source, tmp_path / "new.nii")
    new = (tmp_path / "new.nii").read_bytes()
    assert new[252:328] == content[252:328]
    np.testing.assert_array_equal(nibabel.load(tmp_path / "new.nii").dataobj, values.T)


def test_nifti_scaling_gives_hu(tmp_path):
    source = write_volume(tmp_path / "scan.nii", (HU + 1024).astype(np.uint16))
    content = bytearray(source.read_bytes())
    struct.pack_into("<2f", content, 112, 1, -1024)  # scl_slope and scl_inter
    source.write_bytes(content)
    add_checker(source, tmp_path / "new.nii")
    np.testing.assert_array_equal(voxels(tmp_path / "new.nii"), HU + CHECKER)
    assert nibabel.load(tmp_path / "new.nii").get_data_dtype() == np.uint16
    add_checker(source, tmp_path / "new.nrrd")
    np.testing.assert_array_equal(voxels(tmp_path / "new.nrrd"), HU + CHECKER)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("compress", [False, True])
def test_a_truncated_volume_fails_without_a_word_from_itk(tmp_path, capfd, name, compress):
    source = write_volume(tmp_path / "in" / name, HU.astype(np.int16), compress)
    source.write_bytes(source.read_bytes()[:-500])
    (result,) = denoise_with_toy(source, tmp_path / name)
    assert result.status == "failed"
    assert not (tmp_path / name).exists()
    assert capfd.readouterr() == ("", "")


def test_a_mask_is_skipped_and_a_huge_claim_is_refused(tmp_path):
    write_volume(tmp_path / "mask.nii", (HU > 0).astype(np.uint8))
    huge = write_volume(tmp_path / "huge.mha", HU)
    huge.write_bytes(huge.read_bytes().replace(b"DimSize = 32 24 4", b"DimSize = 2000 2000 90000"))
    export = read_export(tmp_path)
    assert export.skipped[0].reason.startswith("not CT: a mask")
    assert "it claims 90000 slices" in export.failed[0].reason


def test_a_write_that_stops_short_leaves_no_volume(cli, tmp_path):
    names = [name for name in NAMES if not name.endswith(".gz")]
    for name in names:
        write_volume(tmp_path / "in" / name, HU)
    limit = resource.RLIMIT_FSIZE, (HU.nbytes, HU.nbytes)  # all but the header's length
    run = cli(*toy(tmp_path / "in", tmp_path / "out"), preexec_fn=lambda: resource.setrlimit(*limit))
    assert [line["status"] for line in json_lines(run)] == ["failed"] * len(names)
    assert not list((tmp_path / "out").iterdir())
