"""Choose where torch computes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ldctkit.core.errors import UsageError


def available_devices() -> list[str]:
    """The devices found, best first."""
    import torch

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    return [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def resolve_device(request: str) -> str:
    """Turn auto, cpu, cuda, cuda:N or mps into the name of a device that is there."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", request):
        raise UsageError(f"`device` must be auto, cpu, cuda, cuda:N or mps, not {request!r}")
    if request == "cpu":
        return request
    devices = available_devices()
    name = {"auto": devices[0], "cuda": "cuda:0"}.get(request, request)
    if name not in devices:
        raise UsageError(f"device {request} is not available; this machine has {', '.join(devices)}")
    return name


def cpu_has_bfloat16() -> bool:
    """Whether the processor computes in it. Emulation is slower than float32."""
    import torch

    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Sums that are split over threads round differently for each number of threads, and a fit magnifies that."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
