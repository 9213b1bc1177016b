"""The facts that name a series."""

import pydicom
import pytest

from ldctkit.io.export import read_export
from tests.support.exports import denoise_with_toy, edit, small_series


def protocol_in(folder):
    return read_export(folder).series[0].protocol


def test_a_series_and_its_output_are_named_by_their_means(tmp_path):
    paths = small_series(tmp_path / "in", 2, ConvolutionKernel="B30f", KVP=100, ExposureTime=500)
    for path, current_ma in zip(paths, (200, 400), strict=True):
        edit(path, XRayTubeCurrent=current_ma, Exposure=current_ma // 2, CTDIvol=current_ma / 40)
    denoise_with_toy(tmp_path / "in", tmp_path / "out")
    for name in ("in", "out"):
        assert str(protocol_in(tmp_path / name)) == "B30f, 1 mm, 100 kVp, 150 mAs, CTDIvol 7.5 mGy"
    assert [info.instance_number for info in read_export(tmp_path / "out").series[0].stacks[0].geometry.slices] == [
        1,
        2,
    ]


def test_an_exposure_that_contradicts_current_and_time_is_not_believed(tmp_path):
    small_series(tmp_path, 1, Exposure=4785, XRayTubeCurrent=280, ExposureTime=500)
    assert protocol_in(tmp_path).mas == 140


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ConvolutionKernel": "B30f", "SeriesDescription": "Abdomen 3/2 first pass, middle"}, None),
        ({"ConvolutionKernel": ["Br40d", "3"]}, "iterative"),
        ({"ConvolutionKernel": "I30f"}, "iterative"),
        ({"ImageComments": "iDose (4)"}, "iterative"),
        ({"SeriesDescription": "Body_AiCE"}, "deep-learning"),
    ],
)
def test_the_kind_of_reconstruction(tmp_path, attributes, expected):
    small_series(tmp_path, 1, **attributes)
    assert protocol_in(tmp_path).reconstruction == expected


def test_ge_names_its_reconstruction_in_a_private_tag(tmp_path):
    (path,) = small_series(tmp_path, 1)
    image = pydicom.dcmread(path)
    image.private_block(0x0053, "GEHC_CT_ADVAPP_001", create=True).add_new(0x42, "LO", "DLIR_HIGH")
    image.save_as(path)
    assert protocol_in(tmp_path).reconstruction == "deep-learning"
