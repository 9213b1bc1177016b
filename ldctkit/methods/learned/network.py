"""A denoising network, and the inputs that let one network serve any dose and kernel."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldctkit.methods.safeguards import blur
from ldctkit.physics.noise_estimation import NoiseEstimate

_MAX_DETAIL, _LEVEL_CENTRE_HU, _LEVEL_SCALE_HU = 48.0, 40.0, 150.0
NORMALISATION = {
    "detail": "high-pass, in units of the estimated noise",
    "most_detail": _MAX_DETAIL,
    "level_centre_hu": _LEVEL_CENTRE_HU,
    "level_scale_hu": _LEVEL_SCALE_HU,
}
FINE_CHANNELS, CONTEXT_CHANNELS = 2, 3
DARKEST_HU, BRIGHTEST_HU = -1100.0, 3071.0
"""Networks see no further than this. What they remove is taken from the unclipped image."""


class NoiseLevels(NamedTuple):
    """Each is (images, 1, 1, 1)."""

    sigma_hu: Tensor
    correlation: Tensor
    """Of neighbouring pixels."""
    diagonal_gain: Tensor
    """The size of (a - b - c + d) / 2 over a 2 x 2 block of noise, relative to sigma."""
    poisson_share: Tensor

    @staticmethod
    def row(sigma_hu: float, estimate: NoiseEstimate) -> list[float]:
        (_, beside), (_, diagonal) = estimate.spectrum.autocorrelation(2).tolist()
        return [sigma_hu, beside, (1 - 2 * beside + diagonal) ** 0.5, estimate.poisson_share]

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]], device: torch.device | str) -> "NoiseLevels":
        return cls(*torch.tensor(rows, dtype=torch.float32, device=device).T[..., None, None, None])


class DenoisingNetwork(nn.Module):
    crop: int = 64
    """The side of a training crop."""

    def forward(self, hu: Tensor, noise: NoiseLevels) -> Tensor:
        """What to subtract from images (images, 1, rows, columns) of any size, in HU."""
        raise NotImplementedError

    def prepare_for_inference(self) -> None:
        """Called once the weights are loaded. The network need not be trainable or storable afterwards."""


def fine_features(hu: Tensor, in_noise_units: Tensor) -> Tensor:
    """The detail in units of the noise, and the kind of tissue."""
    detail = (in_noise_units - blur(in_noise_units)).clamp(-_MAX_DETAIL, _MAX_DETAIL)
    level = (hu - _LEVEL_CENTRE_HU) / _LEVEL_SCALE_HU
    return torch.cat([detail, 3 * level / (2 + level.abs())], dim=1)


def context_features(in_noise_units: Tensor, noise: NoiseLevels, size: Sequence[int]) -> Tensor:
    """The noise-level map, and the series' noise texture and size, as smooth images of the given size."""
    upper, lower = in_noise_units[..., :-1:2, :], in_noise_units[..., 1::2, :]
    vertical = upper - lower
    diagonal = (vertical[..., :-1:2] - vertical[..., 1::2]).abs() / (2 * noise.diagonal_gain)
    cells = functional.avg_pool2d(diagonal.clamp(max=4), 4, ceil_mode=True)  # the cap keeps edges from counting
    level_map = functional.avg_pool2d(cells, 3, stride=1, padding=1, count_include_pad=False) * 1.25  # mean |x| to SD
    planes = torch.broadcast_tensors(2 * (level_map - 1), 3 * noise.correlation - 1, (noise.sigma_hu / 30).log())
    return functional.interpolate(torch.cat(planes, dim=1), tuple(size), mode="bilinear")


def channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)
