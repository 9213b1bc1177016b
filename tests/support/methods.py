"""Small methods without torch, sound and faulty, for testing everything around a method."""

import ctypes
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ldctkit.core.options import option
from ldctkit.core.transform import Record
from ldctkit.methods.protocol import MethodSpec
from tests.support.checker import checker


@dataclass(frozen=True)
class ToyOptions:
    effect: Literal["none", "blur", "checker"] = option("blur", "What it does to the image.")
    size_hu: float = option(10.0, "Of the checker pattern.", min=0)
    fault: Literal["none", "raise", "crash", "kill", "nan"] = option("none", "What goes wrong.")
    fault_rows: int = option(0, "Only in stacks with this many rows.")
    most_slices: int = option(1000, "Larger chunks run out of memory.")
    pause_s: float = option(0.0, "For each chunk.")
    gate: Path | None = option(None, "Chunks after the first wait until this file exists.", private=True)  # noqa: RUF009
    log: Path | None = option(None, "Gets a line for each loading, preparing and waiting.", private=True)  # noqa: RUF009
    chatty: bool = option(False, "Prints to stdout.")


class Toy:
    record = Record("toy record", {"answer": 42})

    def __init__(self, options, runtime):
        self.options = options
        self.runtime = runtime
        self._log("load")

    def prepare(self, stack, progress):
        self._log("prepare")
        progress("fitting", 0, 1)
        stack.sample(2)
        return self

    def apply(self, chunk):
        options, hu = self.options, chunk.hu
        fault = options.fault if options.fault_rows in (0, hu.shape[1]) else "none"
        time.sleep(options.pause_s)
        if options.gate and chunk.indices[0]:
            self._log("wait")
            while not options.gate.exists():
                time.sleep(0.02)
        if options.chatty:
            print("chatter", flush=True)
        if fault == "raise":
            raise ZeroDivisionError("on\npurpose")
        if fault == "crash":
            ctypes.string_at(0)
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if len(hu) > options.most_slices:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        if fault == "nan":
            return hu * np.nan
        if options.effect == "checker":
            return hu + checker(hu.shape, options.size_hu)
        if options.effect == "blur":
            flow = np.clip(np.roll(hu, -1, axis=2) - hu, -50, 50) / 4
            return hu + flow - np.roll(flow, 1, axis=2)
        return hu.copy()

    def _log(self, event):
        if self.options.log:
            with self.options.log.open("a") as file:
                print(event, os.getpid(), os.environ.get("OMP_NUM_THREADS"), self.runtime.device, file=file)


TOY = MethodSpec("toy", "For tests.", "tests.support.methods:Toy", ToyOptions)


def describe_worker(task, worker):
    """A task for an executor: the worker's GPU, and the most threads that a loaded library would use."""
    from threadpoolctl import threadpool_info

    return worker.gpu, max(pool["num_threads"] for pool in threadpool_info())
