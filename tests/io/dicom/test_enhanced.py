import numpy as np
import pydicom
import pytest
from pydicom import uid

from ldctkit.io.export import read_export
from tests.support.checker import add_checker, checker, pass_through
from tests.support.enhanced import enhanced_ct, item
from tests.support.exports import denoise_with_toy, gdcm_hu, statuses, validator_errors

STORED = np.random.default_rng(0).integers(900, 1200, (4, 20, 28))
Z_MM = [4, 0, 6, 2]
RESCALES = {"shared": [(1, -1024)], "per frame": [(1, -1024), (0.5, -500), (2, -2000), (1, -1000)]}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in" / "volume"


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("rescales", RESCALES.values(), ids=RESCALES)
def test_frames_are_rescaled_sorted_and_written_back_in_place(source, tmp_path, rescales, legacy):
    enhanced_ct(STORED, Z_MM, rescales, legacy=legacy).save_as(source, enforce_file_format=True)
    slopes, intercepts = np.array(rescales).T[:, :, None, None]
    (stack,) = read_export(source).series[0].stacks
    assert stack.geometry.spacing_mm == (0.5, 0.8)
    np.testing.assert_array_equal(stack.read(range(4)).hu, (STORED * slopes + intercepts)[np.argsort(Z_MM)])

    assert statuses(add_checker(source, tmp_path / "new")) == ["done"]
    np.testing.assert_array_equal(
        pydicom.dcmread(tmp_path / "new").pixel_array, STORED + checker(STORED.shape) / slopes
    )
    assert validator_errors(tmp_path / "new") <= validator_errors(source)


def test_it_is_marked_as_derived_frame_by_frame(source, tmp_path):
    enhanced_ct(STORED, Z_MM, RESCALES["shared"], legacy=True).save_as(source, enforce_file_format=True)
    denoise_with_toy(source, tmp_path / "new")
    new = pydicom.dcmread(tmp_path / "new")
    frame_type = new.SharedFunctionalGroupsSequence[0].CTImageFrameTypeSequence[0].FrameType
    assert new.ImageType == frame_type == ["DERIVED", "PRIMARY", "VOLUME", "FILTERED"]
    assert new.ContentQualification == "RESEARCH"
    for number, frame in enumerate(new.PerFrameFunctionalGroupsSequence, start=1):
        (reference,) = frame.DerivationImageSequence[0].SourceImageSequence
        assert (reference.ReferencedSOPInstanceUID, reference.ReferencedFrameNumber) == ("2.25.14", number)
    (evidence,) = new.SourceImageEvidenceSequence[0].ReferencedSeriesSequence
    assert evidence.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == "2.25.14"
    assert "LargestImagePixelValue" not in {element.keyword for element in new.iterall()}
    assert statuses(denoise_with_toy(source, tmp_path / "new")) == ["kept"]


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.JPEGLSLossless, uid.RLELossless])
@pytest.mark.parametrize("compress", [False, True])
def test_other_syntaxes_in_and_out(source, tmp_path, syntax, compress):
    image = enhanced_ct(STORED, [0, 2, 4, 6], RESCALES["shared"])
    if syntax.is_compressed:
        image.compress(syntax)
    else:
        image.file_meta.TransferSyntaxUID = syntax
    image.save_as(source, enforce_file_format=True)
    pass_through(source, tmp_path / "new", compress=compress)
    np.testing.assert_array_equal(gdcm_hu(tmp_path / "new"), STORED - 1024)


def test_phases_and_stacks_may_share_a_file_or_span_several(source, tmp_path):
    first = enhanced_ct(STORED, [0, 2, 0, 2], RESCALES["shared"], temporal=[3, 3, 1, 1])
    second = enhanced_ct(STORED[::-1], [0, 2, 0, 2], RESCALES["shared"], temporal=[2] * 4, sop_uid="2.25.24")
    for frame in second.PerFrameFunctionalGroupsSequence[2:]:
        frame.PixelMeasuresSequence = [item(PixelSpacing=[0.3, 0.3], SliceThickness=2)]
    first.save_as(source, enforce_file_format=True)
    second.save_as(source.with_name("more"), enforce_file_format=True)
    phases, zoomed = read_export(source.parent).series[0].stacks
    assert (phases.geometry.time_points, len(zoomed)) == (3, 2)
    np.testing.assert_array_equal(phases.read(range(6)).hu, STORED[[2, 3, 3, 2, 0, 1]] - 1024)
    pass_through(source.parent, tmp_path / "out")
    np.testing.assert_array_equal(pydicom.dcmread(tmp_path / "out/more").pixel_array, STORED[::-1])


def test_a_frame_count_that_the_groups_deny_fails(source):
    image = enhanced_ct(STORED, Z_MM, RESCALES["shared"])
    del image.PerFrameFunctionalGroupsSequence[3]
    image.save_as(source, enforce_file_format=True)
    assert "claims 4 frames and describes 3" in read_export(source).failed[0].reason


def test_frames_that_are_not_hu_are_skipped(source):
    image = enhanced_ct(STORED, Z_MM, RESCALES["shared"])
    image.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence[0].RescaleType = "MGML"
    image.save_as(source, enforce_file_format=True)
    assert read_export(source).skipped[0].reason == "not HU (RescaleType MGML)"


def test_a_rescale_outside_the_groups_counts_only_where_they_have_none(source):
    image = enhanced_ct(STORED, [0, 2, 4, 6], [(1, -1024)] * 4)
    image.RescaleSlope, image.RescaleIntercept = 1, -1000
    del image.PerFrameFunctionalGroupsSequence[0].PixelValueTransformationSequence
    image.save_as(source, enforce_file_format=True)
    hu = read_export(source).series[0].stacks[0].read([0, 1]).hu
    np.testing.assert_array_equal(hu, [STORED[0] - 1000, STORED[1] - 1024])
