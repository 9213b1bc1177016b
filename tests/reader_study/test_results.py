"""The statistics against examples that are worked out here. All answers are made up."""

import csv
from itertools import product

import numpy as np
import pytest
from scipy import stats

from ldctkit.cli import run
from ldctkit.reader_study import statistics
from ldctkit.reader_study.readers import Reader, all_readers
from ldctkit.reader_study.results import StudyResults
from tests.support.studies import PATIENTS, new_study, paper_study


def read(folder, study, name, answer):
    """`answer(reading)` gives each answer, or None to leave it open."""
    reader = Reader.sign_in(folder, study, name)
    for place, reading in enumerate(reader.order):
        if value := answer(reading):
            reader.answer(study, place, 0, value)
    return reader


def tables(folder, study):
    results, found = StudyResults.of(study, all_readers(folder, study)), {}
    for row in results.records():
        found.setdefault(row["table"].split()[0], []).append(row)
    return found, " ".join(results.notes)


def test_the_signed_rank_test_by_hand():
    assert statistics.signed_rank_p([1] * 6) == 2 / 2**6
    assert statistics.signed_rank_p([-1, 2, 3, 4, 5, 0]) == 4 / 2**5  # the negative ranks sum to 0 or 1 in two ways
    assert (statistics.signed_rank_p([0, 0]), statistics.signed_rank_p([])) == (1, None)
    # Twenty equal differences, 15 of them positive: with the correction for ties, z is (15 - 5) / sqrt(20).
    assert statistics.signed_rank_p([1] * 15 + [-1] * 5) == pytest.approx(2 * stats.norm.sf(10 / 20**0.5))


@pytest.mark.parametrize("seed", range(4))
def test_the_signed_rank_test_with_ties_against_all_changes_of_sign(seed):
    differences = np.random.default_rng(seed).choice([-1, -1 / 3, 1 - 2 / 3, 1, 2], 8)
    ranks = stats.rankdata(np.abs(differences).round(6))
    sums = np.array(list(product((-1, 1), repeat=8))) @ ranks
    assert statistics.signed_rank_p(differences) == pytest.approx(
        np.mean(abs(sums) >= abs(np.sign(differences) @ ranks))
    )


def test_preference_intervals_and_the_sign_test_by_hand():
    assert statistics.preference_interval([1] * 10) == pytest.approx((0.025**0.1, 1))
    assert statistics.preference_interval([1] * 8 + [0] * 2) == pytest.approx((0.4439, 0.9748), abs=1e-4)
    assert statistics.sign_test_p([1] * 7 + [2 / 3, 0.5, 0, 1 / 3]) == pytest.approx(2 * (1 + 10 + 45) / 2**10)


def test_kappa_by_hand():
    pairs = [(1, 1)] * 20 + [(1, 2)] * 5 + [(2, 1)] * 10 + [(2, 2)] * 15
    assert statistics.weighted_kappa(pairs, 2) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    # The mean squared difference is 1/3. Over all nine pairings it is 41/9, where the unused score 3 keeps its place.
    assert statistics.weighted_kappa([(1, 1), (2, 2), (4, 5)], 5) == pytest.approx(1 - (1 / 3) / (41 / 9))
    assert statistics.weighted_kappa([(4, 4)] * 3, 5) is None


def test_scores_reach_the_table_under_their_arm_and_repeats_count_only_for_agreement(tmp_path):
    study = paper_study(6, 3, repeats=4)
    read(tmp_path, study, "one", lambda reading: 5 if reading.is_repeat else (1, 3, 3)[reading.arms[0]])
    read(tmp_path, study, "two", lambda r: None if r[:2] == (5, (2,)) else (2, 3, 4)[r.arms[0]])
    found, notes = tables(tmp_path, study)
    overall = {row["arm"]: (row["mean"], row["median"], row["readings"]) for row in found["Scores"][-3:]}
    assert overall == {"A": (1.5, 1.5, 12), "B": (3, 3, 12), "C": (pytest.approx(38 / 11), 3, 11)}
    tests = {(row["arm"], row["against"]): row for row in found["Wilcoxon"]}
    assert [tests["B", "A"][name] for name in ("higher", "difference", "p", "p_adjusted")] == [6, 1.5, 1 / 32, 3 / 32]
    assert [tests["C", "B"][name] for name in ("higher", "same", "p")] == [5, 1, 1 / 16]
    between, first, second = found["Agreement"]
    assert (between["readings"], between["same_answer"]) == (17, 6 / 17)
    assert (first["same_answer"], second["same_answer"]) == (0, 1)
    assert [(row["reader"], row["case"], row["missing"][0]) for row in found["Missing"]] == [("two", 6, "C")]
    assert "these 2 readers only" in notes


def test_a_preference_follows_the_arm_and_a_habit_of_one_side_shows_as_none(tmp_path):
    study = paper_study(8, 2, design="choice", repeats=4)
    read(tmp_path, study, "prefers B", lambda reading: 1 + reading.arms.index(1))
    read(tmp_path, study, "takes the left", lambda reading: 1)
    found, _ = tables(tmp_path, study)
    together, faithful, habit = found["Preference"]
    assert (faithful["arm"], faithful["rate"], faithful["p"]) == ("B", 1, 2 / 2**8)
    assert (habit["rate"], together["rate"], together["cases"]) == (0.5, 0.75, 8)
    assert [row["same_answer"] for row in found["Agreement"]] == [0.5, 1, 0]


def test_what_readers_type_stays_text_and_no_patient_is_named(arms, tmp_path, capsys):
    folder, study = new_study(arms, label=())
    reader = read(folder, study, "=1+1 <i>", lambda reading: 3)
    reader.answer(study, 0, "comment", '@x,"<script>alert(1)</script>\n[red]\x1b[2J')
    files = {flag: tmp_path / f"{flag}.out" for flag in ("report", "csv", "readings")}
    assert run(["reader-study", "results", str(folder), *(f"--{flag}={path}" for flag, path in files.items())]) == 0
    out, page = capsys.readouterr().out, files["report"].read_text("utf-8")
    assert "\x1b" not in out and "[red]" in out
    assert "&lt;script&gt;alert" in page and "<i>" not in page and "<script" not in page
    for words in ("one person&#39;s opinion", "no test can reach", "(question 2)", "3.00 / 3 (3)"):
        assert words in page
    for flag in ("csv", "readings"):
        rows = list(csv.DictReader(files[flag].open(newline="", encoding="utf-8")))
        assert {row["reader"] for row in rows} - {""} == {"'=1+1 <i>"}
        assert any(row["comment"].startswith("'@x,\"<script>") for row in rows)
    for path in files.values():
        assert not any(word in path.read_text("utf-8") for word in (*PATIENTS, tmp_path.name, "quarterdose"))
    assert run(["reader-study", "results", str(folder), "--csv", str(reader.path), "--overwrite"]) == 2
