from contextlib import closing

import pydicom

import ldctkit
from ldctkit.batch.options import BatchOptions
from ldctkit.batch.plan import plan_batch
from ldctkit.batch.task import run_task
from ldctkit.batch.workers import LocalWorkers, Worker
from ldctkit.core.progress import silent
from ldctkit.core.threads import usable_cores
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods import devices
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.f2n.fitting import Fit
from tests.support.command_line import toy
from tests.support.exports import denoise_with_toy, noisy_hu, small_series, snapshot
from tests.support.methods import TOY, describe_worker
from tests.support.processes import events
from tests.support.tuning import QUICK, body_series


def test_jobs_change_no_byte_share_the_cores_and_load_the_method_once_each(cli, tmp_path):
    source, log = tmp_path / "in", tmp_path / "log"
    for name in "abcde":
        small_series(source / name)
    assert cli(*toy(source, tmp_path / "out", "--jobs", 2, "--log", log)).returncode == 0
    assert len({process for process, *_ in events(log, "prepare")}) == 2
    assert [threads for _, threads, _ in events(log, "load")] == [str(max(1, usable_cores() // 2))] * 2
    denoise_with_toy(source, tmp_path / "expected", log=log)
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "expected")


def test_each_worker_has_its_own_gpu_and_its_share_of_numpys_threads():
    with closing(LocalWorkers(2, gpus=(0, 2))) as workers:
        found = dict(workers.run(describe_worker, [None, None], lambda *step: None))
    threads = max(1, usable_cores() // 2)
    assert found == {0: (0, threads), 1: (2, threads)}


def test_a_task_runs_on_its_workers_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "available_devices", lambda: ["cuda:0", "cuda:1", "cpu"])
    small_series(tmp_path / "in")
    transform = Denoise.create(TOY, log=tmp_path / "log")
    _, (task,), _ = plan_batch(tmp_path / "in", tmp_path / "out", transform, BatchOptions(), silent)
    assert run_task(task, Worker(silent, gpu=1)).status == "done"
    assert [device for *_, device in events(tmp_path / "log", "prepare")] == ["cuda:1"]


def test_jobs_change_no_byte_of_the_default_method(cli, tmp_path):
    for seed in (0, 1):
        write_synthetic_series(tmp_path / f"in/{seed}", noisy_hu(3, 256, 256, seed), description=str(seed))
    assert cli("denoise", tmp_path / "in", tmp_path / "out", "--steps", 10, "--jobs", 2).returncode == 0
    ldctkit.denoise(tmp_path / "in", tmp_path / "expected", steps=10)
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "expected")


def test_another_fit_of_the_same_request_gets_another_series_uid(tmp_path, monkeypatch):
    """As on another machine, whose rounding ends in a slightly different filter."""
    body_series(tmp_path / "in", 1)
    ldctkit.denoise(tmp_path / "in", tmp_path / "here", **QUICK)
    run = Fit.run

    def run_and_nudge(self, progress):
        run(self, progress)
        next(self.model.parameters()).data += 1e-4

    monkeypatch.setattr(Fit, "run", run_and_nudge)
    ldctkit.denoise(tmp_path / "in", tmp_path / "there", **QUICK)
    here, there = (pydicom.dcmread(tmp_path / name / "0001.dcm") for name in ("here", "there"))
    assert here.SeriesInstanceUID != there.SeriesInstanceUID
    assert here.SOPInstanceUID != there.SOPInstanceUID
