"""What a second run keeps, redoes, replaces and refuses."""

import shutil

import pytest

import ldctkit
from ldctkit.core import provenance
from ldctkit.core.errors import UsageError
from tests.support.exports import denoise_with_toy, edit, files_in, small_series, snapshot, statuses


@pytest.fixture
def folders(tmp_path):
    """IN, with the series a and b, and OUT after a first run."""
    for name in "ab":
        small_series(tmp_path / "in" / name)
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out")) == ["done", "done"]
    return tmp_path / "in", tmp_path / "out"


def test_finished_series_are_kept_untouched(folders):
    source, out = folders
    times = {path: path.stat().st_mtime_ns for path in files_in(out)}
    small_series(source / "c")
    assert statuses(denoise_with_toy(source, out)) == ["kept", "kept", "done"]
    assert {path: path.stat().st_mtime_ns for path in times} == times


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: shutil.copy(path.with_name("0001.dcm"), path),
    ],
    ids=["missing", "truncated", "doubled"],
)
def test_a_series_that_lacks_an_image_is_made_again(folders, harm):
    source, out = folders
    expected = snapshot(out)
    harm(out / "b/0002.dcm")
    assert statuses(denoise_with_toy(source, out)) == ["kept", "done"]
    assert snapshot(out) == expected


@pytest.mark.parametrize("other", [{"strength": 0.5}, {"seed": 1}, {"effect": "none"}, {"compress": True}])
def test_other_settings_never_pass_for_finished(folders, tmp_path, other):
    source, out = folders
    before = snapshot(out)
    with pytest.raises(UsageError, match="add `overwrite`"):
        denoise_with_toy(source, out, **other)
    assert snapshot(out) == before
    assert statuses(denoise_with_toy(source, out, overwrite=True, **other)) == ["done", "done"]
    denoise_with_toy(source, tmp_path / "fresh", **other)
    assert snapshot(out) == snapshot(tmp_path / "fresh") != before


def test_another_version_never_passes_for_finished(folders, monkeypatch):
    monkeypatch.setattr(provenance, "__version__", "99")
    with pytest.raises(UsageError, match="add `overwrite`"):
        denoise_with_toy(*folders)


@pytest.mark.parametrize(
    "change",
    [
        lambda path: edit(path, PixelData=bytes(24 * 32 * 2)),
        lambda path: edit(path, KVP=80),
        lambda path: path.unlink(),
    ],
    ids=["pixels", "header", "removed"],
)
def test_a_changed_source_never_passes_for_finished(folders, tmp_path, change):
    source, out = folders
    change(source / "b/0002.dcm")
    with pytest.raises(UsageError, match="its source has changed"):
        denoise_with_toy(source, out)
    assert statuses(denoise_with_toy(source, out, overwrite=True)) == ["kept", "done"]
    denoise_with_toy(source, tmp_path / "fresh")
    assert snapshot(out) == snapshot(tmp_path / "fresh")


def test_a_failed_overwrite_leaves_the_earlier_output(folders):
    before = snapshot(folders[1])
    assert statuses(denoise_with_toy(*folders, overwrite=True, fault="raise")) == ["failed", "failed"]
    assert snapshot(folders[1]) == before


@pytest.mark.parametrize(
    ("intruder", "message"), [("in/b/0002.dcm", "ldctkit did not make it"), ("out/a/0002.dcm", "another series")]
)
def test_overwrite_spares_originals_and_other_series_and_says_so_before_any_work(folders, tmp_path, intruder, message):
    source, out = folders
    shutil.copy(tmp_path / intruder, out / "b/0002.dcm")
    before = snapshot(tmp_path)
    with pytest.raises(UsageError, match=message):
        denoise_with_toy(source, out, overwrite=True, seed=1)
    assert snapshot(tmp_path) == before


def test_overwrite_does_not_write_through_a_link(folders):
    source, out = folders
    (out / "a/0001.dcm").unlink()
    (out / "a/0001.dcm").symlink_to(source / "a/0001.dcm")
    with pytest.raises(UsageError, match="in the way"):
        denoise_with_toy(source, out, overwrite=True)


@pytest.mark.parametrize("out", ["in", "in/denoised", ".", "link", "link/a/new", "out/../in"])
def test_an_out_that_overlaps_in_is_refused(folders, tmp_path, out):
    (tmp_path / "link").symlink_to(tmp_path / "in")
    with pytest.raises(UsageError, match="overlaps IN"):
        denoise_with_toy(folders[0], tmp_path / out, overwrite=True)


def test_a_file_where_a_folder_must_go_is_refused(folders, tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "new/b").write_text("mine")
    with pytest.raises(UsageError, match="in the way of a folder"):
        denoise_with_toy(folders[0], tmp_path / "new")


def test_a_single_file_goes_to_a_name_or_into_a_folder_and_never_onto_itself(tmp_path):
    first, second, _ = small_series(tmp_path / "in")
    denoise_with_toy(first, tmp_path / "named.dcm")
    denoise_with_toy(first, f"{tmp_path}/folder/")
    denoise_with_toy(second, tmp_path / "folder")
    assert [path.name for path in files_in(tmp_path / "folder")] == ["0001.dcm", "0002.dcm"]
    assert (tmp_path / "named.dcm").read_bytes() == (tmp_path / "folder/0001.dcm").read_bytes()
    for out in (first, first.parent, second):
        with pytest.raises(UsageError):
            denoise_with_toy(first, out, overwrite=True)


def test_simulate_resumes_too_and_its_output_can_be_denoised(tmp_path):
    small_series(tmp_path / "in", rows=32)
    arguments = tmp_path / "in", tmp_path / "low"
    assert [statuses(ldctkit.simulate(*arguments, noise_hu=20)) for _ in range(2)] == [["done"], ["kept"]]
    with pytest.raises(UsageError, match="add `overwrite`"):
        ldctkit.simulate(*arguments, noise_hu=30)
    assert statuses(denoise_with_toy(tmp_path / "low", tmp_path / "out")) == ["done"]
