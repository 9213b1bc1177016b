"""A fitted filter, applied to slices."""

from dataclasses import dataclass

import numpy as np
import torch

from ldctkit.io.stack import FloatArray
from ldctkit.methods.f2n.model import AttentionGuidedFilter


@dataclass(frozen=True)
class FittedFilter:
    model: AttentionGuidedFilter
    share: float
    """Of the filter's change, the part that is applied."""
    device: str

    def denoise(self, hu: FloatArray, sigma_hu: float) -> FloatArray:
        with torch.inference_mode():
            image = torch.from_numpy(hu * np.float32(1 / sigma_hu)).to(self.device)[None]
            filtered, _ = self.model(image, image.new_tensor([sigma_hu]))
            return hu + ((filtered - image) * (self.share * sigma_hu))[0].cpu().numpy()
