"""Fit the filter to noisy images alone."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from ldctkit.core.progress import Progress
from ldctkit.core.stack import Chunk, FloatArray
from ldctkit.methods.f2n import PAPER_EDGE_WEIGHT, PAPER_LEARNING_RATE, PAPER_STEPS, STEPS, Options
from ldctkit.methods.f2n.crops import Crops
from ldctkit.methods.f2n.loss import balanced_edge_weight, edges, local_shuffle, reconstruction_loss, views
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.f2n.predictor import PatchOffsets
from ldctkit.methods.objective import weighted_error
from ldctkit.methods.protocol import Runtime
from ldctkit.methods.safeguards import blur
from ldctkit.physics.projector import PixelGrid
from ldctkit.physics.stack_noise import StackNoise

APPLIED_SHARE = 0.82
"""Of the filter's change. The rest keeps the noise's natural texture where the filter would leave a flat patch."""

_FITTED_SHARE = 0.9  # less than this is applied, or the fit would make up for it with a harsher filter
_CROPS = 8
_LEARNING_RATE, _BETAS = 0.03, (0.8, 0.95)
_ADAMW = (0.9, 0.999), 0.01  # the betas and the weight decay that torch's has by default
_LESION_EMPHASIS = 1.5  # over that of the networks, which can tell a lesion by its shape
_EDGES_LOST_WEIGHT = 0.1
_PAPER_WEIGHT = 0.05
_PAPER_EVERY = 6  # steps; it takes two passes through the model, and its gradient is steady


class Fit:
    """One fit, on the slices of `sample`, which are on the working grid."""

    def __init__(self, options: Options, sample: Chunk, noise: StackNoise, grid: PixelGrid, runtime: Runtime) -> None:
        self._options, self._device, self._is_published = options, runtime.device, runtime.as_published
        random = np.random.default_rng(runtime.seed)
        range_hu = (float(sample.hu.min()), float(sample.hu.max())) if self._is_published else None
        model = AttentionGuidedFilter(options.stages, options.attention, range_hu)
        self.model = _initialised(model, random).to(self._device)
        self._crops = Crops(sample, noise, grid, random)
        rows, columns = (side // 4 * 4 for side in grid.shape)
        self.has_papers_loss = self._is_published or options.edge_weight is not None
        self.edge_weight = PAPER_EDGE_WEIGHT if options.edge_weight is None else options.edge_weight
        if not self.has_papers_loss:
            self.edge_weight = balanced_edge_weight(torch.from_numpy(self._crops.noise[:, :rows, :columns][:2]))

    def run(self, progress: Progress) -> None:
        steps = self._options.steps or (PAPER_STEPS if self.has_papers_loss else STEPS)
        adam = _Adam(self.model, *_ADAMW) if self._is_published else _Adam(self.model, _BETAS)
        for step in range(steps):
            progress("fitting", step, steps)
            loss = self._papers_loss(_CROPS) if self.has_papers_loss else self._noisier_loss()
            if not self.has_papers_loss and step % _PAPER_EVERY == 0:
                loss = loss + _PAPER_WEIGHT * _PAPER_EVERY * self._papers_loss(_CROPS // 2)
            adam.step(loss, self._learning_rate(step, steps))
        self.model.requires_grad_(False)

    def _learning_rate(self, step: int, steps: int) -> float:
        if self._is_published:
            return self._options.learning_rate or PAPER_LEARNING_RATE
        peak = self._options.learning_rate or _LEARNING_RATE * min(1, math.sqrt(STEPS / steps))
        return peak * min((step + 1) / 4, 1, 1.5 * (1 - step / steps))

    def _noisier_loss(self) -> Tensor:
        noisy, sigma_hu, local, target, weights = self._tensors(self._crops.noisier(_CROPS))
        filtered, _ = self.model(noisy / sigma_hu, sigma_hu, local)
        removed = _FITTED_SHARE * (noisy - filtered * sigma_hu)
        error = weighted_error(noisy, removed, target, _LESION_EMPHASIS * weights, sigma_hu)
        return error + _EDGES_LOST_WEIGHT * _edges_lost(removed / sigma_hu, target / sigma_hu)

    def _papers_loss(self, crops: int) -> Tensor:
        is_whole = self._is_published or (self.has_papers_loss and self._options.fit == "slice")
        hu, levels, local = self._tensors(self._crops.whole() if is_whole else self._crops.plain(crops))
        images = hu / levels
        filtered, _ = self.model(images, levels, local)
        halves = views(images).flatten(0, 1)
        shuffled = local_shuffle(halves) if self._options.shuffle else halves
        filtered_views = self.model(shuffled, levels.repeat(2, 1, 1), local[:, ::2, ::2].repeat(2, 1, 1))[0].unflatten(
            0, (2, -1)
        )
        edge_loss = (edges(images) - edges(filtered)).abs().mean()  # Eq. 14
        return reconstruction_loss(filtered_views, filtered) + self.edge_weight * edge_loss  # Eq. 12

    def _tensors(self, arrays: Iterable[FloatArray]) -> list[Tensor]:
        return [torch.from_numpy(array).to(self._device) for array in arrays]


def _edges_lost(removed: Tensor, target: Tensor) -> Tensor:
    """The share of clear edges' detail that is in what was removed. The least squared error would soften them."""
    detail = target - blur(target)
    clear = detail * (blur(detail.square()) > 1)
    return ((removed * clear).sum() / (clear.square().sum() + 1)).relu()


def _initialised(model: AttentionGuidedFilter, random: np.random.Generator) -> AttentionGuidedFilter:
    """From the fit's own generator: torch's is shared by all threads."""
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.Linear) and layer.weight.any():
                for parameter in layer.parameters():
                    parameter.copy_(torch.from_numpy(random.uniform(-1, 1, parameter.shape) / layer.in_features**0.5))
    for layer in model.modules():
        if isinstance(layer, PatchOffsets):
            layer.spare_peaks()
    return model


class _Adam:
    """torch.optim imports the compiler, which takes as long as the whole fit."""

    def __init__(self, model: nn.Module, betas: tuple[float, float], weight_decay: float = 0.0) -> None:
        self._betas, self._weight_decay = betas, weight_decay
        self._parameters = list(model.parameters())
        self._vector = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self._vector, self._parameters)  # they are now views of it
        self._mean, self._square = torch.zeros_like(self._vector), torch.zeros_like(self._vector)
        self._steps = 0

    def step(self, loss: Tensor, rate: float) -> None:
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, self._parameters)])
        self._steps += 1
        first, second = (1 - beta**self._steps for beta in self._betas)
        self._mean.lerp_(gradient, 1 - self._betas[0])
        self._square.lerp_(gradient.square(), 1 - self._betas[1])
        self._vector.mul_(1 - rate * self._weight_decay).addcdiv_(
            self._mean, (self._square / second).sqrt() + 1e-8, value=-rate / first
        )
