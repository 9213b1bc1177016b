"""Folder trees and zip archives."""

import gzip
import shutil
import zipfile
from pathlib import Path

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


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_archives_in_folders_and_in_archives_give_what_their_folders_give(tmp_path, kind):
    for name in ("one", "two", "two/inner"):
        small_series(tmp_path / "in" / name)
    denoise_with_toy(tmp_path / "in", tmp_path / "from folder")
    for name in ("two/inner", "two"):
        shutil.make_archive(tmp_path / "in" / name, kind, tmp_path / "in" / name)
        shutil.rmtree(tmp_path / "in" / name)
    whole = shutil.make_archive(tmp_path / "cohort", kind, tmp_path / "in")
    for number, source in enumerate((tmp_path / "in", whole)):
        assert statuses(denoise_with_toy(source, tmp_path / str(number))) == ["done"] * 3
        assert snapshot(tmp_path / str(number)) == snapshot(tmp_path / "from folder")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_truncated_archive_fails_alone(tmp_path, kind):
    small_series(tmp_path / "in/sound")
    small_series(tmp_path / "cut")
    path = Path(shutil.make_archive(tmp_path / "in/cut", kind, tmp_path / "cut"))
    content = path.read_bytes()
    for length in range(512, min(len(content), 12_000), 1024):
        path.write_bytes(content[:length])
        export = read_export(tmp_path / "in")
        assert (len(export.series), export.failed[0].names) == (1, (path.name,)), length


def test_an_archive_beside_its_unpacked_folder_is_a_copy(archive, tmp_path):
    shutil.copy(archive, tmp_path / "in/deep.zip")
    export = read_export(tmp_path / "in")
    assert (len(export.series), export.failed) == (2, ())


def test_archives_past_the_limits_of_depth_and_growth_are_refused(tmp_path, monkeypatch):
    small_series(tmp_path / "0")
    for depth in range(1, 5):
        path = shutil.make_archive(tmp_path / f"{depth}/inner", "zip", tmp_path / str(depth - 1))
    assert "within 3 other archives" in read_export(path).failed[0].reason
    (tmp_path / "0/zeros").write_bytes(bytes(2**23))
    monkeypatch.setattr(archives, "_FREE_BYTES", 0)
    with pytest.raises(LdctkitError, match="unpacks to more than"):
        read_export(shutil.make_archive(tmp_path / "grows", "gztar", tmp_path / "0"))


@pytest.mark.parametrize(
    ("name", "fails"), [("notes.txt", False), ("latest", False), ("0004.dcm", True), ("a.nii", True)]
)
def test_a_dangling_link_fails_a_run_only_if_it_is_named_as_a_scan(tmp_path, name, fails):
    small_series(tmp_path)
    (tmp_path / name).symlink_to(tmp_path / "nowhere")
    export = read_export(tmp_path)
    assert "a link that leads nowhere" in (export.failed if fails else export.skipped)[0].reason
    assert (bool(export.failed), bool(export.series)) == (fails, name != "0004.dcm")


@pytest.mark.parametrize(
    ("name", "content", "reason", "fails"),
    [
        ("patient.7z", b"7z\xbc\xaf\x27\x1c", "a 7z archive, which is not read; unpack", True),
        ("slice.gz", gzip.compress(bytes(128) + b"DICM", mtime=0), "packed with gzip", True),
        ("log.gz", gzip.compress(b"text", mtime=0), "not in a format", False),
        ("scan.hdr", b"\x5c\x01\0\0", "Analyze", False),
        ("scan.npz", b"PK\x03\x04", "a NumPy archive; save", False),
        ("scan.dat", b"NRRD0005\n", "end its name with .nrrd", False),
    ],
)
def test_what_is_not_read_is_named(tmp_path, name, content, reason, fails):
    small_series(tmp_path)
    (tmp_path / name).write_bytes(content)
    export = read_export(tmp_path)
    assert len(export.series) == 1
    assert reason in (export.failed if fails else export.skipped)[0].reason
