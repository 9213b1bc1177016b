"""Choose where torch computes."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ldctkit.core.errors import UsageError

_GET_TORCH = "https://pytorch.org/get-started has the command that installs"


def available_devices() -> list[str]:
    """The devices that this build of torch can compute on, best first."""
    import torch

    gpus = [f"cuda:{index}" for index in range(_gpu_count()) if _has_kernels(index)]
    return [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def why_no_gpu() -> str | None:
    """Where an NVIDIA card is present and none can be used: the cause and the fix."""
    import torch

    if any(_has_kernels(index) for index in range(_gpu_count())):
        return None
    if _gpu_count():
        return f"this build of torch has no kernels for the {torch.cuda.get_device_name(0)}; {_GET_TORCH} other builds"
    if torch.version.cuda is None and shutil.which("nvidia-smi"):
        return f"there is an NVIDIA driver, but this torch is a build for the CPU; {_GET_TORCH} one for CUDA"
    return None


def resolve_device(request: str) -> str:
    """Turn auto, cpu, cuda, cuda:N or mps into the name of a device that is there."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", request):
        raise UsageError(f"`device` must be auto, cpu, cuda, cuda:N or mps, not {request!r}")
    if request == "cpu":
        return request
    devices, why = available_devices(), why_no_gpu()
    if request == "auto":
        if why:
            _warn_once(f"computing on {devices[0]}: {why}")
        return devices[0]
    for name in devices:
        if request in (name, name.partition(":")[0]):
            return name
    raise UsageError(f"device {request} is not available; {why or 'this machine has ' + ', '.join(devices)}")


def make_exact(device: str) -> None:
    """By default cuDNN convolves float32 in TF32, which has ten bits, and may pick algorithms that do not repeat."""
    if device.startswith("cuda"):
        import torch

        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("warning: %s", message)


def _gpu_count() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _has_kernels(index: int) -> bool:
    """Machine code runs on later cards of its own generation, and intermediate code on any later card."""
    import torch

    if torch.version.hip:
        return True
    capability = torch.cuda.get_device_capability(index)
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list())):
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return True
    return False


def cpu_has_bfloat16() -> bool:
    """Whether the processor computes in it. Emulation is slower than float32."""
    import torch

    # Torch may be held to older instructions than the processor has.
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and torch.backends.cpu.get_cpu_capability() == "AVX512"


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
