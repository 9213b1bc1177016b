"""One step of gradient descent: Muon for the inner convolutions and AdamW for the rest, in mixed precision.

As published, it is the paper's optimiser alone, in float32.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ldctkit.core.errors import LdctkitError
from ldctkit.methods.devices import cpu_has_bfloat16
from ldctkit.methods.protocol import PublishedTraining
from ldctkit.weights.container import Arrays

_WEIGHT_DECAY = 0.02
_MAX_GRADIENT_NORM = 1.0
_MAX_SKIPPED_STEPS = 30


class Optimiser:
    def __init__(self, network: nn.Module, device: str, published: PublishedTraining | None = None) -> None:
        self._network, self._kind = network, torch.device(device).type
        self._skipped_steps = 0
        self._dtype = None if published else _training_dtype(self._kind)
        self._max_gradient_norm = math.inf if published else _MAX_GRADIENT_NORM
        self._scaler = torch.amp.GradScaler(enabled=self._dtype == torch.float16)
        kernels = [] if published else [parameter for parameter in network.parameters() if parameter.ndim == 4][1:-1]
        # Muon takes matrices. These share their memory with the kernels.
        self._matrices = {kernel: _as_matrix(kernel.detach()) for kernel in kernels}
        others = [parameter for parameter in network.parameters() if parameter not in self._matrices]
        self._optimisers: list[torch.optim.Optimizer] = [_plain_optimiser(others, published)]
        if kernels:
            muon = torch.optim.Muon(
                list(self._matrices.values()), weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
            )
            self._optimisers.append(muon)

    def precision(self) -> torch.autocast:
        return torch.autocast(self._kind, self._dtype or torch.bfloat16, enabled=self._dtype is not None)

    def step(self, compute_loss: Callable[[], Tensor], learning_rate: float) -> float:
        self._network.zero_grad()
        with self.precision():
            loss = compute_loss()
        self._scaler.scale(loss).backward()
        for kernel, matrix in self._matrices.items():
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for optimiser in self._optimisers:
            self._scaler.unscale_(optimiser)
        if nn.utils.clip_grad_norm_(self._network.parameters(), self._max_gradient_norm).isfinite():
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate
                optimiser.step()
            self._skipped_steps = 0
        else:  # float16 does this now and then, while its scale is found
            self._skipped_steps += 1
            if self._skipped_steps > _MAX_SKIPPED_STEPS:
                raise LdctkitError(
                    "training cannot go on, as its gradients are not finite; try a lower `learning_rate`, or `device`"
                )
        self._scaler.update()
        return loss.item()

    def arrays(self) -> Arrays:
        return {
            f"{number}.{place}.{name}": value.cpu().numpy()
            for number, optimiser in enumerate(self._optimisers)
            for place, state in optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }

    def load(self, arrays: Arrays) -> None:
        states = [optimiser.state_dict() for optimiser in self._optimisers]
        for key, array in arrays.items():
            number, place, name = key.split(".")
            states[int(number)]["state"].setdefault(int(place), {})[name] = torch.tensor(array)
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)


def _plain_optimiser(parameters: list[nn.Parameter], published: PublishedTraining | None) -> torch.optim.Optimizer:
    if published is None:
        return torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0)
    if published.optimiser == "sgd":
        return torch.optim.SGD(parameters, momentum=published.momentum)
    return torch.optim.Adam(parameters)


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a channels-last kernel."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def _training_dtype(kind: str) -> torch.dtype | None:
    if kind == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if kind == "cpu" and cpu_has_bfloat16() else None
