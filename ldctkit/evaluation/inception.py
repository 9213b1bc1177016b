"""Inception v3's 2048 pooled features of CT slices, for FID and KID."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ldctkit.core.errors import LdctkitError
from ldctkit.core.stack import FloatArray
from ldctkit.io.series import one_line
from ldctkit.methods.devices import resolve_device
from ldctkit.weights.hub import turn_off_hub_telemetry

if TYPE_CHECKING:
    from torch import Tensor, nn

HUB_MODEL = "timm/inception_v3.tv_in1k"
_HUB_FILE = "model.safetensors"
_HUB_PATIENCE_S = 4
_CANONICAL_CLASSES = 1008  # tells the 2015-12-05 weights from all others


class WeightsUnavailableError(LdctkitError):
    """The model hub could not supply the weights."""


class Inception:
    def __init__(self, weights: Path | None, device: str) -> None:
        """`weights` is a safetensors or torch file in torchvision's layout; without one, the model hub is asked."""
        path = Path(weights) if weights else _hub_weights()
        if not path.is_file():
            raise LdctkitError(f"there is no Inception weight file at {path}")
        self._device = resolve_device(device)
        network, canonical = _build_network(path)
        self._network = network.to(self._device)
        self.name = f"Inception v3, {HUB_MODEL}"
        if weights:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
            self.name = f"Inception {'2015-12-05' if canonical else 'v3'}, local file with SHA-256 {digest}"

    def features(self, images: FloatArray) -> FloatArray:
        """(slices, 2048), from (slices, rows, columns) in 0..1."""
        import torch

        with torch.inference_mode():
            grey = torch.from_numpy(images)[:, None].to(self._device)
            # Without antialiasing, as FID is defined: smoothing would hide the very noise that is being judged.
            grey = torch.nn.functional.interpolate(grey, (299, 299), mode="bilinear")
            colour = (2 * grey - 1).repeat(1, 3, 1, 1).contiguous(memory_format=torch.channels_last)
            return np.asarray(self._network(colour).cpu())


def _hub_weights() -> Path:
    turn_off_hub_telemetry()
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(HUB_MODEL, _HUB_FILE), str):
        return Path(cached)
    try:
        # The download retries for a long time, so a single short request finds out first whether it can work.
        hub.get_hf_file_metadata(hub.hf_hub_url(HUB_MODEL, _HUB_FILE), timeout=_HUB_PATIENCE_S)
        return Path(hub.hf_hub_download(HUB_MODEL, _HUB_FILE))
    except Exception as error:  # the client's errors share no base class, and their text may hold local paths
        raise WeightsUnavailableError(
            f"the weights of {HUB_MODEL} could not be had from the model hub ({type(error).__name__}); "
            "go online once, or give `inception_weights` FILE"
        ) from error


def _build_network(path: Path) -> tuple["nn.Module", bool]:
    import torch
    from safetensors.torch import load_file
    from torchvision.models import Inception3

    network = Inception3(aux_logits=False, init_weights=False).eval()
    network.fc = torch.nn.Identity()
    try:
        state = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        network.load_state_dict({key: state[key] for key in state if not key.startswith(("fc.", "AuxLogits."))})
    except Exception as error:
        raise LdctkitError(f"{path} does not hold the weights of Inception v3 ({one_line(error)})") from error
    canonical = len(state.get("fc.bias", ())) == _CANONICAL_CLASSES
    if canonical:
        _pool_as_in_2015(network)
    return network, canonical


def _pool_as_in_2015(network: "nn.Module") -> None:
    """That graph leaves padding out of its blocks' averages, and its last block takes a maximum instead."""
    from torch.nn.functional import avg_pool2d, max_pool2d

    def rewire(block: Any, last: bool) -> None:
        inputs: list[Tensor] = []

        def pool(*_: object) -> "Tensor":
            x = inputs.pop()
            return max_pool2d(x, 3, 1, 1) if last else avg_pool2d(x, 3, 1, 1, count_include_pad=False)

        block.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
        block.branch_pool.register_forward_pre_hook(pool)

    for name, block in network.named_children():
        if hasattr(block, "branch_pool"):
            rewire(block, last=name == "Mixed_7c")
