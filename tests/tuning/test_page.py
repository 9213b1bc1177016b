"""The page, in headless Chromium."""

import threading
from functools import partial

import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect
from scipy import ndimage

import ldctkit
from ldctkit.tuning.routes import PAGE, tune_routes
from tests.support.browsers import Chromium, ViewerDriver, serving, watched_page
from tests.support.exports import snapshot
from tests.support.processes import running, wait_until
from tests.support.tuning import QUICK, SHAPE, SPACING_MM, body_series, open_session, series_hu

MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def viewer(page):
    return ViewerDriver(Chromium(page), SHAPE, SPACING_MM)


def test_draw_a_region_move_a_slider_and_save(cli, page, viewer, tmp_path):
    body_series(tmp_path / "in", 7, description=MARKUP)
    opener = tmp_path / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    opener.chmod(0o755)
    arguments = "tune", tmp_path / "in", tmp_path / "out", "--steps", QUICK["steps"], "--device", "cpu"
    with running(cli.start(*arguments, env={**cli.environment, "BROWSER": str(opener)})) as process:
        url = process.stdout.readline().split()[-1]
        page.goto(wait_until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text().strip()))
        assert page.url == url
        expect(page.locator("#description")).to_have_text(MARKUP)
        expect(page.locator("#out")).to_have_text(str(tmp_path / "out"))

        viewer.press("Rectangle")
        viewer.drag((30, 25), (55, 50))
        page.get_by_label("First slice").fill("3")
        page.get_by_label("Last slice").fill("5")
        page.get_by_label("Scale σr").press("Home")
        shown = [viewer.colour(column, 40)[0] for column in range(35, 50, 3)]
        viewer.press("Save")
        expect(page.locator("#status")).to_have_text("Saved")
        with page.expect_download() as download:
            viewer.press("Download recipe")
        download.value.save_as(tmp_path / "recipe")
        page.get_by_role("button", name="Quit").click()
        stdout, stderr = process.communicate(timeout=120)
    assert (process.returncode, stderr, "(7 slices)" in stdout) == (0, "", True)

    ldctkit.denoise(tmp_path / "in", tmp_path / "plain", **QUICK)
    source, plain, saved = (series_hu(tmp_path / name) for name in ("in", "plain", "out"))
    region = np.zeros(source.shape, bool)
    region[2:5, 25:50, 30:55] = True
    assert np.array_equal(saved[[0, 1, 5, 6]], plain[[0, 1, 5, 6]])
    assert abs(saved - plain)[~ndimage.maximum_filter(region, (1, 19, 19))].max() <= 1  # by rounding
    for index in (2, 3, 4):
        assert np.std((source - saved)[index][region[index]]) < np.std((source - plain)[index][region[index]]) / 2
    np.testing.assert_allclose(shown, ((saved[3, 40, 35:50:3] + 160) / 400).clip(0, 1) * 255, atol=1)
    image = pydicom.dcmread(tmp_path / "out/0004.dcm")
    assert (image.ImageType[0], "edited" in image.SeriesDescription) == ("DERIVED", True)
    ldctkit.denoise(tmp_path / "in", tmp_path / "again", recipe=tmp_path / "recipe", device="cpu")
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "out")


@pytest.fixture
def session(page, viewer, tmp_path):
    """Open on the page: seven planes at two times."""
    body_series(tmp_path / "in", 7, times=2)
    session = open_session(tmp_path / "in", tmp_path / "out", **QUICK)
    with serving(PAGE, tune_routes(session)) as server:
        page.goto(server.guard.url)
        viewer.settle()
        yield session
        page.goto("about:blank")


def edits_after(session, action):
    before = session.edits
    action()
    wait_until(lambda: session.edits != before)
    return session.edits


def draw(viewer, tool, *points):
    viewer.press(tool)
    viewer.drag(*points)


def enter(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def test_a_map_has_ticks_that_cover_the_slice_and_a_reload_keeps_it(page, viewer, session):
    for key in ("PageDown", "ArrowRight"):
        page.keyboard.press(key)
    viewer.press("σy")
    viewer.press("Stage 2")
    page.reload()
    tuned = session.frame(0, 7, session.edits)
    widths = tuned.maps["stage2_sigma_y_mm"]
    place, before, after, width = viewer.readout(30, 40).split("  ·  ")
    assert (place, before) == ("x 30, y 40", f"Before: {tuned.before[40, 30]:.0f} HU")
    assert float(after.split()[1]) == pytest.approx(tuned.after[40, 30], abs=0.051)
    assert float(width.split()[1]) == pytest.approx(widths[40, 30], rel=0.05)
    assert len(set(viewer.colour(30, 40))) > 1
    ticks = [float(text.split()[0]) for text in page.locator("#ticks span").all_inner_texts()]
    shown = widths[~tuned.padding]
    assert (len(ticks), ticks[0] <= 1.05 * shown.min(), ticks[-1] >= 0.95 * shown.max()) == (5, True, True)
    expect(page.locator(".now").first).to_contain_text("HU · Stage 2: ")


def test_edits_are_undone_a_step_at_a_time_and_outlast_a_reload(page, viewer, session):
    steps = [session.edits]
    for action in (
        lambda: draw(viewer, "Freehand", (20, 20), (50, 22), (48, 50), (25, 45)),
        lambda: (enter(page, "Cap σx", "0.4"), page.keyboard.type("12")),
        lambda: viewer.drag((35, 21), (40, 21), (45, 26)),
        lambda: draw(viewer, "Ellipse", (66, 10), (86, 30)),
        lambda: page.keyboard.press("Delete"),
    ):
        steps.append(edits_after(session, action))
    assert [len(step.regions) for step in steps] == [0, 1, 1, 1, 2, 1]
    assert steps[-1].regions[0].adjustment.cap == (None, 0.4, None, None)
    np.testing.assert_allclose(steps[3].regions[0].outline, [(30, 25), (60, 27), (58, 55), (35, 50)], atol=0.3)
    chosen = page.locator("#regions [aria-pressed=true]")
    for step, name in zip(steps[-2::-1], ("Region 2", *["Region 1"] * 3, "Whole series"), strict=True):
        assert edits_after(session, partial(page.keyboard.press, "Control+z")) == step
        expect(chosen).to_contain_text(name)
    assert edits_after(session, lambda: viewer.press("Redo")) == steps[1]
    page.reload()
    expect(chosen).to_contain_text("Region 1")


def test_a_region_moves_only_on_purpose_and_says_when_it_is_elsewhere(page, viewer, session):
    drawn = edits_after(session, lambda: draw(viewer, "Rectangle", (20, 20), (50, 50)))
    viewer.drag((20, 30), (20.3, 30))  # a click on the outline, with jitter
    viewer.press("Ellipse")
    viewer.drag((60, 10), (80, 30), release=False)
    page.keyboard.press("Escape")
    page.mouse.up()
    page.keyboard.press("v")
    viewer.drag((35, 35), (45, 35))
    assert viewer.readout(45, 35).startswith("x 35, y 35")
    page.keyboard.press("PageUp")
    expect(page.get_by_text("not on this slice")).to_be_visible()
    expect(page.get_by_label("Scale σr")).to_be_disabled()
    viewer.press("Go to it")
    expect(page.get_by_label("Scale σr")).to_be_enabled()
    assert edits_after(session, lambda: viewer.press("Undo")).regions == ()
    assert edits_after(session, lambda: viewer.press("Redo")) == drawn


def test_escape_hides_no_save_and_space_starts_none(page, viewer, session, monkeypatch):
    saves, gate, save = [], threading.Event(), session.save
    monkeypatch.setattr(session, "save", lambda edits: (saves.append(edits), gate.wait(60), save(edits))[-1])
    viewer.press("Save")
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(page.get_by_text("Saving the series")).to_be_visible()
    gate.set()
    expect(page.locator("#status")).to_have_text("Saved")
    after = [viewer.colour(x, 40) for x in range(30, 36)]
    page.locator("#save").focus()
    page.keyboard.down("Space")
    assert [viewer.colour(x, 40) for x in range(30, 36)] != after
    page.keyboard.up("Space")
    assert ([viewer.colour(x, 40) for x in range(30, 36)], len(saves)) == (after, 1)


def test_a_second_tab_shares_the_edits_and_the_truth_about_out(browser, page, viewer, session):
    with watched_page(browser) as other:
        other.goto(page.url)
        second = ViewerDriver(Chromium(other), SHAPE, SPACING_MM)
        second.settle()
        capped = edits_after(session, lambda: enter(page, "Cap σr", "20"))
        viewer.press("Save")
        other.keyboard.press("ArrowUp")
        for tab in (page, other):
            expect(tab.locator("#status")).to_have_text("Saved")
        expect(other.get_by_label("Cap σr")).to_have_value("20")
        assert session.edits == session.saved == capped
        enter(other, "Cap σr", "30")
        expect(page.locator("#status")).to_have_text("Not saved")
        expect(page.get_by_label("Cap σr")).to_have_value("30")


def test_the_banner_of_a_lost_connection_goes_and_edits_made_meanwhile_arrive(page, viewer, session):
    page.route("**/api/**", lambda route: route.abort())
    enter(page, "Cap σr", "20")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute("**/api/**")
    expect(page.get_by_role("alert")).to_have_count(0)
    wait_until(lambda: session.edits.everywhere.cap[0] == 20)


def test_a_save_that_fails_says_why_and_keeps_the_edits(page, viewer, session, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/0001.dcm").write_text("somebody's")
    for axis in "xz":
        page.get_by_label(f"Scale σ{axis}").press("End")
    viewer.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("is in the way")
    expect(page.locator("#status")).to_have_text("Not saved")
    assert snapshot(tmp_path / "out") == {"0001.dcm": b"somebody's"}
    (tmp_path / "out/0001.dcm").unlink()
    viewer.press("Save")
    expect(page.locator("#status")).to_have_text("Saved")
    assert session.saved.everywhere.scale == (1, 8, 1, 1)
