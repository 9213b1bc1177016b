"""Match, filter each group with a U-Net that takes its patches as channels, and aggregate."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldctkit.core.errors import UsageError
from ldctkit.methods.du_bm3d.aggregation import Aggregation, pixel_indices
from ldctkit.methods.du_bm3d.matching import match_blocks, quantise
from ldctkit.methods.learned.network import (
    CONTEXT_CHANNELS,
    FINE_CHANNELS,
    DenoisingNetwork,
    NoiseLevels,
    channels_last,
    context_features,
    fine_features,
)

_GROUPS_AT_ONCE = {"cpu": 128}  # few enough to stay in the cache
_GROUPS_AT_ONCE_ELSEWHERE = 4096


class DuBm3d(DenoisingNetwork):
    def __init__(self, patch: int, window: int, group: int, stride: int, width: int) -> None:
        super().__init__()
        if patch % 4 or stride > patch or window % 2 == 0 or group > window**2:
            raise UsageError(
                "`patch` must be a multiple of 4 and at least `stride`, and `window` odd and large enough for `group`"
            )
        self.patch, self.window, self.group, self.stride = patch, window, group, stride
        self.crop = patch + -(-48 // stride) * stride
        self.filter = _UNet(group + FINE_CHANNELS - 1 + CONTEXT_CHANNELS, group, width)

    def forward(self, hu: Tensor, noise: NoiseLevels) -> Tensor:
        rows, columns = hu.shape[-2:]
        if min(rows, columns) < self.patch:
            hu = functional.pad(hu, (0, max(self.patch - columns, 0), 0, max(self.patch - rows, 0)), mode="replicate")
        in_noise_units = hu / noise.sigma_hu
        features = [fine_features(hu, in_noise_units), context_features(in_noise_units, noise, hu.shape[-2:])]
        # Every patch brings the first plane, its detail. The reference brings the others too.
        planes = torch.cat([part.transpose(0, 1) for part in features])
        context_starts = torch.arange(1, len(planes), device=hu.device) * hu.numel()
        at_once = _GROUPS_AT_ONCE.get(hu.device.type, _GROUPS_AT_ONCE_ELSEWHERE) * (8 if self.training else 1)
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            groups = list(match_blocks(quantise(hu[:, 0]), self.patch, self.window, self.group, self.stride, at_once))
        aggregation = Aggregation(hu, self.patch)
        for starts in groups:
            with_context = torch.cat([starts, starts[:, :1] + context_starts], dim=1)
            indices = pixel_indices(with_context, self.patch, hu.shape[-1])
            aggregation.add(self.filter(channels_last(planes.take(indices))), indices[:, : self.group])
        return (aggregation.images() * noise.sigma_hu)[..., :rows, :columns]


class _UNet(nn.Module):
    """Three levels. It returns the noise of each patch in the group."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        middle, bottom = 3 * width // 2, 2 * width
        self.first = nn.Conv2d(inputs, width, 3, padding=1)
        self.encode = nn.ModuleList([_Residual(width), _Residual(middle)])
        self.down = nn.ModuleList([nn.Conv2d(width, middle, 2, stride=2), nn.Conv2d(middle, bottom, 2, stride=2)])
        self.bottom = _Residual(bottom)
        self.up = nn.ModuleList([_Up(bottom, 4 * middle, 1), _Up(middle, 4 * width, 1)])
        self.decode = nn.ModuleList([_Residual(middle), _Residual(width)])
        self.last = nn.Conv2d(width, outputs, 3, padding=1)
        nn.init.zeros_(self.last.weight)

    def forward(self, groups: Tensor) -> Tensor:
        features, skips = self.first(groups), []
        for encode, down in zip(self.encode, self.down, strict=True):
            skips.append(encode(features))
            features = down(skips[-1])
        features = self.bottom(features)
        for up, decode in zip(self.up, self.decode, strict=True):
            features = decode(up(features, skips.pop()))
        return self.last(features)


class _Up(nn.Conv2d):
    def forward(self, features: Tensor, skip: Tensor) -> Tensor:  # type: ignore[override]
        """`skip + pixel_shuffle(conv(features), 2)`, with the channels reordered so that the shuffle copies nothing."""
        assert self.bias is not None
        weight, bias = (part.unflatten(0, (-1, 4)).transpose(0, 1).flatten(0, 1) for part in (self.weight, self.bias))
        corners = functional.conv2d(features, weight, bias).movedim(1, -1).unflatten(3, (2, 2, -1)).transpose(2, 3)
        return (skip.movedim(1, -1).reshape(corners.shape) + corners).flatten(3, 4).flatten(1, 2).movedim(-1, 1)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread, self.mix = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(functional.relu(self.spread(features), inplace=True)).add_(features)
