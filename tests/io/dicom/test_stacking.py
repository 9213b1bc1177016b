import numpy as np
import pytest

from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from ldctkit.io.sampling import sampling_of
from tests.support.exports import edit


def numbered_slices(folder, count):
    """Each slice's HU is its place in the list."""
    return write_synthetic_series(folder, np.arange(count)[:, None, None] * np.ones((16, 16)))


def orders(folder):
    (series,) = read_export(folder).series
    return [stack.read(range(len(stack))).hu[:, 0, 0].tolist() for stack in series.stacks]


@pytest.mark.parametrize("seed", range(5))
def test_slices_are_sorted_along_the_normal_in_any_orientation(tmp_path, seed):
    random = np.random.default_rng(seed)
    row, column, _ = np.linalg.qr(random.normal(size=(3, 3)))[0].T
    places = random.permutation(5)
    for path, place in zip(numbered_slices(tmp_path, 5), places, strict=True):
        origin = 2.5 * place * np.cross(row, column) + place * np.tan(np.radians(20)) * 2.5 * column
        edit(path, ImageOrientationPatient=[*row.round(6), *column.round(6)], ImagePositionPatient=[*origin.round(5)])
    assert orders(tmp_path) == [np.argsort(places).tolist()]
    sampling = sampling_of(read_export(tmp_path).series[0].stacks[0].geometry)
    assert (sampling.step_mm, sampling.tilt_degrees, sampling.gaps) == (2.5, 20, 0)


@pytest.mark.parametrize(
    "attributes",
    [
        {"FrameOfReferenceUID": "2.25.9"},
        {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]},
        {"PixelSpacing": [0.7, 0.5]},
        {"Rows": 32, "PixelData": np.full((32, 16), 2, "<i2").tobytes()},
    ],
)
def test_one_series_may_hold_several_stacks(tmp_path, attributes):
    edit(numbered_slices(tmp_path, 3)[2], **attributes)
    assert orders(tmp_path) == [[0, 1], [2]]


def test_rounding_and_acquisition_numbers_split_no_stack(tmp_path):
    path = numbered_slices(tmp_path, 3)[1]
    edit(path, PixelSpacing=[0.700001, 0.7], ImageOrientationPatient=[1, 1e-5, 0, 0, 1, 0], AcquisitionNumber=7)
    assert orders(tmp_path) == [[0, 1, 2]]


@pytest.mark.parametrize("deciding", range(4))
def test_repeated_positions_are_ordered_by_the_first_attribute_that_differs(tmp_path, deciding):
    values = {
        "TemporalPositionIdentifier": [1, 2],
        "AcquisitionTime": ["095959.5", "100000"],
        "AcquisitionNumber": [1, 2],
        "InstanceNumber": [1, 2],
    }
    for number, path in enumerate(numbered_slices(tmp_path, 2)):
        picks = [0] * deciding + [1 - number] + [number] * (3 - deciding)
        attributes = {keyword: pair[pick] for (keyword, pair), pick in zip(values.items(), picks, strict=True)}
        edit(path, ImagePositionPatient=[0, 0, 0], **attributes)
    assert orders(tmp_path) == [[1, 0]]


def test_time_runs_on_past_midnight(tmp_path):
    late, early = numbered_slices(tmp_path, 2)
    edit(late, ImagePositionPatient=[0, 0, 0], AcquisitionDate="20000102", AcquisitionTime="000001")
    edit(early, ImagePositionPatient=[0, 0, 0], AcquisitionDate="20000101", AcquisitionTime="235959")
    assert orders(tmp_path) == [[1, 0]]
    assert [info.time_s for info in read_export(tmp_path).series[0].stacks[0].geometry.slices] == [0, 2]
