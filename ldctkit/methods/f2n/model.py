"""The attention-guided bilateral filter: one or two stages, each with its own predictor."""

from torch import Tensor, nn

from ldctkit.methods.f2n.bilateral import bilateral
from ldctkit.methods.f2n.predictor import SigmaPredictor

_STARTS = {1: ((2.5, 1.5),), 2: ((5.0, 0.9), (0.7, 2.5))}


class AttentionGuidedFilter(nn.Module):
    def __init__(self, stages: int, attention: bool) -> None:
        super().__init__()
        self.predictors = nn.ModuleList(SigmaPredictor(start, attention) for start in _STARTS[stages])

    def forward(self, images: Tensor, levels: Tensor, local: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Filter (images, rows, columns) that are HU over `levels`, their typical noise.

        `local` is the noise at each pixel in that unit. Also returns each stage's widths.
        """
        sigmas = []
        for predictor in self.predictors:
            sigmas.append(predictor(images, levels, local))
            images = bilateral(images, sigmas[-1])
        return images, sigmas
