"""One scan gives the same HU in any format, order of axes and encoding, and is written back as it came."""

import itertools
import shutil

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

import ldctkit
from ldctkit.core.errors import UsageError
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from tests.support.checker import add_checker, checker
from tests.support.exports import denoise_with_toy, files_in, gdcm_hu, snapshot, statuses
from tests.support.volumes import SPACING_MM, body_hu, load_volume, save_nifti, save_nrrd, save_volume

HU = body_hu()
CHECKER = checker(HU.shape).astype(np.int16)
SUFFIXES = [".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".npy", ".tif", ".h5", ".png"]
ENCODINGS = [("i2", 1, 0), ("f8", 1, 0), ("i4", 1, 0), ("u2", 1, -1024), ("u2", 1, -32768), ("f4", 4096, -1024)]


@pytest.fixture(scope="module")
def expected_hu(tmp_path_factory):
    """What the scan's DICOM gives. The toy method blurs along rows, so a turned slice would show."""
    folder = tmp_path_factory.mktemp("dicom")
    write_synthetic_series(folder / "in", HU, spacing_mm=SPACING_MM[:2], slice_step_mm=SPACING_MM[2])
    denoise_with_toy(folder / "in", folder / "out")
    return np.concatenate([gdcm_hu(path) for path in files_in(folder / "out")])


@pytest.mark.parametrize("seed", range(30))
def test_any_format_order_of_axes_and_encoding_gives_the_same_hu(tmp_path, expected_hu, seed):
    random = np.random.default_rng(seed)
    suffix = SUFFIXES[seed % 9] if seed < 18 else ".nii"
    dtype, slope, intercept = ENCODINGS[3 + seed % 2 if suffix == ".png" else random.integers(len(ENCODINGS))]
    values, source = ((HU - float(intercept)) / slope).astype(dtype), tmp_path / f"in/scan{suffix}"
    order = list(itertools.permutations(range(3)))[seed % 6] if suffix == ".nii" else (2, 1, 0)
    if suffix == ".nii":
        save_nifti(source, values, order, kind=[nibabel.Nifti1Image, nibabel.Nifti2Image][random.integers(2)])
    else:
        save_volume(source, values)
    options = {"rescale": (slope, intercept), "spacing_mm": SPACING_MM, "compress": bool(random.integers(2))}
    assert statuses(denoise_with_toy(source.parent, tmp_path / "out", **options)) == ["done"]
    new = load_volume(tmp_path / "out" / source.name).T.transpose(np.argsort(order))
    assert new.dtype == values.dtype
    lowest_hu = intercept if new.dtype.kind == "u" else -np.inf  # an unsigned type holds nothing under its zero
    np.testing.assert_allclose(new * float(slope) + intercept, np.maximum(expected_hu, lowest_hu), atol=0.51)

    (series,) = read_export(tmp_path / "out", rescale=(slope, intercept), spacing_mm=SPACING_MM).series
    assert series.provenance.settings["method"] == "toy"
    assert series.stacks[0].geometry.spacing_mm == pytest.approx(SPACING_MM[:2])
    assert np.diff(series.stacks[0].geometry.planes_mm) == pytest.approx(SPACING_MM[2])
    assert statuses(denoise_with_toy(source.parent, tmp_path / "out", **options)) == ["kept"]
    assert statuses(denoise_with_toy(source.parent, tmp_path / "out", **options, seed=1, overwrite=True)) == ["done"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_rerun_gives_the_same_bytes_and_a_truncated_file_fails(tmp_path, suffix):
    save_volume(tmp_path / f"in/scan{suffix}", (HU + 1024).astype(np.uint16))
    for name in "ab":
        denoise_with_toy(tmp_path / "in", tmp_path / name, rescale=(1, -1024))
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")
    largest = max(files_in(tmp_path / "in"), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size * 2 // 3])
    assert "done" not in statuses(denoise_with_toy(tmp_path / "in", tmp_path / "c", rescale=(1, -1024)))
    assert not files_in(tmp_path / "c")


@pytest.mark.parametrize("slices", [3, 20])
def test_a_volume_whose_first_axis_is_z_can_be_simulated(tmp_path, slices):
    source = save_nifti(tmp_path / "scan.nii", body_hu(slices), order=(0, 1, 2))
    assert statuses(ldctkit.simulate(source, tmp_path / "new.nii", noise_hu=10)) == ["done"]
    assert nibabel.load(tmp_path / "new.nii").shape == (slices, 48, 56)


def test_a_coronal_reformat_keeps_its_own_slices(tmp_path):
    affine = np.array([[0.7, 0, 0, 5], [0, 0, 3, 5], [0, 0.7, 0, 5], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(body_hu(20).T, affine), tmp_path / "scan.nii")
    geometry = read_export(tmp_path).series[0].stacks[0].geometry
    assert (geometry.shape, geometry.is_axial) == ((48, 56), False)


@pytest.mark.parametrize("shear", [2e-4, 0.39])
def test_a_sheared_sform_without_a_qform_is_kept(tmp_path, shear):
    affine = np.array([[1.5, 0, 0, 0], [0, 1.5, shear, 0], [0, 0, 1.5, 0], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(HU.T, affine), tmp_path / "scan.nii")
    add_checker(tmp_path / "scan.nii", tmp_path / "new.nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "new.nii").affine, affine.astype(np.float32))
    np.testing.assert_array_equal(load_volume(tmp_path / "new.nii"), HU + CHECKER)


@pytest.mark.parametrize("shape", [(56, 48, 1), (56, 48, 4, 1)])
def test_a_last_axis_of_one_stays(tmp_path, shape):
    nibabel.save(
        nibabel.Nifti1Image(HU.T[..., : shape[2]].reshape(shape), np.diag([0.5, 0.8, 2, 1])), tmp_path / "a.nii"
    )
    add_checker(tmp_path / "a.nii", tmp_path / "new.nii")
    assert nibabel.load(tmp_path / "new.nii").shape == shape


def test_nrrd_in_centimetres_keeps_its_size(tmp_path):
    fields = {"space": "RAS", "space directions": np.diag([-0.05, -0.08, 0.25]), "space units": ["cm"] * 3}
    source = save_nrrd(tmp_path / "scan.nrrd", HU.T, **fields)
    geometry = read_export(source).series[0].stacks[0].geometry
    assert (geometry.spacing_mm, geometry.row_direction) == (pytest.approx((0.8, 0.5)), (1, 0, 0))
    add_checker(source, tmp_path / "new.nrrd")
    header = nrrd.read_header(str(tmp_path / "new.nrrd"))
    assert (header["space units"], header["space directions"][2, 2]) == (["cm"] * 3, 0.25)
    add_checker(source, tmp_path / "new.nii")
    assert nibabel.load(tmp_path / "new.nii").header.get_zooms() == pytest.approx((0.5, 0.8, 2.5))


@pytest.mark.parametrize("axis", [0, 3])
def test_nrrd_with_a_list_axis_is_a_series_in_time(tmp_path, axis):
    values = np.stack([HU.T, HU.T + 5], axis)
    directions, kinds = np.insert(np.diag([0.5, 0.8, 2.5]), axis, np.nan, 0), np.insert(["domain"] * 3, axis, "list")
    source = save_nrrd(
        tmp_path / "scan.nrrd", values, **{"space": "LPS", "space directions": directions, "kinds": kinds}
    )
    np.testing.assert_array_equal(read_export(source).series[0].stacks[0].read().hu[4:], HU + 5)
    add_checker(source, tmp_path / "new.nrrd")
    new, header = nrrd.read(str(tmp_path / "new.nrrd"))
    np.testing.assert_array_equal(new, values + np.expand_dims(CHECKER.T[..., None], axis))
    assert header["kinds"] == list(kinds)


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_header_and_its_data_file(tmp_path, suffix):
    source = save_volume(tmp_path / f"in/scan{suffix}", HU)
    (result,) = add_checker(shutil.make_archive(tmp_path / "export", "zip", source.parent), tmp_path / "out")
    assert result.output == str(tmp_path / "out" / source.name)
    assert [path.name for path in files_in(tmp_path / "out")] == [source.name, "scan.raw"]
    np.testing.assert_array_equal(load_volume(tmp_path / "out" / source.name), HU + CHECKER)

    add_checker(source, tmp_path / f"new{suffix}")
    (HU + 1).tofile(tmp_path / "in/scan.raw")
    with pytest.raises(UsageError, match="its source has changed"):
        add_checker(source, tmp_path / f"new{suffix}")
    with pytest.raises(UsageError, match="would replace IN"):
        add_checker(source, source.with_suffix(".mhd" if suffix == ".nhdr" else ".nhdr"))


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("../scan.raw", "outside its own folder"),
        ("{tmp}/scan.raw", "outside"),
        ("no.raw", "missing"),
        ("s%d.raw", "several"),
    ],
)
def test_a_header_leads_to_no_other_place(tmp_path, suffix, name, reason):
    source = save_volume(tmp_path / f"in/scan{suffix}", HU)
    shutil.copy(tmp_path / "in/scan.raw", tmp_path)
    source.write_text(source.read_text().replace("scan.raw", name.format(tmp=tmp_path)))
    for root in (source, source.parent):
        assert reason in read_export(root).failed[0].reason


def test_hdf5_leads_to_no_other_file(tmp_path):
    HU.tofile(tmp_path / "voxels")
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_dataset("data", HU.shape, HU.dtype, external=str(tmp_path / "voxels"))
    assert "lie in other files" in read_export(tmp_path / "scan.h5").failed[0].reason


def test_lodopab_is_refused_with_its_own_rescale(tmp_path):
    attenuation = (body_hu(1, 362, 362).clip(-1000) * (20 - 0.02) / 1000 + 20) / 81.35858
    source = save_volume(tmp_path / "ground_truth_test_000.h5", attenuation.astype(np.float32))
    assert "rescale=(4072, -1001)" in read_export(source).failed[0].reason
    hu = read_export(source, rescale=(4072, -1001)).series[0].stacks[0].read().hu
    np.testing.assert_allclose(hu, body_hu(1, 362, 362).clip(-1000), atol=0.05)


def test_slices_are_neighbours_only_where_their_spacing_is_known(tmp_path):
    source = save_volume(tmp_path / "scan.npy", HU)
    (assumed,), (given,) = read_export(source).series, read_export(source, spacing_mm=SPACING_MM).series
    assert (assumed.stacks[0].geometry.along_z(1, 5), given.stacks[0].geometry.along_z(1, 2.5)) == ([], [0, 2])
    assert "0.7 mm is assumed" in denoise_with_toy(source, tmp_path / "new.npy")[0].notes[0]
    assert "2.5 mm apart" in given.notes[0]


@pytest.mark.parametrize("axes", [lambda hu: hu[:, None], lambda hu: hu[..., None], lambda hu: hu.transpose(1, 2, 0)])
def test_an_array_with_a_channel_or_with_z_last(tmp_path, axes):
    hu = body_hu(3, 48, 48)
    source = save_volume(tmp_path / "scan.npy", axes(hu))
    assert read_export(source).series[0].stacks[0].geometry.time_points == 1
    add_checker(source, tmp_path / "new.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "new.npy"), axes(hu + checker(hu.shape)))


def test_a_pickle_is_never_loaded_and_other_arrays_and_pictures_are_skipped(tmp_path, monkeypatch):
    np.save(tmp_path / "objects.npy", np.array([{"scan": HU}]), allow_pickle=True)
    np.save(tmp_path / "affine.npy", np.eye(4))
    Image.fromarray(np.zeros((32, 32, 3), np.uint8)).save(tmp_path / "screenshot.png")
    Image.fromarray(np.zeros((32, 32, 3), np.uint8)).save(tmp_path / "photo.tif")
    monkeypatch.delattr("pickle.load")
    export = read_export(tmp_path)
    assert (export.series, export.failed, len(export.skipped)) == ((), (), 4)


def test_numbered_pictures_are_one_series_that_shows_its_gaps_and_fails_whole(tmp_path):
    save_volume(tmp_path / "in/slice.png", (body_hu(5) + 1024).astype(np.uint16))
    (tmp_path / "in/slice10.png").unlink()
    (result,) = denoise_with_toy(tmp_path / "in", tmp_path / "out", rescale=(1, -1024), spacing_mm=SPACING_MM)
    assert (result.slices, result.notes[-1]) == (4, "1 gap in its slices, between 2.5 and 7.5 mm")
    (tmp_path / "in/slice10.png").touch()
    export = read_export(tmp_path / "in", rescale=(1, -1024))
    assert (export.series, len(export.failed[0].names)) == ((), 5)


def test_an_imagej_stack_keeps_its_spacing_and_calibration(tmp_path):
    calibration = {"axes": "ZYX", "unit": "mm", "spacing": 2.5, "cf": 0, "c0": -32768, "c1": 1}
    stored = (HU + np.int32(32768)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "scan.tif", stored, imagej=True, resolution=(2, 1.25), metadata=calibration)
    add_checker(tmp_path / "scan.tif", tmp_path / "new.tif")
    (stack,) = read_export(tmp_path / "new.tif").series[0].stacks
    assert (stack.geometry.spacing_mm, stack.geometry.thickness_mm(0)) == ((0.8, 0.5), 2.5)
    np.testing.assert_array_equal(stack.read().hu, HU + CHECKER)


def test_tiff_as_itk_writes_it_and_page_by_page(tmp_path):
    image = sitk.GetImageFromArray(HU)
    image.SetSpacing((0.5, 0.8, 1))
    sitk.WriteImage(image, tmp_path / "itk.tif")
    for page in HU:
        tifffile.imwrite(tmp_path / "pages.tif", page, append=True)
    add_checker(tmp_path / "itk.tif", tmp_path / "new.tif")
    itk, new, pages = (series.stacks[0] for series in read_export(tmp_path).series)
    np.testing.assert_allclose([itk.geometry.spacing_mm, new.geometry.spacing_mm], [(0.8, 0.5)] * 2, rtol=1e-5)
    np.testing.assert_array_equal([itk.read().hu, pages.read().hu], [HU, HU])


@pytest.mark.parametrize(("written", "named"), [("a.nii", "b.nii.gz"), ("a.nii.gz", "b.nii")])
def test_nifti_whose_name_is_wrong_about_its_compression(tmp_path, written, named):
    source = save_nifti(tmp_path / written, HU).rename(tmp_path / named)
    np.testing.assert_array_equal(read_export(source).series[0].stacks[0].read().hu, HU)
