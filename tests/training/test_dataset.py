from pathlib import Path

import numpy as np
import pytest

from ldctkit import LdctkitError
from ldctkit.core.progress import silent
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.methods.objective import ANY_ANATOMY, random_lesions
from ldctkit.training.crops import CropSampler
from ldctkit.training.dataset import load_dataset
from ldctkit.training.pairs import Lesson, make_pair
from ldctkit.training.request import TrainingRequest
from tests.support.noise import neighbour_correlation, textured_noise


def dataset(full_dose, **more):
    return load_dataset(TrainingRequest(full_dose, "dncnn-gat", Path("unused"), **more), silent)


def stacks(data, held_out):
    return {item.stack for item in data.slices if item.held_out == held_out}


def test_a_patients_scans_stay_on_one_side(tmp_path, write_scan):
    for folder, patient in zip("abcd", "XYXY", strict=True):
        write_scan(tmp_path / folder, 2, PatientID=patient)
    data = dataset(tmp_path)
    assert "by patient, 1 of 2" in data.split
    assert [item.held_out for item in data.slices] == [False] * 4 + [True] * 4
    assert not stacks(data, True) & stacks(data, False)


def test_one_anonymous_id_falls_back_to_top_level_folders(tmp_path, write_scan):
    for folder in ("a/1", "a/2", "b/3"):
        write_scan(tmp_path / folder, 2, PatientID="ANON")
    data = dataset(tmp_path)
    assert "by top-level folder" in data.split
    assert (len(stacks(data, False)), len(stacks(data, True))) == (2, 1)


def test_one_patient_is_split_by_slice_block(tmp_path, write_scan):
    data = dataset(write_scan(tmp_path / "one", 5))
    assert "by slice block" in data.split
    assert [item.held_out for item in data.slices] == [False] * 4 + [True]


def test_a_validation_folder_overrides_and_must_not_overlap(tmp_path, write_scan):
    first, second = write_scan(tmp_path / "a", 4), write_scan(tmp_path / "b", 2)
    assert [item.held_out for item in dataset(first, validation=second).slices] == [False] * 4 + [True] * 2
    with pytest.raises(LdctkitError, match="are also in"):
        dataset(tmp_path, validation=second)


@pytest.mark.parametrize(
    ("full", "low", "words"),
    [
        ({"slices": 3}, None, "at least 4"),
        ({"side": 32}, None, "at least 64 x 64"),
        ({}, {"slices": 4, "sigma_hu": 20}, "does not match"),
        ({}, {"side": 80, "sigma_hu": 20}, "matrices differ"),
        ({"sigma_hu": 40}, {"sigma_hu": 10}, "swapped"),
        ({}, {"sigma_hu": 30, "turned": True}, "other anatomy"),
    ],
)
def test_unfit_data_is_refused_with_the_cause(full, low, words, tmp_path, write_scan):
    with pytest.raises(LdctkitError, match=words):
        dataset(write_scan(tmp_path / "full", **full), low=low and write_scan(tmp_path / "low", **low))


def test_simulated_pairs_span_doses_and_textures_and_their_targets_keep_a_quarter_of_the_noise():
    random, sizes, textures, kept = np.random.default_rng(0), [], [], []
    for seed in range(30):
        stack = ArrayStack(40 + textured_noise((128, 128), 10, 0.7, seed))
        pair = make_pair(TrainingSlice(stack, 0, False), Lesson(128, ANY_ANATOMY, False), random)
        noise, target = pair.planes[:2] - 40
        sizes.append(noise.std())
        textures.append(neighbour_correlation(noise))
        kept.append((target * noise).mean() / noise.var())
    assert max(sizes) > 3 * min(sizes)
    assert min(textures) < 0.15 < 0.55 < max(textures)
    assert np.quantile(kept, [0.2, 0.8]) == pytest.approx([0.25, 0.25], abs=0.03)


def test_lesions_have_both_signs_and_are_never_put_in_air():
    random = np.random.default_rng(0)
    added, weights = np.stack([random_lesions(np.zeros((64, 64), np.float32), 20, random) for _ in range(30)], axis=1)
    assert added.min() < -20 < 20 < added.max()
    assert ((added != 0) <= (weights > 0)).all()
    assert not any(random_lesions(np.full((64, 64), -1000, np.float32), 20, random).any() for _ in range(10))


def test_the_sampler_reads_a_bounded_part_of_a_huge_data_set():
    class Counting(ArrayStack):
        reads = 0

        def read(self, indices):
            Counting.reads += len(indices)
            return super().read(indices)

    stack = Counting(40 + textured_noise((64, 64), 10))
    sampler = CropSampler(
        [TrainingSlice(stack, 0, False, stack)] * 100_000,
        Lesson(64, ANY_ANATOMY, False),
        "cpu",
        np.random.default_rng(0),
    )
    for _ in range(300):
        sampler.batch(1)
    assert 200 < Counting.reads < 260  # two reads a pair
