"""Seeded damage to any part of a file ends in sound output or in a one-line reason that names the file."""

import re
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from ldctkit.core.errors import LdctkitError
from ldctkit.io.export import read_export
from tests.support.checker import pass_through
from tests.support.enhanced import enhanced_ct
from tests.support.exports import denoise_with_toy, files_in, noisy_hu, program, small_series
from tests.support.volumes import body_hu, save_volume

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

CASES = 40
SYNTAXES = {
    "explicit": uid.ExplicitVRLittleEndian,
    "implicit": uid.ImplicitVRLittleEndian,
    "deflated": uid.DeflatedExplicitVRLittleEndian,
    "jpeg-ls": uid.JPEGLSLossless,
    "jpeg-2000": uid.JPEG2000Lossless,
    "rle": uid.RLELossless,
}


def damaged(content, random):
    """Half of the damage falls on the first 1200 bytes, where the header is."""
    data = bytearray(content)
    start = int(random.integers(len(data) if random.random() < 0.5 else min(1200, len(data))))
    length = int(random.choice([1, 2, 4, 40]))
    match random.integers(6):
        case 0:
            del data[start:]
        case 1:
            del data[start : start + length]
        case 2:
            data[start] ^= 1 << random.integers(8)
        case 3:
            data[start : start + length] = random.bytes(length)
        case kind:
            data[start : start + length] = (b"\0" if kind == 4 else b"\xff") * length
    return data


def sound_dicom(kind, folder):
    (path,) = small_series(folder, 1, rows=32)
    if kind == "jpeg":
        subprocess.run([program("dcmcjpeg"), "+e1", path, path], check=True)
    elif kind == "enhanced":
        enhanced_ct(noisy_hu(2, 16, 16) + 1024, [0, 2], [(1, -1024)] * 2).save_as(path, enforce_file_format=True)
    else:
        image = pydicom.dcmread(path)
        if SYNTAXES[kind].is_compressed:
            image.compress(SYNTAXES[kind], generate_instance_uid=False)
        image.file_meta.TransferSyntaxUID = SYNTAXES[kind]
        image.save_as(path)
    return path


def outputs_after_damage(source, out):
    """Yields each output that a damaged `source` gives."""
    content = source.read_bytes()
    for seed in range(CASES):
        print("seed", seed)
        source.write_bytes(damaged(content, np.random.default_rng(seed)))
        shutil.rmtree(out, ignore_errors=True)
        (result,) = pass_through(source.parent, out)
        if result.status == "done":
            yield out / source.name
        else:
            assert not files_in(out)
            assert re.fullmatch(r".{5,400}", result.reason)
            assert result.status == "skipped" or result.reason.startswith(f"{source.name}: ")


@pytest.mark.parametrize("kind", [*SYNTAXES, "jpeg", "enhanced"])
def test_damaged_dicom(tmp_path, kind):
    source = sound_dicom(kind, tmp_path / "in")
    compared = 0
    for output in outputs_after_damage(source, tmp_path / "out"):
        new = pydicom.dcmread(output)
        assert new.ImageType[0] == "DERIVED"
        stored = new.pixel_array
        try:
            old = pydicom.dcmread(source, force=True)
            expected = old.pixel_array
        except Exception:  # pydicom is stricter in places, and has no decoder for lossless JPEG
            continue
        np.testing.assert_array_equal(stored, expected)
        for keyword in ("RescaleSlope", "RescaleIntercept", "ImagePositionPatient"):
            assert new.get(keyword) == old.get(keyword)
        compared += 1
    assert compared or kind in ("jpeg", "deflated")


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz", "scan.nrrd", "scan.mha"])
def test_damaged_volumes(tmp_path, name):
    source = tmp_path / "in" / name
    source.parent.mkdir()
    sitk.WriteImage(sitk.GetImageFromArray(noisy_hu(2, 16, 16).astype(np.int16)), source)
    compared = 0
    for output in outputs_after_damage(source, tmp_path / "out"):
        try:
            old = sitk.ReadImage(source)
        except RuntimeError:  # ITK is stricter in places
            continue
        np.testing.assert_allclose(
            sitk.GetArrayFromImage(sitk.ReadImage(output)), sitk.GetArrayFromImage(old), atol=1e-3
        )
        compared += 1
    assert compared or name.endswith(".gz")


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd", ".npy", ".tif", ".h5"])
def test_other_damaged_formats_end_in_one_line_or_in_a_readable_file(tmp_path, capfd, suffix):
    source = save_volume(tmp_path / f"in/scan{suffix}", body_hu(2, 16, 20))
    content = source.read_bytes()
    for seed in range(CASES // 2):
        source.write_bytes(damaged(content, np.random.default_rng(seed)))
        (result,) = pass_through(source, tmp_path / f"{seed}{suffix}")
        if result.status == "done":
            assert read_export(result.output).series[0].stacks[0].read().hu.size
        else:
            assert re.fullmatch(r".{5,400}", result.reason)
    assert capfd.readouterr() == ("", "")


def test_damaged_zip(tmp_path):
    small_series(tmp_path / "in", 2)
    denoise_with_toy(tmp_path / "in", tmp_path / "expected")
    expected = {path.read_bytes() for path in files_in(tmp_path / "expected")}
    content = (tmp_path / shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in")).read_bytes()
    for seed in range(CASES):
        source, out = tmp_path / f"{seed}.zip", tmp_path / str(seed)
        source.write_bytes(damaged(content[::-1], np.random.default_rng(seed))[::-1])  # its index is at the end
        try:
            reasons = [result.reason for result in denoise_with_toy(source, out) if result.reason]
        except LdctkitError as error:
            reasons = [str(error)]
        assert all("\n" not in reason for reason in reasons)
        assert reasons or {path.read_bytes() for path in files_in(out)} == expected, seed
