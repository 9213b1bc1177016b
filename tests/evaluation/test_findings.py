import pytest

from ldctkit import evaluate
from ldctkit.evaluation.measures.noise import NO_DOSE_CLAIM


@pytest.fixture(scope="module")
def without_reference(scans):
    names = ["ideal", "blur", "shift"]
    return evaluate(*(scans / name for name in names), labels=names, input=scans / "low")


def warnings_on(label, evaluation):
    return {finding.check for finding in evaluation.findings[label] if finding.status == "warning"}


def test_removing_only_noise_draws_no_warning(without_reference):
    scores = without_reference.scores["ideal"]
    assert not warnings_on("ideal", without_reference)
    assert scores["noise_hu"].mean == pytest.approx(7.5, rel=0.12)
    assert abs(scores["nps_peak_shift_percent"].mean) < 10


def test_a_blur_is_exposed_although_it_lowers_noise(without_reference):
    scores = without_reference.scores["blur"]
    assert "anatomy" in warnings_on("blur", without_reference)
    assert scores["noise_hu"].mean < 15
    assert scores["nps_peak_shift_percent"].mean < -30
    assert NO_DOSE_CLAIM in without_reference.notes


def test_a_shift_of_5_hu_is_exposed(without_reference):
    assert warnings_on("shift", without_reference) == {"bias"}
    for tissue in ("lung", "fat", "soft_tissue"):
        assert without_reference.scores["shift"][f"bias_{tissue}_hu"].mean == pytest.approx(5, abs=0.01)
