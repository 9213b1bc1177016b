"""Files as each format version stored them must open, and compute what they did then. Never rewrite these files."""

from pathlib import Path

import numpy as np
import pytest
import torch

from ldctkit.evaluation.measures.niqe import load_niqe_model
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.dncnn_gat.network import DnCnnGat
from ldctkit.methods.du_bm3d.network import DuBm3d
from ldctkit.methods.f2n.recipe import Recipe
from ldctkit.methods.learned.network import NoiseLevels
from ldctkit.methods.learned.storage import stored_network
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


def summary(values):
    """Eight values from all over, then the mean and the SD of all."""
    return [*values.ravel()[:: values.size // 8 + 1], values.mean(), values.std()]


def removed_by_network(method, build):
    network = stored_network(build, load_model(STORED / f"{method}-v1.safetensors", method), "general").eval()
    with torch.no_grad():
        return network(torch.from_numpy(HU)[None, None], NoiseLevels.from_rows([[30, 0.3, 0.7, 0.5]], "cpu")).numpy()


def denoised_by_recipe():
    recipe = Recipe.load(STORED / "recipe-v1.safetensors", "cpu")
    return recipe.filters[0].filtered(HU, 30.0, 1).changed(recipe.edits.at(0, 0), (0.7, 0.7)).denoised


@pytest.mark.parametrize(("method", "build"), [("dncnn-gat", DnCnnGat), ("du-bm3d", DuBm3d), ("aide", RedCnn)])
def test_weights_of_version_1(method, build):
    assert summary(removed_by_network(method, build)) == pytest.approx(EXPECTED[method], abs=0.01)


def test_a_recipe_of_version_1():
    assert summary(denoised_by_recipe()) == pytest.approx(EXPECTED["recipe"], abs=0.05)


def test_a_niqe_model_of_version_1():
    model, _ = load_niqe_model(STORED / "niqe-v1.safetensors")
    assert model.mean == pytest.approx(EXPECTED["niqe"])
