"""A fitted filter, applied to slices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ldctkit.core.stack import FloatArray
from ldctkit.methods.f2n.bilateral import bilateral
from ldctkit.methods.f2n.edits import Change, changed_widths, neighbour_share
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.f2n.window import MAX_BLUR_PX, Window, blur_px
from ldctkit.methods.noisy import NoisySlice, Steering
from ldctkit.physics.filters import reduced, resized
from ldctkit.physics.images import Images, beside
from ldctkit.physics.stack_noise import MIN_NOISE_HU

_WIDTH_NAMES = ("sigma_r_hu", "sigma_x_mm", "sigma_y_mm")


@dataclass(frozen=True)
class FittedFilter:
    model: AttentionGuidedFilter
    share: float
    """Of the filter's change, the part that is applied."""
    device: str
    has_fixed_window: bool = False
    """Whether edits set the Gaussians within 7 x 7 pixels, and not the blur. Earlier recipes were made so."""

    def filtered(
        self, one: NoisySlice, hu: Images, downsampling: int, windows: Sequence[Window] | None = None
    ) -> tuple[Images, Sequence[Window]]:
        """With the given windows, or else with those that the model predicts."""
        small = reduced(hu, downsampling)
        with torch.inference_mode():
            typical_hu = self._batch(one.noise.typical_hu, (1, 1))
            levels = typical_hu.clip(min=MIN_NOISE_HU)
            filtered = images = self._batch(small, small.shape) / levels
            if windows is None:
                sigma_hu = resized(one.noise.sigma_hu.clip(min=MIN_NOISE_HU), small.shape)
                filtered, windows = self.model(images, levels, self._batch(sigma_hu, small.shape) / levels)
            else:
                for window in windows:
                    filtered = bilateral(filtered, *window.to(self.device))
            change = (filtered - images) * (self.share * levels * (typical_hu >= MIN_NOISE_HU))
        return hu + resized(beside(change.view(small.shape), hu), hu.shape, cubic=True), windows

    def _batch(self, values: Images, shape: Sequence[int]) -> torch.Tensor:
        return torch.as_tensor(values, device=self.device).reshape(-1, *shape[-2:])


@dataclass(frozen=True)
class FilteredSlice:
    by: FittedFilter | None
    """None for a slice that has no noise, and was left alone."""
    source: NoisySlice
    downsampling: int
    denoised: FloatArray
    windows: Sequence[Window]
    """What each stage used before any edit: in units of the noise, and in the filter's pixels."""
    edited_widths: FloatArray | None = None
    steering: Steering | None = None

    @classmethod
    def untouched(cls, one: NoisySlice, stages: int) -> "FilteredSlice":
        return cls(None, one, 1, one.hu, [Window(torch.zeros(1, 3, *one.hu.shape))] * stages)

    @cached_property
    def widths(self) -> FloatArray:
        """(stages, 3, rows, columns), on the image's own grid: the range width, and the blur along x and along y."""
        if self.edited_widths is not None:
            return self.edited_widths
        return _on_grid(np.stack([window.widths() for window in self.windows]), self.denoised.shape)

    def changed(self, changes: Sequence[Change], spacing_mm: tuple[float, float]) -> "FilteredSlice":
        """No width is predicted anew: attention would carry a change in one stage's output far across the next."""
        if self.by is None or not changes:
            return self
        one, grid = self.source, self.windows[0].sigmas.shape[2:]
        if self.by.has_fixed_window:
            sigmas = torch.cat([window.sigmas for window in self.windows]).cpu().numpy()
            widths = changed_widths(_on_grid(sigmas, one.hu.shape), self._units(spacing_mm), changes)
            windows = [Window(stage) for stage in torch.tensor(_on_grid(widths, grid)).split(1)]
            widths[:, 1:] = blur_px(widths[:, 1:])
        else:
            widths = changed_widths(self.widths, self._units(spacing_mm), changes)
            np.minimum(widths[:, 1:], MAX_BLUR_PX, out=widths[:, 1:])
            windows = list(map(Window.changed, self.windows, _on_grid(self.widths, grid), _on_grid(widths, grid)))
        share = neighbour_share(self._z_width_mm(), widths[0, 0] / self.widths[0, 0], changes)
        denoised, _ = self.by.filtered(one, one.hu + (1 - share) * (one.source_hu - one.hu), self.downsampling, windows)
        return replace(self, denoised=denoised, edited_widths=widths, steering=Steering(share, self.denoised))

    def maps(self, spacing_mm: tuple[float, float]) -> dict[str, FloatArray]:
        widths = self.widths * self._units(spacing_mm)[:, None, None]
        maps = {
            f"stage{stage + 1}_{_WIDTH_NAMES[axis]}": widths[stage, axis]
            for stage, axis in np.ndindex(widths.shape[:2])
        }
        share = np.float32(1) if self.steering is None else self.steering.neighbour_share
        return maps | {"sigma_z_mm": self._z_width_mm() * np.sqrt(share)}

    def _z_width_mm(self) -> FloatArray:
        width_mm = self.source.z_width_mm
        return np.zeros_like(self.denoised) if width_mm is None else resized(width_mm, self.denoised.shape)

    def _units(self, spacing_mm: tuple[float, float]) -> FloatArray:
        row_mm, column_mm = np.multiply(spacing_mm, self.downsampling)
        return np.array([self.source.noise.typical_hu, column_mm, row_mm], np.float32)


def _on_grid(widths: FloatArray, shape: Sequence[int]) -> FloatArray:
    """The nearest values, for a grid of another size over the same field of view."""
    for axis, count in zip((2, 3), shape, strict=True):
        if count != widths.shape[axis]:
            widths = widths.take((2 * np.arange(count) + 1) * widths.shape[axis] // (2 * count), axis)
    return widths
