import numpy as np
import pydicom
import pytest

import ldctkit
from ldctkit.methods.f2n.edits import Adjustment, Edits
from ldctkit.methods.f2n.recipe import FORMAT
from ldctkit.weights.container import FileFormat
from tests.support.exports import edit, files_in, statuses
from tests.support.tuning import QUICK, body_series, box, open_session, series_hu

IN_A_REGION = Edits(regions=(box(30, 30, 50, 50, scale=(0.2, 1, 1, 1)),))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return body_series(tmp_path_factory.mktemp("source"))[0].parent


@pytest.fixture(scope="module")
def session(source, tmp_path_factory):
    return open_session(source, tmp_path_factory.mktemp("out"), **QUICK)


@pytest.fixture
def recipe(session, tmp_path):
    def write(edits):
        (path := tmp_path / "recipe").write_bytes(session.recipe(edits))
        return path

    return write


@pytest.mark.parametrize("options", [{}, {"stages": 1, "attention": False}, {"edge_weight": 100}])
def test_a_recipe_without_edits_gives_what_the_fit_gave(source, tmp_path, options):
    (tmp_path / "recipe").write_bytes(open_session(source, tmp_path / "out", **QUICK, **options).recipe(Edits()))
    ldctkit.denoise(source, tmp_path / "fitted", **QUICK, **options)
    ldctkit.denoise(source, tmp_path / "out", recipe=tmp_path / "recipe", device="cpu")
    assert np.array_equal(series_hu(tmp_path / "out"), series_hu(tmp_path / "fitted"))
    assert "edited" not in pydicom.dcmread(tmp_path / "out/0001.dcm").SeriesDescription


@pytest.mark.parametrize("difference", ["uids", "pixels"])
def test_regions_are_refused_on_another_series(recipe, tmp_path, difference):
    paths = body_series(tmp_path / "other", description="other" if difference == "uids" else "body")
    if difference == "pixels":
        edit(paths[1], RescaleIntercept=5)
    (result,) = ldctkit.denoise(tmp_path / "other", tmp_path / "out", recipe=recipe(IN_A_REGION))
    assert (result.status, "another series" in result.reason) == ("failed", True)
    assert not files_in(tmp_path / "out")


def test_a_recipe_without_regions_suits_another_series(recipe, tmp_path):
    body_series(tmp_path / "other", 2, shape=(64, 64))
    removed = []
    for edits in (Edits(), Edits(Adjustment(scale=(0.2, 1, 1, 1)))):
        results = ldctkit.denoise(tmp_path / "other", tmp_path / "out", recipe=recipe(edits), overwrite=True)
        assert statuses(results) == ["done"]  # the same path with other content is not kept
        removed.append(np.std(series_hu(tmp_path / "other") - series_hu(tmp_path / "out")))
    assert 0 < removed[1] < removed[0] / 2


def test_a_recipe_names_neither_patient_nor_images(source, recipe):
    image, content = pydicom.dcmread(source / "0001.dcm"), recipe(IN_A_REGION).read_bytes()
    for text in (image.PatientName, image.PatientID, image.SeriesInstanceUID, image.SOPInstanceUID, source):
        assert str(text).encode() not in content


def test_unsound_recipes_are_refused_by_their_cause(source, recipe, tmp_path):
    path = recipe(IN_A_REGION)
    stored, whole = FORMAT.load(path), path.read_bytes()
    faults = {
        "damaged": lambda: path.write_bytes(whole[:-9]),
        "checksum": lambda: path.write_bytes(whole.replace(b"[0.2,", b"[0.3,")),
        "upgrade": lambda: FileFormat("recipe", FORMAT.version + 1).save(path, stored.content, stored.arrays),
        "does not describe": lambda: FORMAT.save(path, {**stored.content, "stages": 1}, stored.arrays),
        "no recipe file": path.unlink,
    }
    for cause, damage in faults.items():
        damage()
        with pytest.raises(ldctkit.LdctkitError, match=cause):
            ldctkit.denoise(source, tmp_path / "out", recipe=path)


def test_options_of_the_fit_are_refused_beside_a_recipe(source, recipe, tmp_path):
    with pytest.raises(ldctkit.UsageError, match="`stages` steers the fit"):
        ldctkit.denoise(source, tmp_path / "out", recipe=recipe(Edits()), stages=1)
