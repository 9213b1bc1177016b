"""Predict the filter's three widths for each 8 x 8 patch, by feature attention and then sigma attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH = 8
TILE = 8  # patches attend within tiles of this many a side
_WIDTH, _HEAD = 16, 8
_STATISTICS, _PEAK_STATISTIC = 10, 4
_ATTENTION_SHARE = 0.15  # with more, the tiles show in the maps
_MIN_SIGMA, _MAX_SIGMA_PX = 0.1, 6.0
_MIN_PUBLISHED_SIGMA = 1e-6  # only so that nothing is divided by 0


class SigmaPredictor(nn.Module):
    def __init__(self, start: tuple[float, float], attention: bool) -> None:
        """`start` holds the first range width, in units of the noise, and the first spatial width in pixels."""
        super().__init__()
        self.units = nn.Buffer(torch.tensor([start[0], start[1], start[1]]).view(1, 3, 1, 1) / math.log(2))
        self.base = nn.Parameter(torch.zeros(1, 3, 1, 1))
        self.by_patch = PatchOffsets() if attention else None

    def forward(self, images: Tensor, levels: Tensor, local: Tensor) -> Tensor:
        """(images, 3, rows, columns). The arguments are those of the whole filter."""
        rows, columns = images.shape[-2:]
        if self.by_patch is None:
            return self._widths(self.base).expand(len(images), 3, rows, columns)
        tile = [min(TILE, -(-side // PATCH)) for side in (rows, columns)]
        if any(spare := (0, -columns % (tile[1] * PATCH), 0, -rows % (tile[0] * PATCH))):
            images, local = (functional.pad(part, spare, mode="reflect") for part in (images, local))
        local = local[:, None, PATCH // 2 :: PATCH, PATCH // 2 :: PATCH]
        coarse = self._widths(self.base + self.by_patch(images, levels, local, tile))
        coarse = torch.cat([coarse[:, :1] * local, coarse[:, 1:]], dim=1)
        return _spread(coarse)[..., :rows, :columns]

    def _widths(self, raw: Tensor) -> Tensor:
        sigmas = self.units * functional.softplus(raw) + _MIN_SIGMA
        return torch.cat([sigmas[:, :1], sigmas[:, 1:].clamp(max=_MAX_SIGMA_PX)], dim=1)


class PublishedPredictor(nn.Module):
    """The paper's, which sees the slice scaled to 0..1. Heads of 8 give the 1,800 parameters that it states."""

    def __init__(self, range_hu: tuple[float, float], attention: bool) -> None:
        super().__init__()
        self._min_hu, self._span_hu = range_hu[0], range_hu[1] - range_hu[0]
        layers = nn.Linear(PATCH * PATCH, 3 * _HEAD), nn.Linear(_HEAD, 3 * _HEAD)
        self.attentions = nn.ModuleList(layers if attention else ())
        self.norm, self.head = nn.LayerNorm(_HEAD), nn.Linear(_HEAD, 3)

    def forward(self, images: Tensor, levels: Tensor, local: Tensor) -> Tensor:
        """As `SigmaPredictor`'s. The noise is only the unit of the images and of the range width, and is not seen."""
        count, rows, columns = images.shape
        levels = levels.view(count, 1, 1, 1)
        scaled = (images[:, None] * levels - self._min_hu) / self._span_hu
        patches = functional.pixel_unshuffle(
            functional.pad(scaled, (0, -columns % PATCH, 0, -rows % PATCH), mode="replicate"), PATCH
        )
        tokens = patches.flatten(2).mT[:, None]
        for projections in self.attentions:  # feature attention and then sigma attention, over all patches
            query, key, value = (part.contiguous() for part in projections(tokens).chunk(3, dim=-1))  # Eq. 4
            tokens = functional.scaled_dot_product_attention(query, key, value)  # Eq. 5
        features = self.norm(tokens if self.attentions else torch.zeros_like(tokens[..., :_HEAD]))
        sigmas = functional.softplus(self.head(features)) + _MIN_PUBLISHED_SIGMA  # Eq. 6
        sigmas = sigmas[:, 0].mT.unflatten(2, patches.shape[2:])
        sigmas = torch.cat([sigmas[:, :1] * (self._span_hu / levels), sigmas[:, 1:]], dim=1)
        by_pixel = sigmas[:, :, :, None, :, None].expand(-1, -1, -1, PATCH, -1, PATCH).flatten(4).flatten(2, 3)
        return by_pixel[..., :rows, :columns]


class PatchOffsets(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pixels = nn.Linear(PATCH * PATCH, _WIDTH - _STATISTICS, bias=False)
        self.embed = nn.Linear(_WIDTH, _WIDTH)
        self.feature_attention, self.sigma_attention = _Attention(), _Attention()
        self.norm = nn.LayerNorm(_WIDTH)
        self.head = nn.Linear(_WIDTH + _STATISTICS, 3, bias=False)
        nn.init.zeros_(self.head.weight)

    @torch.no_grad()
    def spare_peaks(self) -> None:
        """Start with a narrower range where a patch holds a peak. Every fit moves that way, and 60 steps are few."""
        self.head.weight[0, _WIDTH + _PEAK_STATISTIC] = -1.0

    def forward(self, images: Tensor, levels: Tensor, local: Tensor, tile: list[int]) -> Tensor:
        count, rows, columns = images.shape
        down, across = rows // (tile[0] * PATCH), columns // (tile[1] * PATCH)
        with torch.no_grad():
            cut = images.reshape(count, down, tile[0], PATCH, across, tile[1], PATCH).permute(3, 6, 0, 1, 4, 2, 5)
            local = local.reshape(count, down, tile[0], across, tile[1]).transpose(2, 3).reshape(count, -1)
            centred, statistics = _describe(cut.reshape(PATCH, PATCH, count, -1), levels.view(count, 1), local)
        patterns = (self.pixels.weight @ centred).abs()
        tokens = functional.relu(self.embed(torch.cat([statistics, patterns.T], dim=1))).view(
            -1, tile[0] * tile[1], _WIDTH
        )
        tokens = self.norm(self.sigma_attention(self.feature_attention(tokens))).flatten(0, 1)
        offsets = self.head(torch.cat([tokens * 0.3, statistics], dim=1))
        by_tile = offsets.view(count, down, across, *tile, 3).permute(0, 5, 1, 3, 2, 4)
        return by_tile.reshape(count, 3, rows // PATCH, columns // PATCH)


class _Attention(nn.Module):
    """With a skip connection; without one, every patch gets the mean of all, and the maps come out flat."""

    def __init__(self) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(_WIDTH, 3 * _HEAD)
        self.out = nn.Linear(_HEAD, _WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.query_key_value(tokens).chunk(3, dim=-1)
        attended = torch.softmax((query * _HEAD**-0.5) @ key.mT, dim=-1) @ value
        return torch.add(tokens, self.out(attended), alpha=_ATTENTION_SHARE)


def _describe(patches: Tensor, levels: Tensor, local: Tensor) -> tuple[Tensor, Tensor]:
    """Each of (8, 8, images, patches) as 64 values of variance below 1, and as statistics in units of the noise."""
    mean = patches.mean(dim=(0, 1))
    centred = (patches - mean).div_(local)
    across, down = centred[:, 1:] - centred[:, :-1], centred[1:] - centred[:-1]
    blocks = centred[::2] + centred[1::2]
    blocks = (blocks[:, ::2] + blocks[:, 1::2]) * 0.5
    parts = (centred, across, down, across[1::2, ::2] - across[::2, ::2], blocks)
    energies = [part.square().mean(dim=(0, 1)) for part in parts]
    bends = (across[:, 1:] - across[:, :-1], down[1:] - down[:-1])
    sharpest = torch.maximum(*(bend.abs_().amax(dim=(0, 1)) for bend in bends))  # a speck is sharper than any noise
    peaks = [blocks.abs().amax(dim=(0, 1)).square(), sharpest.square()]
    whole, horizontal, vertical, diagonal, coarse, peak, speck = (torch.stack([*energies, *peaks]) + 0.05).log()
    hu = mean * levels
    statistics = [whole, 2 * (horizontal - vertical), diagonal, coarse - whole, peak - coarse - 1.5]
    statistics += [horizontal + vertical - 2 * whole, (hu / 400).clamp(-2, 2), (hu.abs() / 100).clamp(max=3) - 1]
    statistics += [2 * (speck - horizontal.maximum(vertical) - 2), (2 * (speck - 2.5)).relu()]
    centred *= (energies[0] + 1).rsqrt()
    return centred.reshape(PATCH * PATCH, -1), torch.stack(statistics, dim=-1).flatten(0, 1).clamp(-4, 4) * 0.5


def _spread(coarse: Tensor) -> Tensor:
    """Bilinear between the patches' centres, so that the filter shows no seams. torch's own is five times slower."""
    shares = (torch.arange(PATCH // 2, dtype=coarse.dtype, device=coarse.device)[:, None] + 0.5) / PATCH
    for _ in range(2):
        coarse = coarse.mT.contiguous()
        steps = coarse.diff(dim=2, prepend=coarse[:, :, :1], append=coarse[:, :, -1:])
        # The first half of each patch rises towards its centre from the border, and the second half goes on from there.
        starts = torch.stack([coarse - steps[:, :, :-1] / 2, coarse], dim=3)
        slopes = torch.stack([steps[:, :, :-1], steps[:, :, 1:]], dim=3)
        coarse = torch.addcmul(starts[..., None, :], slopes[..., None, :], shares).flatten(2, 4)
    return coarse
