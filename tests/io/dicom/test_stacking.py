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


TIME_ATTRIBUTES = {
    "temporal index": lambda time, z: {"TemporalPositionIdentifier": time + 1},
    "acquisition number": lambda time, z: {"AcquisitionNumber": 5 + 2 * time},
    "one time for a frame": lambda time, z: {"AcquisitionTime": f"1200{10 * time:02}"},
    "helical times": lambda time, z: {"AcquisitionTime": f"1200{10 * time + 0.7 * z:06.3f}"},
    "instances by time": lambda time, z: {"InstanceNumber": 1 + 5 * time + z},
    "instances by position": lambda time, z: {"InstanceNumber": 1 + 4 * z + time},
}


def grid_as_read(folder, missing, attributes_of):
    """Four time points at five positions, each image holding 10 * time + z; -1 where the grid has a gap."""
    values = 10 * np.arange(4)[:, None] + np.arange(5)
    paths = write_synthetic_series(folder, values[..., None, None] * np.ones((16, 16)))
    for (time, z), path in zip(np.ndindex(4, 5), paths, strict=True):
        edit(path, **{"AcquisitionNumber": 1, "InstanceNumber": 1, **attributes_of(time, z)})
        if (time, z) in missing:
            path.unlink()
            values[time, z] = -1
    (stack,) = read_export(folder).series[0].stacks
    return np.append(stack.read().hu[:, 0, 0], -1)[stack.geometry.grid], values


@pytest.mark.parametrize("told_by", TIME_ATTRIBUTES)
def test_a_missing_image_shifts_no_time_point(tmp_path, told_by):
    np.testing.assert_array_equal(*grid_as_read(tmp_path, {(0, 0), (1, 2), (2, 2)}, TIME_ATTRIBUTES[told_by]))


def test_time_points_stay_in_place_where_every_position_lacks_one(tmp_path):
    missing = {(z % 4, z) for z in range(5)}
    np.testing.assert_array_equal(*grid_as_read(tmp_path, missing, TIME_ATTRIBUTES["acquisition number"]))


def test_slabs_that_are_scanned_in_turn_share_their_time_points(tmp_path):
    read, expected = grid_as_read(tmp_path, {(1, 4)}, lambda time, z: {"AcquisitionNumber": 2 * time + (z > 2)})
    np.testing.assert_array_equal(read, expected)
