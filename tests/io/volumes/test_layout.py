"""Where the maps lie, as ITK and dcm2niix see it."""

import subprocess

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from ldctkit import read_export
from ldctkit.io.volumes.layout import VolumeLayout, VolumeWriter
from tests.support.exports import edit, program
from tests.support.tuning import body_series


def write_own_hu(source, path):
    """The series' own pixels, written as a map would be, last slice first."""
    (stack,) = read_export(source).series[0].stacks
    layout = VolumeLayout.of(stack)
    writer = VolumeWriter(path, layout, "test")
    for index in reversed(range(len(stack))):
        writer.write(index, stack.read([index]).hu[0])
    writer.finish()
    return layout


def assert_same_volume(ours, theirs):
    for getter in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(ours, getter)(), getattr(theirs, getter)(), atol=1e-4)
    assert np.array_equal(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(theirs))


@pytest.mark.parametrize("orientation", [(1, 0, 0, 0, 1, 0), (1, 0, 0, 0, 0, -1), (0.8, 0.6, 0, 0, 0, -1)])
def test_a_volume_lies_where_itk_puts_the_series(tmp_path, orientation):
    paths, normal = body_series(tmp_path / "in"), np.cross(orientation[:3], orientation[3:])
    for step, path in enumerate(paths):
        position = ((-30, 12, 100) - 2.5 * step * normal).tolist()
        edit(path, ImageOrientationPatient=list(orientation), ImagePositionPatient=position)
    assert write_own_hu(tmp_path / "in", tmp_path / "map.nii.gz").is_even
    assert_same_volume(sitk.ReadImage(tmp_path / "map.nii.gz"), sitk.ReadImage(paths[::-1]))


def test_a_tilted_scan_keeps_its_shear(tmp_path):
    for step, path in enumerate(body_series(tmp_path / "in")):
        edit(path, ImageOrientationPatient=[1, 0, 0, 0, 0.96, -0.28], ImagePositionPatient=[-9, -7, 2.5 * step])
    assert write_own_hu(tmp_path / "in", tmp_path / "map.nii.gz").is_even
    last_voxel_ras = nibabel.load(tmp_path / "map.nii.gz").affine @ (10, 20, 2, 1)
    np.testing.assert_allclose(last_voxel_ras, (9 - 10 * 0.5, 7 - 20 * 0.8 * 0.96, 5 - 20 * 0.8 * 0.28, 1), atol=1e-4)
    assert sitk.ReadImage(tmp_path / "map.nii.gz").GetSize() == (96, 80, 3)


def test_time_is_a_fourth_axis_as_in_dcm2niix(tmp_path):
    body_series(tmp_path / "in", times=2)
    write_own_hu(tmp_path / "in", tmp_path / "map.nii.gz")
    subprocess.run([program("dcm2niix"), "-m", "y", "-f", "theirs", "-o", tmp_path, tmp_path / "in"], check=True)
    ours, theirs = (nibabel.as_closest_canonical(nibabel.load(tmp_path / n)) for n in ("map.nii.gz", "theirs.nii"))
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-4)
    assert (ours.shape, np.array_equal(ours.dataobj, theirs.dataobj)) == ((96, 80, 3, 2), True)


def test_time_points_that_lack_slices_are_kept_in_order(tmp_path):
    paths = body_series(tmp_path / "in", times=2)
    paths.pop().unlink()
    assert not write_own_hu(tmp_path / "in", tmp_path / "map.nii.gz").is_even
    ours, theirs = (sitk.GetArrayFromImage(sitk.ReadImage(files)) for files in (tmp_path / "map.nii.gz", paths))
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("z_sign", [1, -1])
def test_the_maps_of_a_volume_file_match_it_voxel_for_voxel(tmp_path, z_sign):
    image = sitk.ReadImage(body_series(tmp_path / "in"))
    image.SetDirection((1, 0, 0, 0, 1, 0, 0, 0, z_sign))
    sitk.WriteImage(image, tmp_path / "scan.nrrd")
    write_own_hu(tmp_path / "scan.nrrd", tmp_path / "map.nii.gz")
    assert_same_volume(sitk.ReadImage(tmp_path / "map.nii.gz"), image)
