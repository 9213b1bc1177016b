import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import ldctkit
from ldctkit.core.progress import silent
from ldctkit.methods.objective import ANY_ANATOMY
from ldctkit.training import loop
from ldctkit.training.crops import CropSampler
from ldctkit.training.dataset import load_dataset
from ldctkit.training.pairs import Lesson
from ldctkit.training.request import TrainingRequest
from ldctkit.training.run import train
from ldctkit.weights.model_file import SHIPPED, load_model
from tests.support.exports import snapshot, statuses
from tests.support.noise import noisy_body, textured_noise
from tests.support.processes import wait_until

TINY = {"dncnn-gat": {"width": 8, "depth": 4}, "du-bm3d": {"width": 8, "window": 7, "group": 2, "stride": 16}}


@pytest.fixture
def tiny(tmp_path, write_scan):
    scan = write_scan(tmp_path / "Doe^Jane", PatientID="MRN-4711", PatientName="Doe^Jane")
    out = tmp_path / "model.safetensors"
    options = TINY["dncnn-gat"]
    return TrainingRequest(scan, "dncnn-gat", out, from_scratch=True, steps=6, device="cpu", method_options=options)


def interrupt_at(step):
    def watch(status):
        if status.steps == step:
            raise KeyboardInterrupt

    return watch


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("method", TINY)
def test_training_from_scratch_learns_and_leaves_the_input_alone(method, device, tiny):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    before = snapshot(tiny.full_dose)
    model = train(replace(tiny, method=method, method_options=TINY[method], steps=60, device=device))
    assert model.card.validation["general"].psnr_db > model.card.validation["general"].input_psnr_db + 0.5
    assert ldctkit.denoise_array(40 + textured_noise((96, 96), 30, 0.5), weights=tiny.out).std() < 28
    assert snapshot(tiny.full_dose) == before
    assert tiny.plot.read_bytes().startswith(b"\x89PNG")
    assert not tiny.checkpoint.exists()
    assert not any(secret in tiny.out.read_bytes() for secret in (b"Doe", b"MRN-4711", bytes(tiny.out.parent)))


def test_fine_tuning_is_compared_with_its_starting_weights(tiny):
    first = train(tiny).card.validation["general"]
    request = replace(tiny, from_scratch=False, weights=tiny.out, out=tiny.out.with_name("next"))
    second = train(request).card.validation["general"]
    assert first.initial_psnr_db is None and "without denoising" in str(first)
    assert second.initial_psnr_db == pytest.approx(first.psnr_db) and "with the starting weights" in str(second)


def test_batches_that_are_made_ahead_are_the_same_batches(tiny):
    slices, lesson = load_dataset(tiny, silent).slices, Lesson(32, ANY_ANATOMY, False)
    runs = [CropSampler(slices, lesson, device, np.random.default_rng(0)).batches(2) for device in ("cpu", "cpu:0")]
    for _ in range(3):
        assert torch.equal(*(next(batches).noisy for batches in runs))


def test_what_was_assumed_of_the_scans_is_said_once(tiny, tmp_path):
    (folder := tmp_path / "arrays").mkdir()
    for name in "ab":
        np.save(folder / name, noisy_body((64, 64), 3, sigma_hu=10)[1])
    lines = []
    train(replace(tiny, full_dose=folder, steps=1), announce=lines.append)
    assert len([line for line in lines if line.startswith("note: ") and "spacing" in line]) == 1


def test_steps_repeat_exactly(tiny):
    first, second = (train(replace(tiny, overwrite=True)).networks["general"] for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_an_interrupted_run_resumes_where_it_was_and_only_with_the_same_request(tiny):
    with pytest.raises(KeyboardInterrupt):
        train(tiny, watch=interrupt_at(4))
    assert not tiny.out.exists()
    with pytest.raises(ldctkit.UsageError, match="unfinished run"):
        train(tiny)
    with pytest.raises(ldctkit.UsageError, match="other seed"):
        train(replace(tiny, resume=True, seed=1))
    steps = []
    train(replace(tiny, resume=True, steps=None), watch=lambda status: steps.append(status.steps))
    assert steps == [5, 6]


def test_a_run_that_gets_worse_stops_early_and_keeps_the_best(tiny, monkeypatch):
    for name, value in {"_WARM_UP_STEPS": 1, "_MIN_STEPS_BETWEEN": 4, "_PATIENCE": 2}.items():
        monkeypatch.setattr(loop, name, value)
    monkeypatch.setattr(loop, "loss_of", lambda *arguments, real=loop.loss_of: -real(*arguments))
    model = train(replace(tiny, from_scratch=False, method_options={}, steps=40))
    assert "did not improve" in model.card.training
    assert int(model.card.training.split()[0]) < 40
    shipped = load_model(SHIPPED / "dncnn-gat.safetensors")
    assert np.array_equal(model.networks["general"]["last.weight"], shipped.networks["general"]["last.weight"])
    assert model.card.credit == shipped.card.credit


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"method": "f2n"}, "needs no training"),
        ({"from_scratch": False}, "add `from_scratch`"),
        ({"method_options": {"group": 4}}, "not an option of training dncnn-gat"),
        ({"method": "du-bm3d", "method_options": {"stride": 20}}, "`stride` one of 2 that is no larger"),
        ({"minutes": 0}, "`minutes` must be above 0"),
    ],
)
def test_a_wrong_request_names_its_fault_and_leaves_nothing(change, words, tiny):
    with pytest.raises(ldctkit.UsageError, match=words):
        train(replace(tiny, **change))
    assert list(tiny.out.parent.iterdir()) == [tiny.full_dose]


def test_no_input_and_no_other_file_is_overwritten(tiny):
    with pytest.raises(ldctkit.UsageError, match="lies in an input"):
        train(replace(tiny, out=tiny.full_dose / "0001.dcm", overwrite=True))
    tiny.out.write_text("my notes")
    for overwrite in (False, True):
        with pytest.raises(ldctkit.LdctkitError, match=r"exists|not an ldctkit weight file"):
            train(replace(tiny, overwrite=overwrite))
    assert tiny.out.read_text() == "my notes"


def test_a_killed_fine_tune_on_pairs_resumes_into_weights_that_denoise_uses(cli, tiny, write_scan, tmp_path):
    low = write_scan(tmp_path / "low", sigma_hu=25)
    command = ("train", tiny.full_dose, "--low", low, "--method", "dncnn-gat", "--out", tiny.out, "--device", "cpu")
    with cli.start(*command, "--minutes", "10") as process:
        try:
            wait_until(tiny.checkpoint.exists)
        finally:
            process.kill()
    run = cli(*command, "--resume", "--steps", "5", "--json")
    assert "resuming after step" in run.stderr
    assert "real low-dose pairs" in json.loads(run.stdout)["data"]
    assert statuses(ldctkit.denoise(low, tmp_path / "out", weights=tiny.out)) == ["done"]
