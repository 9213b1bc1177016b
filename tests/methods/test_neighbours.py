"""Averaging along z and in time, seen through a method that changes nothing."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from ldctkit.core.transform import Reach
from ldctkit.core.transformed import TransformedStack
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.denoising import Denoise
from ldctkit.physics.lesions import lesion_profile
from tests.support.methods import TOY
from tests.support.noise import noisy_body, rms, textured_noise
from tests.support.stacks import NumberedStack, grid_of

SHAPE = 128, 128


def averaged(stack, **options):
    return TransformedStack.of(stack, Denoise.create(TOY, effect="none", device="cpu", **options))


def noise(count):
    return textured_noise((count, *SHAPE), 40, 0.6)


def disc(radius_px, centre=(64, 64)):
    return lesion_profile(SHAPE, centre, (radius_px, radius_px))


def placed(stack, **columns):
    """The stack with other fields in its slices."""
    slices = (
        replace(info, **{name: values[place] for name, values in columns.items()})
        for place, info in enumerate(stack.geometry.slices)
    )
    stack.geometry = replace(stack.geometry, slices=tuple(slices))
    return stack


def series(frames):
    return averaged(ArrayStack(frames[:, None], (0.8, 0.8))).read().hu


def anatomy():
    return noisy_body((256, 256), 1)[0][0, 64:192, 40:168]


def test_the_reach_follows_the_thickness():
    left = [rms(averaged(ArrayStack(40 + noise(7), slice_step_mm=mm)).read([3]).hu - 40) / 40 for mm in (0.5, 1, 2, 5)]
    assert left[0] < left[1] < 0.6 < left[2] < left[3] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("why", ["asked", "unknown step", "far apart"])
def test_slices_stand_alone(why):
    stack = ArrayStack(40 + noise(3), slice_step_mm=None if why == "unknown step" else 2)
    if why == "far apart":
        placed(stack, thickness_mm=[1] * 3)
    assert np.array_equal(averaged(stack, neighbours=why != "asked").read().hu, stack.read().hu)


def test_nothing_crosses_a_gap():
    plain = 40 + noise(6)
    marked = plain + 10 * disc(4) * (np.arange(6) >= 3)[:, None, None]
    first, second = (placed(ArrayStack(hu, slice_step_mm=1), position_mm=[0, 1, 2, 4, 5, 6]) for hu in (plain, marked))
    denoised = averaged(first)
    assert np.array_equal(TransformedStack(second, denoised.prepared).read([2]).hu, denoised.read([2]).hu)


@pytest.mark.parametrize("seed", range(4))
def test_each_slice_keeps_its_own_mean(seed):
    means_hu = np.random.default_rng(seed).uniform(-1, 1, (5, 1, 1)) * 4 * 2**seed
    hu = 40 + means_hu + noise(5)
    assert averaged(ArrayStack(hu, slice_step_mm=1)).read().hu.mean(axis=(1, 2)) == pytest.approx(
        hu.mean(axis=(1, 2)), abs=0.2
    )


def test_a_tilted_stack_is_averaged_along_its_normal():
    stripes = 40 + 25 * np.sin(np.arange(SHAPE[0] + 10) * np.pi / 2)[:, None] * np.ones(SHAPE[1])
    clean = np.stack([stripes[2 * z : 2 * z + SHAPE[0]] for z in range(5)])
    stack = placed(ArrayStack(clean + noise(5), slice_step_mm=1), origin_mm=[(0, 1.4 * z, z) for z in range(5)])
    result = averaged(stack).read([2]).hu[0, 8:-8]
    assert rms(result - clean[2, 8:-8]) < 0.62 * 40
    assert np.polyfit(clean[2, 8:-8].ravel(), result.ravel(), 1)[0] > 0.9


@pytest.mark.parametrize(("breath_px", "max_left"), [(0, 0.5), (3, 0.6)])
def test_frames_are_averaged_and_keep_their_place_and_their_curves(breath_px, max_left):
    curve = 80 * np.exp(-(((np.arange(12) - 5) / 2.5) ** 2))
    vessels = disc(2.5, (40, 40)), disc(9, (70, 36))
    clean = np.stack([anatomy() + value * sum(vessels) for value in curve])
    shifts_px = [(breath_px * np.sin(1.3 * frame), 0) for frame in range(12)]
    clean = np.stack(
        [ndimage.shift(frame, by, order=1, mode="nearest") for frame, by in zip(clean, shifts_px, strict=True)]
    )
    result = series(clean + noise(12))
    assert rms((result - clean)[:, 8:-8]) < max_left * 40
    if not breath_px:
        response = result - series(anatomy() + noise(12))
        for vessel in vessels:
            found = response[:, vessel == 1].mean(axis=1)
            assert found.sum() == pytest.approx(curve.sum(), rel=0.08) and found.max() > 0.85 * curve.max()


def test_a_target_of_noise_spares_the_curve_of_a_small_vessel():
    curve, vessel = 60 * np.exp(-(((np.arange(12) - 5) / 2.5) ** 2)), disc(2.5, (40, 40))
    frames = anatomy() + noise(12)

    def area_kept(target_hu):
        request = Denoise.create("gaussian", target_noise_hu=target_hu)
        filled, plain = (
            TransformedStack.of(ArrayStack(hu[:, None]), request).read().hu
            for hu in (frames + curve[:, None, None] * vessel, frames)
        )
        return (filled - plain)[:, vessel == 1].mean(axis=1).sum() / curve.sum()

    assert min(area_kept(2), area_kept(10)) > max(0.8, 0.95 * area_kept(None))


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize(("radius_px", "contrast_hu"), [(2.5, 250), (9, 40)])
def test_what_fills_for_one_frame_stays_in_it(count, radius_px, contrast_hu):
    frames, vessel = anatomy() + noise(count), disc(radius_px, (50, 36))
    filled = frames.copy()
    filled[1] += contrast_hu * vessel
    shares = (series(filled) - series(frames))[:, vessel == 1].mean(axis=1) / contrast_hu
    assert shares[1] > 0.85 and np.abs(np.delete(shares, 1)).max() < 0.08


def test_unrelated_frames_stand_alone():
    clean = 400 * ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(8, *SHAPE)), (0, 2, 2))
    frames = (clean + noise(8)).astype(np.float32)
    assert rms(series(frames) - frames) < 0.5


def test_a_noisy_phase_does_not_spoil_a_quiet_one_and_has_its_own_level():
    levels = np.array([0.4, 1.5], np.float32)[:, None, None]
    frames = anatomy() + noise(2) * levels
    assert (np.std(series(frames) - anatomy(), axis=(1, 2)) < 40 * levels.ravel()).all()
    together = TransformedStack.of(ArrayStack(frames[:, None]), Denoise.create("dncnn-gat", neighbours=False)).read().hu
    alone = TransformedStack.of(ArrayStack(frames[1]), Denoise.create("dncnn-gat")).read().hu
    assert rms(together[1] - anatomy()) < 1.03 * rms(alone - anatomy())


def test_a_long_series_depends_on_no_chunking():
    stack = ArrayStack(40 + textured_noise((35, 2, 32, 32), 40, 0.6), slice_step_mm=1)
    denoised = averaged(stack)
    assert denoised.prepared.record.reach.time_points == 17
    whole = {
        index: hu for chunk, output in denoised.outputs() for index, hu in zip(chunk.indices, output.hu, strict=True)
    }
    assert sorted(whole) == list(range(70))
    for index in (0, 35, 36, 69):
        assert np.array_equal(denoised.read([index]).hu[0], whole[index])


def test_a_missing_image_is_a_gap_for_its_own_time_point_alone():
    stack = NumberedStack(grid_of(range(4), time_points=3, missing=[(0, 1), (2, 2)]))
    for index in range(len(stack)):
        around = Reach(10, 2).around(index, stack.geometry)
        for frame in stack.geometry.along_time(index, 2):
            assert set(stack.geometry.along_z(frame, 10)) <= set(around)
