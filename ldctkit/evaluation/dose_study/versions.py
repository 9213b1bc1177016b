"""The versions of a scan that a study compares: lower doses, and thicker slices."""

import math

import numpy as np

from ldctkit.core.geometry import Geometry
from ldctkit.core.remembered import RememberedStack
from ldctkit.core.stack import Chunk, FloatArray, Stack
from ldctkit.core.transform import Reach, Record
from ldctkit.core.transformed import TransformedStack
from ldctkit.evaluation.observing import LesionTrial, patches_at
from ldctkit.metrics.detectability import Doubles, field_radius_mm
from ldctkit.metrics.texture import frequencies_per_mm
from ldctkit.physics.body import body_mask
from ldctkit.physics.exposure import ELECTRONIC_SHARE
from ldctkit.physics.filters import gaussian
from ldctkit.physics.lesions import slice_thickness_mm
from ldctkit.simulation.simulate import Simulate

_MATCHING_ROUNDS = 3  # a small field leaks between frequencies, so one round falls short
_MAX_GAIN, _DEGREE = 6.0, 5
_WAVES, _MAX_PER_MM = 12, 0.8
_ANATOMY_BELOW_PER_MM = 0.2
_UNIFORM_WITHIN_HU, _UNIFORM_SHARE = 20.0, 0.75


class LowerDoses:
    """Adds the noise of `simulate`, filtered so that it has the scan's own spectrum where the lesions lie.

    `simulate` fits its spectrum to fine detail, and d′ depends on the coarse. All doses share one draw of the noise.
    """

    def __init__(self, routine: Stack, trial: LesionTrial | None, seed: int) -> None:
        """`trial` gives even soft tissue, in which the spectrum is measured."""
        self._routine, self._trial = routine, trial
        self._half = RememberedStack(TransformedStack.of(routine, Simulate.create(dose=0.5, seed=seed)))
        self._is_uniform = trial is not None and _is_uniform(routine, trial)
        if trial:
            self._frequency, self._power = _spectrum(routine, trial)
            self._simulated = np.maximum(_spectrum(self._half, trial)[1] - self._power, self._power / _MAX_GAIN**2)

    def at(self, dose: float) -> Stack:
        """Quantum noise has a variance of 1 / dose. A patient, unlike a phantom, also gets electronic noise."""
        if dose == 1:
            return self._routine
        share = 0 if self._is_uniform else ELECTRONIC_SHARE
        growth = (1 + share / dose) / (1 + share) / dose - 1
        if self._trial is None:
            return RememberedStack(_Noisier(self._routine, self._half, math.sqrt(growth)))
        frequency, geometry = self._frequency, self._routine.geometry
        grid = frequencies_per_mm(geometry.shape, geometry.spacing_mm)[:, : geometry.shape[1] // 2 + 1]
        wanted, gains = growth * self._noise_power(), np.full(len(frequency), math.sqrt(growth))
        added = growth * self._simulated
        for turn in range(_MATCHING_ROUNDS):
            # A smooth curve, so that the scatter of the spectra is not copied into the noise.
            curve = np.polynomial.Polynomial.fit(np.log(frequency), np.log(gains * np.sqrt(wanted / added)), _DEGREE)
            gains = np.clip(np.exp(curve(np.log(frequency))), growth**0.5 / _MAX_GAIN, growth**0.5 * _MAX_GAIN)
            noisier = RememberedStack(_Noisier(self._routine, self._half, np.interp(grid, frequency, gains)))
            if turn < _MATCHING_ROUNDS - 1:
                added = np.maximum(_spectrum(noisier, self._trial)[1] - self._power, wanted / 2)
        return noisier

    def _noise_power(self) -> Doubles:
        """Noise does not rise towards low frequencies, so what rises there in a patient is anatomy."""
        if self._is_uniform:
            return self._power
        ceiling = np.maximum(self._simulated, np.interp(_ANATOMY_BELOW_PER_MM, self._frequency, self._power))
        return np.where(self._frequency < _ANATOMY_BELOW_PER_MM, np.minimum(self._power, ceiling), self._power)


def _spectrum(stack: Stack, trial: LesionTrial) -> tuple[Doubles, Doubles]:
    """The radial spectrum as the observers see it: the variance of round waves in their field, at their places.

    A periodogram of such small patches would lose its lowest frequencies with the patches' trends.
    """
    from scipy.special import j0

    spacing_mm = stack.geometry.spacing_mm
    field_mm = field_radius_mm(max(task.diameter_mm for task in trial.tasks))
    y_mm, x_mm = (np.arange(-round(field_mm / step), round(field_mm / step) + 1) * step for step in spacing_mm)
    radius_mm = np.hypot(y_mm[:, None], x_mm)
    frequency = np.geomspace(0.65 / field_mm, max(min(0.5 / max(spacing_mm), _MAX_PER_MM), 1 / field_mm), _WAVES)
    window = np.maximum(1 - (radius_mm / field_mm) ** 2, 0)
    waves = window * j0(2 * np.pi * frequency[:, None, None] * radius_mm)
    waves -= window * waves.sum(axis=(1, 2), keepdims=True) / window.sum()
    waves = (waves / np.linalg.norm(waves, axis=(1, 2), keepdims=True)).astype(np.float32)
    responses = []
    for slab in trial.slabs:
        start = max(0, len(slab.indices) // 2 - 1)
        for image in stack.read(slab.indices[start : start + 3]).hu:
            responses.append(np.tensordot(patches_at(image, slab.places, window.shape), waves, ((1, 2), (1, 2))))
    return frequency, np.concatenate(responses).var(axis=0, dtype=np.float64)


def _is_uniform(stack: Stack, trial: LesionTrial) -> bool:
    chunk, shares = stack.read([slab.middle for slab in trial.slabs]), []
    for hu, padding in zip(chunk.hu, chunk.padding, strict=True):
        body = gaussian(hu, 2.0 / stack.geometry.pixel_mm)[body_mask(hu, padding)]
        shares.append(np.mean(np.abs(body - np.median(body)) < _UNIFORM_WITHIN_HU))
    return bool(np.median(shares) > _UNIFORM_SHARE)


class _Noisier(Stack):
    """The routine scan, plus what `simulated` adds to it times a gain on the grid of `numpy.fft.rfft2`."""

    def __init__(self, routine: Stack, simulated: Stack, gain: Doubles | float) -> None:
        self.geometry, self._routine, self._simulated = routine.geometry, routine, simulated
        self._gain = np.asarray(gain, np.float32)

    def _read(self, indices: tuple[int, ...]) -> Chunk:
        from scipy import fft

        routine = self._routine.read(indices)
        added = fft.irfft2(fft.rfft2(self._simulated.read(indices).hu - routine.hu) * self._gain, self.geometry.shape)
        return Chunk(indices, routine.hu + added * ~routine.padding, routine.padding)


class ThickerSlices:
    """A prepared transform that averages along z to twice the thickness, at the same positions."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, self._thickness_mm = geometry, slice_thickness_mm(geometry, len(geometry.slices) // 2)
        steps_mm = np.diff(geometry.planes_mm)
        self._step_mm = min(float(np.median(steps_mm)), self._thickness_mm) if len(steps_mm) else self._thickness_mm
        self.record = Record(reach=Reach(self._thickness_mm + 0.45 * self._step_mm))

    def apply(self, chunk: Chunk) -> FloatArray:
        geometry, thicker = self._geometry, []
        for index, image in zip(chunk.indices, chunk.hu, strict=True):
            total, weights = image.copy(), 1.0
            for other in self.record.reach.around(index, geometry):
                distance_mm = abs(geometry.slices[other].position_mm - geometry.slices[index].position_mm)
                weight = min(1.0, (self._thickness_mm - distance_mm) / self._step_mm + 0.5)
                total += weight * np.roll(chunk.at(other)[0], geometry.offset_px(index, other), (0, 1))
                weights += weight
            thicker.append(total / weights)
        return np.stack(thicker)
