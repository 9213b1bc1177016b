import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from ldctkit.core.errors import LdctkitError
from ldctkit.core.progress import silent
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.aide.anatomy import describe_stack, load_describer
from ldctkit.methods.aide.options import BIOMEDCLIP, AnatomyOptions
from ldctkit.physics.phantoms import body_phantom
from tests.methods.aide.stand_ins import TEXT_MODEL

STACK = ArrayStack(body_phantom((96, 96), slices=5, slice_spacing_mm=30).hu, slice_step_mm=30)


@pytest.fixture(autouse=True)
def hub_cache(monkeypatch, tmp_path):
    """The hub is off, and its cache is empty."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


def load(**options):
    return load_describer(AnatomyOptions("biomedclip", **options), "cpu")


def describe(describer):
    return describe_stack(describer, STACK, silent).descriptions


def test_a_local_folder_gives_the_probabilities_of_open_clips_own_logits(clip_folder):
    from transformers import AutoTokenizer

    from ldctkit.methods.aide.anatomy.biomedclip import CAPTIONS, picture

    describer = load(biomedclip_folder=clip_folder)
    descriptions = describe(describer)

    tokenizer = AutoTokenizer.from_pretrained(clip_folder)
    tokens = tokenizer(list(CAPTIONS.values()), padding="max_length", max_length=256, return_tensors="pt").input_ids
    images = torch.stack([describer.preprocess(picture(hu, STACK.geometry)) for hu in STACK.values])
    with torch.no_grad():
        expected = describer.model.get_logits(images, tokens)[0].softmax(dim=1).numpy()
    assert len(set(descriptions[0]) - {"other"}) == 20
    assert np.ptp(expected, axis=0).max() > 1e-3, "the stand-in must tell slices apart"
    assert np.ptp(expected, axis=1).min() > 1e-2, "and captions"
    np.testing.assert_allclose([list(one.values()) for one in descriptions], expected, atol=1e-5)


def test_the_hub_name_loads_the_same_model_from_its_two_repositories(clip_folder, hub_cache):
    for name, absent in ((BIOMEDCLIP, "config.json"), (TEXT_MODEL, "open_clip*")):
        repository = hub_cache / f"models--{name.replace('/', '--')}"
        shutil.copytree(clip_folder, repository / "snapshots" / ("0" * 40), ignore=shutil.ignore_patterns(absent))
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text("0" * 40)
    assert describe(load()) == describe(load(biomedclip_folder=clip_folder))


@pytest.mark.parametrize("lost", ["*", "*.bin", "open_clip_config.json", "config.json", "vocab.txt"])
def test_an_incomplete_folder_is_refused_and_never_run_with_random_weights(clip_folder, tmp_path, lost):
    folder = shutil.copytree(clip_folder, tmp_path / "copy", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(LdctkitError, match=r"^cannot load BiomedCLIP from .*copy .*`anatomy='builtin'`$"):
        load(biomedclip_folder=folder)


def test_a_hub_out_of_reach_names_the_ways_out():
    with pytest.raises(LdctkitError, match=r"^cannot load BiomedCLIP from microsoft/.*`biomedclip_folder`"):
        load()


@pytest.mark.parametrize(
    ("store", "across", "down"),
    [
        (lambda hu: hu[::-1, ::-1], (-1, 0, 0), (0, -1, 0)),
        (lambda hu: hu[:, ::-1], (-1, 0, 0), (0, 1, 0)),
        (np.rot90, (0, 1, 0), (-1, 0, 0)),
    ],
    ids=["prone", "feet first", "on the side"],
)
def test_the_picture_is_upright_however_the_patient_lay(store, across, down):
    from ldctkit.methods.aide.anatomy.biomedclip import picture

    hu, geometry = STACK.values[0], STACK.geometry
    assert picture(store(hu), replace(geometry, row_direction=across, column_direction=down)) == picture(hu, geometry)
