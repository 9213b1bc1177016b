"""The network of "DnCNN-Based Denoising Model for Low-Dose Myocardial CT Perfusion Imaging".

FFDNet's downsampling and noise map stand around DnCNN's residual learning, with dilation and skips.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ldctkit.methods.learned.network import (
    DARKEST_HU,
    FINE_CHANNELS,
    Context,
    DenoisingNetwork,
    Inputs,
    channels_last,
    fine_features,
    padded_to_multiple,
)
from ldctkit.physics.anscombe import relative_noise, stabilise, to_hounsfield

_DILATIONS = (1, 1, 2, 1)
_PUBLISHED_UNIT_HU = 64.0  # the noise of water at a quarter dose, so that inputs have the transform's own scale there


class DnCnnGat(DenoisingNetwork):
    def __init__(self, width: int, depth: int, anscombe: bool, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.anscombe = anscombe
        channels = 4 + 1 if self.is_published else 4 * FINE_CHANNELS + self.context_channels
        self.first = nn.Conv2d(channels, width, 3, padding=1)
        dilations = [_DILATIONS[layer % len(_DILATIONS)] for layer in range(depth - 2)]
        self.blocks = nn.ModuleList(_Block(width, dilations[start : start + 2]) for start in range(0, depth - 2, 2))
        self.last = nn.Conv2d(width, 4, 3, padding=1)
        nn.init.zeros_(self.last.weight)
        if self.is_published:  # the level of air would swamp the noise, and SGD at the paper's rate would diverge
            with torch.no_grad():
                self.first.weight[:, :4] -= self.first.weight[:, :4].mean(dim=(1, 2, 3), keepdim=True)

    def forward(self, hu: Tensor, context: Context) -> Tensor:
        rows, columns = hu.shape[-2:]
        hu, context = padded_to_multiple(hu, context, 2)
        poisson_share, stabilised = context.poisson_share * self.anscombe, self.as_in_paper(hu, context)
        if self.is_published:
            inputs, unit = _published_inputs(hu, stabilised, context), torch.ones_like(poisson_share)
        else:
            unit = self._noise_after_transform(hu, context)
            sub_images = functional.pixel_unshuffle(fine_features(hu, stabilised, unit), 2)
            inputs = torch.cat([sub_images, self.context_features(stabilised, context, sub_images.shape[-2:])], dim=1)
        features = self.first(channels_last(inputs))
        for block in self.blocks:
            features = block(features)
        residual = functional.pixel_shuffle(self.last(features).float().contiguous(), 2)  # slow on channels-last
        denoised = to_hounsfield(stabilised - residual * unit, context.sigma_hu, poisson_share)  # stage 3
        return (hu - denoised)[..., :rows, :columns]

    def as_in_paper(self, hu: Tensor, context: Context) -> Tensor:
        """After the generalised Anscombe transform (stage 2), whose domain ends where no counts are left."""
        poisson_share = context.poisson_share * self.anscombe
        return stabilise(hu.clamp(min=DARKEST_HU), context.sigma_hu, poisson_share)

    def _noise_after_transform(self, hu: Tensor, context: Context) -> Tensor:
        noise = self.noise_hu(context) / context.sigma_hu
        if not self.has_noise_map:
            return noise
        # The map and the transform both know that lungs are quieter, which must count once.
        by_tissue = relative_noise(functional.avg_pool2d(hu, 16, ceil_mode=True), context.poisson_share * self.anscombe)
        return noise / functional.interpolate(by_tissue, hu.shape[-2:], mode="bilinear")

    def prepare_for_inference(self) -> None:
        for block in self.modules():
            if isinstance(block, _Block):
                block.fold_batch_norm()


def _published_inputs(hu: Tensor, stabilised: Tensor, context: Context) -> Tensor:
    """The four sub-images, and the noise map of Eq. 2, with the noisy image in place of the clean one."""
    noise_hu = context.sigma_hu * relative_noise(functional.avg_pool2d(hu, 2), context.poisson_share)
    sub_images = functional.pixel_unshuffle(stabilised * context.sigma_hu, 2)
    return torch.cat([sub_images, noise_hu], dim=1) / _PUBLISHED_UNIT_HU


class _Block(nn.Module):
    """Convolution, batch norm and ReLU, then a convolution whose result is added to the input."""

    def __init__(self, width: int, dilations: list[int]) -> None:
        super().__init__()
        self.spread = nn.Conv2d(width, width, 3, padding=dilations[0], dilation=dilations[0], bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(width)
        self.gather = nn.Conv2d(width, width, 3, padding=1) if len(dilations) > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        if self.training and self.spread.dilation[0] > 1 and self.spread.in_channels % 16:
            with torch.autocast("cpu", enabled=False):  # oneDNN's bfloat16 gradient of such a convolution is NaN
                spread = self.spread(features.float()).to(features.dtype)
        else:
            spread = self.spread(features)
        change = self.gather(functional.relu(self.norm(spread), inplace=True))
        return change + features if self.training else change.add_(features)

    def fold_batch_norm(self) -> None:
        assert isinstance(self.norm, nn.BatchNorm2d)
        self.spread, self.norm = fuse_conv_bn_eval(self.spread, self.norm), nn.Identity()
