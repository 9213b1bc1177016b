"""The report, on the screen and on paper, in headless Chromium."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from ldctkit import evaluate
from ldctkit.evaluation import tables
from ldctkit.evaluation.report.plots import draw
from ldctkit.evaluation.results import Plot
from ldctkit.web.pictures import grey
from ldctkit.web.scene import suitable_window
from tests.support.browsers import Chromium, ViewerDriver, watched_page
from tests.support.scans import PIXEL_MM, ct_noise, save

MARKUP = "<img src=x onerror=document.title=1></script>"
LABELS = ["the-ideal-method, strength 0.75", "one-slice-shifted"]


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if it logs an error or asks for any other file."""
    with watched_page(browser) as page:

        def open_report(evaluation):
            page.goto(evaluation.options.report.as_uri())
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            return page

        yield open_report


@pytest.fixture(scope="module")
def faulty(versions):
    return np.rint((versions["ideal"] + versions["low"]) / 2) + np.array([1, 1, 1, 40])[:, None, None]


@pytest.fixture(scope="module")
def evaluation(toy_installed, scans, faulty, tmp_path_factory):
    return evaluate(
        scans / "ideal",
        faulty,
        label=LABELS,
        input=scans / "low",
        reference=scans / "full",
        metrics="psnr,ssim,noise,bias,anatomy,nps,specks",
        cnr=("65,112,4@2", "80,95,8@2"),
        probe="toy",
        lesion="4,100",
        device="cpu",
        report=tmp_path_factory.mktemp("report") / "report.html",
    )


def squeezed(text):
    return re.sub(r"\s", "", text)


def printed(page, paper):
    """Its text without white space, and its pages."""
    pages = PdfReader(io.BytesIO(page.pdf(format=paper))).pages
    return squeezed("".join(each.extract_text() for each in pages)), pages


def test_it_opens_on_the_worst_slice_with_real_hu_and_links_lead_to_others(visit, evaluation, faulty):
    page = visit(evaluation)
    assert page.locator("h2").all_inner_texts() == ["Summary", "Series 1: 1 mm", "All figures", "Notes and settings"]
    assert page.locator(".verdict li").all_inner_texts() == list(evaluation.verdict)
    viewer = ViewerDriver(Chromium(page), faulty.shape[1:], (PIXEL_MM, PIXEL_MM))
    page.locator(".ct-viewer").scroll_into_view_if_needed()
    assert f"{faulty[3, 95, 80]:.0f} HU" in viewer.readout(80, 95)
    assert (
        page.locator(".warning", has_text="HU values are shifted").get_by_role("button").inner_text() == "Show slice 4"
    )


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_printing_loses_no_figure_and_no_key_slice(visit, evaluation, faulty, paper):
    page = visit(evaluation)
    text, pages = printed(page, paper)
    (result,) = evaluation.results
    for table in (tables.headline_table(evaluation), *tables.score_tables(evaluation), *result.tables):
        assert table.rows
        for row in table.rows:
            assert squeezed("".join(row)) in text, row
    for finding in (finding for own in evaluation.findings.values() for finding in own):
        assert squeezed(finding.headline) in text
    images = [np.asarray(image.image.convert("L")) for each in pages for image in each.images]
    assert len(images) == 2 * (4 + 2)  # the warning's slice and the regions', of four scans and two differences
    expected = grey(faulty[3], suitable_window(result.case.reference.stack, 3))
    assert any(np.array_equal(image, expected) for image in images)
    assert len(pages) <= 5


def test_several_series_print_their_own_figures_and_frames(visit, tmp_path):
    for number in range(2):
        save(tmp_path / f"tree/{number}", ct_noise((3, 1, 64, 64), 10 + 10 * number), times_s=[0, 2, 4])
    evaluation = evaluate(tmp_path / "tree", metrics="noise", tac="30,30,9", report=tmp_path / "r.html")
    text, _ = printed(visit(evaluation), "A4")
    for result in evaluation.results:
        for table in (tables.series_table(evaluation, result), *result.tables):
            assert squeezed(table.title + "".join([*table.names, *table.figures, *table.rows[0]])) in text


def test_on_a_phone_no_name_breaks_and_every_column_can_be_reached(visit, evaluation):
    page = visit(evaluation)
    page.set_viewport_size({"width": 420, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    count_lines = """cells => cells.map((cell) => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    })"""
    assert max(page.locator("td.name").evaluate_all(count_lines)) == 1
    overhang = """boxes => boxes.map((box) => {
        box.scrollLeft = box.scrollWidth;
        return box.querySelector("th:last-child").getBoundingClientRect().right - innerWidth;
    })"""
    assert max(page.locator(".scroll").evaluate_all(overhang)) <= 0


def test_it_holds_as_many_slices_as_fit_and_always_those_that_matter(tmp_path):
    low = ct_noise((120, 96, 96), 20)
    test, path = low / 2, tmp_path / "r.html"
    test[77] += 40
    evaluate(test, input=low, metrics="bias", cnr=("20,20,5@3", "60,60,9@3"), report=path, report_mb=1.5)
    held = set(map(int, re.findall(r'"(\d+)": \["', path.read_text("utf-8"))))
    assert 1.35e6 < path.stat().st_size <= 1.5e6
    assert {2, 77} < held
    assert len(held) < 120


def test_lines_that_coincide_all_show(browser):
    line, colours = (np.arange(30), np.sin(np.arange(30))), {"a": "#ff0000", "b": "#00ff00", "c": "#0000ff"}
    image = draw(Plot("", "", "", "", dict.fromkeys(colours, line)), colours)
    assert base64.b64decode(image.partition(",")[2]).startswith(b"<?xml")
    with watched_page(browser) as page:
        page.set_content(f'<img src="{image}" width="600">')
        pixels = np.asarray(Image.open(io.BytesIO(page.locator("img").screenshot())).convert("RGB")).reshape(-1, 3)
    for channel in np.eye(3):
        assert (np.abs(pixels - 255 * channel).max(axis=1) < 60).sum() > 500


def test_descriptions_and_labels_stay_text(visit, tmp_path):
    save(tmp_path / "scan", ct_noise((2, 48, 80), 20), description=MARKUP)
    page = visit(evaluate(tmp_path / "scan", label=f'">{MARKUP}', descriptions=True, report=tmp_path / "report.html"))
    assert page.locator(".series h2").inner_text() == f"Series 1: {MARKUP}; 1 mm"
    assert page.locator("article h3").inner_text() == f'">{MARKUP}'
    assert page.title() == "CT image quality report"
