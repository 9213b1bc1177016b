import numpy as np
import pytest
import torch
from scipy.special import softmax

import ldctkit
from ldctkit.methods.f2n.fitting import _ADAMW, _Adam
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.f2n.predictor import PublishedPredictor
from tests.support.command_line import CHECKOUT
from tests.support.noise import noisy_body, rms
from tests.support.tuning import body_series


def published(hu, **options):
    return ldctkit.denoise_array(hu, as_published=True, device="cpu", **{"steps": 3, **options})


@pytest.mark.parametrize(("stages", "thousands"), [(1, 1.8), (2, 3.6)])
def test_it_has_as_many_parameters_as_the_paper_says(stages, thousands):
    model = AttentionGuidedFilter(stages, True, (0.0, 1.0))
    assert round(sum(parameter.numel() for parameter in model.parameters()) / 1000, 1) == thousands


def test_the_predictor_is_equations_4_to_6_on_the_scaled_slice():
    torch.manual_seed(0)
    predictor = PublishedPredictor((-100.0, 300.0), attention=True).requires_grad_(False)
    hu = np.random.default_rng(0).uniform(-100, 300, (16, 24)).astype(np.float32)
    tokens = ((hu + 100) / 400).reshape(2, 8, 3, 8).swapaxes(1, 2).reshape(6, 64)
    for layer in predictor.attentions:
        query, key, value = np.split(tokens @ layer.weight.numpy().T + layer.bias.numpy(), 3, axis=1)
        tokens = softmax(query @ key.T / 8**0.5, axis=1) @ value
    tokens = (tokens - tokens.mean(axis=1, keepdims=True)) / np.sqrt(tokens.var(axis=1, keepdims=True) + 1e-5)
    sigmas = np.logaddexp(0, tokens @ predictor.head.weight.numpy().T + predictor.head.bias.numpy()) * [400 / 25, 1, 1]
    found = predictor(torch.from_numpy(hu / 25)[None], torch.tensor([25.0]), None)
    np.testing.assert_allclose(found[0], sigmas.T.reshape(3, 2, 3).repeat(8, axis=1).repeat(8, axis=2), rtol=1e-4)


def test_the_optimiser_is_torchs_adamw():
    ours, torchs = (torch.nn.Linear(3, 2) for _ in range(2))
    torchs.load_state_dict(ours.state_dict())
    adam, reference, inputs = _Adam(ours, *_ADAMW), torch.optim.AdamW(torchs.parameters(), 0.1), torch.eye(3)
    for _ in range(5):
        adam.step(ours(inputs).square().sum(), 0.1)
        reference.zero_grad()
        torchs(inputs).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.weight, torchs.weight)


def test_it_denoises_and_each_slice_stands_alone():
    clean, noisy, _ = noisy_body((64, 64), 2, sigma_hu=60, blur_px=0)
    together = published(noisy, slice_step_mm=1, steps=60, learning_rate=0.02)
    assert rms(together - clean) < 0.85 * rms(noisy - clean)
    assert np.abs(published(noisy, slice_step_mm=1)[1] - published(noisy[1])).max() < 0.1


@pytest.mark.parametrize("shape", [(16, 16), (37, 51)])
@pytest.mark.parametrize("options", [{}, {"stages": 1, "attention": False, "max_sigma_x_mm": 0.2}])
def test_any_matrix_and_variant_works(shape, options):
    noisy = np.random.default_rng(0).normal(40, 30, shape)
    assert published(noisy, **options).std() < 0.95 * noisy.std()


def test_the_output_says_so_and_a_recipe_is_refused(tmp_path):
    body_series(tmp_path / "in", 1, shape=(48, 48))
    ldctkit.denoise(tmp_path / "in", tmp_path / "out", as_published=True, steps=1)
    provenance = ldctkit.read_export(tmp_path / "out").series[0].provenance
    assert (provenance.label, provenance.settings["as_published"]) == ("denoised f2n, as published", True)
    with pytest.raises(ldctkit.UsageError, match="fits each slice anew"):
        ldctkit.denoise_array(
            np.zeros((16, 16)), as_published=True, recipe=CHECKOUT / "tests/weights/stored/recipe-v2.safetensors"
        )
