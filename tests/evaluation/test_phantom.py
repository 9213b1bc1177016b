import math

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import j1
from scipy.stats import ncx2

import ldctkit
from ldctkit.evaluation.phantom import measure_phantom
from ldctkit.evaluation.phantom_layout import find_layout
from ldctkit.io.arrays import ArrayStack
from ldctkit.metrics.detectability import eye_filter
from ldctkit.physics.lesions import Task

PIXEL_MM, BLUR_MM, NOISE_HU = 0.6, 0.6, 6.0
INSERTS = [(70.3, 140.6, 20, -900), (140.2, 66.4, 12, -100), (205.7, 139.2, 25, 300)]  # x, y, mm, HU


def disc(x, y, diameter_mm):
    """Blurred by a Gaussian, exactly."""
    distance_mm = np.hypot(*np.ogrid[-y : 279.5 - y, -x : 279.5 - x]) * PIXEL_MM
    radii_mm = np.arange(0, 200, 0.02)
    return np.interp(distance_mm, radii_mm, ncx2.cdf((diameter_mm / 2 / BLUR_MM) ** 2, 2, (radii_mm / BLUR_MM) ** 2))


def phantom(drift_px=0.0):
    """Eight slices with three rods and a square bar, one where they end, and five of water."""
    hu = np.tile(1000 * disc(139.5, 139.5, 160) - 1000, (14, 1, 1))
    for index in range(9):
        share = 0.5 if index == 8 else 1
        for x, y, diameter_mm, contrast_hu in INSERTS:
            hu[index] += share * contrast_hu * disc(x + drift_px * (index - 3.5), y, diameter_mm)
        hu[index, 195:220, 128:153] += share * 500
    return hu + np.random.default_rng(0).normal(0, NOISE_HU, hu.shape)


def stack_of(hu):
    return ArrayStack(hu, (PIXEL_MM, PIXEL_MM), 2.0)


@pytest.fixture(scope="module")
def scan():
    hu = phantom(drift_px=0.4)
    return hu, find_layout(stack_of(hu))


def ttf50(blur_mm):
    return math.sqrt(math.log(2) / 2) / (math.pi * blur_mm)


def test_rods_are_found_and_measured_although_the_phantom_lies_askew(scan):
    hu, layout = scan
    result = measure_phantom(stack_of(hu), layout)
    for insert, (x, y, diameter_mm, contrast_hu) in zip(result.inserts, INSERTS, strict=True):
        assert (insert.x, insert.y, insert.diameter_mm) == pytest.approx((x, y, diameter_mm), abs=0.3)
        assert insert.slices == tuple(range(8))
        assert (insert.hu, insert.contrast_hu) == pytest.approx((contrast_hu, contrast_hu), abs=0.6)
        assert insert.cnr == pytest.approx(abs(contrast_hu) / NOISE_HU, rel=0.04)
        assert insert.ttf50 == pytest.approx(ttf50(BLUR_MM), rel=0.03)
    assert result.uniform_slices == tuple(range(9, 14))
    assert result.noise_hu == pytest.approx(NOISE_HU, rel=0.02)
    assert result.spectrum.power_hu2_mm2[6:] == pytest.approx((NOISE_HU * PIXEL_MM) ** 2, rel=0.08)
    assert result.spectrum_2d.mean() == pytest.approx((NOISE_HU * PIXEL_MM) ** 2, rel=0.03)


def test_another_version_is_measured_at_the_same_places(scan):
    hu, layout = scan
    result = measure_phantom(stack_of(gaussian_filter(hu, 0.8 / PIXEL_MM, axes=(1, 2))), layout)
    assert [insert.ttf50 for insert in result.inserts] == pytest.approx([ttf50(1.0)] * 3, rel=0.03)
    assert result.noise_hu == pytest.approx(NOISE_HU * PIXEL_MM / (2 * math.sqrt(math.pi) * 0.8), rel=0.08)


def test_d_prime_is_the_integral_of_tg_233(scan):
    hu, layout = scan
    thin = ArrayStack(hu, (PIXEL_MM, PIXEL_MM), 0.01)  # so that the sphere is a disc
    (found,) = measure_phantom(thin, layout, [Task.of(6, -80)]).d_primes
    frequency = np.linspace(1e-4, 1, 2000)
    signal = 80 * 3 * j1(2 * np.pi * 3 * frequency) / frequency * np.exp(-2 * (np.pi * BLUR_MM * frequency) ** 2)
    first, second, ideal = (
        np.trapezoid(signal**2 * eye_filter(frequency) ** power * 2 * np.pi * frequency, frequency)
        for power in (2, 4, 0)
    )
    assert found.insert == 1
    assert found.npwe == pytest.approx(first / math.sqrt(second) / (NOISE_HU * PIXEL_MM), rel=0.04)
    assert found.npwe < found.cho < math.sqrt(ideal) / (NOISE_HU * PIXEL_MM)


def test_without_uniform_slices_the_noise_is_measured_between_the_inserts(scan):
    stack = stack_of(scan[0][3:4])
    result = measure_phantom(stack, find_layout(stack))
    assert (len(result.inserts), result.uniform_slices) == (3, ())
    assert result.noise_hu == pytest.approx(NOISE_HU, rel=0.05)


def test_a_scan_of_nothing_is_refused():
    with pytest.raises(ldctkit.LdctkitError, match="no round insert and no uniform slice"):
        find_layout(stack_of(np.full((2, 64, 64), -1000)))


@pytest.mark.parametrize(
    ("name", "nominal_hu", "diameter_mm", "has_uniform"),
    [
        ("acr464", [-1000, -120, 70, 110, 1150], 25, True),  # at 80 kV; 70 is the low-contrast rod
        ("catphan-inserts", [-1000, -1000, -180, -90, -35, 120, 340, 930], 12, False),
    ],
)
def test_the_inserts_of_real_phantoms_are_found(shared_data, name, nominal_hu, diameter_mm, has_uniform):
    stack = ldctkit.read_export(shared_data / "phantom" / name).series[0].stacks[0]
    result = measure_phantom(stack, find_layout(stack))
    inserts = [insert for insert in result.inserts if insert.diameter_mm > 9]
    assert sorted(insert.hu for insert in inserts) == pytest.approx(nominal_hu, abs=20)
    assert [insert.diameter_mm for insert in inserts] == pytest.approx([diameter_mm] * len(inserts), abs=1.5)
    assert all(0.25 < insert.ttf50 < 0.5 for insert in inserts if insert.is_ttf_reliable)
    assert bool(result.uniform_slices) == has_uniform
    assert result.d_primes
