"""Stored values to HU and back."""

import subprocess

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from tests.support.checker import add_checker, pass_through
from tests.support.exports import denoise_with_toy, edit, gdcm_hu, noisy_hu, program, small_series, statuses


def image_with(folder, stored, bits, syntax=None, **attributes):
    (path,) = write_synthetic_series(folder, np.zeros(stored.shape), attributes=attributes)
    image = pydicom.dcmread(path)
    image.set_pixel_data(stored, "MONOCHROME2", bits, generate_instance_uid=False)
    if syntax:
        image.compress(syntax)
    image.save_as(path)
    return path


def hu_of(path):
    return read_export(path).series[0].stacks[0].read([0]).hu[0]


@pytest.mark.parametrize("seed", range(24))
def test_any_stored_values_survive_a_method_that_changes_nothing(tmp_path, seed):
    random = np.random.default_rng(seed)
    bits, signed = int(random.choice([12, 13, 16])), seed % 2
    least = -(2 ** (bits - 1)) * signed
    stored = random.integers(least, least + 2**bits, random.integers(33, 50, 2)).astype("i2" if signed else "u2")
    rescale = {"RescaleSlope": random.choice([1, 0.1, 0.37, 2]), "RescaleIntercept": random.choice([0, -1000.5, -1024])}
    syntax = [None, uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless][seed // 2 % 4]
    stored[:, 20:] = stored[0, 0]  # pydicom's encoders overflow on pure noise
    source = image_with(tmp_path / "in", stored, bits, syntax, **rescale)
    expected = stored * rescale["RescaleSlope"] + rescale["RescaleIntercept"]
    scan = (expected > -990) & (stored != stored[0, 0])
    np.testing.assert_allclose(hu_of(source)[scan], expected[scan], rtol=1e-6, atol=1e-3)
    pass_through(source, tmp_path / "new", compress=seed >= 12)
    np.testing.assert_array_equal(pydicom.dcmread(tmp_path / "new").pixel_array, stored)


@pytest.mark.parametrize(("dtype", "bits"), [("i2", 16), ("u2", 16), ("i2", 12), ("u2", 12), ("u1", 8)])
def test_compression_is_lossless_even_for_pure_noise(tmp_path, dtype, bits):
    least = -(2 ** (bits - 1)) * (dtype == "i2")
    stored = np.random.default_rng(0).integers(least, least + 2**bits, (67, 65)).astype(dtype)
    source = image_with(tmp_path / "in", stored, bits)
    assert statuses(pass_through(source, tmp_path / "new", compress=True)) == ["done"]
    assert pydicom.dcmread(tmp_path / "new").file_meta.TransferSyntaxUID == uid.JPEGLSLossless
    np.testing.assert_array_equal(gdcm_hu(tmp_path / "new")[0], stored)


@pytest.mark.parametrize("command", ["dcmcjpeg +e1", "dcmcjpeg +el +sv 6", "dcmcjpeg +e1 +fs 1", "dcmconv +tb"])
def test_signed_pixels_as_dcmtk_encodes_them(tmp_path, command):
    stored = (noisy_hu(1, 64, 64)[0] - 500).astype("i2")
    source, (name, *options) = image_with(tmp_path, stored, 12), command.split()
    subprocess.run([program(name), *options, source, tmp_path / "encoded"], check=True)
    np.testing.assert_array_equal(hu_of(tmp_path / "encoded"), stored)


def test_rescale_is_per_slice(tmp_path):
    edit(small_series(tmp_path, 2)[1], RescaleSlope=0.5, RescaleIntercept=-100)
    hu = read_export(tmp_path).series[0].stacks[0].read([0, 1]).hu
    np.testing.assert_array_equal(hu, [noisy_hu()[0], noisy_hu()[1] / 2 - 100])


def test_values_are_rounded_then_clipped_to_bits_stored(tmp_path):
    stored = np.tile(np.array([3, 3, 2000, 2000, 4090, 4090], "u2"), (16, 3))
    source = image_with(tmp_path / "in", stored, 12, RescaleIntercept=-1000)
    add_checker(source, tmp_path / "new", size_hu=9.6)
    new = np.frombuffer(pydicom.dcmread(tmp_path / "new").PixelData, "<u2")
    assert new[:6].tolist() == [0, 13, 1990, 2010, 4080, 4095]


def test_an_overlay_in_the_unused_bits_is_not_read_as_hu(tmp_path):
    source = image_with(tmp_path, np.full((16, 16), 0x8000 + 100, "u2"), 16)
    edit(source, BitsStored=12, HighBit=11)
    assert (hu_of(source) == 100).all()


@pytest.mark.parametrize("shape", [(16, 16), (17, 33), (2048, 19), (2048, 2048)])
def test_any_matrix_within_the_limits(tmp_path, shape):
    hu = noisy_hu(1, *shape)
    (source,) = write_synthetic_series(tmp_path / "in", hu)
    pass_through(source, tmp_path / "new")
    np.testing.assert_array_equal(gdcm_hu(tmp_path / "new"), hu)


@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless])
def test_a_compressed_image_of_another_size_than_its_header_fails(tmp_path, syntax):
    source = image_with(tmp_path / "in", noisy_hu(1, 64, 48)[0].astype("i2"), 16, syntax)
    edit(source, Rows=128)
    (result,) = denoise_with_toy(source, tmp_path / "new")
    assert result.reason.startswith("0001.dcm: damaged")


@pytest.mark.skipif(not hasattr(imagecodecs, "htj2k_encode"), reason="this imagecodecs cannot encode it")
def test_high_throughput_jpeg_2000(tmp_path):
    stored = (noisy_hu(1, 64, 48)[0] - 500).astype("i2")
    source = image_with(tmp_path, stored, 16, uid.JPEG2000Lossless)
    image = pydicom.dcmread(source)
    image.PixelData = pydicom.encaps.encapsulate([imagecodecs.htj2k_encode(stored, reversible=True)])
    image.file_meta.TransferSyntaxUID = uid.HTJ2KLossless
    image.save_as(source)
    np.testing.assert_array_equal(hu_of(source), stored)


@pytest.mark.filterwarnings("ignore:Expected .* VR")
@pytest.mark.parametrize("implicit", [False, True])
def test_a_transfer_syntax_that_names_the_wrong_kind_of_vr(tmp_path, implicit):
    (source,) = small_series(tmp_path / "in", 1)
    image = pydicom.dcmread(source)
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if implicit else uid.ImplicitVRLittleEndian
    pydicom.dcmwrite(source, image, implicit_vr=implicit, little_endian=True, force_encoding=True)
    pass_through(source, tmp_path / "new")
    np.testing.assert_array_equal(gdcm_hu(tmp_path / "new"), noisy_hu(1))
