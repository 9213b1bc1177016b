import numpy as np
import pydicom
import pytest

import ldctkit
from ldctkit.batch.options import BatchOptions
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.f2n.bilateral import RADIUS
from ldctkit.methods.f2n.edits import Adjustment, Edits
from ldctkit.methods.safeguards import BLUR_REACH
from tests.support.exports import edit, files_in, gdcm_hu, snapshot, statuses, validator_errors
from tests.support.noise import noisy_body
from tests.support.tuning import QUICK, SHAPE, body_series, box, open_session, series_hu

REACH = 2 * RADIUS + BLUR_REACH


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    """Three planes at two times."""
    folder = tmp_path_factory.mktemp("phases")
    body_series(folder / "in", times=2)
    return open_session(folder / "in", folder / "out", **QUICK)


@pytest.mark.parametrize("seed", range(6))
def test_an_edit_changes_only_its_region_and_the_reach_around_it(phases, seed):
    random = np.random.default_rng(seed)
    top, left = random.integers(-5, np.array(SHAPE) - 10).tolist()
    scale = (*random.choice([0.2, 4], 3).tolist(), 0.5)
    edits = Edits(
        regions=(box(left, top, left + 20, top + 15, first=1, last=1, scale=scale, cap=(None, 1, None, None)),)
    )
    rows, columns = np.indices(SHAPE)
    region = (top <= rows) & (rows < top + 15) & (left <= columns) & (columns < left + 20)
    reach = (abs(rows - top - 7) <= 7 + REACH) & (abs(columns - left - 9.5) <= 9.5 + REACH)
    for index in range(6):
        plain, edited = phases.frame(0, index, Edits()), phases.frame(0, index, edits)
        is_covered, changed = index % 3 == 1, plain.after != edited.after
        assert changed[region].mean() > 0.9 if is_covered else not changed.any()
        assert not changed[~reach].any()
        differs = [plain.maps[name] != edited.maps[name] for name in plain.maps]
        assert np.array_equal(np.any(differs, axis=0), region & is_covered)


def test_save_writes_what_the_page_shows_and_the_recipe_repeats_it(tmp_path):
    hu = noisy_body(SHAPE, 10)[1]  # more than is read at once for the page
    hu[:, :10, :10], hu[:, 40:43, 40:43] = -2000, 3000
    write_synthetic_series(tmp_path / "in", hu)
    before, session = snapshot(tmp_path / "in"), open_session(tmp_path / "in", tmp_path / "out", **QUICK, seed=3)
    edits = Edits(Adjustment(cap=(90, None, None, None)), (box(20, 20, 60, 50, first=2, last=8, scale=(0.3, 1, 2, 1)),))
    session.save(edits)

    frames = [session.frame(0, index, edits) for index in range(10)]
    assert np.array_equal(series_hu(tmp_path / "out"), [np.where(f.padding, -2000, f.after.round()) for f in frames])
    image = pydicom.dcmread(tmp_path / "out/0001.dcm")
    assert image.SeriesDescription.endswith("[denoised f2n, edited]")
    assert "seed=3" in image.DerivationDescription
    assert "widths edited everywhere and in 1 region;" in image.DerivationDescription
    assert snapshot(tmp_path / "in") == before

    (tmp_path / "recipe").write_bytes(session.recipe(edits))
    ldctkit.denoise(tmp_path / "in", tmp_path / "again", recipe=tmp_path / "recipe", device="cpu", seed=3)
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "out")
    resumed = open_session(tmp_path / "in", tmp_path / "resumed", recipe=tmp_path / "recipe")
    assert resumed.edits == edits
    assert np.array_equal(resumed.frame(0, 4, edits).after, frames[4].after)
    assert validator_errors(tmp_path / "out/0001.dcm") <= validator_errors(tmp_path / "in/0001.dcm")


def test_a_second_save_replaces_the_first_under_new_uids(tmp_path):
    body_series(tmp_path / "in")
    session, uids = open_session(tmp_path / "in", tmp_path / "out", **QUICK), []
    edited = Edits(regions=(box(20, 20, 60, 50, scale=(0.3, 1, 1, 1)),))
    for edits, status in ((Edits(), "done"), (edited, "done"), (edited, "kept")):
        assert session.save(edits).status == status
        uids.append({pydicom.dcmread(path).SOPInstanceUID for path in files_in(tmp_path / "out")})
    assert (len(uids[1]), uids[0] & uids[1], uids[2]) == (3, set(), uids[1])


def test_a_region_stays_on_its_stack(tmp_path):
    first = pydicom.dcmread(body_series(tmp_path / "in/a")[0])
    for path in body_series(tmp_path / "in/b", 2, shape=(64, 64)):
        edit(path, **{name: first.get(name) for name in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID")})
    session = open_session(tmp_path / "in", tmp_path / "out", **QUICK)
    edits = Edits(regions=(box(9, 9, 50, 50, stack=1, scale=(0.2, 1, 1, 1)),))
    session.save(edits)
    for stack, name in enumerate("ab"):
        saved = gdcm_hu(tmp_path / "out" / name / "0001.dcm")[0]
        assert np.array_equal(saved, session.frame(stack, 0, edits).after.round())
        assert np.array_equal(saved, session.frame(stack, 0, Edits()).after.round()) == (name == "a")


def test_one_series_of_several_is_chosen_and_saved_alone(tmp_path):
    for name in ("arterial", "venous"):
        body_series(tmp_path / "in" / name, 1, description=name)
    with pytest.raises(ldctkit.UsageError, match="holds 2 series; choose one"):
        open_session(tmp_path / "in", tmp_path / "out")
    open_session(tmp_path / "in", tmp_path / "out", BatchOptions(description="ven"), **QUICK).save(Edits())
    assert files_in(tmp_path / "out") == [tmp_path / "out/venous/0001.dcm"]


def test_what_would_stop_a_save_is_refused_at_the_start(tmp_path):
    body_series(tmp_path / "in", 1)
    assert statuses(ldctkit.denoise(tmp_path / "in", tmp_path / "out", **QUICK)) == ["done"]
    write_synthetic_series(tmp_path / "blank", np.zeros((2, 32, 32)))
    for source, out, options, cause in (
        ("in", "in/sub", {}, "overlaps IN"),
        ("in", "out", QUICK, "add `overwrite`"),
        ("in", "new", {"fit": "slice"}, "drop `fit='slice'`"),
        ("out", "new", {}, "already denoised"),
        ("blank", "new", {}, "no noise"),
    ):
        with pytest.raises(ldctkit.LdctkitError, match=cause):
            open_session(tmp_path / source, tmp_path / out, **options)
