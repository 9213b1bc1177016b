"""What reaches the browser, and what reaches the disk."""

import httpx2
import numpy as np
import pytest
from playwright.sync_api import expect

from ldctkit.reader_study.readers import Reader, all_readers
from tests.support.browsers import Chromium, ViewerDriver, watched_page
from tests.support.exports import edit, files_in
from tests.support.processes import running
from tests.support.studies import ARMS, PATIENTS, SHAPE, new_study, served_study


def client_of(url):
    return httpx2.Client(base_url=url, trust_env=False, timeout=120)


@pytest.mark.parametrize("design", ["scores", "choice"])
def test_nothing_but_the_pixels_differs_between_arms_and_nothing_names_a_patient(arms, design):
    for number, path in enumerate(files_in(arms[1])):  # an arm that differs in more than its pixels
        edit(path, InstanceNumber=7000 + number, RescaleSlope=1.0001, SliceThickness=0.9)
    folder, study = new_study(arms, design=design)
    with served_study(folder) as server, client_of(server.guard.url) as client:
        signed_in = client.post("api/reader", json="Reader 1")
        (reader,) = all_readers(folder, study)
        texts, looks = [signed_in.text, client.get("").text, client.get("main.js").text], {}
        for place, (case, shown, _) in enumerate(reader.order):
            address = f"api/readings/{signed_in.json()['key']}/{place}"
            texts.append(client.get(address).text)
            for side, arm in enumerate(shown):
                image = client.get(f"{address}/{side}/2")
                assert set(np.frombuffer(image.content, "<i2", offset=4)) == {100 * case + 10 * arm + 2}
                headers = tuple(item for item in image.headers.items() if item[0] != "date")
                looks.setdefault(case, set()).add((texts[-1], headers, image.content[:4]))
        assert client.get(client.base_url.join("/" + address)).status_code == 403
        assert client.get("study.json").status_code == 404
    assert [len(look) for look in looks.values()] == [1, 1, 1]
    secrets = (*ARMS, *PATIENTS, folder.parent.name, "7000", "is_repeat", study.cases[0].scans[0].series_uid)
    assert not [word for word in secrets if any(word in text for text in texts)]
    assert all(set(answers.values()) == {None} for answers in signed_in.json()["answers"])


def test_a_scan_that_changes_while_it_is_served_is_named_only_in_the_terminal(arms):
    folder, _ = new_study(arms)
    warnings = []
    with served_study(folder, warnings.append) as server, client_of(server.guard.url) as client:
        key = client.post("api/reader", json="Reader 1").json()["key"]
        for path in (path for arm in arms for path in files_in(arm)):
            path.unlink()
        answer = client.get(f"api/readings/{key}/0/0/1")
    assert (answer.status_code, "0002.dcm" in answer.text, "0002.dcm" in warnings[0]) == (500, False, True)


def test_an_answer_outlasts_a_kill_and_senseless_ones_are_refused(cli, arms):
    folder, study = new_study(arms)
    given = {"name": "Reader 1", "reading": 2, "field": 1, "value": 5, "before": None}
    with running(cli.start("reader-study", "serve", folder, "--no-browser")) as process:
        with client_of(process.stdout.readline().split()[-1]) as client:
            for wrong in ({"value": 6}, {"value": "5"}, {"field": 2}, {"reading": -1}, {"reading": 99}, {"name": " "}):
                assert client.post("api/answer", json=given | wrong).status_code == 400
            assert client.post("api/answer", json=given).json()["accepted"]
        process.kill()
    assert Reader.sign_in(folder, study, "reader 1").answers == {(2, 1): 5}


def sign_in(page, url, name):
    page.goto(url)
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    viewer = ViewerDriver(Chromium(page), SHAPE, (0.7, 0.7))
    viewer.settle()
    return viewer


def test_a_reader_answers_by_keys_and_mouse_goes_back_and_goes_on_another_day(browser, arms):
    folder, study = new_study(arms)
    with served_study(folder) as server, watched_page(browser) as page, watched_page(browser) as other:
        viewer = sign_in(page, server.guard.url, "<b>Reader 1")
        sign_in(other, server.guard.url, "<b>reader 1")
        case, (arm,), _ = all_readers(folder, study)[0].order[0]
        assert viewer.readout(5, 5) == f"x 5, y 5  ·  {100 * case + 10 * arm + 1} HU"
        for key in ("Enter", "4", "Enter", "2", "Enter"):  # Enter waits for both answers
            page.keyboard.press(key)
        expect(page.locator("#place")).to_have_text("Reading 2 of 11")
        assert all_readers(folder, study)[0].answers == {(0, 0): 4, (0, 1): 2}
        viewer.settle()
        page.get_by_role("button", name="5").first.click()
        expect(page.locator("canvas")).to_be_focused()  # so that Enter goes on, and does not press 5 again
        page.get_by_label("Comment").fill("12 made up")
        page.get_by_role("button", name="Back").click()
        expect(page.locator("#place")).to_have_text("Reading 1 of 11")
        page.reload()
        expect(page.locator("#questions [aria-pressed=true]")).to_have_text(["4", "2"])
        expect(page.locator("#reader")).to_have_text("<b>Reader 1")

        other.keyboard.press("1")
        expect(other.get_by_role("alert")).to_contain_text("another tab")
        expect(other.locator("#questions [aria-pressed=true]")).to_have_text(["4", "2"])
    with served_study(folder) as server, watched_page(browser) as page:
        sign_in(page, server.guard.url, "<b>Reader 1")
        expect(page.locator("#place")).to_have_text("Reading 2 of 11")
        expect(page.get_by_label("Comment")).to_have_value("12 made up")
    assert all_readers(folder, study)[0].answers == {(0, 0): 4, (0, 1): 2, (1, 0): 5, (1, "comment"): "12 made up"}


def test_a_choice_shows_two_arms_side_by_side_in_the_stored_order(browser, arms):
    folder, study = new_study(arms[:2], design="choice", repeats=0)
    with served_study(folder) as server, watched_page(browser) as page:
        viewer = sign_in(page, server.guard.url, "Reader 1")
        for place, (case, shown, _) in enumerate(all_readers(folder, study)[0].order):
            expect(page.locator("#place")).to_have_text(f"Reading {place + 1} of 3")
            first, second = (100 * case + 10 * arm + 1 for arm in shown)
            assert viewer.readout(16, 2).endswith(f"Image 1: {first} HU  ·  Image 2: {second} HU")
            page.keyboard.press("2")
            page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("All readings are done")
    assert list(all_readers(folder, study)[0].answers.values()) == [2, 2, 2]
