"""Files as each format version stored them must open, and compute what they did then. Never rewrite these files."""

from pathlib import Path

import numpy as np
import pytest
import torch

from ldctkit.evaluation.niqe_models import load_niqe_model
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.dncnn_gat.network import DnCnnGat
from ldctkit.methods.du_bm3d.network import DuBm3d
from ldctkit.methods.f2n.recipe import Recipe
from ldctkit.methods.learned.network import NoiseLevels
from ldctkit.methods.learned.storage import stored_network
from ldctkit.weights.model_file import load_model

STORED = Path(__file__).with_name("stored")
PIXELS = np.load(STORED / "pixels-v1.npz")


@pytest.mark.parametrize(("method", "build"), [("dncnn-gat", DnCnnGat), ("du-bm3d", DuBm3d), ("aide", RedCnn)])
def test_weights_of_version_1(method, build):
    network = stored_network(build, load_model(STORED / f"{method}-v1.safetensors", method), "general").eval()
    with torch.no_grad():
        removed = network(
            torch.from_numpy(PIXELS["hu"])[None, None], NoiseLevels.from_rows([[30, 0.3, 0.7, 0.5]], "cpu")
        )
    assert removed[0, 0].numpy() == pytest.approx(PIXELS[method], abs=0.01)


def test_a_recipe_of_version_1():
    recipe = Recipe.load(STORED / "recipe-v1.safetensors", "cpu")
    edited = recipe.filters[0].filtered(PIXELS["hu"], 30.0, 1).changed(recipe.edits.at(0, 0), (0.7, 0.7))
    assert edited.denoised == pytest.approx(PIXELS["recipe"], abs=0.05)


def test_a_niqe_model_of_version_1():
    model, _ = load_niqe_model(STORED / "niqe-v1.safetensors")
    assert model.mean == pytest.approx(PIXELS["niqe_mean"])
