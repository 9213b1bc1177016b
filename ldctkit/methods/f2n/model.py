"""The attention-guided bilateral filter: one or two stages, each with its own predictor."""

from torch import Tensor, nn

from ldctkit.methods.f2n.bilateral import bilateral
from ldctkit.methods.f2n.predictor import PublishedPredictor, SigmaPredictor
from ldctkit.methods.f2n.window import Window

_STARTS = {1: ((2.5, 1.5),), 2: ((5.0, 0.9), (0.7, 2.5))}


class AttentionGuidedFilter(nn.Module):
    def __init__(self, stages: int, attention: bool, published_range_hu: tuple[float, float] | None = None) -> None:
        """With `published_range_hu`, which holds the slice's extremes, it has the paper's predictor and window."""
        super().__init__()
        self._is_published = published_range_hu is not None
        self.predictors = nn.ModuleList(
            PublishedPredictor(published_range_hu, attention)
            if published_range_hu
            else SigmaPredictor(start, attention)
            for start in _STARTS[stages]
        )

    def forward(self, images: Tensor, levels: Tensor, local: Tensor) -> tuple[Tensor, list[Window]]:
        """Filter (images, rows, columns) that are HU over `levels`, their typical noise.

        `local` is the noise at each pixel in that unit. Also returns each stage's window.
        """
        windows = []
        for predictor in self.predictors:
            sigmas = predictor(images, levels, local)
            windows.append(Window.adaptive(sigmas) if self._is_published else Window(sigmas))
            images = bilateral(images, *windows[-1])
        return images, windows
