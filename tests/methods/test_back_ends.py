"""What can be known of CUDA and MPS without them: torch's own list of kernels, and stand-ins for the cards."""

import logging
from functools import cache
from importlib.resources import files

import numpy as np
import pytest
import torch
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import ldctkit
from ldctkit.methods import devices, pipeline
from ldctkit.methods.du_bm3d.matching import match_blocks
from ldctkit.methods.f2n import bilateral, fitted, model
from tests.support.noise import padded_body

# Torch puts each back end's own operator in the place of these.
CHOSEN_BY_DEVICE = {"convolution", "convolution_backward", "native_batch_norm", "lift_fresh", "detach"}
ON_THE_HOST = {"kaiser_window"}


@cache
def declared_operators():
    text = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text()
    return {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}


def has_kernel(name, back_end):
    entry = declared_operators().get(name)
    if entry is None:  # generated from another, as the variants with `out` are
        return True
    keys = {key.strip() for names in entry.get("dispatch", {}) for key in names.split(",")}
    if back_end in keys or any(key.startswith("Composite") for key in keys):
        return True
    if delegate := entry.get("structured_delegate"):
        return has_kernel(delegate, back_end)
    return (not keys and not entry.get("structured")) or (back_end == "CUDA" and "ufunc_inner_loop" in entry)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.types = set(), set()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        self.names.add(operator.__name__.removesuffix(".default"))
        self.types |= {(operator.__name__, leaf.dtype) for leaf in tree_leaves(result) if torch.is_tensor(leaf)}
        return result


def test_the_list_knows_what_mps_lacks():
    assert has_kernel("take", "CUDA") and has_kernel("index_select", "MPS") and not has_kernel("_cslt_compress", "MPS")


@pytest.mark.parametrize("method", ["f2n", "dncnn-gat", "du-bm3d", "aide"])
def test_every_operator_has_a_kernel_on_every_back_end(method, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the recorder sees its own thread alone
    monkeypatch.setattr(pipeline, "takes_batches", lambda device: True)
    for module in (model, fitted):
        monkeypatch.setattr(module, "bilateral", bilateral.plain_bilateral)
    options = (
        {"steps": 1}
        if method == "f2n"
        else {"precision": "float32"} | ({"expert": "chest"} if method == "aide" else {})
    )
    with Recorder() as recorder:
        ldctkit.denoise_array(padded_body((48, 50), 2), slice_step_mm=1, method=method, device="cpu", **options)
    names = {name for name in recorder.names if name.partition(".")[0] not in CHOSEN_BY_DEVICE | ON_THE_HOST}
    assert len(names) > 40
    assert not [(name, back_end) for name in names for back_end in ("CUDA", "MPS") if not has_kernel(name, back_end)]
    assert {name for name, kind in recorder.types if kind == torch.float64} <= {"lift_fresh.default"}, (
        "MPS has no float64"
    )


def test_equal_patches_are_taken_in_an_order_that_no_device_can_change():
    (starts,) = match_blocks(torch.zeros(1, 32, 32), 8, 5, 5, 12, at_once=99)
    assert (starts[4] - starts[4, 0]).tolist() == [0, -1, 1, -2, 2]


@pytest.fixture
def cards(monkeypatch):
    def install(*capabilities, built_for=("sm_75", "sm_80", "sm_100", "compute_120")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capabilities))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "Tesla V100")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built_for))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        devices._warn_once.cache_clear()

    return install


@pytest.mark.parametrize(("capability", "runs"), [((7, 0), False), ((8, 6), True), ((9, 0), False), ((13, 0), True)])
def test_a_card_counts_only_if_torch_has_kernels_for_it(cards, capability, runs):
    cards((6, 1), capability)
    assert devices.resolve_device("auto") == ("cuda:1" if runs else "cpu")


def test_falling_back_says_why_and_asking_for_the_card_is_refused(cards, caplog):
    cards((7, 0))
    with caplog.at_level(logging.WARNING):
        assert devices.resolve_device("auto") == devices.resolve_device("auto") == "cpu"
    assert caplog.text.count("no kernels for the Tesla V100") == 1
    with pytest.raises(ldctkit.UsageError, match="no kernels for the Tesla V100"):
        devices.resolve_device("cuda")


def test_a_cpu_build_beside_an_nvidia_driver_says_how_to_get_the_other(cards, monkeypatch):
    cards()
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    assert "build for the CPU; https://pytorch.org" in devices.why_no_gpu()


def test_float32_on_cuda_is_float32_and_repeats(monkeypatch):
    for name, value in (("allow_tf32", True), ("deterministic", False)):
        monkeypatch.setattr(torch.backends.cudnn, name, value)
    devices.make_exact("cuda:0")
    assert torch.backends.cudnn.deterministic and not torch.backends.cudnn.allow_tf32


def test_running_out_of_memory_while_loading_is_one_line(monkeypatch):
    def load(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB")

    monkeypatch.setattr("ldctkit.methods.dncnn_gat.method.load", load)
    with pytest.raises(ldctkit.LdctkitError, match="no memory free for the model"):
        ldctkit.denoise_array(np.zeros((16, 16)), method="dncnn-gat", seed=77)
