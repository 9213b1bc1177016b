import numpy as np
import pytest

from ldctkit import evaluate
from tests.support.scans import ct_noise, save

TIMES_S = np.arange(12) * 2.0
CURVE_HU = 40 + np.interp(TIMES_S, [4, 10, 22], [0, 120, 0])  # a triangle
ROWS, COLUMNS = np.indices((48, 96))
REGIONS = ["24,24,6", (72, 24, 6)]


def scan(left_hu, right_hu=CURVE_HU, noise_hu=0):
    hu = np.where(COLUMNS < 48, left_hu[:, None, None, None], right_hu[:, None, None, None])
    return hu + ct_noise(hu.shape, noise_hu)


def test_each_region_gets_its_parameters_against_seconds(tmp_path):
    save(tmp_path, scan(CURVE_HU, 2 * CURVE_HU), times_s=TIMES_S + 30)
    result = evaluate(tmp_path, metrics="tac", tac=REGIONS)
    expected = {"baseline_hu": 40, "peak_hu": 160, "time_to_peak": 10, "area": 120 * 18 / 2, "max_slope": 20}
    scores = {key: summary.mean for key, summary in result.scores["test"].items()}
    assert {name: scores[f"tac_{name}"] for name in expected} == pytest.approx(expected)
    assert (scores["tac_area_2"], scores["tac_time_to_peak_2"]) == pytest.approx((2 * expected["area"], 10))
    assert (result.figures["tac_area"].unit, result.figures["tac_max_slope"].unit) == ("HU s", "HU/s")


@pytest.mark.parametrize(
    ("changed_hu", "named"),
    [
        (40 + (CURVE_HU - 40) * 2 / 3, "the area went from"),
        (40 + (CURVE_HU - 40) * 0.85, "the rise to the peak went from"),
        (CURVE_HU + 10, "the baseline moved by"),
        (np.roll(CURVE_HU, 2), "the time to peak went from 10 to 14 s"),
    ],
)
def test_a_changed_curve_draws_a_warning_and_less_noise_does_not(tmp_path, changed_hu, named):
    save(tmp_path / "low", scan(CURVE_HU, noise_hu=20), times_s=TIMES_S)
    save(tmp_path / "test", scan(changed_hu, noise_hu=6), times_s=TIMES_S)
    result = evaluate(tmp_path / "test", input=tmp_path / "low", metrics="tac", tac=REGIONS)
    changed, kept = (finding for finding in result.findings["test"] if finding.check == "tac")
    assert (changed.status, changed.headline, kept.status) == ("warning", "Time curve 1 is changed", "pass")
    assert named in changed.detail
