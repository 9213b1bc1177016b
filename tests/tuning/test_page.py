"""The page, in headless Chromium."""

import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect
from scipy import ndimage

import ldctkit
from tests.support.exports import snapshot
from tests.support.processes import running, wait_until
from tests.support.tuning import QUICK, SHAPE, SPACING_MM, body_series, open_session, series_hu, serving

MARKUP = "<img src=x onerror=document.title=1>"
PATIENCE_MS = 120_000


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or if the page asks for anything from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "status of 400" in message.text or faults.append(message.text))
    page.on("request", lambda request: "http://127.0.0.1:" in request.url[:22] or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert not faults


def settle(page):
    page.wait_for_selector("#viewer[aria-busy=false]")
    page.evaluate("new Promise(requestAnimationFrame)")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def on_screen(page, column, row):
    """For a slice that is fitted to the viewer."""
    frame, size_mm = page.locator("#viewer").bounding_box(), np.multiply(SHAPE, SPACING_MM)[::-1]
    extent = np.array([frame["width"], frame["height"]])
    offset_mm = np.multiply((column, row), SPACING_MM[::-1]) - size_mm / 2
    return (np.add((frame["x"], frame["y"]), extent / 2) + offset_mm * min(extent / size_mm)).tolist()


def drag(page, start, *points):
    settle(page)
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    for point in points:
        page.mouse.move(*on_screen(page, *point))
    page.mouse.up()


def colour_at(page, column, row):
    settle(page)
    return page.locator("#viewer").evaluate(
        """(canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, Math.round(left - x), Math.round(top - y));
            return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        }""",
        on_screen(page, column + 0.5, row + 0.5),
    )


def test_draw_a_region_move_a_slider_and_save(cli, page, tmp_path):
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

        press(page, "Rectangle")
        drag(page, (30, 25), (55, 50))
        page.get_by_label("First slice").fill("3")
        page.get_by_label("Last slice").fill("5")
        page.get_by_label("Scale σr").press("Home")
        shown = [colour_at(page, column, 40)[0] for column in range(35, 50, 3)]
        press(page, "Save")
        expect(page.locator("#status")).to_have_text("Saved")
        with page.expect_download() as download:
            press(page, "Download recipe")
        download.value.save_as(tmp_path / "recipe")
        press(page, "Quit")
        stdout, stderr = process.communicate(timeout=120)
    assert (process.returncode, stderr, "(7 slices)" in stdout) == (0, "", True)

    ldctkit.denoise(tmp_path / "in", tmp_path / "plain", **QUICK)
    source, plain, saved = (series_hu(tmp_path / name) for name in ("in", "plain", "out"))
    region = np.zeros(source.shape, bool)
    region[2:5, 25:50, 30:55] = True
    assert not (saved != plain)[~ndimage.maximum_filter(region, (1, 19, 19))].any()
    for index in (2, 3, 4):
        assert np.std((source - saved)[index][region[index]]) < np.std((source - plain)[index][region[index]]) / 2
    np.testing.assert_allclose(shown, ((saved[3, 40, 35:50:3] + 160) / 400).clip(0, 1) * 255, atol=1)
    image = pydicom.dcmread(tmp_path / "out/0004.dcm")
    assert (image.ImageType[0], "edited" in image.SeriesDescription) == ("DERIVED", True)
    ldctkit.denoise(tmp_path / "in", tmp_path / "again", recipe=tmp_path / "recipe", device="cpu")
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "out")


@pytest.fixture
def session(page, tmp_path):
    """Open on the page: three planes at two times."""
    body_series(tmp_path / "in", times=2)
    session = open_session(tmp_path / "in", tmp_path / "out", **QUICK)
    with serving(session) as server:
        page.goto(server.guard.url)
        settle(page)
        yield session
        page.goto("about:blank")


def test_the_viewer_shows_the_slice_window_and_view_that_are_chosen(page, session):
    def grey(hu, level, width):
        return pytest.approx([np.clip((hu[40, 30] - level) / width + 0.5, 0, 1) * 255] * 3, abs=1)

    page.mouse.move(*on_screen(page, 30.5, 40.5))
    page.mouse.wheel(0, -100)
    expect(page.locator("#slice-text")).to_contain_text("3 of 3")
    page.get_by_label("Time").fill("1")
    frame = session.frame(0, 5, session.edits)
    expect(page.locator("#readout")).to_contain_text(f"{frame.before[40, 30]:.0f} → {frame.after[40, 30]:.0f} HU")
    assert colour_at(page, 30, 40) == grey(frame.after, 40, 400)
    press(page, "Removed")
    assert colour_at(page, 30, 40) == grey(frame.before - frame.after, 0, 100)
    press(page, "Lung")
    press(page, "Wipe")
    assert colour_at(page, 30, 40) == grey(frame.before, -600, 1500)

    press(page, "σy")
    press(page, "Stage 2")
    assert len(set(colour_at(page, 30, 40))) > 1
    page.mouse.move(*on_screen(page, 30.5, 40.5))
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)  # which zooms about the pointer
    expect(page.locator("#zoom-fit")).to_have_text("1.2×")
    page.mouse.move(*np.add(on_screen(page, 30.5, 40.5), 1))
    settle(page)
    *place, _, _, _, _, _, width, _ = page.locator("#readout").inner_text().split()
    assert (place, float(width)) == (["30,", "40"], pytest.approx(frame.maps[1, 2, 40, 30], rel=0.05))


def test_edits_are_undone_a_step_at_a_time_and_outlast_a_reload(page, session):
    def edits():
        settle(page)
        return session.edits

    steps = [edits()]
    for act in (
        lambda: (press(page, "Freehand"), drag(page, (20, 20), (50, 22), (48, 50), (25, 45))),
        lambda: (page.get_by_label("Cap σx").fill("0.4"), page.keyboard.press("Enter")),
        lambda: drag(page, (35, 35), (40, 35), (45, 40)),
        lambda: (press(page, "Ellipse"), drag(page, (60, 10), (80, 30))),
        lambda: page.keyboard.press("Delete"),
    ):
        act()
        steps.append(edits())
    assert [len(step.regions) for step in steps] == [0, 1, 1, 1, 2, 1]
    assert steps[2].regions[0].adjustment.cap == (None, 0.4, None)
    np.testing.assert_allclose(steps[3].regions[0].outline, [(30, 25), (60, 27), (58, 55), (35, 50)], atol=0.3)
    for step in steps[-2::-1]:
        page.keyboard.press("Control+z")
        assert edits() == step
    press(page, "Redo")
    assert edits() == steps[1]
    page.reload()
    expect(page.get_by_role("button", name="Region 1")).to_be_visible()


def test_a_save_that_fails_says_why_and_keeps_the_edits(page, session, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/0001.dcm").write_text("somebody's")
    page.get_by_label("Scale σx").press("End")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("is in the way")
    expect(page.locator("#status")).to_have_text("Not saved")
    assert snapshot(tmp_path / "out") == {"0001.dcm": b"somebody's"}
    (tmp_path / "out/0001.dcm").unlink()
    press(page, "Save")
    expect(page.locator("#status")).to_have_text("Saved")
    assert session.saved.everywhere.scale == (1, 8, 1)
