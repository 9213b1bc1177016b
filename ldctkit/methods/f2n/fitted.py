"""A fitted filter, applied to slices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ldctkit.core.stack import FloatArray
from ldctkit.methods.f2n.bilateral import bilateral
from ldctkit.methods.f2n.edits import Change, changed_widths, neighbour_share
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.noisy import NoisySlice, Steering
from ldctkit.physics.filters import reduced, resized
from ldctkit.physics.stack_noise import MIN_NOISE_HU

_WIDTH_NAMES = ("sigma_r_hu", "sigma_x_mm", "sigma_y_mm")


@dataclass(frozen=True)
class FittedFilter:
    model: AttentionGuidedFilter
    share: float
    """Of the filter's change, the part that is applied."""
    device: str

    def filtered(
        self, one: NoisySlice, hu: FloatArray, downsampling: int, widths: Sequence[Tensor] | None = None
    ) -> tuple[FloatArray, Sequence[Tensor]]:
        """With the given widths, or else with those that the model predicts."""
        sigma_hu, small = one.noise.typical_hu, reduced(hu, downsampling)
        with torch.inference_mode():
            filtered = image = torch.from_numpy(small * np.float32(1 / sigma_hu)).to(self.device)[None]
            if widths is None:
                relative = resized(np.maximum(one.noise.sigma_hu, np.float32(MIN_NOISE_HU)) / sigma_hu, small.shape)
                local = torch.from_numpy(relative).to(self.device)[None]
                filtered, widths = self.model(image, image.new_tensor([sigma_hu]), local)
            else:
                for stage in widths:
                    filtered = bilateral(filtered, stage.to(self.device))
            change = ((filtered - image)[0] * (self.share * sigma_hu)).cpu().numpy()
        return hu + resized(change, hu.shape, cubic=True), widths


@dataclass(frozen=True)
class FilteredSlice:
    by: FittedFilter | None
    """None for a slice that has no noise, and was left alone."""
    source: NoisySlice
    downsampling: int
    denoised: FloatArray
    widths: Sequence[Tensor]
    """What each stage used, as (1, 3, rows, columns): in units of the noise, and in the filter's pixels."""
    steering: Steering | None = None

    @classmethod
    def untouched(cls, one: NoisySlice, stages: int) -> "FilteredSlice":
        return cls(None, one, 1, one.hu, [torch.zeros(1, 3, *one.hu.shape)] * stages)

    def changed(self, changes: Sequence[Change], spacing_mm: tuple[float, float]) -> "FilteredSlice":
        """No width is predicted anew: attention would carry a change in one stage's output far across the next."""
        if self.by is None or not changes:
            return self
        one, before = self.source, self._stacked()
        widths = changed_widths(before, self._units(spacing_mm), changes)
        share = neighbour_share(self._z_width_mm(), widths[0, 0] / before[0, 0], changes)
        rows, columns = map(_nearest_lines, self.widths[0].shape[2:], one.hu.shape)
        small = torch.from_numpy(widths if self.downsampling == 1 else widths[:, :, rows][:, :, :, columns]).split(1)
        denoised, _ = self.by.filtered(one, one.hu + (1 - share) * (one.source_hu - one.hu), self.downsampling, small)
        return replace(
            self, denoised=denoised, widths=torch.from_numpy(widths).split(1), steering=Steering(share, self.denoised)
        )

    def maps(self, spacing_mm: tuple[float, float]) -> dict[str, FloatArray]:
        widths = self._stacked() * self._units(spacing_mm)[:, None, None]
        maps = {
            f"stage{stage + 1}_{_WIDTH_NAMES[axis]}": widths[stage, axis]
            for stage, axis in np.ndindex(widths.shape[:2])
        }
        share = np.float32(1) if self.steering is None else self.steering.neighbour_share
        return maps | {"sigma_z_mm": self._z_width_mm() * np.sqrt(share)}

    def _z_width_mm(self) -> FloatArray:
        width_mm = self.source.z_width_mm
        return np.zeros_like(self.denoised) if width_mm is None else resized(width_mm, self.denoised.shape)

    def _stacked(self) -> FloatArray:
        """(stages, 3, rows, columns), on the image's own grid."""
        widths = np.concatenate([stage.cpu().numpy() for stage in self.widths])
        if widths.shape[2:] == self.denoised.shape:
            return widths
        rows, columns = map(_nearest_lines, self.denoised.shape, widths.shape[2:])
        return widths[:, :, rows][:, :, :, columns]

    def _units(self, spacing_mm: tuple[float, float]) -> FloatArray:
        row_mm, column_mm = np.multiply(spacing_mm, self.downsampling)
        return np.array([self.source.noise.typical_hu, column_mm, row_mm], np.float32)


def _nearest_lines(count: int, among: int) -> np.ndarray:
    return (2 * np.arange(count) + 1) * among // (2 * count)
