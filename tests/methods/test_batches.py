"""A GPU's way through the pipeline, run on tensors of the CPU and on tensors that have no data."""

import threading
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ldctkit.core.progress import silent
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods import batches, denoising, pipeline
from ldctkit.methods.aide.method import Aide
from ldctkit.methods.aide.routing import Run
from ldctkit.methods.along_z import ZAverage
from ldctkit.methods.denoising import Denoise
from tests.support.noise import padded_body, rms, textured_noise

METHODS = {
    "f2n": {"steps": 2},
    "dncnn-gat": {"precision": "float32"},
    "du-bm3d": {"precision": "float32"},
    "aide": {"precision": "float32", "expert": "chest"},
}


def both_ways(stack, method, monkeypatch, indices=None, **options):
    denoised = TransformedStack.of(stack, Denoise.create(method, device="cpu", **METHODS[method], **options))
    slice_by_slice = denoised.read(indices).hu
    monkeypatch.setattr(pipeline, "takes_batches", lambda device: True)
    monkeypatch.setattr(pipeline.Pipeline, "_slice_by_slice", None)
    assert rms(slice_by_slice - stack.read(indices).hu) > 3
    return slice_by_slice, denoised.read(indices).hu


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_gives_what_its_slices_give_alone(method, monkeypatch):
    hu = padded_body((90, 101), 10)
    hu[4:, :20] = -1000 + textured_noise((6, 20, 101), 20)  # another box
    hu[5, 40:43, 50:53], hu[6, 50:52, 40:42] = 3500, 600  # metal, and a stone
    alone, together = both_ways(ArrayStack(hu, slice_step_mm=1), method, monkeypatch, strength=0.9)
    assert rms(together - alone) < 0.01 and np.abs(together - alone).max() < 0.3


@pytest.mark.parametrize("method", ["f2n", "dncnn-gat"])
def test_slices_without_noise_or_without_a_body_may_share_a_batch(method, monkeypatch):
    hu = padded_body((64, 64), 6)
    hu[1], hu[2], hu[3] = 40, -2048, -1000 + textured_noise((64, 64), 10)
    alone, together = both_ways(ArrayStack(hu, (5.0, 5.0)), method, monkeypatch, neighbours=False)
    assert np.abs(together - alone).max() < 0.1 and together[1] == pytest.approx(40, abs=0.001)


def test_gaps_a_tilt_and_a_choice_of_slices(monkeypatch):
    stack = ArrayStack(padded_body((64, 72), 14), slice_step_mm=1)
    positions_mm = [*range(9), 12, 13, 13.8, 14.9, 16]
    slices = [
        replace(info, position_mm=z_mm, origin_mm=(0.0, 0.5 * z_mm, z_mm))
        for info, z_mm in zip(stack.geometry.slices, positions_mm, strict=True)
    ]
    stack.geometry = replace(stack.geometry, slices=tuple(slices))
    assert stack.geometry.offset_px(0, 2) == (1, 0)
    alone, together = both_ways(stack, "du-bm3d", monkeypatch, [13, 3, 4, 5, 8, 9, 10, 0])
    assert np.abs(together - alone).max() < 0.1


def test_rounding_in_the_averaging_changes_no_group_of_du_bm3d(monkeypatch):
    monkeypatch.setattr(pipeline, "with_true_specks", lambda result, *_: result)  # it magnifies any small change
    stack = ArrayStack(padded_body((192, 192), 3).round(), slice_step_mm=1)
    denoised = TransformedStack.of(stack, Denoise.create("du-bm3d", device="cpu", precision="float32"))
    exact, averaged = denoised.read().hu, ZAverage.averaged
    monkeypatch.setattr(ZAverage, "averaged", lambda self: averaged(self) + textured_noise((192, 192), 0.04, 0))
    assert np.abs(denoised.read().hu - exact).max() < 0.5


def test_a_fine_grid(monkeypatch):
    stack = ArrayStack(40 + textured_noise((3, 130, 150), 30, 2.0), (0.3, 0.3), slice_step_mm=1)
    assert "coarser" in Denoise.create("gaussian").prepare(stack, silent).record.text
    alone, together = both_ways(stack, "dncnn-gat", monkeypatch)
    assert np.abs(together - alone).max() < 0.1


def test_experts_blend_within_a_batch(monkeypatch):
    monkeypatch.setattr(Aide, "_runs", lambda *arguments: ([Run("head", 12.5), Run("chest")], "to test"))
    alone, together = both_ways(ArrayStack(padded_body((48, 48), 6), slice_step_mm=5), "aide", monkeypatch)
    assert np.abs(together - alone).max() < 0.1


class Transfers(TorchDispatchMode):
    """Lets tensors without data come back as ones, and counts the pixels that cross."""

    def __init__(self):
        super().__init__()
        self.pixels = Counter()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        keywords, name = keywords or {}, operator.overloadpacket.__name__
        if name in ("_local_scalar_dense", "is_nonzero", "item") and arguments[0].is_meta:
            return True
        target = [part for part in (*arguments, *keywords.values()) if isinstance(part, torch.device)]
        if name in ("_to_copy", "to") and target and target[0] != arguments[0].device:
            self.pixels[target[0].type] += arguments[0].numel()
            if arguments[0].is_meta:
                return torch.ones(arguments[0].shape, dtype=arguments[0].dtype)
        return operator(*arguments, **keywords)


@pytest.mark.parametrize("method", METHODS)
def test_slices_come_back_from_the_device_once(method, monkeypatch):
    monkeypatch.setattr(denoising, "resolve_device", lambda request: "meta")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the mode sees its own thread alone
    stack = ArrayStack(padded_body((64, 64), 4), slice_step_mm=3)
    with Transfers() as transfers:
        prepared = Denoise.create(method, **METHODS[method]).prepare(stack, silent)
        transfers.pixels.clear()
        output = prepared.apply(stack.read())
    assert (output.hu == 1).all()
    assert 1 <= transfers.pixels["cpu"] / output.hu.size < 1.05


def test_each_of_two_threads_keeps_to_its_stream_and_the_order_holds(monkeypatch):
    own, seen = threading.local(), {}
    monkeypatch.setattr(batches, "_stream", lambda device, lane: lane)
    monkeypatch.setattr(torch.cuda, "stream", lambda lane: nullcontext(setattr(own, "stream", lane)))

    def work(indices, upload):
        seen[indices] = own.stream
        return np.array(indices)

    indices = [2, 3, 4, 5, 6, 7, 8, 11, 10]
    assert batches.in_batches(work, indices, 4, "cuda:0").tolist() == indices
    assert seen == {range(2, 4): 0, range(4, 8): 1, range(8, 9): 0, range(11, 12): 1, range(10, 11): 0}
