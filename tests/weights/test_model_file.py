import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors
import torch

import ldctkit
from ldctkit.weights.container import FileFormat
from ldctkit.weights.model_file import FORMAT, SHIPPED, load_model, save_model
from tests.support.noise import noisy_body

DNCNN = SHIPPED / "dncnn-gat.safetensors"
NOISY = noisy_body((48, 48), 1)[1]


@pytest.mark.parametrize(("method", "most_mb"), [("dncnn-gat", 3), ("du-bm3d", 3), ("aide", 8)])
def test_shipped_files_are_small_plain_safetensors_with_a_version_and_credit(method, most_mb):
    path = SHIPPED / f"{method}.safetensors"
    assert path.stat().st_size < most_mb * 1e6
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["ldctkit"])
    assert (header["version"], header["content"]["method"]) == (2, method)
    assert "doi:" in dict(load_model(path).card.lines())["credit"]


def test_a_saved_model_needs_nothing_else_and_a_changed_file_is_loaded_anew(tmp_path):
    model, path = load_model(DNCNN), tmp_path / "mine.safetensors"
    save_model(path, model)
    assert np.array_equal(ldctkit.denoise_array(NOISY, weights=path), ldctkit.denoise_array(NOISY, method="dncnn-gat"))
    idle = {name: array * 0 if name.startswith("last") else array for name, array in model.networks["general"].items()}
    save_model(path, replace(model, networks={"general": idle}))
    body = NOISY > -300  # the air around it is blurred without the network
    assert np.median(np.abs(ldctkit.denoise_array(NOISY, weights=path) - NOISY)[body]) < 0.1


def test_another_methods_weights_are_refused_by_name():
    with pytest.raises(ldctkit.UsageError, match="weights for dncnn-gat, not for du-bm3d"):
        ldctkit.denoise_array(NOISY, method="du-bm3d", weights=DNCNN)


@pytest.mark.parametrize("seed", range(20))
def test_a_flipped_bit_or_a_cut_is_refused(seed, tmp_path):
    random, data = np.random.default_rng(seed), bytearray(DNCNN.read_bytes())
    place = random.integers(8000 if seed % 2 else len(data))
    if seed % 4 == 0:
        del data[place:]
    else:
        data[place] ^= 1 << random.integers(5)
    (tmp_path / "damaged").write_bytes(data)
    with pytest.raises(ldctkit.LdctkitError, match="damaged"):
        load_model(tmp_path / "damaged")


def test_pickles_later_versions_and_misfits_are_refused(tmp_path):
    path, model = tmp_path / "model", load_model(DNCNN)
    for write, words in (
        (lambda: torch.save({"weight": torch.ones(3)}, path), "not an ldctkit weight file"),
        (lambda: FileFormat(FORMAT.kind, FORMAT.version + 1).save(path, {}, {}), "upgrade ldctkit"),
        (lambda: FileFormat("checkpoint", 1).save(path, {}, {}), "is a checkpoint file"),
        (lambda: save_model(path, replace(model, architecture={**model.architecture, "width": 8})), "does not fit"),
        (lambda: save_model(path, replace(model, normalisation={})), "expect inputs"),
    ):
        write()
        with pytest.raises(ldctkit.LdctkitError, match=words):
            ldctkit.denoise_array(NOISY, weights=path)
