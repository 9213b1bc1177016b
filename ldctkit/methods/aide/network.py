"""RED-CNN (Chen et al. 2017): five convolutions, five more that mirror them, and shortcuts between."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldctkit.methods.learned.network import (
    FINE_CHANNELS,
    Context,
    DenoisingNetwork,
    Inputs,
    channels_last,
    fine_features,
    padded_to_multiple,
)

_DEPTH = 5
_SHORTCUTS = {0: 3, 2: 1}  # decoder layer: the encoder layer whose output is added to its own


class RedCnn(DenoisingNetwork):
    """Layers are padded to keep their size. At stride 1, a transposed convolution is then a plain one."""

    def __init__(self, width: int, kernel: int, unshuffle: int, inputs: Inputs) -> None:
        """With `unshuffle` 2 it works on four sub-images, where a 3 x 3 kernel reaches as far as one of 5 x 5."""
        super().__init__(inputs)
        self.unshuffle = unshuffle
        channels = [FINE_CHANNELS * unshuffle**2 + self.context_channels] + [width] * (_DEPTH - 1)
        self.encoder = nn.ModuleList(nn.Conv2d(count, width, kernel, padding=kernel // 2) for count in channels)
        self.decoder = nn.ModuleList(nn.Conv2d(width, width, kernel, padding=kernel // 2) for _ in range(_DEPTH - 1))
        self.last = nn.Conv2d(width, unshuffle**2, kernel, padding=kernel // 2)
        nn.init.zeros_(self.last.weight)

    def forward(self, hu: Tensor, context: Context) -> Tensor:
        rows, columns = hu.shape[-2:]
        hu, context = padded_to_multiple(hu, context, self.unshuffle)
        noise_hu = self.noise_hu(context)
        sub_images = functional.pixel_unshuffle(fine_features(hu, hu, noise_hu), self.unshuffle)
        smooth = self.context_features(hu / noise_hu, context, sub_images.shape[-2:])
        features = channels_last(torch.cat([sub_images, smooth], dim=1))
        encoded = {}
        for place, layer in enumerate(self.encoder):
            features = functional.relu(layer(features), inplace=True)
            if place in _SHORTCUTS.values():
                encoded[place] = features
        for place, layer in enumerate(self.decoder):
            features = layer(features)
            if place in _SHORTCUTS:
                features += encoded.pop(_SHORTCUTS[place])
            features = functional.relu(features, inplace=True)
        residual = functional.pixel_shuffle(self.last(features).float().contiguous(), self.unshuffle)
        return (residual * noise_hu)[..., :rows, :columns]
