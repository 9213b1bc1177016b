import math

import numpy as np
import pytest
import torch
from deepinv.loss.metric import NIQE

from ldctkit.core.errors import LdctkitError
from ldctkit.metrics.niqe import NiqeModel
from tests.support.scans import ct_noise


def tissue(sigma_hu, seed, count=1):
    """Soft tissue from edge to edge, so that every patch counts, as it does in the usual NIQE."""
    shape = (count, 320, 288)
    anatomy = ct_noise(shape, 35, seed + 100, cutoff_per_px=0.04)
    return 40 + anatomy + ct_noise(shape, sigma_hu, seed)


def grey(hu):
    return torch.from_numpy((np.clip(hu, -160, 240) + 160) * (255 / 400))[:, None]


def test_a_fit_and_its_scores_agree_with_deepinv():
    routine = tissue(10, seed=0, count=3)
    oracle = NIQE(weights_path=None, patch_size=32, dtype=torch.float64)
    mean, covariance = oracle.create_weights(list(grey(routine)), sharpness_threshold=0)
    model = NiqeModel.fit(routine)
    assert model.mean == pytest.approx(mean.numpy(), abs=1e-3)
    assert model.covariance == pytest.approx(covariance.numpy(), abs=1e-3)
    images = np.concatenate([tissue(sigma_hu, seed=1) for sigma_hu in (3, 10, 30)])
    scores = list(map(model.score, images))
    assert scores == pytest.approx(oracle(grey(images).double()).tolist(), rel=0.01)
    assert scores[1] < min(scores[0], scores[2])


def test_air_around_the_patient_does_not_change_the_score():
    model, (image,) = NiqeModel.fit(tissue(10, seed=0, count=3)), tissue(25, seed=1)
    narrow, wide = (np.pad(image, width, constant_values=-1000) for width in (32, 96))
    assert model.score(narrow) == pytest.approx(model.score(wide))
    for hu in (-1000, 0):
        assert math.isnan(model.score(np.full_like(image, hu)))


def test_too_few_patches_are_refused():
    with pytest.raises(LdctkitError, match="give more slices"):
        NiqeModel.fit(tissue(10, seed=0))
