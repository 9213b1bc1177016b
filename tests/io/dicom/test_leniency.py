"""What converters and anonymisers leave is read, with a note of what was assumed, and is written strictly."""

import locale
import shutil
import uuid

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag

from ldctkit.cli.app import run
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from tests.support.checker import add_checker, checker
from tests.support.exports import denoise_with_toy, edit, files_in, gdcm_hu, statuses, validator_errors
from tests.support.volumes import body_hu

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

HU = body_hu(3)
NEW_HU = HU + checker(HU.shape)
UIDS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID")


def series(folder, hu=HU, **attributes):
    paths = write_synthetic_series(folder, hu, description=folder.name)
    for path in paths:
        edit(path, **attributes)
    return paths


def set_bytes(path, keyword, vr, value):
    image = pydicom.dcmread(path)
    image[keyword] = RawDataElement(Tag(keyword), vr, len(value), value, 0, False, True)
    image.save_as(path)


def derived(tmp_path, name="out", **options):
    """The one series' result and its images, which must hold the source plus the checker."""
    (result,) = (one for one in add_checker(tmp_path / "in", tmp_path / name, **options) if one.status != "skipped")
    assert result.status == "done", result.reason
    paths = files_in(tmp_path / name)
    np.testing.assert_array_equal(np.concatenate([gdcm_hu(path) for path in paths]), NEW_HU)
    return result, [pydicom.dcmread(path) for path in paths]


def encapsulated(path, stream, syntax, **attributes):
    image = pydicom.dcmread(path)
    image.PixelData, image.file_meta.TransferSyntaxUID = encapsulate([bytes(stream)]), syntax
    image["PixelData"].VR = "OB"
    image.update(attributes)
    image.save_as(path)
    return read_export(path).series[0].stacks[0].read().hu[0]


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_what_simpleitk_writes(tmp_path, dtype):
    (tmp_path / "in").mkdir()
    writer, our_locale = sitk.ImageFileWriter(), locale.setlocale(locale.LC_ALL)
    writer.KeepOriginalImageUIDOn()
    for number, values in enumerate(HU):
        image = sitk.GetImageFromArray(values.astype(dtype))
        tags = {"0008|0060": "CT", "0020|000d": "2.25.1", "0020|000e": "2.25.2", "0020|0032": f"0\\0\\{number}"}
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(tmp_path / f"in/{number}.dcm"))
        writer.Execute(image)
    locale.setlocale(locale.LC_ALL, our_locale)  # this writer of SimpleITK 2.4 leaves later tests with ASCII
    assert pydicom.dcmread(tmp_path / "in/0.dcm").RescaleType == "US"
    derived(tmp_path, compress=True)


def test_an_unspecified_rescale_type_is_judged_by_the_values(tmp_path):
    series(tmp_path, (HU > 0).astype(int), RescaleType="US")
    assert read_export(tmp_path).skipped[0].reason.startswith("not CT")


@pytest.mark.parametrize("units", ["HU", "HU_MOD"])
def test_virtual_non_contrast(tmp_path, units):
    series(tmp_path / "in", ImageType=["DERIVED", "PRIMARY", "AXIAL", "MAT_REMOVED"], RescaleType=units)
    assert derived(tmp_path)[1][0].ImageType[3] == "MAT_REMOVED"


@pytest.mark.parametrize("value", ["", None])
def test_empty_and_missing_uids_are_made_the_same_way_on_every_run(tmp_path, value):
    series(tmp_path / "in", **dict.fromkeys(UIDS, value))
    result, images = derived(tmp_path)
    assert "no Series Instance UID" in result.notes[0]
    assert [len({image[keyword].value for image in images}) for keyword in UIDS] == [1, 3, 1, 1, 1]
    assert all(images[0][keyword].value.is_valid for keyword in UIDS)
    assert validator_errors(tmp_path / "out/0001.dcm") == set()
    assert statuses(add_checker(tmp_path / "in", tmp_path / "out")) == ["kept"]
    add_checker(tmp_path / "in", tmp_path / "other", size_hu=5)
    assert pydicom.dcmread(tmp_path / "other/0001.dcm").StudyInstanceUID == images[0].StudyInstanceUID


@pytest.mark.parametrize("value", ["", "2.25.7"])
def test_patients_whose_identifiers_are_all_alike_stay_apart(tmp_path, value):
    for seed, name in enumerate("ab"):
        series(
            tmp_path / "in" / name,
            body_hu(3, seed=seed),
            PatientID="anon",
            SeriesDescription="",
            **dict.fromkeys(UIDS[1:], value),
        )
    assert statuses(add_checker(tmp_path / "in", tmp_path / "out")) == ["done", "done"]
    images = [pydicom.dcmread(path) for path in files_in(tmp_path / "out")]
    assert [len({image[keyword].value for image in images}) for keyword in UIDS[1:4]] == [6, 2, 1 if value else 2]


def test_one_sop_instance_uid_for_all(tmp_path):
    shutil.copy(series(tmp_path / "in", SOPInstanceUID="2.25.1234")[0], tmp_path / "in/copy")
    _, images = derived(tmp_path)
    assert len({image.SOPInstanceUID for image in images}) == 3
    assert images[0].SourceImageSequence[0].ReferencedSOPInstanceUID == "2.25.1234"


@pytest.mark.parametrize(("offset", "rescale"), [(0, None), (1024, (1, -1024))])
def test_no_rescale(tmp_path, offset, rescale):
    series(tmp_path / "in", HU + offset, RescaleSlope=None, RescaleIntercept=None, RescaleType=None)
    assert bool(read_export(tmp_path / "in").failed) == bool(offset)
    result, images = derived(tmp_path, rescale=rescale)
    assert "rescale" in result.notes[0]
    assert (images[0].RescaleSlope, images[0].RescaleIntercept) == (1, -offset)


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImagePositionPatient": None, "ImageOrientationPatient": None},
        {"ImagePositionPatient": None, "PixelSpacing": None, "InstanceNumber": None, "SOPInstanceUID": "2.25.1"},
        {"ImagePositionPatient": [0, 0, 0]},
    ],
)
def test_slices_without_positions_stand_alone_until_a_spacing_is_given(tmp_path, attributes):
    series(tmp_path / "in", **attributes)
    assert "each slice stands alone" in derived(tmp_path)[0].notes[0]
    (stack,) = read_export(tmp_path / "in").series[0].stacks
    assert (stack.geometry.time_points, stack.geometry.along_z(1, 10)) == (1, [])
    np.testing.assert_array_equal(stack.read().hu, HU)
    assert read_export(tmp_path / "in", spacing_mm=(1, 1, 1)).series[0].stacks[0].geometry.along_z(1, 10) == [0, 2]


def test_decimal_commas_are_read_and_written_as_points(tmp_path):
    for number, path in enumerate(series(tmp_path / "in")):
        set_bytes(path, "PixelSpacing", "DS", b"0,92\\0,92 ")
        set_bytes(path, "ImagePositionPatient", "DS", b"-1,5\\-1,5\\%d,25" % number)
    _, images = derived(tmp_path)
    assert (images[2].PixelSpacing, images[2].ImagePositionPatient) == ([0.92, 0.92], [-1.5, -1.5, 2.25])


def test_bytes_after_the_last_pixel_are_dropped_but_a_wrong_matrix_fails(tmp_path):
    paths = series(tmp_path / "in")
    for path, values in zip(paths, HU, strict=True):
        edit(path, PixelData=values.tobytes() + bytes(448))
    assert len(derived(tmp_path)[1][0].PixelData) == HU[0].nbytes
    edit(paths[0], PixelData=HU[0].tobytes(), Columns=54)
    assert "more rows or columns" in add_checker(tmp_path / "in", tmp_path / "other")[0].reason


def test_a_picture_without_geometry_inside_a_series_is_skipped(tmp_path):
    picture = shutil.copy(series(tmp_path / "in")[0], tmp_path / "in/0000.dcm")
    lacking = dict.fromkeys(("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleIntercept"))
    edit(picture, SOPInstanceUID="2.25.5", ImageType=["DERIVED", "SECONDARY", "REFORMATTED"], **lacking)
    derived(tmp_path)
    assert read_export(tmp_path / "in").skipped[0].reason == "a picture without geometry"


@pytest.mark.parametrize("step_mm", [3, None])
def test_several_frames_in_the_classic_class(tmp_path, step_mm):
    (path,) = series(tmp_path / "in", HU[0], NumberOfFrames=3, PixelData=HU.tobytes(), SpacingBetweenSlices=step_mm)
    add_checker(path, tmp_path / "new")
    np.testing.assert_array_equal(pydicom.dcmread(tmp_path / "new").pixel_array, NEW_HU)
    geometry = read_export(path).series[0].stacks[0].geometry
    assert geometry.planes_mm.tolist() == [0, 3, 6] if step_mm else not geometry.positions_known


def test_signed_pixels_in_an_unsigned_jpeg_2000_stream_of_13_bits(tmp_path):
    stream = imagecodecs.jpeg2k_encode(HU[0].view("u2") & 0x1FFF, bitspersample=13, codecformat="j2k", reversible=True)
    np.testing.assert_array_equal(encapsulated(series(tmp_path)[0], stream, uid.JPEG2000Lossless), HU[0])


def test_jpeg_ls_with_8_bits_stored_in_16(tmp_path):
    stored = ((HU[0] + 1024) // 8).astype("u1")
    attributes = {"BitsStored": 8, "HighBit": 7, "PixelRepresentation": 0, "RescaleSlope": 8, "RescaleIntercept": -1024}
    hu = encapsulated(series(tmp_path)[0], imagecodecs.jpegls_encode(stored), uid.JPEGLSLossless, **attributes)
    np.testing.assert_array_equal(hu[4:-4], stored[4:-4] * 8.0 - 1024)


@pytest.mark.parametrize("repeats", [1, 21])
def test_a_katakana_description_keeps_its_bytes(tmp_path, repeats):
    text = b"\xb1\xb2A" * repeats
    for path in series(tmp_path / "in", SpecificCharacterSet="ISO_IR 13"):
        set_bytes(path, "SeriesDescription", "LO", text + b" ")
    assert derived(tmp_path)[1][0].get_item("SeriesDescription").value.rstrip() == text[:54] + b" [checker]"


def test_a_range_of_padding_stays_and_no_real_pixel_lands_in_it(tmp_path):
    stored = HU[0].clip(-995)
    stored[:5] = np.random.default_rng(0).integers(-1100, -999, (5, 56))
    (path,) = series(tmp_path / "in", stored)
    set_bytes(path, "PixelPaddingValue", "SS", np.int16(-1100).tobytes())
    set_bytes(path, "PixelPaddingRangeLimit", "SS", np.int16(-1000).tobytes())
    add_checker(path, tmp_path / "new")
    new = pydicom.dcmread(tmp_path / "new").pixel_array
    np.testing.assert_array_equal(new[:5], stored[:5])
    assert new[5:].min() == -999


def test_no_real_pixel_is_clipped_onto_the_padding_value(tmp_path):
    stored = (HU[0] + 1024).clip(3).astype("u2")
    (path,) = series(tmp_path / "in", stored, PixelRepresentation=0, RescaleIntercept=-1024)
    set_bytes(path, "PixelPaddingValue", "US", bytes(2))
    add_checker(path, tmp_path / "new")
    assert pydicom.dcmread(tmp_path / "new").pixel_array.min() == 1


def test_an_overlay_in_the_high_bits_is_kept(tmp_path):
    overlay = np.eye(*HU.shape[1:], dtype="u2")
    stored = (HU[0] + 1024).astype("u2") | overlay << 12
    (path,) = series(tmp_path / "in", stored, BitsStored=12, HighBit=11, PixelRepresentation=0, RescaleIntercept=-1024)
    image = pydicom.dcmread(path)
    for element, value in {0x10: 48, 0x11: 56, 0x100: 16, 0x102: 12}.items():
        image.add_new((0x6000, element), "US", value)
    image.save_as(path)
    add_checker(path, tmp_path / "new")
    new = pydicom.dcmread(tmp_path / "new")
    np.testing.assert_array_equal(new.overlay_array(0x6000), overlay)
    np.testing.assert_array_equal(new.pixel_array, (NEW_HU[0] + 1024).clip(0))


@pytest.mark.parametrize(
    "name_of", [lambda n: f"3A9F01{0xBC + 17 * n:X}", lambda n: f"{uuid.uuid5(uuid.NAMESPACE_OID, str(n))}.dcm"]
)
def test_an_empty_file_among_slices_with_hexadecimal_names_fails_the_series(tmp_path, name_of):
    paths = [path.rename(tmp_path / name_of(number)) for number, path in enumerate(series(tmp_path))]
    paths[1].write_bytes(b"")
    export = read_export(tmp_path)
    assert not export.series
    assert export.failed[0].reason.startswith(f"{paths[1].name}: an empty file")


def test_philips_private_compression_is_refused_by_name(tmp_path):
    (path,) = series(tmp_path, HU[0], PixelData=None)
    image = pydicom.dcmread(path)
    image.private_block(0x07A1, "ELSCINT1", create=True).add_new(0x11, "CS", "PMSCT_RLE1")
    image.save_as(path)
    assert "private compression (Elscint); export" in read_export(path).failed[0].reason


def test_the_summary_reports_a_gap(tmp_path, capsys):
    series(tmp_path / "in", body_hu(5))[2].unlink()
    assert run(["simulate", str(tmp_path / "in"), str(tmp_path / "out"), "--noise-hu", "5"]) == 0
    assert "note: 1 gap in its slices, between 1 and 3 mm" in capsys.readouterr().out


def test_a_series_from_which_nothing_was_removed_is_not_called_denoised(tmp_path):
    series(tmp_path / "in")
    (result,) = denoise_with_toy(tmp_path / "in", tmp_path / "out", strength=0)
    assert "nothing was removed" in result.notes[0]
    assert b"denoised" not in (tmp_path / "out/0001.dcm").read_bytes()
    assert pydicom.dcmread(tmp_path / "out/0001.dcm").SeriesDescription == "in [unchanged]"
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out", strength=0)) == ["kept"]
    assert statuses(denoise_with_toy(tmp_path / "out", tmp_path / "again")) == ["done"]
