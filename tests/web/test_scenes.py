"""What is shown, as Python sees it."""

import httpx2
import numpy as np
import pytest
from PIL import Image

from ldctkit import UsageError, read_export
from ldctkit.cli import run
from ldctkit.metrics.windows import PRESETS
from ldctkit.web.frames import Frame
from ldctkit.web.scene import middle_index, slice_name, suitable_window
from ldctkit.web.view.routes import PAGE, view_routes
from ldctkit.web.view.scenes import find_scenes
from tests.support.browsers import serving
from tests.support.exports import denoise_with_toy, edit, small_series, snapshot, statuses
from tests.support.tuning import series_hu


@pytest.mark.parametrize("seed", range(5))
def test_frames_keep_whole_hu_exactly_and_others_to_half_a_step(seed):
    random = np.random.default_rng(seed)
    hu = random.normal(0, 10.0**seed, (16, 16)).astype(np.float32)
    for values, error in ((hu, None), (hu.round().clip(-32767, 32767), 0)):
        frame = Frame.of(values)
        assert np.abs(frame.counts * frame.step_hu - values).max() <= (frame.step_hu / 2 if error is None else 0)


@pytest.mark.parametrize(
    ("folder", "window"),
    [
        ("routine/head-GE", "brain"),
        ("series/thin-chest", "lung"),
        ("routine/Colonography-0518", "soft"),
        ("routine/KiTS-00000", "soft"),
        ("phantom/water", "soft"),
    ],
)
def test_the_opening_window_suits_the_anatomy(shared_data, folder, window):
    stack = read_export(shared_data / folder).series[0].stacks[0]
    assert suitable_window(stack, middle_index(stack.geometry)) == PRESETS[window]


def test_slices_count_from_the_lowest_with_the_instance_number_beside(tmp_path):
    edit(small_series(tmp_path)[0], InstanceNumber=53)
    assert slice_name(read_export(tmp_path).series[0].stacks[0].geometry, 0) == "slice 1 (InstanceNumber 53)"


def test_series_that_match_share_a_scene_and_the_others_have_their_own(tmp_path):
    for name in ("arterial", "venous"):
        small_series(tmp_path / "in" / name, PatientID="1")
    denoise_with_toy(tmp_path / "in", tmp_path / "out")
    small_series(tmp_path / "other", rows=32)
    warnings = []
    scenes = find_scenes([read_export(tmp_path / name) for name in ("in", "out", "other")], warnings.append)
    assert [list(titled.scene.scans) for titled in scenes] == [["in", "out"], ["in", "out"], ["other"]]
    for titled in scenes[:2]:
        source, derived = (stack.geometry.slices for stack in titled.scene.scans.values())
        assert [info.identity for info in source] == [info.source_identity for info in derived]
    (warning,) = warnings
    assert "other is shown apart" in warning
    together = find_scenes([read_export(tmp_path)], print)
    assert sorted(len(titled.scene.scans) for titled in together) == [1, 2, 2]


def test_other_patients_at_the_same_positions_get_a_warning(tmp_path):
    for name in "ab":
        small_series(tmp_path / name, PatientID=name)
    warnings = []
    assert len(find_scenes([read_export(tmp_path / name) for name in "ab"], warnings.append)) == 1
    assert "patient IDs differ" in warnings[0]
    assert len(find_scenes([read_export(tmp_path)], warnings.append)) == 2


def test_view_is_behind_the_guard_and_refuses_what_is_not_there(tmp_path, capsys):
    small_series(tmp_path / "in")
    routes = view_routes(find_scenes([read_export(tmp_path / "in")], print))
    with serving(PAGE, routes) as server, httpx2.Client(base_url=server.guard.url, trust_env=False) as client:
        assert client.get("api/scenes/0/0/2").status_code == 200
        assert client.get(client.base_url.join("/api/scenes/0/0/2")).status_code == 403
        assert {client.get(f"api/scenes/{path}").status_code for path in ("1", "0/1/0", "0/0/3", "0/0/1/row/0")} == {
            400
        }
    (tmp_path / "empty").mkdir()
    assert run(["view", str(tmp_path / "empty"), "--no-browser"]) == 1
    assert "no CT was found" in capsys.readouterr().err


def test_the_preview_shows_what_out_holds_and_a_rerun_draws_it_again(tmp_path):
    small_series(tmp_path / "in", rows=32)
    for status in ("done", "kept"):
        assert statuses(denoise_with_toy(tmp_path / "in", tmp_path / "out", preview=tmp_path / "p.png")) == [status]
    with Image.open(tmp_path / "p.png") as image:
        panels = np.asarray(image)[48 + 8 :: 16, 8::16].reshape(32, 3, 32)
    for column, name in enumerate(("in", "out")):
        np.testing.assert_allclose(panels[:, column], (series_hu(tmp_path / name)[1] + 160) / 400 * 255, atol=4)


def test_a_preview_goes_nowhere_that_would_do_harm(tmp_path):
    small_series(tmp_path / "in")
    Image.new("L", (8, 8)).save(tmp_path / "mine.png")
    before = snapshot(tmp_path)
    causes = {"in/p.png": "inside IN", "out/p.png": "inside OUT", "p.dcm": "a .png file", "mine.png": "exists"}
    for name, cause in (causes | {"no/p.png": "not a folder"}).items():
        with pytest.raises(UsageError, match=cause):
            denoise_with_toy(tmp_path / "in", tmp_path / "out", preview=tmp_path / name)
    denoise_with_toy(tmp_path / "in", tmp_path / "out", preview=tmp_path / "p.png", dry_run=True)
    assert snapshot(tmp_path) == before
