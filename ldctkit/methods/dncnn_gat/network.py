"""The network: FFDNet's downsampling and noise map around DnCNN's residual learning, with dilation and skips."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ldctkit.methods.learned.network import (
    CONTEXT_CHANNELS,
    FINE_CHANNELS,
    DenoisingNetwork,
    NoiseLevels,
    channels_last,
    context_features,
    fine_features,
)
from ldctkit.physics.anscombe import stabilise, to_hounsfield

_DILATIONS = (1, 1, 2, 1)


class DnCnnGat(DenoisingNetwork):
    def __init__(self, width: int, depth: int, anscombe: bool) -> None:
        super().__init__()
        self.anscombe = anscombe
        self.first = nn.Conv2d(4 * FINE_CHANNELS + CONTEXT_CHANNELS, width, 3, padding=1)
        dilations = [_DILATIONS[layer % len(_DILATIONS)] for layer in range(depth - 2)]
        self.blocks = nn.ModuleList(_Block(width, dilations[start : start + 2]) for start in range(0, depth - 2, 2))
        self.last = nn.Conv2d(width, 4, 3, padding=1)
        nn.init.zeros_(self.last.weight)

    def forward(self, hu: Tensor, noise: NoiseLevels) -> Tensor:
        rows, columns = hu.shape[-2:]
        if rows % 2 or columns % 2:
            hu = functional.pad(hu, (0, columns % 2, 0, rows % 2), mode="reflect")
        poisson_share = noise.poisson_share * self.anscombe
        stabilised = stabilise(hu, noise.sigma_hu, poisson_share)
        sub_images = functional.pixel_unshuffle(fine_features(hu, stabilised), 2)
        context = context_features(stabilised, noise, sub_images.shape[-2:])
        features = self.first(channels_last(torch.cat([sub_images, context], dim=1)))
        for block in self.blocks:
            features = block(features)
        residual = functional.pixel_shuffle(self.last(features).float().contiguous(), 2)  # slow on channels-last
        return (hu - to_hounsfield(stabilised - residual, noise.sigma_hu, poisson_share))[..., :rows, :columns]

    def prepare_for_inference(self) -> None:
        for block in self.modules():
            if isinstance(block, _Block):
                block.fold_batch_norm()


class _Block(nn.Module):
    """Convolution, batch norm and ReLU, then a convolution whose result is added to the input."""

    def __init__(self, width: int, dilations: list[int]) -> None:
        super().__init__()
        self.spread = nn.Conv2d(width, width, 3, padding=dilations[0], dilation=dilations[0], bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(width)
        self.gather = nn.Conv2d(width, width, 3, padding=1) if len(dilations) > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        change = self.gather(functional.relu(self.norm(self.spread(features)), inplace=True))
        return change + features if self.training else change.add_(features)

    def fold_batch_norm(self) -> None:
        assert isinstance(self.norm, nn.BatchNorm2d)
        self.spread, self.norm = fuse_conv_bn_eval(self.spread, self.norm), nn.Identity()
