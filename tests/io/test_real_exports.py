"""Exports as real systems wrote them, checked with GDCM and dciodvfy."""

import json

import numpy as np
import pydicom
import pytest

from ldctkit.io.export import read_export
from tests.support.checker import add_checker, pass_through
from tests.support.exports import denoise_with_toy, files_in, gdcm_hu, statuses, validator_errors

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

LOSSLESS = [f"syntaxes/{uid}" for uid in "1.2 1.2.1.99 1.2.2 1.2.4.57 1.2.4.70 1.2.4.80 1.2.4.90 1.2.5".split()]  # noqa: SIM905
LOSSY = [f"syntaxes/1.2.4.{number}" for number in (50, 51, 81, 91)]
IMAGES_AND_MEAN_HU = {
    "philips_export": (4, -767.587),
    "philips_tilt": (3, -858.084),
    "ge_tilt_uneven": (5, -593.844),
    "siemens_same_position": (4, -897.066),
    "ge_slice_gap": (4, -896.945),
    "siemens_un_sequence": (1, -76.626),
    "no_preamble": (1, -119.074),
    "dicomdir_cd": (9, None),
    **dict.fromkeys(LOSSLESS, (1, -949.076)),
}


@pytest.fixture
def exports(shared_data):
    return shared_data / "exports"


@pytest.mark.parametrize("name", IMAGES_AND_MEAN_HU)
def test_a_method_that_changes_nothing_returns_the_same_hu(exports, tmp_path, name):
    count, mean_hu = IMAGES_AND_MEAN_HU[name]
    assert "failed" not in statuses(pass_through(exports / name, tmp_path))
    outputs = files_in(tmp_path)
    assert len(outputs) == count
    for output in outputs:
        np.testing.assert_array_equal(gdcm_hu(output), gdcm_hu(exports / name / output.relative_to(tmp_path)))
    if mean_hu is not None:
        assert np.mean([gdcm_hu(output) for output in outputs]) == pytest.approx(mean_hu, abs=0.001)


@pytest.mark.parametrize("name", [*IMAGES_AND_MEAN_HU, *LOSSY])
def test_output_has_no_error_that_its_source_lacked(exports, tmp_path, name):
    denoise_with_toy(exports / name, tmp_path)
    output = files_in(tmp_path)[0]
    source = exports / name / output.relative_to(tmp_path)
    assert validator_errors(output) <= validator_errors(source)
    old, new = pydicom.dcmread(source, force=True), pydicom.dcmread(output)
    for keyword in ("PatientID", "StudyInstanceUID", "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
        assert new[keyword].value == old[keyword].value


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_input_keeps_its_flag_and_its_hu(exports, tmp_path, name):
    pass_through(exports / name, tmp_path)
    (source,), (output,) = files_in(exports / name), files_in(tmp_path)
    assert pydicom.dcmread(output).LossyImageCompression == "01"
    slope = float(pydicom.dcmread(source).RescaleSlope)
    np.testing.assert_allclose(gdcm_hu(output), gdcm_hu(source), atol=2 * slope)  # lossy decoders round differently


def test_a_retired_syntax_is_refused_by_name(exports, tmp_path):
    (result,) = denoise_with_toy(exports / "syntaxes/1.2.4.55", tmp_path)
    assert result.status == "failed"
    assert "JPEG Full Progression" in result.reason


def test_padding_is_restored_exactly(exports, tmp_path):
    add_checker(exports / "ge_tilt_uneven", tmp_path)
    for output in files_in(tmp_path):
        before, after = gdcm_hu(exports / "ge_tilt_uneven" / output.name), gdcm_hu(output)
        assert (before == -1500).sum() > 10_000
        assert (after[before == -1500] == -1500).all()
        assert (np.abs(after - before)[before > -1000] == 10).all()


def test_private_tags_of_real_scanners_can_be_kept(exports, tmp_path):
    for name in ("philips_tilt", "siemens_un_sequence", "no_preamble"):
        denoise_with_toy(exports / name, tmp_path / name, keep_private=True)
        source, output = files_in(exports / name)[0], files_in(tmp_path / name)[0]
        old, new = pydicom.dcmread(source, force=True), pydicom.dcmread(output)
        assert {tag for tag in old.keys() if tag.is_private and tag.element} <= set(new.keys())  # noqa: SIM118


def test_philips_export_has_one_stack_and_seven_other_files(exports):
    export = read_export(exports / "philips_export")
    assert [len(stack) for series in export.series for stack in series.stacks] == [4]
    assert sorted(files.reason for files in export.skipped for _ in files.names) == [
        *["a DICOMDIR"] * 4,
        "a localizer",
        *["not a CT image (Secondary Capture Image)"] * 2,
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("philips_tilt", {"step_mm": 2.371, "tilt_degrees": 18.5, "gaps": 0}),
        ("ge_tilt_uneven", {"slices": 5, "thicknesses_mm": [4, 7], "tilt_degrees": 18.5}),
        ("siemens_same_position", {"time_points": 4, "positions": 1}),
        ("ge_slice_gap", {"gaps": 1, "thicknesses_mm": []}),
    ],
)
def test_inspect_reports_the_geometry(cli, exports, name, expected):
    (series,) = json.loads(cli("inspect", exports / name, "--json").stdout)["series"]
    (stack,) = series["stacks"]
    assert {key: stack[key] for key in expected} == expected


@pytest.mark.parametrize(("name", "reason"), [("enhanced_ct_perfusion_map", "not HU"), ("neighbours", "not a CT")])
def test_exports_without_ct_give_nothing(exports, tmp_path, name, reason):
    results = denoise_with_toy(exports / name, tmp_path / "out")
    assert set(statuses(results)) == {"skipped"}
    assert all(result.reason.startswith(reason) for result in results)
    assert not (tmp_path / "out").exists()
