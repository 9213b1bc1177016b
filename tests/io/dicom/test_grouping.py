"""Which files make a series, which are skipped, and which fail."""

import shutil

import pydicom
import pytest
from pydicom import uid

from ldctkit.io.export import read_export
from tests.support.exports import denoise_with_toy, edit, files_in, small_series, statuses


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "a localizer"),
        ({"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "CT_SOM5 MIP"]}, "a projection (MIP)"),
        ({"ImageType": ["DERIVED", "SECONDARY", "VRT"]}, "a rendering"),
        ({"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "a screenshot"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_SPECIFIC"]}, "not HU (a material or parameter map)"),
        ({"BurnedInAnnotation": "YES"}, "has burned-in text"),
        ({"RescaleType": "Z_EFF"}, "not HU (RescaleType Z_EFF)"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "not a CT image (Secondary Capture Image)"),
    ],
)
def test_what_is_not_a_slice_in_hu_is_skipped_and_the_rest_of_its_series_stays(tmp_path, attributes, reason):
    edit(small_series(tmp_path)[0], **attributes)
    export = read_export(tmp_path)
    assert [(files.names, files.reason) for files in export.skipped] == [(("0001.dcm",), reason)]
    assert export.series[0].slice_count == 2


def test_files_are_judged_by_content(tmp_path):
    for path, name in zip(small_series(tmp_path), ("scan.jpg", "README", "x.IMA"), strict=True):
        path.rename(tmp_path / name)
    (tmp_path / "notes.dcm").write_text("not an image")
    (tmp_path / "junk").write_bytes(b"\x08\0" + bytes(range(256)) * 4)
    (tmp_path / "LOCKFILE").touch()
    export = read_export(tmp_path)
    assert (export.series[0].slice_count, export.failed) == (3, ())
    assert {files.reason: files.names for files in export.skipped} == {
        "an empty file": ("LOCKFILE",),
        "not in a format that ldctkit reads": ("junk", "notes.dcm"),
    }


def test_patients_who_share_a_series_uid_stay_apart(tmp_path):
    for name in "ab":
        small_series(tmp_path / "in" / name, SeriesInstanceUID="2.25.1")
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out")) == ["done", "done"]
    assert len({pydicom.dcmread(path).SeriesInstanceUID for path in files_in(tmp_path / "out")}) == 2


def test_a_copy_is_used_once_and_a_false_copy_fails(tmp_path):
    copy = shutil.copy(small_series(tmp_path / "in")[0], tmp_path / "in/copy.dcm")
    assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out")) == ["skipped", "done"]
    assert len(files_in(tmp_path / "out")) == 3
    edit(copy, PixelData=bytes(24 * 32 * 2))
    _, result = denoise_with_toy(tmp_path / "in", tmp_path / "other")
    assert result.reason == "copy.dcm: it has the SOP Instance UID of 0001.dcm but is another image"


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_a_file_cut_anywhere_fails_its_series_by_name(tmp_path):
    path = small_series(tmp_path / "cut")[1]
    small_series(tmp_path / "sound", 1)
    content = path.read_bytes()
    for length in [*range(0, len(content) - 24 * 32 * 2 + 20, 3), len(content) - 1]:
        path.write_bytes(content[:length])
        export = read_export(tmp_path)
        assert [series.description for series in export.series] == ["sound"], length
        assert export.failed[0].reason.startswith("cut/0002.dcm: ")


def test_a_blank_file_fails_its_series(tmp_path):
    small_series(tmp_path)[1].write_bytes(bytes(3000))
    export = read_export(tmp_path)
    assert not export.series
    assert export.failed[0].reason.startswith("0002.dcm: not in a format that ldctkit reads, though")


def test_a_damaged_report_does_not_fail_the_ct_beside_it(tmp_path):
    report = pydicom.dcmread(small_series(tmp_path)[0])
    report.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    report.SOPClassUID = uid.XRayRadiationDoseSRStorage
    report.save_as(tmp_path / "report", enforce_file_format=True)
    (tmp_path / "report").write_bytes((tmp_path / "report").read_bytes()[:-300])
    export = read_export(tmp_path)
    assert (len(export.series), export.failed) == (1, ())


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"Rows": 65535, "Columns": 65535}, "each side must be from 16 to 2048"),
        ({"Rows": 15}, "each side must be from 16 to 2048"),
        ({"NumberOfFrames": 2**31 - 1}, "it claims 2147483647 slices"),
        ({"Rows": 2048, "Columns": 2048}, "its header calls for 8388608"),
        ({"RescaleIntercept": None}, "lacks the RescaleIntercept"),
        ({"RescaleSlope": 0}, "cannot give HU"),
        ({"ImagePositionPatient": [1, 2]}, "ImagePositionPatient is malformed"),
        ({"ImagePositionPatient": None}, "lacks the position"),
        ({"ImageOrientationPatient": [0] * 6}, "not two perpendicular unit vectors"),
        ({"PixelSpacing": [0, 1]}, "impossible"),
        ({"BitsStored": 12, "HighBit": 15}, "contradicts its BitsStored"),
    ],
)
def test_an_impossible_header_fails_before_any_pixel_is_read(tmp_path, attributes, reason):
    edit(small_series(tmp_path)[2], **attributes)
    export = read_export(tmp_path)
    assert not export.series
    assert export.failed[0].reason.startswith("0003.dcm: ")
    assert reason in export.failed[0].reason
