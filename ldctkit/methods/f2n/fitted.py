"""A fitted filter, applied to slices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ldctkit.core.stack import FloatArray
from ldctkit.methods.f2n.bilateral import bilateral
from ldctkit.methods.f2n.edits import Change, changed_widths
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.slicewise import enlarged


@dataclass(frozen=True)
class FittedFilter:
    model: AttentionGuidedFilter
    share: float
    """Of the filter's change, the part that is applied."""
    device: str

    def filtered(
        self, hu: FloatArray, sigma_hu: float, downsampling: int, widths: Sequence[Tensor] | None = None
    ) -> "FilteredSlice":
        """With the given widths, or else with those that the model predicts."""
        with torch.inference_mode():
            filtered = image = torch.from_numpy(hu[::downsampling, ::downsampling] * np.float32(1 / sigma_hu)).to(
                self.device
            )[None]
            if widths is None:
                filtered, widths = self.model(image, image.new_tensor([sigma_hu]))
            else:
                for stage in widths:
                    filtered = bilateral(filtered, stage[..., ::downsampling, ::downsampling].to(self.device))
            change = enlarged((filtered - image)[None] * (self.share * sigma_hu), downsampling, hu.shape)
            denoised = hu + change[0, 0].cpu().numpy()
        return FilteredSlice(self, hu, sigma_hu, downsampling, denoised, widths)


@dataclass(frozen=True)
class FilteredSlice:
    by: FittedFilter | None
    """None for a slice that has no noise, and was left alone."""
    hu: FloatArray
    sigma_hu: float
    downsampling: int
    denoised: FloatArray
    widths: Sequence[Tensor]
    """What each stage used, as (1, 3, rows, columns): in units of the noise, and in the filter's pixels."""

    @classmethod
    def untouched(cls, hu: FloatArray, stages: int) -> "FilteredSlice":
        return cls(None, hu, 0.0, 1, hu, [torch.zeros(1, 3, *hu.shape)] * stages)

    def changed(self, changes: Sequence[Change], spacing_mm: tuple[float, float]) -> "FilteredSlice":
        """No width is predicted anew: attention would carry a change in one stage's output far across the next."""
        if self.by is None or not changes:
            return self
        widths = changed_widths(self._stacked(), self._units(spacing_mm), changes)
        return self.by.filtered(self.hu, self.sigma_hu, self.downsampling, torch.from_numpy(widths).split(1))

    def maps(self, spacing_mm: tuple[float, float]) -> FloatArray:
        """(stages, 3, rows, columns): σ_r in HU, σ_x and σ_y in mm."""
        return self._stacked() * self._units(spacing_mm)[:, None, None]

    def _stacked(self) -> FloatArray:
        widths = np.concatenate([stage.cpu().numpy() for stage in self.widths])
        if widths.shape[2:] == self.hu.shape:
            return widths
        rows, columns = (np.arange(side) // self.downsampling for side in self.hu.shape)
        return widths[:, :, rows][:, :, :, columns]

    def _units(self, spacing_mm: tuple[float, float]) -> FloatArray:
        return np.array(
            [self.sigma_hu, spacing_mm[1] * self.downsampling, spacing_mm[0] * self.downsampling], np.float32
        )
