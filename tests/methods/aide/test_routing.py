import itertools

import numpy as np
import pytest

from ldctkit.core.progress import silent
from ldctkit.methods.aide.anatomy import describe_stack
from ldctkit.methods.aide.clustering import REGION_EXPERTS
from ldctkit.methods.aide.record import routing_record
from ldctkit.methods.aide.routing import BLEND_MM, Run, route, shares, smoothest_choices
from tests.methods.aide.stand_ins import LetterReader, lettered_stack


def routed(stack, agent=None, reader=None):
    return route(describe_stack(reader or LetterReader(), stack, silent), REGION_EXPERTS, agent)


@pytest.mark.parametrize(
    ("letters", "step_mm", "expected"),
    [
        ("a", 5, [("abdomen", np.inf)]),
        ("ppppapppaaacaaaacccc", 5, [("pelvis", 37.5), ("abdomen", 77.5), ("chest", np.inf)]),
        ("oaaaaaaac", 5, [("abdomen", np.inf)]),
        ("oooooaaaaa", 5, [("general", 22.5), ("abdomen", np.inf)]),
        ("pac", 60, [("pelvis", 30), ("abdomen", 90), ("chest", np.inf)]),
    ],
    ids=["one slice", "stray slices", "stray ends", "no expert fits", "far apart"],
)
def test_runs(letters, step_mm, expected):
    assert [(run.expert, run.end_mm) for run in routed(lettered_stack(letters, step_mm))] == expected


def test_smoothing_finds_the_best_of_all_paths():
    random = np.random.default_rng(0)
    paths = np.array(list(itertools.product(range(3), repeat=7)))
    for _ in range(30):
        scores = random.dirichlet([0.3] * 3, 7)
        worth = 12 * scores[range(7), paths].sum(axis=1) - 10 * np.count_nonzero(np.diff(paths), axis=1)
        assert smoothest_choices(scores, 12.0 * np.arange(7)) == paths[worth.argmax()].tolist()


def test_thin_slices_and_later_time_points_are_not_all_read():
    reader = LetterReader()
    runs = routed(lettered_stack("a" * 100 + "c" * 100, step_mm=0.5, time_points=3), reader=reader)
    assert len(reader.seen) < 25 and max(reader.seen) < 200
    assert runs[0].end_mm == pytest.approx(50, abs=3)


def test_an_agent_is_asked_once_a_run_and_obeyed():
    asked = []
    runs = routed(lettered_stack("a" * 30 + "c" * 30), lambda anatomy: asked.append(anatomy) or "pelvis")
    assert [round(anatomy["chest"], 2) for anatomy in asked] == [0.03, 0.91]
    assert [run.expert for run in runs] == ["pelvis", "pelvis"]


def test_shares_add_up_to_one_and_never_step():
    random = np.random.default_rng(0)
    positions_mm = np.arange(-50, 150, 0.5)
    for _ in range(50):
        ends_mm = [*np.sort(random.uniform(0, 100, random.integers(0, 6))), np.inf]
        runs = [Run(str(random.integers(3)), end_mm) for end_mm in ends_mm]
        weights = shares(runs, positions_mm)
        table = np.array(list(weights.values()))
        np.testing.assert_allclose(table.sum(axis=0), 1)
        assert table.min() >= 0 and np.abs(np.diff(table)).max() <= 0.5 / BLEND_MM + 1e-9
        assert weights[runs[0].expert][0] == weights[runs[-1].expert][-1] == 1


def test_the_record_says_who_took_which_slices_and_why():
    stack = lettered_stack("aaaaaccccccc", time_points=2)
    record = routing_record(routed(stack), stack.geometry, "best fit")
    assert record.text == (
        "best fit: abdomen took slices 1-5 (z 0 to 20 mm), seen as abdomen 91%, chest 3%; "
        "chest took slices 6-12 (z 25 to 55 mm), seen as chest 91%, abdomen 3%"
    )
    assert record.details["routing"]["runs"][1] == {
        "expert": "chest",
        "slices": [6, 12],
        "z_mm": [25, 55],
        "anatomy": {"chest": 0.91, "abdomen": 0.03, "pelvis": 0.03, "other": 0.03},
    }
