import numpy as np
import pytest
import torch
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

from ldctkit.metrics.distributions import frechet_distance, kernel_distance

pytestmark = pytest.mark.filterwarnings("ignore:Metric `Kernel Inception Distance` will save")


class GivenFeatures(torch.nn.Identity):
    num_features = 48


def feature_sets(first, second):
    random = np.random.default_rng(first)
    mixing = random.normal(0, 0.2, (2, 48, 48))
    return [
        np.abs(random.normal(0.3, 1, (count, 48)) @ mix) for count, mix in zip((first, second), mixing, strict=True)
    ]


def computed(metric, first, second):
    metric.update(torch.from_numpy(first), real=False)
    metric.update(torch.from_numpy(second), real=True)
    return metric.compute()


@pytest.mark.parametrize("counts", [(300, 200), (7, 7), (2, 100)])
def test_fid_agrees_with_torchmetrics_even_when_the_covariance_is_singular(counts):
    sets = feature_sets(*counts)
    expected = computed(FrechetInceptionDistance(feature=GivenFeatures()), *sets)
    assert frechet_distance(*sets) == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.parametrize("count", [2, 7, 200])
def test_kid_agrees_with_torchmetrics(count):
    sets = feature_sets(count, count)
    expected, _ = computed(KernelInceptionDistance(feature=GivenFeatures(), subsets=1, subset_size=count), *sets)
    assert kernel_distance(*sets).mean == pytest.approx(float(expected), rel=1e-6)


def test_kid_of_unequal_sets_is_what_torchmetrics_tends_to():
    sets = feature_sets(60, 150)
    torch.manual_seed(0)
    mean, sd = computed(KernelInceptionDistance(feature=GivenFeatures(), subsets=60, subset_size=30), *sets)
    ours = kernel_distance(*sets)
    assert ours.mean == pytest.approx(float(mean), abs=float(sd) / 2)
    assert ours.sd == pytest.approx(float(sd), rel=0.4)


def test_fid_of_a_shifted_copy_is_the_squared_shift():
    features, _ = feature_sets(20, 20)
    assert frechet_distance(features, features) == pytest.approx(0, abs=1e-9)
    assert frechet_distance(features, features + 0.5) == pytest.approx(48 * 0.25)
