"""A Gaussian blur of deviation σ has the MTF exp(-2 π² σ² f²)."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import ncx2

from ldctkit.metrics.resolution import edge_mtf, wire_mtf

PIXEL_MM = 0.4
_Y, _X = (np.indices((61, 61)) - 30) * PIXEL_MM
X, Y = (place[np.hypot(_X, _Y) <= 12] for place in (_X, _Y))


def assert_gaussian(mtf, sigma_mm, tolerance):
    for level in (0.5, 0.1):
        assert mtf.frequency_at(level) == pytest.approx(np.sqrt(-np.log(level) / 2) / (np.pi * sigma_mm), rel=tolerance)


def disc(radius_mm, sigma_mm):
    return ncx2.cdf((radius_mm / sigma_mm) ** 2, 2, ((X - 0.7) ** 2 + (Y + 0.5) ** 2) / sigma_mm**2)


def wire(sigma_mm):
    return np.exp(-((X - 1.13) ** 2 + (Y + 0.71) ** 2) / (2 * sigma_mm**2))


@pytest.mark.parametrize("sigma_mm", [0.4, 0.8])
@pytest.mark.parametrize("degrees", [0, 3, 45, 90, 200])
def test_a_straight_edge_at_any_angle(sigma_mm, degrees):
    distance_mm = X * np.cos(np.radians(degrees)) + Y * np.sin(np.radians(degrees)) - 0.9
    assert_gaussian(edge_mtf(300 * ndtr(distance_mm / sigma_mm), X, Y, PIXEL_MM), sigma_mm, 0.02)


@pytest.mark.parametrize("contrast_hu", [900, -200])
@pytest.mark.parametrize("sigma_mm", [0.25, 0.7])
def test_the_rim_of_an_insert(contrast_hu, sigma_mm):
    assert_gaussian(edge_mtf(100 + contrast_hu * disc(6, sigma_mm), X, Y, PIXEL_MM), sigma_mm, 0.02)


@pytest.mark.parametrize("sigma_mm", [0.4, 0.8])
def test_a_wire(sigma_mm):
    assert_gaussian(wire_mtf(50 + 2000 * wire(sigma_mm), X, Y, PIXEL_MM), sigma_mm, 0.02)


@pytest.mark.parametrize("seed", range(4))
def test_noise_moves_the_figures_little(seed):
    noise = np.random.default_rng(seed).normal(0, 5, X.shape)
    assert_gaussian(edge_mtf(500 * disc(6, 0.5) + noise, X, Y, PIXEL_MM), 0.5, 0.08)
    assert_gaussian(wire_mtf(2000 * wire(0.5) + noise, X, Y, PIXEL_MM), 0.5, 0.08)


@pytest.mark.parametrize("measure", [edge_mtf, wire_mtf])
def test_nothing_is_found_where_there_is_nothing(measure):
    assert measure(np.zeros(X.shape), X, Y, PIXEL_MM) is None
    assert measure(np.random.default_rng(0).normal(0, 10, X.shape), X, Y, PIXEL_MM) is None


def test_an_insert_is_no_wire_and_a_wire_is_no_edge():
    assert wire_mtf(500 * disc(6, 0.5), X, Y, PIXEL_MM) is None
    assert edge_mtf(2000 * wire(0.5), X, Y, PIXEL_MM) is None
