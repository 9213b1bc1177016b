"""The network of "Deep Unfolded BM3D": match, filter each group with a U-Net, and aggregate (Eq. 4)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ldctkit.core.errors import UsageError
from ldctkit.core.stack import AIR_HU
from ldctkit.methods.du_bm3d.aggregation import Aggregation, pixel_indices
from ldctkit.methods.du_bm3d.matching import match_blocks, quantise
from ldctkit.methods.learned.network import (
    BRIGHTEST_HU,
    FINE_CHANNELS,
    Context,
    DenoisingNetwork,
    Inputs,
    channels_last,
    detail,
    fine_features,
    padded_to_multiple,
)

_GROUPS_AT_ONCE = {"cpu": 256}  # few enough to stay in the cache
_GROUPS_AT_ONCE_ELSEWHERE = 4096
_PUBLISHED_SPAN_HU = BRIGHTEST_HU - AIR_HU
_WINDOW_ACROSS_SLICES = 5  # anatomy moves little from one slice to the next


class DuBm3d(DenoisingNetwork):
    matches_blocks = True

    def __init__(
        self,
        patch: int,
        window: int,
        group: int,
        stride: int,
        width: int,
        unshuffle: int,
        across_slices: bool,
        inputs: Inputs,
        threshold_hu: float | None = None,
    ) -> None:
        super().__init__(inputs)
        if patch % (4 * unshuffle) or stride > patch or stride % unshuffle or window % 2 == 0 or group > window**2:
            raise UsageError(
                f"`patch` must be a multiple of {4 * unshuffle}, `stride` one of {unshuffle} that is no larger, "
                "and `window` odd and large enough for `group`"
            )
        self.patch, self.window, self.group, self.stride, self.unshuffle = patch, window, group, stride, unshuffle
        if across_slices and self.is_published:
            raise UsageError("`across_slices` is no part of the paper, and `as_published` was given; drop one of them")
        self.reads_adjacent, self.threshold_hu = across_slices, threshold_hu
        self.crop = patch + -(-48 // stride) * stride
        if self.is_published:
            channels, widths = group * unshuffle**2, (width, 2 * width, 4 * width)
        else:
            patches = group + FINE_CHANNELS - 1 + (2 if across_slices else 0)
            channels, widths = patches * unshuffle**2 + self.context_channels, (width, 3 * width // 2, 2 * width)
        self.filter = _UNet(channels, group * unshuffle**2, *widths)
        if self.is_published:  # on its scale, a random bias shifts the image by hundreds of HU
            nn.init.zeros_(self.filter.last.get_parameter("bias"))

    def forward(self, hu: Tensor, context: Context) -> Tensor:
        rows, columns = hu.shape[-2:]
        if min(rows, columns) < self.patch:
            padding = (0, max(self.patch - columns, 0), 0, max(self.patch - rows, 0))
            hu, context = functional.pad(hu, padding, mode="replicate"), context.padded(padding)
        hu, context = padded_to_multiple(hu, context, self.unshuffle)
        unit_hu = _PUBLISHED_SPAN_HU if self.is_published else self.noise_hu(context)
        planes, smooth = self._features(hu, context)
        aggregation = Aggregation(hu, self.patch)
        for starts in self._groups(hu, context):
            indices = pixel_indices(starts, self.patch, hu.shape[-1])
            patches = planes.index_select(0, indices.flatten()).view(indices.shape)
            if self.reads_adjacent:
                patches[:, -2:] -= patches[:, :1]  # which is 0 where there is no such slice
            groups = functional.pixel_unshuffle(patches, self.unshuffle)
            if smooth is not None:
                groups = torch.cat([groups, self._around(smooth, starts[:, 0], hu.shape[-1])], dim=1)
            noise = functional.pixel_shuffle(self.filter(channels_last(groups)).contiguous(), self.unshuffle)  # Eq. 2
            aggregation.add(noise, indices[:, : self.group], self._matched(starts[:, : self.group]))
        return (aggregation.images() * unit_hu)[..., :rows, :columns]

    def as_in_paper(self, hu: Tensor, context: Context) -> Tensor:
        """From 0 in air to 1 at 3071 HU, as the LoDoPaB-CT data set is scaled. Eq. 5 takes its error there."""
        return (hu - AIR_HU) / _PUBLISHED_SPAN_HU

    def _features(self, hu: Tensor, context: Context) -> tuple[Tensor, Tensor | None]:
        """The planes that patches are cut from, as one row; and the context, as (coarse pixels, channels)."""
        if self.is_published:
            return self.as_in_paper(hu, context).flatten(), None
        noise_hu = self.noise_hu(context)
        # Every patch brings its detail. The reference brings its kind of tissue and its context too.
        planes = [fine_features(hu, hu, noise_hu)]
        if self.reads_adjacent:
            planes.append(detail(context.adjacent_hu, noise_hu))
        size = [side // self.unshuffle for side in hu.shape[-2:]]
        smooth = self.context_features(hu / noise_hu, context, size).movedim(1, -1).flatten(0, 2)
        return torch.cat(planes, dim=1).transpose(0, 1).flatten(), smooth

    def _around(self, smooth: Tensor, references: Tensor, columns: int) -> Tensor:
        coarse_columns = columns // self.unshuffle
        starts = references // columns // self.unshuffle * coarse_columns + references % columns // self.unshuffle
        return smooth[pixel_indices(starts, self.patch // self.unshuffle, coarse_columns)].movedim(-1, 1)

    def _matched(self, starts: Tensor) -> Tensor | None:
        """False for the copies of the reference that fill a group which the threshold left short."""
        if self.threshold_hu is None:
            return None
        return (starts != starts[:, :1]) | (torch.arange(self.group, device=starts.device) == 0)

    def _groups(self, hu: Tensor, context: Context) -> list[Tensor]:
        """Where each group's patches start, in planes of detail, tissue, and the detail below and above."""
        at_once = _GROUPS_AT_ONCE.get(hu.device.type, _GROUPS_AT_ONCE_ELSEWHERE) * (4 if self.training else 1)
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            seen = torch.cat([hu, context.adjacent_hu], dim=1) if context.as_read_hu is None else context.as_read_hu
            images, *adjacent = quantise(seen).unbind(1)
            sizes = self.patch, self.window, self.group, self.stride
            own = list(match_blocks(images, *sizes, at_once, threshold_hu=self.threshold_hu))
            if self.is_published:
                return own
            further = [[starts[:, :1] for starts in own]]
            for other in adjacent if self.reads_adjacent else ():
                window = _WINDOW_ACROSS_SLICES
                further.append(list(match_blocks(images, self.patch, window, 1, self.stride, at_once, other)))
        plane_starts = torch.arange(1, 1 + len(further), device=hu.device) * hu.numel()
        return [
            torch.cat([starts, torch.cat(others, dim=1) + plane_starts], dim=1)
            for starts, *others in zip(own, *further, strict=True)
        ]


class _UNet(nn.Module):
    """Three levels. It returns the noise of each patch in the group."""

    def __init__(self, inputs: int, outputs: int, width: int, middle: int, bottom: int) -> None:
        super().__init__()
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
