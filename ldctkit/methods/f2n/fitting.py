"""Fit the filter to noisy images alone."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from ldctkit.io.stack import Chunk, FloatArray
from ldctkit.methods.f2n import PAPER_STEPS, STEPS, Options
from ldctkit.methods.f2n.crops import NoiseSource, cut_crops
from ldctkit.methods.f2n.loss import edges, local_shuffle, reconstruction_loss, views
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.safeguards import blur
from ldctkit.physics.noise_spectrum import NoiseSpectrum
from ldctkit.progress import Progress

_PAPER_CROPS, _NOISIER_CROPS = 2, 8
_LEARNING_RATE = 0.03
_EDGE_BALANCE = 1.0
_PAPER_WEIGHT = 0.05
_ADDED = 1.0  # the added noise, over that which is there


class Fit:
    """One fit, on the slices of `sample`, whose noise is `sigma_hu`."""

    def __init__(
        self, options: Options, sample: Chunk, sigma_hu: FloatArray, spectrum: NoiseSpectrum, device: str, seed: int
    ) -> None:
        self._options, self._device = options, device
        self._random = np.random.default_rng(seed)
        self._is_papers = options.edge_weight is not None
        self._noise = NoiseSource(spectrum, self._random)
        self.edge_weight = options.edge_weight if options.edge_weight is not None else self._balanced_edge_weight()
        self.model = _initialised(AttentionGuidedFilter(options.stages, options.attention), self._random).to(device)
        crops = cut_crops(sample, sigma_hu, spectrum, self._random)
        self._images, self._levels, self._local = map(self._tensor, (crops.images, crops.levels, crops.local))
        if self._is_papers and options.fit == "slice":
            rows, columns = (side // 4 * 4 for side in sample.hu.shape[1:])
            self._images = self._tensor(sample.hu[:, :rows, :columns] / sigma_hu[:, None, None])
            self._levels = self._tensor(sigma_hu)

    def run(self, progress: Progress) -> None:
        steps = self._options.steps or (PAPER_STEPS if self._is_papers else STEPS)
        adam = _Adam(self.model)
        rate = _LEARNING_RATE * min(1, math.sqrt(STEPS / steps))
        for step in range(steps):
            progress("fitting", step, steps)
            adam.step(self._loss(), rate * min((step + 1) / 4, 1, 1.5 * (1 - step / steps)))
        self.model.requires_grad_(False)

    def _loss(self) -> Tensor:
        own = 0 if self._is_papers else _NOISIER_CROPS
        count = min(_PAPER_CROPS + _NOISIER_CROPS, len(self._images))
        chosen = self._random.permutation(len(self._images))[:count]
        images, levels = self._images[chosen], self._levels[chosen]
        plain = count if self._is_papers else _PAPER_CROPS
        if not own:
            return self._papers_loss(images, self.model(images, levels)[0], levels)
        # Recorrupted-to-recorrupted (Pang et al. 2021): y + a n and y - n / a have independent noise, if n is like y's.
        noise = self._tensor(self._noise.draw(*images[plain:].shape)) * self._local[chosen[plain:], None, None]
        scale = math.hypot(1, _ADDED)
        noisier, target = (images[plain:] + _ADDED * noise) / scale, (images[plain:] - noise / _ADDED) / scale
        filtered, _ = self.model(torch.cat([images[:plain], noisier]), torch.cat([levels[:plain], levels[plain:] * scale]))
        error = filtered[plain:] - target
        hu = images[plain:] * levels[plain:, None, None]
        weights = (1.5 - (blur(hu) - 40).abs() / 400).clamp(0.3, 1)
        noisier_loss = (weights * (error - blur(error)).square()).mean()
        return noisier_loss + _PAPER_WEIGHT * self._papers_loss(images[:plain], filtered[:plain], levels[:plain])

    def _papers_loss(self, images: Tensor, filtered: Tensor, levels: Tensor) -> Tensor:
        halves = views(images).flatten(0, 1)
        filtered_views, _ = self.model(local_shuffle(halves) if self._options.shuffle else halves, levels.repeat(2))
        edge_loss = (edges(images) - edges(filtered)).abs().mean()
        return reconstruction_loss(filtered_views.unflatten(0, (2, -1)), filtered) + self.edge_weight * edge_loss

    def _balanced_edge_weight(self) -> float:
        """The weight at which, on pure noise of this texture, leaving all of it costs as much as removing all."""
        noise = torch.from_numpy(self._noise.draw(8, 64, 64))
        return _EDGE_BALANCE * float(reconstruction_loss(views(noise), noise) / edges(noise).mean())

    def _tensor(self, array: FloatArray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(self._device)


def _initialised(model: AttentionGuidedFilter, random: np.random.Generator) -> AttentionGuidedFilter:
    """From the fit's own generator: torch's is shared by all threads."""
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.Linear) and layer.weight.any():
                for parameter in layer.parameters():
                    parameter.copy_(torch.from_numpy(random.uniform(-1, 1, parameter.shape) / layer.in_features**0.5))
    return model


class _Adam:
    """torch.optim imports the compiler, which takes as long as the whole fit."""

    _BETAS = (0.8, 0.95)

    def __init__(self, model: nn.Module) -> None:
        self._parameters = list(model.parameters())
        self._vector = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self._vector, self._parameters)  # they are now views of it
        self._mean, self._square = torch.zeros_like(self._vector), torch.zeros_like(self._vector)
        self._steps = 0

    def step(self, loss: Tensor, rate: float) -> None:
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, self._parameters)])
        self._steps += 1
        first, second = (1 - beta**self._steps for beta in self._BETAS)
        self._mean.lerp_(gradient, 1 - self._BETAS[0])
        self._square.lerp_(gradient.square(), 1 - self._BETAS[1])
        self._vector.addcdiv_(self._mean, (self._square / second).sqrt() + 1e-8, value=-rate / first)
