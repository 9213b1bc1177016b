"""A denoising network, and the inputs that let one network serve any dose and kernel."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldctkit.methods.learned.options import PUBLISHED_INPUTS, is_published
from ldctkit.methods.safeguards import blur
from ldctkit.physics.noise_estimation import NoiseEstimate

_MAX_DETAIL, _LEVEL_CENTRE_HU, _LEVEL_SCALE_HU = 48.0, 40.0, 150.0
NORMALISATION = {
    "detail": "high-pass, in units of the estimated noise",
    "most_detail": _MAX_DETAIL,
    "level_centre_hu": _LEVEL_CENTRE_HU,
    "level_scale_hu": _LEVEL_SCALE_HU,
}
FINE_CHANNELS = 2
DARKEST_HU, BRIGHTEST_HU = -1100.0, 3071.0
"""Networks see no further than this. What they remove is taken from the unclipped image."""

Inputs = Literal["local-noise", "slice-noise", "published"]
"""What a network is given: the image's detail with the noise map, the same with one level for the slice (as in weights
of format 1), or what its paper gives it."""


class Context(NamedTuple):
    """What a network is told beside the images. Each is (images, channels, rows, columns), or 1 along an axis."""

    sigma_hu: Tensor
    """Typical of the slice."""
    correlation: Tensor
    """Of neighbouring pixels."""
    diagonal_gain: Tensor
    """The size of (a - b - c + d) / 2 over a 2 x 2 block of noise, relative to sigma."""
    poisson_share: Tensor
    local_sigma_hu: Tensor
    """At each pixel."""
    direction: Tensor
    """As in `LocalNoise`, on a grid of any size."""
    adjacent_hu: Tensor
    """The slices below and above. The image itself stands in for one that is missing."""
    as_read_hu: Tensor | None = None
    """The image and those two before any arithmetic, which devices round differently. Blocks are matched on them."""

    @staticmethod
    def texture(estimate: NoiseEstimate) -> list[float]:
        """The three fields after `sigma_hu`, which hold for a whole series."""
        (_, beside), (_, diagonal) = estimate.spectrum.autocorrelation(2).tolist()
        return [beside, (1 - 2 * beside + diagonal) ** 0.5, estimate.poisson_share]

    @classmethod
    def of(
        cls, levels: Sequence[Sequence[float]], local_sigma_hu: Tensor, direction: Tensor, adjacent: Tensor
    ) -> "Context":
        """`levels` holds the first four fields of each image."""
        sigma_hu, correlation, gain, share = local_sigma_hu.new_tensor(levels).T[..., None, None, None]
        return cls(sigma_hu, correlation, gain, share, local_sigma_hu, direction, adjacent)

    def padded(self, padding: Sequence[int]) -> "Context":
        pad = partial(functional.pad, pad=padding, mode="replicate")
        as_read_hu = None if self.as_read_hu is None else pad(self.as_read_hu)
        return self._replace(
            local_sigma_hu=pad(self.local_sigma_hu), adjacent_hu=pad(self.adjacent_hu), as_read_hu=as_read_hu
        )


class DenoisingNetwork(nn.Module):
    crop: int = 64
    """The side of a training crop."""
    reads_adjacent: bool = False
    """Whether it looks at `Context.adjacent_hu`."""
    matches_blocks: bool = False
    """Whether it looks at `Context.as_read_hu`."""

    def __init__(self, inputs: Inputs = "local-noise") -> None:
        super().__init__()
        self.is_published = inputs == PUBLISHED_INPUTS
        self.has_noise_map = inputs == "local-noise"
        self.context_channels = 4 if self.has_noise_map else 3

    def forward(self, hu: Tensor, context: Context) -> Tensor:
        """What to subtract from images (images, 1, rows, columns) of any size, in HU."""
        raise NotImplementedError

    def as_in_paper(self, hu: Tensor, context: Context) -> Tensor:
        """Images on the scale on which its paper takes the mean squared error."""
        raise NotImplementedError

    def prepare_for_inference(self) -> None:
        """Called once the weights are loaded. The network need not be trainable or storable afterwards."""

    def noise_hu(self, context: Context) -> Tensor:
        """The unit of the network's input and output."""
        return context.local_sigma_hu if self.has_noise_map else context.sigma_hu

    def context_features(self, in_noise_units: Tensor, context: Context, size: Sequence[int]) -> Tensor:
        """The noise's level, direction and texture, as smooth images of the given size."""
        if self.has_noise_map:
            cells = context.direction.shape[-2:]
            level = functional.interpolate(context.local_sigma_hu, cells, mode="nearest-exact")
            planes = [*(3 * context.direction).split(1, dim=1), 3 * context.correlation - 1, (level / 30).log()]
        else:
            level = _level_map(in_noise_units, context)
            planes = [2 * (level - 1), 3 * context.correlation - 1, (context.sigma_hu / 30).log()]
        return functional.interpolate(torch.cat(torch.broadcast_tensors(*planes), dim=1), tuple(size), mode="bilinear")


def normalisation_of(architecture: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a weight file says of its network's inputs."""
    return {"inputs": "as published"} if is_published(architecture) else NORMALISATION


def detail(values: Tensor, noise: Tensor) -> Tensor:
    """The high frequencies, in units of the noise."""
    return ((values - blur(values)) / noise).clamp(-_MAX_DETAIL, _MAX_DETAIL)


def fine_features(hu: Tensor, values: Tensor, noise: Tensor) -> Tensor:
    """The detail of `values`, which are HU or a transform of them, and the kind of tissue."""
    level = (hu - _LEVEL_CENTRE_HU) / _LEVEL_SCALE_HU
    return torch.cat([detail(values, noise), 3 * level / (2 + level.abs())], dim=1)


def padded_to_multiple(hu: Tensor, context: Context, multiple: int) -> tuple[Tensor, Context]:
    if any(padding := (0, -hu.shape[-1] % multiple, 0, -hu.shape[-2] % multiple)):
        return functional.pad(hu, padding, mode="reflect"), context.padded(padding)
    return hu, context


def channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def _level_map(in_noise_units: Tensor, context: Context) -> Tensor:
    upper, lower = in_noise_units[..., :-1:2, :], in_noise_units[..., 1::2, :]
    vertical = upper - lower
    diagonal = (vertical[..., :-1:2] - vertical[..., 1::2]).abs() / (2 * context.diagonal_gain)
    cells = functional.avg_pool2d(diagonal.clamp(max=4), 4, ceil_mode=True)  # the cap keeps edges from counting
    return functional.avg_pool2d(cells, 3, stride=1, padding=1, count_include_pad=False) * 1.25  # mean |x| to SD
