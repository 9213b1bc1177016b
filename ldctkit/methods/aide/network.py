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
_PUBLISHED_RANGE_HU = (-1000.0, 3000.0)


class RedCnn(DenoisingNetwork):
    """At stride 1, a transposed convolution is a plain one with more padding.

    As published, the encoder shrinks the image and the decoder restores it. Otherwise every layer keeps its size.
    """

    def __init__(self, width: int, kernel: int, unshuffle: int, inputs: Inputs) -> None:
        """With `unshuffle` 2 it works on four sub-images, where a 3 x 3 kernel reaches as far as one of 5 x 5."""
        super().__init__(inputs)
        self.unshuffle, self._min_side = unshuffle, _DEPTH * (kernel - 1) + 1
        first = 1 if self.is_published else FINE_CHANNELS * unshuffle**2 + self.context_channels
        inward, outward = (0, kernel - 1) if self.is_published else (kernel // 2, kernel // 2)
        channels = [first] + [width] * (_DEPTH - 1)
        self.encoder = nn.ModuleList(nn.Conv2d(count, width, kernel, padding=inward) for count in channels)
        self.decoder = nn.ModuleList(nn.Conv2d(width, width, kernel, padding=outward) for _ in range(_DEPTH - 1))
        self.last = nn.Conv2d(width, unshuffle**2, kernel, padding=outward)
        nn.init.zeros_(self.last.weight)
        if self.is_published:  # a random bias shifts the image by tens of HU, and the paper's rate is slow to undo it
            nn.init.zeros_(self.last.get_parameter("bias"))

    def forward(self, hu: Tensor, context: Context) -> Tensor:
        rows, columns = hu.shape[-2:]
        if self.is_published:
            image = self.as_in_paper(hu, context)
            short = (0, max(self._min_side - columns, 0), 0, max(self._min_side - rows, 0))
            residual = self._residual(functional.pad(image, short, mode="replicate"))[..., :rows, :columns]
            low_hu, high_hu = _PUBLISHED_RANGE_HU
            return hu - (low_hu + functional.relu(image + residual) * (high_hu - low_hu))
        hu, context = padded_to_multiple(hu, context, self.unshuffle)
        noise_hu = self.noise_hu(context)
        sub_images = functional.pixel_unshuffle(fine_features(hu, hu, noise_hu), self.unshuffle)
        smooth = self.context_features(hu / noise_hu, context, sub_images.shape[-2:])
        return (self._residual(torch.cat([sub_images, smooth], dim=1)) * noise_hu)[..., :rows, :columns]

    def as_in_paper(self, hu: Tensor, context: Context) -> Tensor:
        """Clipped to -1000..3000 HU, and scaled to 0..1 (section 3.2)."""
        low_hu, high_hu = _PUBLISHED_RANGE_HU
        return (hu.clamp(low_hu, high_hu) - low_hu) / (high_hu - low_hu)

    def _residual(self, inputs: Tensor) -> Tensor:
        features, encoded = channels_last(inputs), {}
        for place, layer in enumerate(self.encoder):
            features = functional.relu(layer(features), inplace=True)
            if place in _SHORTCUTS.values():
                encoded[place] = features
        for place, layer in enumerate(self.decoder):
            features = layer(features)
            if place in _SHORTCUTS:
                features += encoded.pop(_SHORTCUTS[place])
            features = functional.relu(features, inplace=True)
        return functional.pixel_shuffle(self.last(features).float().contiguous(), self.unshuffle)
