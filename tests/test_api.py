import inspect
import re
from dataclasses import MISSING, fields

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import typer

import ldctkit
from ldctkit import api
from ldctkit.batch.options import BatchOptions
from ldctkit.cli.app import _app
from ldctkit.core.options import describe_options
from ldctkit.methods.denoising import DenoiseOptions
from ldctkit.methods.registry import available_methods
from ldctkit.simulation.simulate import Simulate
from ldctkit.training.request import TrainingRequest
from tests.support.command_line import CHECKOUT
from tests.support.exports import (
    denoise_with_toy,
    edit,
    files_in,
    gdcm_hu,
    noisy_hu,
    small_series,
    snapshot,
    validator_errors,
)
from tests.support.methods import TOY


def on_array(hu, **options):
    return ldctkit.denoise_array(hu, method=TOY, device="cpu", **options)


def test_an_array_gets_what_its_files_get(tmp_path):
    small_series(tmp_path / "in")
    denoise_with_toy(tmp_path / "in", tmp_path / "out")
    from_files = np.concatenate([gdcm_hu(path) for path in files_in(tmp_path / "out")])
    assert not np.array_equal(from_files, noisy_hu())
    np.testing.assert_array_equal(np.rint(on_array(noisy_hu(), slice_step_mm=1.0)), from_files)


@pytest.mark.parametrize("shape", [(24, 32), (4, 24, 32), (2, 2, 24, 32)])
@pytest.mark.parametrize("dtype", ["i2", ">i2", "f4", "f8"])
def test_any_shape_type_and_layout_gives_a_new_float32_array(shape, dtype):
    hu = np.asfortranarray(np.resize(noisy_hu(4), shape).astype(dtype))
    hu.flags.writeable = False
    result = on_array(hu, effect="none", neighbours=False)
    np.testing.assert_array_equal(result, hu.astype(np.float32), strict=True)
    assert not np.shares_memory(result, hu)


def test_padding_and_nan_come_back_as_they_were():
    hu = noisy_hu(1)[0]
    hu[:4], hu[10, 10] = -2048, np.nan
    result = on_array(hu, effect="checker")
    assert (result[:4] == -2048).all()
    assert np.argwhere(np.isnan(result)).tolist() == [[10, 10]]


@pytest.mark.parametrize(
    ("hu", "options", "cause"),
    [
        (np.zeros(512), {}, "2, 3 or 4 axes"),
        (np.zeros((32, 32), bool), {}, "expected HU as numbers"),
        (np.zeros((32, 32, 3)), {}, "the last two axes must be rows and columns"),
        (np.zeros((32, 32)), {"spacing_mm": (0, 1)}, "must be positive"),
        (np.zeros((32, 32)), {"strenght": 1}, "is not an option of toy"),
    ],
)
def test_a_mistake_raises_a_usage_error(hu, options, cause):
    with pytest.raises(ldctkit.UsageError, match=cause):
        on_array(hu, **options)


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {item.name: item.default for item in parameters if item.kind is item.KEYWORD_ONLY}


@pytest.mark.parametrize("command", ["denoise", "simulate", "train"])
def test_keywords_are_the_command_lines_options(command):
    parameters = typer.main.get_command(_app([command])).commands[command].params
    flags = {item.opts[0].removeprefix("--").replace("-", "_") for item in parameters if item.opts[0].startswith("--")}
    methods_own = {
        info.name
        for spec in available_methods()
        for info in describe_options(spec.training_options if command == "train" else spec.options)
    }
    own = set(keywords(getattr(ldctkit, command)))
    assert own <= flags
    assert flags - own - methods_own == {"json", "quiet"}


@pytest.mark.parametrize(
    ("name", "declared_by"),
    [
        ("denoise", [DenoiseOptions, BatchOptions]),
        ("denoise_array", [DenoiseOptions]),
        ("simulate", [Simulate, BatchOptions]),
        ("simulate_array", [Simulate]),
        ("train", [TrainingRequest]),
    ],
)
def test_keywords_have_the_declared_defaults(name, declared_by):
    own = keywords(getattr(ldctkit, name))
    declared = {item.name: item.default for kind in declared_by for item in fields(kind) if item.default is not MISSING}
    assert {item.name for item in fields(declared_by[0])} & set(declared) <= set(own)
    for keyword in set(declared) & set(own):
        assert own[keyword] == declared[keyword], keyword


@pytest.mark.parametrize("name", ["denoise", "denoise_array", "simulate", "simulate_array", "save_derived", "train"])
def test_every_keyword_is_documented_and_passed_on(name):
    function = getattr(api, name)
    reference = (CHECKOUT / "docs/python-reference.md").read_text(encoding="utf-8")
    body = inspect.getsource(function).rpartition('"""')[2]
    for keyword in keywords(function):
        assert re.search(rf"\b{keyword}[:,]", function.__doc__), keyword
        assert f"`{keyword}`" in reference
        assert re.search(rf"\b{keyword}\b", body), keyword


def test_results_give_flat_records_and_a_table_in_which_text_stays_text(tmp_path):
    small_series(tmp_path / "in", description="<script>&")
    results = denoise_with_toy(tmp_path / "in", tmp_path / "out")
    (record,) = results.records()
    assert (record["status"], record["slices"], record["description"]) == ("done", 3, "<script>&")
    assert record["noise_after_hu"] < record["noise_before_hu"]
    assert all(isinstance(value, str | int | float | None) for value in record.values())
    assert "<td>&lt;script&gt;&amp;</td>" in results._repr_html_()


def identifiers(folder):
    images = [pydicom.dcmread(path) for path in files_in(folder)]
    return {image.SOPInstanceUID for image in images} | {image.SeriesInstanceUID for image in images}


def test_a_saved_array_is_a_sound_derived_series_of_its_source(tmp_path):
    small_series(tmp_path / "in")
    before, hu = snapshot(tmp_path / "in"), noisy_hu(seed=1)
    assert ldctkit.save_derived(hu, tmp_path / "in", tmp_path / "out", label="my net").status == "done"
    assert snapshot(tmp_path / "in") == before
    for source, saved, expected in zip(files_in(tmp_path / "in"), files_in(tmp_path / "out"), hu, strict=True):
        old, new = pydicom.dcmread(source), pydicom.dcmread(saved)
        np.testing.assert_array_equal(gdcm_hu(saved)[0], expected)
        assert (new.ImageType[0], new.SeriesDescription) == ("DERIVED", "in [my net]")
        assert new.SourceImageSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID
        assert new.ImagePositionPatient == old.ImagePositionPatient
        assert validator_errors(saved) <= validator_errors(source)


def test_the_uids_of_a_saved_array_follow_its_pixels(tmp_path):
    small_series(tmp_path / "in")
    hu, other = noisy_hu(seed=1), noisy_hu(seed=1)
    other[2, 5, 5] += 1
    for name, array in (("first", hu), ("same", np.asfortranarray(hu, "i2")), ("other", other)):
        ldctkit.save_derived(array, tmp_path / "in", tmp_path / name)
    assert snapshot(tmp_path / "first") == snapshot(tmp_path / "same")
    assert identifiers(tmp_path / "first").isdisjoint(identifiers(tmp_path / "other") | identifiers(tmp_path / "in"))
    assert ldctkit.save_derived(hu, tmp_path / "in", tmp_path / "first").status == "kept"
    with pytest.raises(ldctkit.UsageError, match="`overwrite`"):
        ldctkit.save_derived(other, tmp_path / "in", tmp_path / "first")


def test_an_array_is_saved_in_the_order_in_which_it_was_read(tmp_path):
    volume = sitk.GetImageFromArray(noisy_hu().astype("i2"))
    volume.SetDirection((1, 0, 0, 0, 1, 0, 0, 0, -1))
    sitk.WriteImage(volume, tmp_path / "in.nrrd")
    hu = ldctkit.read_export(tmp_path / "in.nrrd").series[0].stacks[0].read().hu
    ldctkit.save_derived(hu + 7, tmp_path / "in.nrrd", tmp_path / "out.nrrd")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out.nrrd")), noisy_hu() + 7)


def test_one_series_of_several_and_a_series_of_several_stacks_can_be_saved(tmp_path):
    small_series(tmp_path / "in/a"), small_series(tmp_path / "in/b")
    edit(files_in(tmp_path / "in/b")[0], PixelSpacing=[2, 2])
    (series,) = (series for series in ldctkit.read_export(tmp_path / "in").series if series.description == "b")
    arrays = [stack.read().hu + 7 for stack in series.stacks]
    with pytest.raises(ldctkit.UsageError, match="holds 2 CT series"):
        ldctkit.save_derived(arrays, tmp_path / "in", tmp_path / "out")
    with pytest.raises(ldctkit.UsageError, match="has 2 stacks"):
        ldctkit.save_derived(noisy_hu(), tmp_path / "in", tmp_path / "out", series=series.uid)
    ldctkit.save_derived(arrays, tmp_path / "in", tmp_path / "out", series=series.uid)
    np.testing.assert_array_equal(np.concatenate(list(map(gdcm_hu, files_in(tmp_path / "out")))), noisy_hu() + 7)


@pytest.mark.parametrize(
    ("hu", "label", "cause"),
    [
        (noisy_hu()[:2], "a", r"shape \(3, 24, 32\)"),
        (noisy_hu()[0], "a", "shape"),
        (noisy_hu().swapaxes(1, 2), "a", "shape"),
        (noisy_hu() * np.nan, "a", "NaN"),
        (noisy_hu(), "a\\b", "`label`"),
    ],
)
def test_an_array_that_does_not_fit_is_refused_and_nothing_is_written(tmp_path, hu, label, cause):
    small_series(tmp_path / "in")
    with pytest.raises(ldctkit.UsageError, match=cause):
        ldctkit.save_derived(hu, tmp_path / "in", tmp_path / "out", label=label)
    assert not (tmp_path / "out").exists()
