import numpy as np
import pytest
from skimage.restoration import denoise_tv_chambolle

import ldctkit
from ldctkit.methods import baselines
from ldctkit.plugin import check_method
from tests.support.noise import noisy_body, textured_noise

SPECS = pytest.mark.parametrize("spec", [baselines.GAUSSIAN, baselines.NLM, baselines.TV], ids=lambda spec: spec.name)


@SPECS
def test_a_baseline_keeps_the_contract(spec):
    check_method(spec, device="cpu")


@SPECS
def test_it_leaves_the_same_share_of_weak_and_strong_noise(spec):
    noise = textured_noise((96, 96), 1, 0.6)
    weak, strong = (ldctkit.denoise_array(40 + hu * noise, method=spec, as_published=True).std() / hu for hu in (8, 60))
    assert weak == pytest.approx(strong, abs=0.03) and strong < 0.6


@pytest.mark.parametrize("blur_px", [0.4, 0.8])
def test_the_gaussian_follows_the_texture_of_the_noise(blur_px):
    noise = textured_noise((192, 192), 30, blur_px)
    assert ldctkit.denoise_array(40 + noise, method=baselines.GAUSSIAN, as_published=True).std() == pytest.approx(
        11, abs=4
    )


def test_as_published_is_the_bare_filter_and_the_default_has_the_safeguards(monkeypatch):
    noisy, weights = noisy_body((96, 96), 3)[1], []
    noisy[:, 40:44, 40:44] += 4000

    def noting(hu, weight):
        weights.append(weight)
        return denoise_tv_chambolle(hu, weight=weight)

    monkeypatch.setattr("skimage.restoration.denoise_tv_chambolle", noting)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    bare = ldctkit.denoise_array(noisy, slice_step_mm=1, method=baselines.TV, as_published=True)
    np.testing.assert_allclose(bare[0], denoise_tv_chambolle(noisy[0], weight=weights[0]), atol=0.01)
    safe = ldctkit.denoise_array(noisy, slice_step_mm=1, method=baselines.TV)
    assert (safe == noisy)[noisy > 3000].all() and not (bare == noisy)[noisy > 3000].any()


def test_a_target_noise_is_no_part_of_a_paper():
    with pytest.raises(ldctkit.UsageError, match="`target_noise_hu` is no part"):
        ldctkit.denoise_array(np.zeros((16, 16)), as_published=True, target_noise_hu=10)
