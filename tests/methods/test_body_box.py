"""Networks work on the body's box, and the rest gets a plain filter."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import ldctkit
from ldctkit.methods.learned.body_box import body_boxes
from tests.support.noise import textured_noise

ROWS, COLUMNS = np.indices((400, 400))
TABLE = np.abs(ROWS - 370 + (COLUMNS - 200) ** 2 / 2000) < 1.2


def on_a_table(body):
    return ndimage.gaussian_filter(np.select([body, TABLE], [40.0, 200.0], -1000.0), 0.7).astype(np.float32)


def weights(clean, pixel_mm, padding=False):
    hu = clean + textured_noise(clean.shape, 20)
    whole = np.zeros_like(hu)
    for box in body_boxes(hu, np.full(hu.shape, padding), np.full_like(hu, 20), pixel_mm):
        box.of(whole)[:] = box.weights(hu.shape)
    return whole


def lung_without_its_chest(tumour_px):
    lung = np.hypot((ROWS - 200) / 150, (COLUMNS - 200) / 110) < 1
    solid = (np.hypot(ROWS - 280, COLUMNS - 200) < tumour_px) | ((ROWS % 12 < 2) & (COLUMNS % 12 < 2))
    return np.select([lung & solid, lung], [0, -900], -1000).astype(np.float32), lung


@pytest.mark.parametrize("seed", range(8))
def test_the_box_holds_the_trunk_and_a_finger_apart_from_it_and_not_the_table(seed):
    random = np.random.default_rng(seed)
    pixel_mm, (row, column) = random.uniform(0.7, 1.3), random.integers((0, 0), (250, 400))
    trunk = np.hypot((ROWS - 190) / 80, (COLUMNS - 200) / 120) < 1
    body = trunk | (np.hypot(ROWS - row, COLUMNS - column) * pixel_mm < 8)
    found = weights(on_a_table(body), pixel_mm)
    assert (found[body] == 1).all() and not found[TABLE].any()


def test_in_a_small_field_of_view_the_thin_vessels_of_a_lung_count():
    lung = np.where((ROWS % 40 < 2) & (COLUMNS % 40 < 2), 0, -900).astype(np.float32)
    lung[:60] = 40
    assert weights(lung, 0.45)[:362, :362].all()


@pytest.mark.parametrize("tumour_px", [0, 20, 65])
def test_a_segmented_lung_is_in_the_box(tumour_px):
    hu, lung = lung_without_its_chest(tumour_px)
    assert weights(hu, 0.8, padding=~lung)[lung].all()


@pytest.mark.parametrize("tumour_px", [0, 20])
def test_a_lung_that_lies_in_air_is_in_the_box(tumour_px):
    hu, lung = lung_without_its_chest(tumour_px)
    assert weights(hu, 0.8)[lung].all()


def test_each_image_of_a_batch_gets_the_box_that_it_gets_alone():
    trunk = on_a_table(np.hypot((ROWS - 190) / 80, (COLUMNS - 200) / 120) < 1)
    images = np.stack([trunk, lung_without_its_chest(20)[0], np.full_like(trunk, -1000), trunk])
    batch, found = torch.from_numpy(images + textured_noise(trunk.shape, 20)), torch.zeros(images.shape)
    for box in body_boxes(batch, torch.zeros_like(batch, dtype=torch.bool), torch.full_like(batch, 20), 0.8):
        box.of(found)[:] = torch.from_numpy(box.weights(batch.shape))
    np.testing.assert_array_equal(found, [weights(image, 0.8) for image in images])


def test_no_seam_shows_in_the_air_and_the_table_keeps_its_edges():
    clean = on_a_table(np.hypot((ROWS - 190) / 60, (COLUMNS - 200) / 90) < 1)
    noisy = clean + textured_noise(clean.shape, 25, 0.6)
    error = ldctkit.denoise_array(noisy, spacing_mm=(0.8, 0.8), method="dncnn-gat") - clean
    by_row = error[8:124, 120:280].reshape(-1, 4 * 160)
    assert 0.2 * 25 < by_row.std(axis=1).min() < by_row.std(axis=1).max() < 0.45 * 25
    assert np.abs(by_row.mean(axis=1)).max() < 1.5
    assert abs(error[TABLE].mean()) < 0.015 * 1000 and error[TABLE].std() < 1.1 * 25
