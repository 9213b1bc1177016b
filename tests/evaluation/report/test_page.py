"""The report, in headless Chromium."""

import io

import numpy as np
import pytest
from PIL import Image

from ldctkit import evaluate
from ldctkit.evaluation.report.page import write_report
from tests.support.scans import ct_noise, save

MARKUP = "<img src=x onerror=document.title=1></script>"


@pytest.fixture
def visit(browser):
    """Opens a report offline, and fails the test if it logs an error or asks for any other file."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1240, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_report(path):
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield open_report
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def report(toy_installed, scans, tmp_path_factory):
    evaluation = evaluate(
        scans / "ideal",
        scans / "blur",
        labels=["ideal", "blur"],
        input=scans / "low",
        reference=scans / "full",
        metrics="psnr,ssim,noise,bias,anatomy,nps",
        cnr=("65,112,4", "80,95,8"),
        probe="toy",
        device="cpu",
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(evaluation, path)
    return path


def liver_noise(frame):
    """The grain on the screen, in a patch of the phantom's liver in the left half of the picture."""
    grey = np.asarray(Image.open(io.BytesIO(frame.screenshot())).convert("L"))
    top, left = int(0.31 * len(grey)), int(0.40 * len(grey))
    return grey[top : top + 24, left : left + 24].std()


def test_the_summary_comes_first_and_the_settings_last(visit, report):
    page = visit(report)
    assert page.locator("h2").all_inner_texts() == ["Summary", "Series 1: 1 mm", "All figures", "Settings"]
    assert "-160..240 HU, range 400" in page.locator("#summary").inner_text()
    assert "Anatomy was removed" in page.locator("article", has_text="blur").locator(".warning b").all_inner_texts()
    plots = {"PSNR", "Noise", "CNR", "Noise power spectrum", "Detectability with toy"}
    assert plots <= set(page.locator("h4").all_inner_texts())


def test_the_slider_and_the_choices_change_the_picture(visit, report):
    page = visit(report)
    frame = page.locator(".frame:visible").first
    before = liver_noise(frame)
    frame.click(position={"x": 40, "y": 200})
    assert liver_noise(frame) < before / 2
    page.keyboard.press("End")
    assert liver_noise(frame) == pytest.approx(before)
    for choice in ("blur", "reference", "1"):
        page.locator(".choices").get_by_text(choice, exact=True).click()
    shown = [image.get_attribute("alt") for image in page.locator(".viewer img:visible").all()]
    assert shown == ["Slice 1 of blur", "Slice 1 of reference", "input minus blur"]


def test_nothing_spills_over_a_phones_screen(visit, report):
    page = visit(report)
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_dicom_text_and_labels_stay_text(visit, tmp_path):
    save(tmp_path / "scan", ct_noise((2, 48, 80), 20), description=MARKUP)
    write_report(evaluate(tmp_path / "scan", labels=[f'">{MARKUP}']), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator(".tag:visible").inner_text() == f'">{MARKUP}'
    assert page.title() == "CT image quality report"
    box = page.locator(".frame:visible").bounding_box()
    assert box["width"] / box["height"] == pytest.approx(80 / 48, rel=0.01)
