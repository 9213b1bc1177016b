"""The probe and the phantom's figures, as `evaluate` runs and judges them."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import ldctkit
from ldctkit import UsageError, evaluate
from ldctkit.evaluation.outputs import as_json
from ldctkit.evaluation.probe import run_probe
from ldctkit.methods.denoising import Denoise
from ldctkit.physics.lesions import parse_tasks
from tests.support.command_line import CHECKOUT
from tests.support.methods import TOY
from tests.support.scans import ct_noise, save

pytestmark = pytest.mark.usefixtures("toy_installed")
QUICK = {"metrics": "noise", "lesion": ["2,150", (3, 80)], "device": "cpu"}


@pytest.fixture(scope="module")
def water(tmp_path_factory):
    """A scan, and what the toy method makes of it at a strength of 1.5, and when it changes next to nothing."""
    root = tmp_path_factory.mktemp("water")
    save(root / "low", ct_noise((2, 192, 192), 20), spacing_mm=(0.7, 0.7), slice_step_mm=5)
    for name, strength in (("strong", 1.5), ("weak", 0.01)):
        ldctkit.denoise(root / "low", root / name, method=TOY, device="cpu", strength=strength)
    return root


def lesions(evaluation, label):
    (found,) = (finding for finding in evaluation.findings[label] if finding.check == "lesions")
    return found


@pytest.mark.parametrize("probe", [True, "toy"])
def test_each_test_is_probed_with_the_settings_that_it_records(water, probe):
    result = evaluate(water / "strong", water / "weak", input=water / "low", probe=probe, **QUICK)
    stack = ldctkit.read_export(water / "low").series[0].stacks[0]
    truth = run_probe(stack, Denoise.create(TOY, device="cpu", strength=1.5), parse_tasks(QUICK["lesion"]))
    strong, weak = result.results[0].probes.values()
    assert [lesion.kept.mean for lesion in strong.lesions] == [lesion.kept.mean for lesion in truth.lesions]
    assert strong.lesions[0].kept.mean < 0.95 < 0.99 < weak.lesions[0].kept.mean
    assert list(result.findings) == ["toy, strength 1.5", "toy, strength 0.01"]
    assert lesions(result, "toy, strength 0.01").status == "pass"
    assert any("for lesions" in sentence.lower() for sentence in result.verdict)


def test_another_run_is_kept_apart_from_the_test(water):
    result = evaluate(water / "strong", input=water / "low", probe="toy", strength=0.01, **QUICK)
    assert (lesions(result, "toy").status, lesions(result, "toy (probe only)").status) == ("untested", "pass")
    assert "another `strength`" in lesions(result, "toy").detail
    assert "d_prime_gain" not in result.scores["toy"]
    assert [probe["label"] for probe in as_json(result)["probes"]] == ["toy (probe only)"]


def test_settings_that_cannot_be_repeated_are_said_so(water, monkeypatch):
    assert (
        "holds no record" in lesions(evaluate(water / "low", input=water / "low", probe=True, **QUICK), "test").detail
    )
    monkeypatch.setattr("ldctkit.evaluation.measures.lesions.__version__", "9.0")
    result = evaluate(water / "strong", input=water / "low", probe=True, **QUICK)
    assert "whose pixels differ" in lesions(result, "toy").detail
    assert not result.results[0].probes


def test_ones_own_weights_must_be_given_again_and_their_path_is_not_passed_on(water, tmp_path):
    own = CHECKOUT / "tests/weights/stored/dncnn-gat-v1.safetensors"
    ldctkit.denoise(water / "low", tmp_path / "out", weights=own, device="cpu")
    other = own.with_name("du-bm3d-v1.safetensors")
    for weights, is_repeated in ((None, False), (other, False), (own, True)):
        found = lesions(
            evaluate(tmp_path / "out", input=water / "low", probe=True, weights=weights, **QUICK), "dncnn-gat"
        )
        assert (found.status != "untested") == is_repeated
        assert ".safetensors" not in found.detail


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"probe": True, "strength": 0.5}, "name the method"),
        ({"lesion": "liver"}, "add one of them"),
        ({"probe": True}, "`input`"),
    ],
)
def test_a_probe_that_makes_no_sense_is_refused(water, options, named):
    with pytest.raises(UsageError, match=named):
        evaluate(water / "weak", **options)


def test_a_phantom_needs_no_coordinates_and_a_blur_draws_a_warning(tmp_path):
    rows, columns = np.indices((256, 256))
    clean = np.repeat([np.where(np.hypot(rows - 128, columns - 128) < 120, 0.0, -1000)], 6, axis=0)
    clean[:3] += 400 * np.clip(18.5 - np.hypot(rows - 100, columns - 160), 0, 1)
    low = gaussian_filter(clean, (0, 0.8, 0.8)) + ct_noise(clean.shape, 8)
    tests = gaussian_filter(low, (0, 1, 1)), low
    result = evaluate(
        *tests, label=["blur", "same"], input=low, metrics="noise", phantom=True, report=tmp_path / "r.html"
    )
    (insert,) = as_json(result)["series"][0]["inserts"]
    assert [insert["x"], insert["y"], insert["contrast_hu"]] == pytest.approx([160, 100, 400], abs=1.5)
    assert insert["ttf50"] == pytest.approx(0.1874 / (0.7 * np.sqrt(0.8**2 + 1 + 1 / 12)), rel=0.05)
    statuses = {label: {finding.check: finding.status for finding in own} for label, own in result.findings.items()}
    assert (statuses["blur"]["ttf"], statuses["same"]["ttf"], statuses["blur"]["insert_hu"]) == (
        "warning",
        "pass",
        "pass",
    )
    assert result.slice_records()[0]["insert_1_hu"] == pytest.approx(400, abs=1.5)
    assert "noise spectrum in two dimensions" in (tmp_path / "r.html").read_text("utf-8")
