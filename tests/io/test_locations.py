"""Folder trees and zip archives."""

import shutil
import zipfile

import pytest

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.io import archives
from ldctkit.io.export import read_export
from tests.support.exports import denoise_with_toy, edit, files_in, small_series, snapshot, statuses


@pytest.fixture
def archive(tmp_path):
    for name in ("a", "deep/b ü"):
        small_series(tmp_path / "in" / name, description=name[0])
    return shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in")


def test_a_zip_gives_what_its_folder_gives(archive, tmp_path):
    denoise_with_toy(tmp_path / "in", tmp_path / "from folder")
    assert statuses(denoise_with_toy(archive, tmp_path / "from zip")) == ["done", "done"]
    assert snapshot(tmp_path / "from zip") == snapshot(tmp_path / "from folder")
    assert statuses(denoise_with_toy(archive, tmp_path / "from folder")) == ["kept", "kept"]


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{tmp}/escaped", "C:\\escaped"])
def test_no_member_is_written_outside_out(tmp_path, name):
    (image,) = small_series(tmp_path / "in", 1)
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr(name.format(tmp=tmp_path), image.read_bytes())
    before = files_in(tmp_path)
    (result,) = denoise_with_toy(tmp_path / "export.zip", tmp_path / "out")
    assert "leads out of the folder" in result.reason
    assert files_in(tmp_path) == before


def test_a_zip_past_the_size_limit_is_refused(archive, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 1000)
    with pytest.raises(LdctkitError, match="unpacks to more than"):
        read_export(archive)


def test_a_truncated_zip_is_refused(archive):
    with open(archive, "rb+") as file:  # noqa: PTH123
        file.truncate(3000)
    with pytest.raises(LdctkitError, match="damaged zip"):
        read_export(archive)


def test_a_member_that_fails_its_checksum_fails_its_series(tmp_path):
    (image,) = small_series(tmp_path / "in", 1)
    path = tmp_path / "export.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(image, "image")
    path.write_bytes(path.read_bytes().replace(image.read_bytes()[-16:], bytes(16)))
    (result,) = denoise_with_toy(path, tmp_path / "out")
    assert "CRC" in result.reason


def test_links_are_followed_but_not_in_circles(tmp_path):
    small_series(tmp_path / "elsewhere")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    export = read_export(tmp_path / "in")
    assert ([series.slice_count for series in export.series], export.skipped) == ([3], ())


def test_a_file_that_changes_after_its_header_was_read_is_not_used(tmp_path):
    (path,) = small_series(tmp_path, 1)
    (stack,) = read_export(tmp_path).series[0].stacks
    edit(path, RescaleIntercept=-1024)
    with pytest.raises(LdctkitError, match="changed while"):
        stack.read([0])


def test_a_missing_input_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="there is no file or folder"):
        read_export(tmp_path / "absent")
