"""Device placement with meta tensors, which need no GPU, and agreement with the CPU where there is one."""

import copy

import numpy as np
import pytest
import torch

import ldctkit
from ldctkit.core.progress import silent
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods import devices, dncnn_gat, du_bm3d
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.aide.options import ARCHITECTURE
from ldctkit.methods.dncnn_gat.network import DnCnnGat
from ldctkit.methods.du_bm3d.network import DuBm3d
from ldctkit.methods.f2n import Options
from ldctkit.methods.f2n.fitting import Fit
from ldctkit.methods.learned.network import Context
from ldctkit.methods.objective import weighted_error
from ldctkit.methods.protocol import Runtime
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import StackNoise
from tests.support.noise import noisy_body, padded_body, rms

LEARNED = ["dncnn-gat", "du-bm3d", "aide"]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def fitted_f2n(noisy, device, **options):
    stack, grid = ArrayStack(noisy), PixelGrid(noisy.shape[1:], (0.7, 0.7))
    fit = Fit(Options(**options), stack.sample(2), StackNoise.measure(stack), grid, Runtime(device, 0))
    fit.run(silent)
    return fit.model


@pytest.mark.parametrize(("found", "chosen"), [(["cuda:0", "cuda:1", "cpu"], "cuda:0"), (["mps", "cpu"], "mps")])
def test_auto_takes_the_best_device_and_a_missing_one_is_refused(found, chosen, monkeypatch):
    monkeypatch.setattr(devices, "available_devices", lambda: found)
    assert devices.resolve_device("auto") == chosen
    with pytest.raises(ldctkit.UsageError, match="cuda:7 is not available"):
        devices.resolve_device("cuda:7")


def test_f2n_fits_wholly_on_its_device():
    model = fitted_f2n(noisy_body((64, 64))[1], "meta", steps=1)
    assert {parameter.device.type for parameter in model.parameters()} == {"meta"}


@pytest.mark.parametrize(
    ("build", "sizes"), [(DnCnnGat, dncnn_gat.ARCHITECTURE), (DuBm3d, du_bm3d.ARCHITECTURE), (RedCnn, ARCHITECTURE)]
)
def test_a_network_trains_wholly_on_its_device(build, sizes):
    network, hu = build(**sizes).to("meta"), torch.empty(2, 1, 33, 40, device="meta")
    noise = Context.of([[20, 0.3, 0.7, 0.5]] * 2, hu, hu.new_empty(2, 2, 4, 5), hu.repeat(1, 2, 1, 1))
    weighted_error(hu, network(hu, noise), hu, hu, noise.sigma_hu).backward()
    assert {parameter.grad.device.type for parameter in network.parameters()} == {"meta"}


@pytest.mark.parametrize("method", LEARNED)
def test_bfloat16_is_close_to_float32_and_unbiased(method):
    if not devices.cpu_has_bfloat16():
        pytest.skip("this CPU does not compute in bfloat16")
    noisy = noisy_body()[1]
    fast, exact = (ldctkit.denoise_array(noisy, method=method, device="cpu", precision=p) for p in ("auto", "float32"))
    assert 0 < rms(fast - exact) < 0.5
    assert abs((fast - exact).mean()) < 0.01


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize("method", LEARNED)
def test_a_network_on_cuda_is_within_1_hu_of_the_cpu_and_repeats(method):
    noisy = padded_body((512, 512), 18)
    cpu, cuda, again = (
        ldctkit.denoise_array(noisy, slice_step_mm=1, method=method, device=device, precision="float32")
        for device in ("cpu", "cuda", "cuda")
    )
    assert np.abs(cpu - cuda).max() < 1
    assert np.array_equal(cuda, again)


@pytest.mark.cuda
@needs_cuda
def test_f2n_fitted_on_cuda_is_within_1_hu_of_the_same_model_on_the_cpu():
    noisy = noisy_body((512, 512))[1]
    model, images, levels = fitted_f2n(noisy, "cuda"), torch.from_numpy(noisy / 30), torch.full((2, 1, 1), 30.0)
    local = torch.ones_like(images)
    on_cpu = copy.deepcopy(model).cpu()(images, levels, local)[0]
    assert (model(images.cuda(), levels.cuda(), local.cuda())[0].cpu() - on_cpu).abs().max() * 30 < 1
    assert np.array_equal(*(ldctkit.denoise_array(noisy, device="cuda") for _ in range(2)))
