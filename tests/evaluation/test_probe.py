from dataclasses import dataclass

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from ldctkit import UsageError, evaluate
from ldctkit.core.progress import silent
from ldctkit.core.transform import Output
from ldctkit.evaluation.probe import run_probe
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.denoising import Denoise
from ldctkit.physics.lesions import lesion_profile
from tests.support.methods import TOY

WATER = np.random.default_rng(0).normal(0, 20, (6, 256, 256))


@dataclass(frozen=True)
class Blur:
    """Stands in for a whole `Denoise`, without the safeguards that would give a lesion back."""

    sigma_px: float
    spec = TOY

    def describe(self):
        return "blur"

    def prepare(self, stack, progress):
        return self

    def apply(self, chunk):
        return Output(gaussian_filter(chunk.hu, (0, self.sigma_px, self.sigma_px)))


def disc(lesion):
    return lesion_profile((32, 32), (16, 16), (lesion.diameter_mm / 1.4,) * 2)


def test_a_method_that_changes_nothing_keeps_all_and_d_prime_is_that_of_white_noise():
    lesions = run_probe(ArrayStack(WATER), Blur(0), silent).lesions
    assert len({lesion.diameter_mm for lesion in lesions}) >= 3 <= len({lesion.contrast_hu for lesion in lesions})
    for lesion in lesions:
        expected = abs(lesion.contrast_hu) * np.linalg.norm(disc(lesion) - disc(lesion).mean()) / 20
        assert lesion.kept.mean == pytest.approx(1, abs=1e-4)
        assert lesion.d_prime_after == pytest.approx(lesion.d_prime_before, rel=1e-3)
        assert lesion.d_prime_before == pytest.approx(expected, rel=0.1)


def test_a_blur_keeps_what_convolution_says_and_gains_no_detectability():
    for lesion in run_probe(ArrayStack(WATER), Blur(1.5), silent).lesions:
        profile = disc(lesion)
        assert lesion.kept.mean == pytest.approx(
            (gaussian_filter(profile, 1.5) * profile).sum() / (profile**2).sum(), 1e-3
        )
        assert lesion.d_prime_after < 1.03 * lesion.d_prime_before


def test_erased_lesions_draw_a_warning(scans, monkeypatch):
    monkeypatch.setattr(Denoise, "create", lambda *_, **__: Blur(1.5))
    result = evaluate(scans / "blur", input=scans / "low", metrics="noise", probe="toy")
    (finding,) = result.findings["toy"]
    assert finding.status == "warning"
    assert "2 mm" in finding.detail


def test_a_scan_without_soft_tissue_is_not_probed():
    assert run_probe(ArrayStack(WATER[:1] - 850), Blur(1), silent) is None


def test_a_probe_needs_the_input(scans):
    with pytest.raises(UsageError, match="`input`"):
        evaluate(scans / "blur", probe="f2n")
