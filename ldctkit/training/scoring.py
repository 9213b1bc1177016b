"""The loss, and the figures on held-out crops. They are taken on what a user would get."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ldctkit.methods.learned.network import BRIGHTEST_HU, DARKEST_HU, Context, DenoisingNetwork
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.objective import WINDOW_HU, weighted_error
from ldctkit.methods.safeguards import safe_to_remove
from ldctkit.training.crops import Batch, crop_batch
from ldctkit.training.pairs import Lesson, make_pair
from ldctkit.weights.model_file import Validation

_VALIDATION_PAIRS, _VALIDATION_BATCHES = 24, 8


def loss_of(network: DenoisingNetwork, batch: Batch) -> Tensor:
    return _loss(network, _removed(network, batch.noisy, batch.context), batch)


def validation_batches(slices: Sequence[TrainingSlice], lesson: Lesson, device: str, steps: float) -> list[Batch]:
    """The same crops whatever the seed, so that runs can be compared. Very short runs get fewer."""
    random = np.random.default_rng(0)
    count = int(min(_VALIDATION_PAIRS, 2 + steps))
    pairs = [make_pair(slices[step * len(slices) // count], lesson, random) for step in range(count)]
    return [
        crop_batch(pairs, lesson, device, random)
        for _ in range(max(1, _VALIDATION_BATCHES * count // _VALIDATION_PAIRS))
    ]


@torch.no_grad()
def validate(network: DenoisingNetwork, batches: Sequence[Batch]) -> Validation:
    rows = []
    for batch in batches:
        removed, healthy = _removed(network, batch.noisy, batch.context), batch.noisy - batch.lesions
        output = _output(network, batch.noisy, removed)
        context = batch.context._replace(adjacent_hu=batch.context.adjacent_hu - batch.adjacent_lesions)
        response = output - _output(network, healthy, _removed(network, healthy, context))
        errors = [
            (image.clamp(*WINDOW_HU) - batch.target.clamp(*WINDOW_HU)).square() for image in (batch.noisy, output)
        ]
        kept, inserted = ((image * batch.lesions).sum(dim=(1, 2, 3)) for image in (response, batch.lesions))
        shares = (kept / inserted)[inserted > 0]
        figures = [errors[0].mean(), errors[1].mean(), _loss(network, removed, batch), shares.sum()]
        rows.append([*torch.stack(figures).tolist(), len(shares)])
    before, after, loss, kept_sum, lesions = np.mean(rows, axis=0).tolist()
    input_psnr_db, psnr_db = (10 * np.log10(np.ptp(WINDOW_HU) ** 2 / np.maximum([before, after], 1e-6))).tolist()
    return Validation(input_psnr_db, psnr_db, kept_sum / lesions if lesions else 1.0, loss)


def _removed(network: DenoisingNetwork, hu: Tensor, context: Context) -> Tensor:
    return network(hu.clamp(DARKEST_HU, BRIGHTEST_HU), context).float()


def _output(network: DenoisingNetwork, hu: Tensor, removed: Tensor) -> Tensor:
    return hu - (removed if network.is_published else safe_to_remove(removed, hu))


def _loss(network: DenoisingNetwork, removed: Tensor, batch: Batch) -> Tensor:
    if network.is_published:  # all three papers take the plain mean squared error
        output, target = (network.as_in_paper(hu, batch.context) for hu in (batch.noisy - removed, batch.target))
        return (output - target).square().mean()
    return weighted_error(batch.noisy, removed, batch.target, batch.lesion_weights, batch.context.sigma_hu, batch.focus)
