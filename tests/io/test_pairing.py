import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ldctkit
from ldctkit.core.errors import LdctkitError
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from tests.support.exports import pair_stacks
from tests.support.methods import TOY


def series(folder, first_hu=0, shape=(4, 16, 16), **more):
    """Each slice has a value of its own, counting up from `first_hu`."""
    values = first_hu + np.arange(np.prod(shape[:-2])).reshape(*shape[:-2], 1, 1)
    return write_synthetic_series(folder, np.broadcast_to(values, shape), description=folder.as_uri()[-60:], **more)


def derive(source, out):
    assert all(result.status == "done" for result in ldctkit.denoise(source, out, method=TOY, device="cpu"))


def edit(paths, change):
    for path in paths:
        image = pydicom.dcmread(path)
        change(image)
        image.save_as(path)


def paired_values(first, second):
    return sorted(
        tuple(stack.read(range(len(stack))).hu[:, 0, 0].tolist() for stack in pair)
        for pair in pair_stacks(read_export(first), read_export(second))
    )


def test_slices_match_by_position_whatever_their_names_and_numbers(tmp_path):
    series(tmp_path / "low")
    paths = series(tmp_path / "full", 100)
    edit(paths, lambda image: setattr(image, "InstanceNumber", 9 - image.InstanceNumber))
    for path, name in zip(paths, "cadb", strict=True):
        path.rename(path.with_name(name))
    assert paired_values(tmp_path / "low", tmp_path / "full") == [([0, 1, 2, 3], [100, 101, 102, 103])]


def test_time_points_match_their_own(tmp_path):
    series(tmp_path / "low", shape=(2, 2, 16, 16))
    series(tmp_path / "full", 100, shape=(2, 2, 16, 16), times_s=[5, 9])
    assert paired_values(tmp_path / "low", tmp_path / "full") == [([0, 1, 2, 3], [100, 101, 102, 103])]


def test_source_references_outrank_positions(tmp_path):
    series(tmp_path / "low")
    derive(tmp_path / "low", tmp_path / "out")
    edit(
        (tmp_path / "out").iterdir(),
        lambda image: setattr(image, "ImagePositionPatient", [0, 0, -image.InstanceNumber]),
    )
    assert paired_values(tmp_path / "out", tmp_path / "low") == [([3, 2, 1, 0], [3, 2, 1, 0])]


def test_source_references_outrank_folders(tmp_path):
    series(tmp_path / "low/a")
    series(tmp_path / "low/b", 10)
    derive(tmp_path / "low/a", tmp_path / "out/b")
    derive(tmp_path / "low/b", tmp_path / "out/a")
    for first, second in (("out", "low"), ("low", "out")):
        pairs = paired_values(tmp_path / first, tmp_path / second)
        assert [(one[0], other[0]) for one, other in pairs] == [(0, 0), (10, 10)]


def test_unrelated_trees_match_by_relative_folder(tmp_path):
    for folder, first_hu in (("low/p/1", 0), ("low/q/1", 10), ("full/p/1", 100), ("full/q/1", 110), ("full/r", 120)):
        series(tmp_path / folder, first_hu)
    pairs = paired_values(tmp_path / "low", tmp_path / "full")
    assert [(one[0], other[0]) for one, other in pairs] == [(0, 100), (10, 110)]


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_a_volume_matches_dicom_even_when_it_runs_backwards(tmp_path, suffix):
    volume = sitk.ReadImage([str(path) for path in series(tmp_path / "full", 100)])
    backwards = sitk.Flip(volume - 200, (False, False, True))
    sitk.WriteImage(backwards, tmp_path / f"low{suffix}")
    assert paired_values(tmp_path / f"low{suffix}", tmp_path / "full") == [
        ([-100, -99, -98, -97], [100, 101, 102, 103])
    ]


@pytest.mark.parametrize(
    ("difference", "named"),
    [
        ({"shape": (3, 16, 16)}, "at 3 mm the second has no slice"),
        ({"shape": (6, 16, 16)}, "the first lacks 2 of the second's slices, starting at 4 mm"),
        ({"slice_step_mm": 1.25}, r"at 1 mm the second has no slice \(the nearest is 0.25 mm away"),
        ({"shape": (4, 16, 20)}, "matrices differ: 16 x 16 and 16 x 20"),
        ({"spacing_mm": (0.7, 0.8)}, "spacings differ"),
        ({"shape": (2, 4, 16, 16)}, "1 and 2 time points"),
        ({"attributes": {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}}, "different planes"),
    ],
)
def test_a_mismatch_is_named(tmp_path, difference, named):
    series(tmp_path / "low")
    series(tmp_path / "full", 100, **difference)
    with pytest.raises(LdctkitError, match=f"low.* does not match .*full.*{named}"):
        paired_values(tmp_path / "low", tmp_path / "full")


def test_a_field_of_view_that_is_moved_sideways_does_not_match(tmp_path):
    series(tmp_path / "low")
    edit(series(tmp_path / "full", 100), lambda image: image.ImagePositionPatient.__setitem__(0, 0))
    with pytest.raises(LdctkitError, match=r"the nearest is 5\.25 mm away"):
        paired_values(tmp_path / "low", tmp_path / "full")


def test_a_derived_series_that_lost_a_slice_does_not_match(tmp_path):
    series(tmp_path / "low")
    derive(tmp_path / "low", tmp_path / "out")
    (tmp_path / "out/0002.dcm").unlink()
    with pytest.raises(LdctkitError, match="lacks 1 of the second's slices, starting at 1 mm"):
        paired_values(tmp_path / "out", tmp_path / "low")


def test_two_series_that_fit_one_are_an_ambiguity(tmp_path):
    series(tmp_path / "one")
    series(tmp_path / "two", 100)
    for path in series(tmp_path / "other", 200):
        shutil.copy(path, tmp_path / "two" / f"other-{path.name}")
    with pytest.raises(LdctkitError, match="matches both"):
        paired_values(tmp_path / "one", tmp_path / "two")
    with pytest.raises(LdctkitError, match=r"^both .* match .*one"):
        paired_values(tmp_path / "two", tmp_path / "one")


def test_trees_that_are_laid_out_differently_are_not_guessed_at(tmp_path):
    for first_hu, folder in enumerate(("low/a", "low/b", "full/a", "full/c")):
        series(tmp_path / folder, first_hu)
    with pytest.raises(LdctkitError, match=r"nothing in .*full matches .*low.b"):
        paired_values(tmp_path / "low", tmp_path / "full")
