from contextlib import closing

import ldctkit
from ldctkit.batch.executor import Worker
from ldctkit.batch.options import BatchOptions
from ldctkit.batch.plan import plan
from ldctkit.batch.task import run_task
from ldctkit.batch.workers import LocalWorkers
from ldctkit.core.progress import silent
from ldctkit.core.threads import usable_cores
from ldctkit.io.destination import Destination
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.io.export import read_export
from ldctkit.methods import devices
from ldctkit.methods.denoising import Denoise
from tests.support.command_line import toy
from tests.support.exports import denoise_with_toy, noisy_hu, small_series, snapshot
from tests.support.methods import TOY, describe_worker
from tests.support.processes import events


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
    with closing(LocalWorkers(2, gpus=2)) as workers:
        found = dict(workers.run(describe_worker, [None, None], lambda *step: None))
    threads = max(1, usable_cores() // 2)
    assert found == {0: (0, threads), 1: (1, threads)}


def test_a_task_runs_on_its_workers_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "available_devices", lambda: ["cuda:0", "cuda:1", "cpu"])
    small_series(tmp_path / "in")
    export, operation = read_export(tmp_path / "in"), Denoise.create(TOY, log=tmp_path / "log")
    destination = Destination.choose(export, tmp_path / "out")
    (planned,) = plan(export.series, operation, export.root, destination, BatchOptions(), export.is_tree)
    assert run_task(planned.task, Worker(silent, gpu=1)).status == "done"
    assert [device for *_, device in events(tmp_path / "log", "prepare")] == ["cuda:1"]


def test_jobs_change_no_byte_of_the_default_method(cli, tmp_path):
    for seed in (0, 1):
        write_synthetic_series(tmp_path / f"in/{seed}", noisy_hu(3, 256, 256, seed), description=str(seed))
    assert cli("denoise", tmp_path / "in", tmp_path / "out", "--steps", 10, "--jobs", 2).returncode == 0
    ldctkit.denoise(tmp_path / "in", tmp_path / "expected", steps=10)
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "expected")
