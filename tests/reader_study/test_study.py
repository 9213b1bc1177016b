"""Creating a study, the readers' orders, and what is stored."""

import json
import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from ldctkit import LdctkitError
from ldctkit.cli import run
from ldctkit.reader_study.readers import Reader, all_readers, reading_order
from ldctkit.reader_study.results import StudyResults
from ldctkit.reader_study.scans import find_scans
from ldctkit.reader_study.study import Study
from tests.support.exports import edit, small_series, snapshot
from tests.support.studies import new_study, paper_study


@pytest.mark.parametrize("design", ["scores", "choice"])
@pytest.mark.parametrize(("cases", "arms", "repeats"), [(1, 2, 1), (2, 3, 2), (3, 2, 3), (8, 3, 5), (15, 4, 40)])
def test_an_order_holds_everything_once_keeps_a_cases_arms_apart_and_repeats_some(design, cases, arms, repeats):
    study = paper_study(cases, arms, design=design, repeats=repeats)
    for name in "abcdefgh":
        order = reading_order(study, name)
        firsts, again = ([(c, tuple(sorted(a))) for c, a, is_repeat in order if is_repeat == r] for r in (False, True))
        assert sorted(firsts) == [(case, shown) for case in range(cases) for shown in study.showings]
        assert len(again) == len(set(again)) == repeats
        for case in range(cases):
            places = [place for place, reading in enumerate(order) if reading.case == case]
            assert all(later - earlier > cases // 2 for earlier, later in pairwise(places))


def test_orders_are_seeded_differ_between_readers_and_tell_no_arm():
    study = paper_study(6, 3)
    assert reading_order(study, "a") == reading_order(study, "a") != reading_order(study, "b")
    assert reading_order(study, "a") != reading_order(paper_study(6, 3, seed=1), "a")
    orders = [reading_order(study, str(number)) for number in range(600)]
    for place in range(18):
        assert min(Counter(order[place].arms for order in orders).values()) > 150  # 200 are expected
    choices = reading_order(paper_study(10, 2, design="choice"), "a")
    assert Counter(reading.arms for reading in choices) == {(0, 1): 5, (1, 0): 5}


def test_create_refuses_what_would_spoil_a_study_and_writes_nothing(arms, tmp_path, capsys):
    small_series(tmp_path / "other")
    before = snapshot(tmp_path)
    for arguments, cause in (
        (arms, "never replaced"),
        ([tmp_path / "new", arms[0]], "at least two arms"),
        ([arms[0] / "new", *arms], "inside"),
        ([tmp_path / "new", arms[0], arms[0]], "very same files"),
        ([tmp_path / "new", arms[0], tmp_path / "other"], "matches"),
        ([tmp_path / "new", *arms, "--label", "one"], "one --label for each arm"),
        ([tmp_path / "new", *arms, "--question", " "], "each --question"),
    ):
        assert run(["reader-study", "create", *map(str, arguments)]) in (1, 2)
        assert cause in capsys.readouterr().err
    assert snapshot(tmp_path) == before


def test_scans_that_moved_or_changed_are_named_and_no_answer_is_lost(arms, tmp_path, capsys):
    folder, study = new_study(arms)
    Reader.sign_in(folder, study, "Reader 1").answer(study, 0, 0, 4)
    stored = snapshot(folder)
    moved = arms[1].rename(tmp_path / "moved")
    assert run(["reader-study", "serve", str(folder), "--no-browser"]) == 1
    assert "case 1 of the arm 'filtered' is no longer in" in capsys.readouterr().err
    assert find_scans(study, folder, [moved])[2][1].read([0]).hu[0, 5, 5] == 210

    moved.rename(arms[1])
    together = shutil.copytree(tmp_path, tmp_path / "copy", ignore=shutil.ignore_patterns("copy"))
    edit(arms[2] / "Bianchi/0002.dcm", RescaleIntercept=5)
    assert len(find_scans(study, together / "study", ())) == 3
    assert run(["reader-study", "results", str(folder), "--json"]) == 0
    out, err = capsys.readouterr()
    assert "case 2 of the arm 'fulldose' has changed" in err
    assert [row["score"] for row in json.loads(out)["readings"] if row["score"]] == [4]
    assert snapshot(folder) == stored


def test_a_line_cut_short_at_any_byte_loses_no_earlier_answer_and_blocks_no_later_one(tmp_path):
    study = paper_study(2, 2)
    reader = Reader.sign_in(tmp_path, study, " reader  1")
    reader.answer(study, 0, 0, 4)
    safe = reader.path.read_bytes()
    reader.answer(study, 1, 0, 5)
    whole = reader.path.read_bytes()
    for size in range(len(safe), len(whole), 7):
        reader.path.write_bytes(whole[:size])
        Reader.sign_in(tmp_path, study, "READER 1").answer(study, 2, 0, 3)
        assert [one.answers for one in all_readers(tmp_path, study)] == [{(0, 0): 4, (2, 0): 3}]


def test_version_1_opens_and_a_later_or_damaged_one_is_refused(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("version1"), tmp_path / "study")
    study = Study.load(folder)
    rows = StudyResults.of(study, all_readers(folder, study)).records()
    assert [(row["arm"], row["mean"]) for row in rows if row.get("case") == "All"] == [("low", 2), ("full", 5)]
    text = (folder / "study.json").read_text()
    for changed, cause in ((text.replace('"version": 1', '"version": 2'), "newer ldctkit"), (text[:99], "damaged")):
        (folder / "study.json").write_text(changed)
        with pytest.raises(LdctkitError, match=cause):
            Study.load(folder)
