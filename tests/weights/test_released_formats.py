"""Files as each format version stored them must open, and compute what they did then. Never rewrite these files."""

from pathlib import Path

import numpy as np
import pytest
import torch

import ldctkit
from ldctkit.evaluation.measures.niqe import load_niqe_model
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.dncnn_gat.network import DnCnnGat
from ldctkit.methods.du_bm3d.network import DuBm3d
from ldctkit.methods.f2n.edits import Adjustment
from ldctkit.methods.f2n.fitted import FilteredSlice
from ldctkit.methods.f2n.recipe import FORMAT, Recipe
from ldctkit.methods.learned.network import Context
from ldctkit.methods.learned.storage import stored_network
from ldctkit.methods.noisy import NoisySlice
from ldctkit.physics.local_noise import LocalNoise
from ldctkit.weights.container import FileFormat
from ldctkit.weights.model_file import load_model

STORED = Path(__file__).with_name("stored")
ROWS, COLUMNS = np.indices((40, 45))
HU = (200 * (COLUMNS > 22) + (ROWS * 45 + COLUMNS) ** 3 % 101 - 50).astype(np.float32)  # an edge, and fixed "noise"
EXPECTED = {
    "dncnn-gat": [-21.267, 43.558, 20.655, 37.678, -16.307, 27.294, 4.956, -0.988, 1.706, 35.344],
    "du-bm3d": [-18.814, -72.617, -106.79, -4.814, -63.75, -6.093, -32.31, -24.567, -24.487, 38.488],
    "aide": [0.056, 0.712, 0.102, 0.584, 1.425, -7.067, 1.814, -1.479, 0.478, 2.533],
    "recipe": [-7.56, 5.348, 11.797, 0.196, 2.385, 4.186, -5.109, 2.186, 97.661, 100.386],
    "niqe": [
        2.976944, 1.0269956, 0.92190595, 0.14361439, 0.18668257, 0.31920269, 0.94268325, 0.011118392, 0.26317951,
        0.26490901, 0.91755745, -0.058068384, 0.28224081, 0.22881549, 0.91756577, -0.054758224, 0.28112573,
        0.23022832, 3.7082224, 1.0095957, 0.96576279, 0.096212178, 0.19257287, 0.28438201, 0.98035479, -0.00022826228,
        0.24426171, 0.24267582, 0.96150711, -0.031959967, 0.25484584, 0.22494436, 0.96159301, -0.029335442,
        0.25393382, 0.22633581,
    ],
}  # fmt: skip
EXPECTED_2 = {
    "dncnn-gat": [26.063, -3.291, 16.662, -40.089, -6.997, -10.082, -29.499, 50.869, -13.593, 35.512],
    "du-bm3d": [7.853, 6.885, 35.335, 19.766, -1.417, -38.934, -13.053, -25.76, 2.031, 34.827],
    "aide": [-3.229, -3.013, -3.38, -5.74, -2.327, -4.96, 1.027, -14.782, 0.998, 7.658],
}
NETWORKS = [("dncnn-gat", DnCnnGat), ("du-bm3d", DuBm3d), ("aide", RedCnn)]


def summary(values):
    """Eight values from all over, then the mean and the SD of all."""
    return [*values.ravel()[:: values.size // 8 + 1], values.mean(), values.std()]


def removed_by_network(method, build, version):
    network = stored_network(build, load_model(STORED / f"{method}-v{version}.safetensors", method), "general").eval()
    hu, sigma_hu = torch.from_numpy(HU)[None, None], torch.from_numpy(20 + ROWS / 2).float()[None, None]
    direction, adjacent_hu = torch.full((1, 2, 5, 6), 0.1), torch.cat([hu.flip(2), hu + 9], dim=1)
    with torch.no_grad():
        return network(hu, Context.of([[30, 0.3, 0.7, 0.5]], sigma_hu, direction, adjacent_hu)).numpy()


def denoised_by_recipe(version=1):
    recipe = Recipe.load(STORED / f"recipe-v{version}.safetensors", "cpu")
    noise = LocalNoise(np.full((5, 6), 30, np.float32), np.zeros((2, 5, 6), np.float32), 30.0)
    one, fitted = NoisySlice(0, HU, HU > 1e4, noise, HU, noise), recipe.filters[0]
    return (
        FilteredSlice(fitted, one, 1, *fitted.filtered(one, HU, 1)).changed(recipe.edits.at(0, 0), (0.7, 0.7)).denoised
    )


@pytest.mark.parametrize(("method", "build"), NETWORKS)
@pytest.mark.parametrize(("version", "expected"), [(1, EXPECTED), (2, EXPECTED_2)])
def test_weights(method, build, version, expected):
    assert summary(removed_by_network(method, build, version)) == pytest.approx(expected[method], abs=0.01)


@pytest.mark.parametrize("method", [method for method, _ in NETWORKS])
def test_weights_of_version_1_still_denoise_a_volume(method):
    hu = np.random.default_rng(0).normal(40, 30, (3, 48, 48))
    result = ldctkit.denoise_array(hu, slice_step_mm=1, weights=STORED / f"{method}-v1.safetensors", device="cpu")
    assert not np.array_equal(result, hu.astype(np.float32))
    assert result.mean() == pytest.approx(hu.mean(), abs=0.5)


def test_a_recipe_of_version_2():
    assert Recipe.load(STORED / "recipe-v2.safetensors", "cpu").edits.everywhere.scale[3] == 0.5
    assert summary(denoised_by_recipe(2)) == pytest.approx(EXPECTED["recipe"], abs=0.05)


def test_whoever_narrowed_both_widths_in_version_1_narrowed_that_along_z(tmp_path):
    stored = FORMAT.load(STORED / "recipe-v1.safetensors")
    stored.content["edits"]["everywhere"] = {"scale": [1, 0.2, 0.3], "cap": [None, 0.5, 0.4]}
    FileFormat("recipe", 1).save(tmp_path / "recipe", stored.content, stored.arrays)
    assert Recipe.load(tmp_path / "recipe", "cpu").edits.everywhere == Adjustment(
        (1, 0.2, 0.3, 0.3), (None, 0.5, 0.4, 0.5)
    )


def test_a_recipe_of_version_1():
    assert summary(denoised_by_recipe()) == pytest.approx(EXPECTED["recipe"], abs=0.05)


def test_a_niqe_model_of_version_1():
    model, _ = load_niqe_model(STORED / "niqe-v1.safetensors")
    assert model.mean == pytest.approx(EXPECTED["niqe"])
