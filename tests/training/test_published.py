from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

import ldctkit
from ldctkit.core.progress import silent
from ldctkit.methods import aide, dncnn_gat, du_bm3d
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.aide.options import PUBLISHED
from ldctkit.methods.dncnn_gat.network import DnCnnGat
from ldctkit.methods.du_bm3d.network import DuBm3d
from ldctkit.methods.learned.network import Context
from ldctkit.methods.objective import ANY_ANATOMY
from ldctkit.training.checkpoint import Stage
from ldctkit.training.crops import CropSampler
from ldctkit.training.dataset import load_dataset
from ldctkit.training.loop import Schedule
from ldctkit.training.optimiser import Optimiser
from ldctkit.training.pairs import Lesson
from ldctkit.training.request import TrainingRequest
from ldctkit.training.run import train
from ldctkit.training.scoring import loss_of
from ldctkit.weights.model_file import SHIPPED, Validation
from tests.support.noise import textured_noise

TINY = {
    "dncnn-gat": {"width": 8, "depth": 4},
    "du-bm3d": {"width": 4, "window": 7, "group": 2, "stride": 16},
    "aide": {"width": 4},
}


@pytest.fixture
def tiny(tmp_path, write_scan):
    settings = {"as_published": True, "steps": 4, "batch": 4, "crop": 32, "device": "cpu"}
    out, options = tmp_path / "model.safetensors", TINY["dncnn-gat"]
    return TrainingRequest(write_scan(tmp_path / "full"), "dncnn-gat", out, method_options=options, **settings)


def context_of(hu, sigma_hu=60.0, poisson_share=0.8):
    return Context.of([[sigma_hu, 0, 1, poisson_share]] * len(hu), hu, hu, hu)


@pytest.mark.parametrize("method", TINY)
def test_weights_say_that_they_are_as_published_and_run_with_or_without_the_safeguards(method, tiny):
    model = train(replace(tiny, method=method, method_options=TINY[method]))
    assert model.card.training.startswith("as published; batch set to 4; crop set to 32;")
    assert "from scratch" in model.card.training and model.architecture["inputs"] == "published"
    for shape in ((16, 17), (50, 45)):
        noisy = 40 + textured_noise((2, *shape), 30, 0)
        for as_published in (True, False):
            result = ldctkit.denoise_array(noisy, weights=tiny.out, as_published=as_published, device="cpu")
            assert np.abs(result - noisy).max() < 200
    with pytest.raises(ldctkit.UsageError, match="were trained as published"):
        train(
            replace(
                tiny,
                method=method,
                method_options={},
                weights=tiny.out,
                out=tiny.out.with_name("next"),
                as_published=False,
            )
        )


def test_the_papers_training_learns_and_can_be_resumed(tiny):
    def interrupt(status):
        if status.steps == 20:
            raise KeyboardInterrupt

    request = replace(tiny, steps=60, learning_rate=0.003)
    with pytest.raises(KeyboardInterrupt):
        train(request, watch=interrupt)
    with pytest.raises(ldctkit.UsageError, match="other options"):
        train(replace(request, resume=True, learning_rate=None))
    train(replace(request, resume=True))
    noisy = 40 + textured_noise((64, 64), 50, 0)
    assert ldctkit.denoise_array(noisy, weights=tiny.out, as_published=True).std() < 49


def test_dncnn_gat_at_its_full_width_does_not_diverge_at_the_papers_rate(tiny):
    scores = train(replace(tiny, method_options={"depth": 4}, steps=25)).card.validation["general"]
    assert scores.psnr_db > scores.input_psnr_db


def test_our_own_weights_cannot_pass_for_the_papers(tiny):
    ours = SHIPPED / "dncnn-gat.safetensors"
    for weights, words in ((None, "no such weights are shipped"), (ours, "not trained so")):
        with pytest.raises(ldctkit.UsageError, match=words):
            ldctkit.denoise_array(np.zeros((16, 16)), method="dncnn-gat", weights=weights, as_published=True)
    with pytest.raises(ldctkit.UsageError, match="not trained as published"):
        train(replace(tiny, weights=ours))


def test_dncnn_gat_learns_from_poisson_gaussian_noise_by_its_error_after_the_transform(tiny):
    slices = load_dataset(tiny, silent, dncnn_gat.SPEC.published_training.simulations).slices
    for item, dose in zip(slices, (0.25, 0.5, 0.5), strict=False):
        full, low = (stack.read([item.index]).hu for stack in (item.stack, item.low_dose))
        expected_hu = np.sqrt((full + 1024).clip(0) * dose + 2**2) / dose
        assert ((low - full) / expected_hu).std() == pytest.approx(1, abs=0.03)
    batch = CropSampler(slices, Lesson(32, ANY_ANATOMY, False, True), "cpu", np.random.default_rng(0)).batch(4)
    assert not batch.lesions.any()
    sigma_hu, share = batch.context.sigma_hu.double(), batch.context.poisson_share.double().clamp(min=1e-6)
    gain = sigma_hu**2 * share / 1024
    noisy, target = (2 / gain * (gain * hu + sigma_hu**2).sqrt() for hu in (batch.noisy, batch.target))
    network = DnCnnGat(**dncnn_gat.PUBLISHED | TINY["dncnn-gat"])
    torch.nn.init.zeros_(network.last.bias)
    assert loss_of(network, batch).item() == pytest.approx(functional.mse_loss(noisy, target).item(), rel=1e-3)


def test_the_published_red_cnn_is_chens_with_its_transposed_convolutions():
    torch.manual_seed(0)
    network = RedCnn(**PUBLISHED | {"width": 6}).requires_grad_(False)
    torch.nn.init.normal_(network.last.weight, std=0.05)
    hu = torch.rand(1, 1, 30, 33) * 4400 - 1100
    outputs = [(hu.clamp(-1000, 3000) + 1000) / 4000]
    for layer in network.encoder:
        outputs.append(functional.conv2d(outputs[-1], layer.weight, layer.bias).relu())
    image = outputs[-1]
    for layer, shortcut in zip(
        [*network.decoder, network.last], (outputs[4], 0, outputs[2], 0, outputs[0]), strict=True
    ):
        image = (
            functional.conv_transpose2d(image, layer.weight.transpose(0, 1).flip(2, 3), layer.bias) + shortcut
        ).relu()
    torch.testing.assert_close(hu - network(hu, context_of(hu)), image * 4000 - 1000, atol=0.01, rtol=0)
    assert round(sum(part.numel() for part in RedCnn(**PUBLISHED).parameters()), -4) == 1_850_000


def test_du_bm3d_groups_no_patch_beyond_its_threshold_and_counts_none_twice():
    torch.manual_seed(0)
    hu = torch.from_numpy(textured_noise((1, 1, 40, 40), 50, 0))  # any two patches differ by about 70 HU
    sizes = du_bm3d.PUBLISHED | {"width": 4, "window": 7, "group": 4, "stride": 8}
    for threshold_hu, distinct in ((55, 1), (90, 4)):
        network = DuBm3d(**sizes | {"threshold_hu": threshold_hu}).requires_grad_(False)
        assert {len(group.unique()) for group in torch.cat(network._groups(hu, context_of(hu)))} == {distinct}
    network.threshold_hu = 55
    network.filter.last.bias.copy_(torch.tensor([0.01, 1, 1, 1]))
    assert network(hu, context_of(hu)).numpy() == pytest.approx(0.01 * 4071, rel=1e-4)


@pytest.mark.parametrize(
    ("spec", "kind", "keywords"),
    [
        (dncnn_gat.SPEC, torch.optim.SGD, {"lr": 1e-3, "momentum": 0.8}),
        (du_bm3d.SPEC, torch.optim.Adam, {"lr": 1e-3}),
        (aide.SPEC, torch.optim.Adam, {"lr": 1e-5}),
    ],
)
def test_steps_are_those_of_the_papers_optimiser(spec, kind, keywords):
    ours, plain = (torch.nn.Sequential(*(torch.nn.Conv2d(2, 2, 3) for _ in range(3))) for _ in range(2))
    plain.load_state_dict(ours.state_dict())
    optimiser, reference = Optimiser(ours, "cpu", spec.published_training), kind(plain.parameters(), **keywords)
    images = 30 * torch.rand(1, 2, 8, 8)
    for _ in range(3):
        optimiser.step(lambda: ours(images).square().mean(), Schedule(spec.published_training).rate(Stage(), 0.9))
        reference.zero_grad()
        plain(images).square().mean().backward()
        reference.step()
    assert torch.equal(ours[1].weight, plain[1].weight)


def test_aide_halves_its_rate_and_dncnn_gat_stops_after_so_many_epochs_without_progress():
    def stage(*losses):
        return Stage(history=[(0, None, Validation(0, 0, 1, loss)) for loss in losses])

    halving, stopping = Schedule(aide.SPEC.published_training), Schedule(dncnn_gat.SPEC.published_training)
    assert [halving.rate(stage(3, 2, *[2] * epochs), 0) for epochs in (4, 5, 10)] == [1e-5, 5e-6, 2.5e-6]
    assert halving.rate(stage(3, *[3] * 5, 1), 0) == 5e-6
    assert [stopping.is_stalled(stage(3, 2, *[2] * epochs)) for epochs in (7, 8)] == [False, True]
