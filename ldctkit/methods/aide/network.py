"""RED-CNN (Chen et al. 2017): five 5 x 5 convolutions, five more that mirror them, and shortcuts between."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldctkit.methods.learned.network import (
    CONTEXT_CHANNELS,
    FINE_CHANNELS,
    DenoisingNetwork,
    NoiseLevels,
    channels_last,
    context_features,
    fine_features,
)

_DEPTH = 5
_SHORTCUTS = {0: 3, 2: 1}  # decoder layer: the encoder layer whose output is added to its own


class RedCnn(DenoisingNetwork):
    """Layers are padded to keep their size. At stride 1, a transposed convolution is then a plain one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = [FINE_CHANNELS + CONTEXT_CHANNELS] + [width] * (_DEPTH - 1)
        self.encoder = nn.ModuleList(nn.Conv2d(channels, width, 5, padding=2) for channels in inputs)
        self.decoder = nn.ModuleList(nn.Conv2d(width, width, 5, padding=2) for _ in range(_DEPTH - 1))
        self.last = nn.Conv2d(width, 1, 5, padding=2)
        nn.init.zeros_(self.last.weight)

    def forward(self, hu: Tensor, noise: NoiseLevels) -> Tensor:
        in_noise_units = hu / noise.sigma_hu
        inputs = [fine_features(hu, in_noise_units), context_features(in_noise_units, noise, hu.shape[-2:])]
        features = channels_last(torch.cat(inputs, dim=1))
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
        return self.last(features) * noise.sigma_hu
