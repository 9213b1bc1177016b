from dataclasses import replace

import numpy as np
import pytest

from ldctkit import UsageError, evaluate
from ldctkit.evaluation.probe import run_probe
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.denoising import Denoise
from ldctkit.metrics.detectability import MAX_GAIN_BY_BLUR, READINGS, Reading
from ldctkit.physics.lesions import PRESETS, Task
from tests.support.observers import SPACING_MM, THICKNESS_MM, Blur, Shrink, expected_d_prime, sphere, water

LIVER, STONE = PRESETS["liver"], PRESETS["stone"]


def probe(hu, method, *tasks, step_mm=THICKNESS_MM):
    return run_probe(ArrayStack(hu, SPACING_MM, step_mm), method, tasks)


@pytest.mark.parametrize("texture", ["white", "ramp"])
def test_every_reading_agrees_with_its_closed_form_and_a_method_that_changes_nothing_keeps_all(texture):
    for lesion in probe(water((24, 256, 256), texture), Blur(0), LIVER, STONE).lesions:
        assert lesion.kept.mean == pytest.approx(1, abs=1e-3)
        assert lesion.gain.ci95 == pytest.approx((1, 1), abs=1e-4)
        for reading in READINGS:
            expected = expected_d_prime(lesion.task, reading, texture)
            assert lesion.before[reading].value == pytest.approx(expected, rel=0.04), (lesion.task, reading)


def test_in_white_noise_the_channels_come_close_to_the_ideal_observer():
    (lesion,) = probe(water((9, 256, 256), "white"), Blur(0), LIVER).lesions
    ideal = np.linalg.norm(sphere(LIVER)) / 20
    assert 0.82 * ideal < lesion.before[Reading("cho", True)].value < ideal


def test_a_blur_keeps_what_convolution_says_and_gains_no_detectability():
    lesions = probe(water((6, 192, 192)), Blur(1.5)).lesions
    assert len({lesion.diameter_mm for lesion in lesions}) == 4
    for lesion in lesions:
        middle = sphere(lesion.task)[2:3]
        expected = (Blur(1.5).filtered(middle) * middle).sum() / (middle**2).sum()
        assert lesion.kept.mean == pytest.approx(expected, rel=0.02)
        assert lesion.gain.value < MAX_GAIN_BY_BLUR


def test_a_blur_along_z_helps_one_slice_and_not_a_reader_of_the_neighbours():
    (lesion,) = probe(water((14, 192, 192)), Blur(0, along_z=True), LIVER, step_mm=1).lesions
    assert lesion.after[Reading("cho", False)].value > 1.3 * lesion.before[Reading("cho", False)].value
    assert lesion.reading.neighbours
    assert lesion.gain.value < 1.03


def test_a_method_that_erases_faint_lesions_here_and_there_is_worse():
    (lesion,) = probe(water((12, 192, 192)), Shrink(), Task.of(3, 80)).lesions
    assert lesion.is_worse
    assert lesion.d_prime_after < 0.8 * lesion.d_prime_before


def test_lone_slices_are_used_where_the_adjacent_ones_have_no_tissue():
    hu = water((5, 192, 192))
    hu[:3] -= 1000
    stack = ArrayStack(hu, SPACING_MM, THICKNESS_MM)
    slices = [replace(info, position_mm=z) for info, z in zip(stack.geometry.slices, (0, 3, 6, 30, 60), strict=True)]
    stack.geometry = replace(stack.geometry, slices=tuple(slices))
    assert len(run_probe(stack, Blur(1), [LIVER]).lesions) == 1


def test_a_task_without_its_tissue_is_untested_and_a_lone_slice_has_no_neighbours():
    found = probe(water((1, 192, 192)), Blur(1), LIVER, PRESETS["lung-nodule"])
    assert found.untested == (PRESETS["lung-nodule"],)
    assert [reading.neighbours for reading in found.lesions[0].before] == [False, False]
    assert probe(water((1, 192, 192)) - 850, Blur(1)) is None


def test_erased_lesions_draw_a_warning(scans, monkeypatch):
    monkeypatch.setattr(Denoise, "create", lambda *_, **__: Blur(1.5))
    result = evaluate(scans / "blur", input=scans / "low", metrics="noise", probe="toy")
    (finding,) = result.findings["toy (probe only)"]
    assert finding.status == "warning"
    assert "2 mm" in finding.detail


def test_a_probe_needs_the_input(scans):
    with pytest.raises(UsageError, match="`input`"):
        evaluate(scans / "blur", probe="f2n")
