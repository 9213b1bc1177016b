"""Average the frames of one position, and keep their time curves.

Frames are first brought in line. Where nothing changes, all of them are averaged. Where something changes slowly, only
the next ones are, and where two disagree, each stands alone. Whatever is larger than a small lesion always stays the
frame's own, so the curve of an organ is not touched at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ldctkit.core.stack import FloatArray
from ldctkit.core.threads import map_in_threads
from ldctkit.methods.agreement import Comparer, Outline
from ldctkit.methods.noisy import NoisySlice
from ldctkit.methods.registration import Motion
from ldctkit.methods.time_course import TimeCourse
from ldctkit.physics.filters import gaussian, ramp, resized
from ldctkit.physics.stack_noise import BLURS_MM, StackNoise

MAX_FRAMES = 32
"""Longer series are cut into runs of about equal length."""
MIN_DYNAMIC_FRAMES = 6
"""Fewer are taken for phases, between which anything may change, so they share their finest detail only."""

_NEXT_FRAME_WEIGHT, _PHASE_WEIGHT = 0.5, 1.0
_KEPT_OF_A_PHASE_MM = 0.8
_REGION_MM = 8.0
_BODY_HU, _RELATED_SHARES = -900.0, (0.35, 0.55)
_ALIKE, _UNALIKE = 1.5, 2.2  # a region's squared difference, over what noise gives


@dataclass(frozen=True)
class _Frame:
    """In line with the reference."""

    hu: FloatArray
    outline: Outline
    """Without what is `large`."""
    large: FloatArray
    motion: Motion | None


def averaged(slices: Sequence[NoisySlice], comparer: Comparer, noise: StackNoise) -> list[NoisySlice]:
    """The images of one position, in the order of time."""
    outlines = map_in_threads(lambda one: comparer.outline(one.hu, one.padding, one.noise), slices)
    reference = outlines[len(slices) // 2]

    def in_line(one: NoisySlice, outline: Outline) -> _Frame:
        hu, motion = one.hu, None
        if outline is not reference:
            motion = Motion.between(reference.blurred[0], outline.blurred[0], comparer.grid_mm)
        if motion:
            hu = motion.to_reference(hu)
            outline = comparer.outline(
                hu, motion.to_reference(one.padding.astype(np.float32), cubic=False) > 0, one.noise
            )
        fine, middle, large = outline.blurred
        return _Frame(hu, replace(outline, blurred=(fine - large, middle - large)), large, motion)

    run = _Run(map_in_threads(in_line, slices, outlines), comparer)

    def result(place: int, one: NoisySlice) -> NoisySlice:
        change, left, changing = run.change(place)
        if motion := run.frames[place].motion:
            back, is_sound = motion.inverse()
            change = back.to_reference(change) * resized(is_sound, change.shape)
            is_sound = resized(is_sound, left.shape)
            left = 1 + is_sound * (back.to_reference(left, cubic=False) - 1)
            changing = is_sound * back.to_reference(changing, cubic=False)
        hu = np.where(one.padding, one.hu, one.hu + change)
        # Frames that were reconstructed from overlapping data share noise, and averaging then removes less.
        expected, measured = one.noise.scaled(left), noise.local(hu, one.padding)
        sigma_hu = np.maximum(expected.sigma_hu, resized(measured.sigma_hu, left.shape) * np.float32(0.8))
        local = replace(expected, sigma_hu=sigma_hu, typical_hu=max(expected.typical_hu, 0.8 * measured.typical_hu))
        return replace(one, hu=hu, noise=local, changing=changing)

    return map_in_threads(result, range(len(slices)), slices)


class _Run:
    def __init__(self, frames: Sequence[_Frame], comparer: Comparer) -> None:
        self.frames, self._comparer = frames, comparer
        self._variances = np.stack([frame.outline.variance for frame in frames])
        is_dynamic = len(frames) >= MIN_DYNAMIC_FRAMES
        reach = 1 if is_dynamic else len(frames)
        pairs = [(first, second) for second in range(len(frames)) for first in range(max(0, second - reach), second)]
        agreements, likenesses = zip(*map_in_threads(self._compared, pairs), strict=True)
        self._agreements = dict(zip(pairs, agreements, strict=True))
        self._course = None
        if is_dynamic:  # a frame belongs to the series where it is like the one before it or the one after it
            belonging = np.maximum(np.stack([*likenesses, likenesses[-1]]), np.stack([likenesses[0], *likenesses]))
            outlines = [frame.outline for frame in frames]
            large = np.stack([frame.large for frame in frames])
            self._course = TimeCourse([frame.hu for frame in frames], outlines, large, belonging, comparer)

    def change(self, place: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """What to add to a frame, the share of its noise that is then left, and where something small may change."""
        own, variance = self.frames[place].hu, self._variances[place]
        prior = _NEXT_FRAME_WEIGHT if self._course else _PHASE_WEIGHT
        agreements = {sum(pair) - place: agreement for pair, agreement in self._agreements.items() if place in pair}
        weights = {other: prior * agreed * variance / self._variances[other] for other, agreed in agreements.items()}
        total = sum(weights.values(), np.ones_like(variance))
        change, left_variance = np.zeros_like(own), variance / total**2
        for other, weight in weights.items():
            change += resized(weight / total, own.shape) * (self.frames[other].hu - own)
            left_variance += (weight / total) ** 2 * self._variances[other]
        if self._course:
            still = self._course.still(place)
            expected, expected_variance = self._course.expected(place)
            change += resized(still, own.shape) * (expected - own - change)
            left_variance = expected_variance * still * (2 - still) + (1 - still) ** 2 * left_variance
            changing, kept_mm = self._course.changing * np.max(list(agreements.values()), axis=0), BLURS_MM[-1]
        else:
            left_variance = (variance + left_variance) / 2  # about half of the noise is coarser than what phases share
            changing, kept_mm = np.zeros_like(variance), _KEPT_OF_A_PHASE_MM
        change -= gaussian(change, kept_mm * self._comparer.factor / self._comparer.grid_mm)
        return change, np.sqrt(left_variance / variance), changing

    def _compared(self, pair: tuple[int, int]) -> tuple[FloatArray, FloatArray]:
        """Where two frames agree, and in which regions they show the same anatomy, however faint it is."""
        first, second = (self.frames[place].outline for place in pair)
        variance = (first.variance + second.variance) * np.float32(self._comparer.noise_gains[1] ** 2)
        squares = np.minimum(np.square(first.blurred[1] - second.blurred[1]) / variance, 9)
        likeness = ramp(gaussian(squares, _REGION_MM / self._comparer.grid_mm), _UNALIKE, _ALIKE)
        likeness *= first.inside * second.inside
        if (
            in_body := self.frames[pair[0]].large > _BODY_HU
        ).any():  # unrelated frames are alike here and there by chance
            likeness *= np.float32(np.interp(likeness[in_body].mean(), _RELATED_SHARES, (0, 1)))
        return self._comparer.agreement(first, second) * likeness, likeness
