"""The viewer in both browsers, served and embedded. What it shows is checked against the DICOM, as GDCM reads it."""

import re

import numpy as np
import pytest

from ldctkit import read_export
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.web.embedding import embed_viewer, viewer_assets
from ldctkit.web.scene import Scene
from ldctkit.web.view.routes import PAGE, view_routes
from ldctkit.web.view.scenes import find_scenes
from tests.support.browsers import Chromium, Firefox, ViewerDriver, serving, watched_page
from tests.support.exports import edit, files_in
from tests.support.processes import wait_until
from tests.support.tuning import series_hu

SHAPE, SPACING_MM, STEP_MM, PLANES = (48, 64), (0.8, 0.6), 4.0, 7
NAMES = "low", "<b>denoised", "full"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three scans of 7 planes at 2 times, with padding in a corner."""
    folder, random = tmp_path_factory.mktemp("scans"), np.random.default_rng(0)
    clean = random.normal(40, 40, (2, PLANES, *SHAPE))
    for name, noise_hu in zip(NAMES, (20, 0, 6), strict=True):
        hu = clean + random.normal(0, noise_hu, clean.shape)
        hu[..., :8, :8] = -2000
        geometry = {"spacing_mm": SPACING_MM, "slice_step_mm": STEP_MM, "times_s": (0, 30)}
        paths = write_synthetic_series(folder / name, hu, **geometry, attributes={"PatientID": "1"})
        for number, path in enumerate(paths):
            edit(path, InstanceNumber=101 + number)
    return folder


@pytest.fixture(scope="module")
def hu(folder):
    """(scans, times, planes, rows, columns)"""
    return np.array([series_hu(folder / name) for name in NAMES]).reshape(3, 2, PLANES, *SHAPE)


@pytest.fixture(scope="module")
def firefox():
    browser = Firefox()
    yield browser
    browser.close()


@pytest.fixture(params=["chromium", "firefox"])
def user(request):
    if request.param == "firefox":
        yield request.getfixturevalue("firefox")
    else:
        with watched_page(request.getfixturevalue("browser")) as page:
            yield Chromium(page)


def served(*folders):
    return serving(PAGE, view_routes(find_scenes([read_export(folder) for folder in folders], print)))


def embedded(path, scene, max_bytes, required=(), more=""):
    viewer = embed_viewer(scene, "one", max_bytes, required)
    path.write_text(f"<!doctype html><meta charset=utf-8>{viewer_assets()}<body>{more}{viewer.html}", "utf-8")
    return viewer


def scene_of(folder, **more):
    return Scene({name: read_export(folder / name).series[0].stacks[0] for name in NAMES}, **more)


@pytest.fixture(params=["served", "embedded"])
def viewer(request, user, folder, tmp_path):
    if request.param == "embedded":
        embedded(tmp_path / "page.html", scene_of(folder), 10**7)
        user.open((tmp_path / "page.html").as_uri())
        yield ViewerDriver(user, SHAPE, SPACING_MM)
    else:
        with served(*(folder / name for name in NAMES)) as server:
            user.open(server.guard.url)
            yield ViewerDriver(user, SHAPE, SPACING_MM)
            user.open("about:blank")


def grey(hu, level=40, width=400):
    return pytest.approx([np.clip((hu - level) / width + 0.5, 0, 1) * 255] * 3, abs=1)


def test_slices_times_windows_and_comparisons_show_the_dicoms_values(viewer, user, hu):
    low, denoised = hu[:2, 0, 3, 30, 20]
    assert viewer.readout(20, 30) == f"x 20, y 30  ·  low: {low:.0f} HU  ·  <b>denoised: {denoised:.0f} HU"
    assert (viewer.colour(20, 30), viewer.colour(20, 30, pane=1)) == (grey(low), grey(denoised))
    assert "low: padding" in viewer.readout(2, 2)

    viewer.press("Wipe")
    viewer.readout(20, 30)
    user.wheel(-100)
    wait_until(lambda: viewer.text("position-text") == "Slice 5 of 7")
    user.key("ArrowRight")
    assert (viewer.text("time-text"), viewer.text("place")) == ("Time 2 of 2", "InstanceNumber 112 · 16.0 mm")
    viewer.press("Liver")
    here = hu[:, 1, 4]
    assert viewer.colour(20, 30) == grey(here[0, 30, 20], 60, 160)
    assert viewer.colour(50, 30) == grey(here[1, 30, 50], 60, 160)
    viewer.drag((10, 20), (20, 24), button="right")
    level, width = float(viewer.text("level")), float(viewer.text("width"))
    assert level > 60 and width > 160
    assert viewer.colour(20, 30) == grey(here[0, 30, 20], level, width)

    user.key("5")
    assert viewer.colour(20, 30) == grey(here[0, 30, 20] - here[1, 30, 20], 0, 140)  # 3 x 20 HU, rounded up to 70
    choose = "() => { const s = document.querySelector('[data-part=first]'); s.selectedIndex = 2; "
    user.run(choose + "s.dispatchEvent(new Event('change')); }")
    assert viewer.colour(20, 30) == grey(here[2, 30, 20] - here[1, 30, 20], 0, 40)  # 3 x 6 HU, rounded up to 20
    assert not user.run("() => document.querySelector('.ct-viewer b')")


def test_circles_cuts_and_zoom_show_the_dicoms_values(viewer, user, hu):
    viewer.press("A")
    viewer.press("Measure a circle")
    viewer.drag((30.5, 24.5), (40, 24.5))
    radius_mm, count, *figures = map(float, re.findall(r"-?[\d.]+", viewer.text("circle")))
    y, x = np.indices(SHAPE)
    inside = hu[:2, 0, 3][:, np.hypot((x - 30) * SPACING_MM[1], (y - 24) * SPACING_MM[0]) <= radius_mm + 1e-9]
    assert (radius_mm, count) == (pytest.approx(5.7, abs=0.11), inside.shape[1])
    assert figures == pytest.approx(np.ravel([inside.mean(axis=1), inside.std(axis=1, ddof=1)], "F"), abs=0.051)

    viewer.readout(20, 30)
    user.key("c")
    coronal = ViewerDriver(user, (PLANES, SHAPE[1]), (STEP_MM, SPACING_MM[1]))
    assert coronal.readout(40, 1).startswith(f"x 40, y 30, slice 6  ·  low: {hu[0, 0, 5, 30, 40]:.0f} HU")  # head up
    assert coronal.colour(40, 1) == grey(hu[0, 0, 5, 30, 40])
    user.key("s")
    sagittal = ViewerDriver(user, (PLANES, SHAPE[0]), (STEP_MM, SPACING_MM[0]))
    assert sagittal.readout(10, 6).startswith(f"x 40, y 10, slice 1  ·  low: {hu[0, 0, 0, 10, 40]:.0f} HU")
    user.key("a")
    assert viewer.text("position-text") == "Slice 1 of 7"

    for key in "v++":
        user.key(key)
    viewer.drag((32, 24), (38, 24))  # at twice the size, this pans by 3 pixels
    user.move(*viewer.on_screen(33, 25))
    assert viewer.text("readout").startswith(f"x 29, y 24  ·  low: {hu[0, 0, 0, 24, 29]:.0f} HU")


def test_a_file_with_room_for_few_slices_holds_those_that_matter(user, folder, hu, tmp_path):
    link = '<button data-show="one" data-index="13">Worst</button>'
    held = embedded(tmp_path / "page.html", scene_of(folder, start=1), 60_000, required=[13], more=link)
    assert {1, 13} < set(held.indices) < set(range(14))
    assert 45_000 < len(held.html) <= 60_000
    user.open((tmp_path / "page.html").as_uri())
    viewer = ViewerDriver(user, SHAPE, SPACING_MM)
    assert viewer.text("position-text") == "Slice 2 of 7"
    viewer.press("Worst")
    for _ in held.indices:
        plane, time = (int(viewer.text(part).split()[1]) - 1 for part in ("position-text", "time-text"))
        assert f"low: {hu[0, time, plane, 30, 20]:.0f} HU" in viewer.readout(20, 30)
        user.key("ArrowDown")
    assert plane == min(index % PLANES for index in held.indices)
    assert user.run("() => document.querySelector('[data-part=views]').hidden")


@pytest.fixture
def chromium(browser):
    with watched_page(browser) as page:
        yield Chromium(page)


def test_a_reload_keeps_the_place_and_number_fields_give_the_keys_back(chromium, folder):
    page, viewer = chromium.page, ViewerDriver(chromium, SHAPE, SPACING_MM)
    with served(folder / "low", folder / "full") as server:
        page.goto(server.guard.url)
        viewer.settle()
        page.get_by_label("Width").fill("0")
        page.keyboard.press("Enter")
        assert viewer.text("width") == "400"
        page.get_by_label("Level").fill("20")
        for key in ("Enter", "1", "2", "ArrowUp", "+"):
            page.keyboard.press(key)
        page.reload()
        assert (viewer.text("level"), viewer.text("position-text")) == ("20", "Slice 5 of 7")
        assert page.locator("[data-part=fit]").inner_text() == "1.4×"
        viewer.press("Full screen")
        wait_until(lambda: page.evaluate("document.fullscreenElement !== null"))


def test_the_banner_of_a_lost_connection_goes_when_it_is_back(chromium, folder):
    page, viewer = chromium.page, ViewerDriver(chromium, SHAPE, SPACING_MM)
    with served(folder / "low") as server:
        page.goto(server.guard.url)
        viewer.settle()
        page.route("**/api/**", lambda route: route.abort())
        page.keyboard.press("PageDown")
        page.get_by_role("alert").filter(has_text="does not answer").wait_for()
        page.unroute("**/api/**")
        page.get_by_role("alert").wait_for(state="hidden")
        assert " HU" in viewer.readout(20, 30)


def test_gaps_and_tilt_leave_every_pixel_of_a_cut_in_its_place(chromium, tmp_path):
    hu = np.random.default_rng(0).normal(40, 50, (6, *SHAPE)).round()
    paths = write_synthetic_series(tmp_path / "in", hu, spacing_mm=SPACING_MM, slice_step_mm=STEP_MM)
    for plane, path in enumerate(paths):  # each plane lies two rows further down
        edit(path, ImagePositionPatient=[0, 2 * plane * SPACING_MM[0], plane * STEP_MM])
    paths[1].unlink()
    scene = Scene({"scan": read_export(tmp_path / "in").series[0].stacks[0]})
    embedded(tmp_path / "page.html", scene, 10**6)
    with served(tmp_path / "in") as server:
        for address in (server.guard.url, (tmp_path / "page.html").as_uri()):
            chromium.open(address)
            sagittal = ViewerDriver(chromium, (21, SHAPE[0]), (STEP_MM / 4, SPACING_MM[0]))
            sagittal.settle()
            sagittal.press("Sagittal")
            assert sagittal.readout(20, 0) == f"x 32, y 16, slice 5  ·  {hu[5, 16, 32]:.0f} HU"
            assert (sagittal.readout(20, 16), sagittal.colour(20, 16)) == ("", [0, 0, 0])
            sagittal.press("Coronal")
            coronal = ViewerDriver(chromium, (21, SHAPE[1]), (STEP_MM / 4, SPACING_MM[1]))
            assert coronal.readout(9, 20) == f"x 9, y 30, slice 1  ·  {hu[0, 30, 9]:.0f} HU"


def test_a_missing_image_is_a_gap_and_shifts_no_time_point(chromium, folder, hu, tmp_path):
    for path in files_in(folder / "low"):
        if path.name != "0004.dcm":
            (tmp_path / path.name).write_bytes(path.read_bytes())
    viewer = ViewerDriver(chromium, SHAPE, SPACING_MM)
    with served(tmp_path) as server:
        chromium.open(server.guard.url)
        assert viewer.text("time-text") == "Time 2 of 2"
        assert viewer.readout(20, 30).endswith(f" {hu[0, 1, 3, 30, 20]:.0f} HU")
        chromium.key("ArrowLeft")
        assert (viewer.text("time-text"), viewer.readout(20, 30)) == ("Time 1 of 2", "")


def test_at_420_pixels_every_control_is_on_the_screen(browser, folder):
    with watched_page(browser, {"width": 420, "height": 800}) as page, served(*(folder / n for n in NAMES)) as server:
        page.goto(server.guard.url)
        ViewerDriver(Chromium(page), SHAPE, SPACING_MM).settle()
        boxes = [control.bounding_box() for control in page.locator("button:visible, input:visible").all()]
        assert all(box["x"] >= 0 and box["x"] + box["width"] <= 420 and box["y"] < 780 for box in boxes)
        assert page.locator("canvas").bounding_box()["height"] > 400
