from types import SimpleNamespace

import numpy as np
import pytest

import ldctkit
from ldctkit.core.progress import silent
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.aide.options import TrainingOptions
from ldctkit.methods.aide.training import train as plan
from ldctkit.methods.learned.plan import TrainingSlice
from ldctkit.physics.phantoms import body_phantom
from ldctkit.training.request import TrainingRequest
from ldctkit.training.run import train
from ldctkit.weights.model_file import load_model
from tests.methods.aide.stand_ins import lettered_stack


def planned(letters, held_out="", as_published=False, **options):
    """The plan's result, and its calls of a `fit` that only adds 1 to a bias."""
    calls = {}

    def fit(name, network, *, fine_tune, share, among=None, focus=None):
        seen = "".join((letters + held_out)[place] for place in among or ())
        calls[name] = SimpleNamespace(fine_tune=fine_tune, share=share, seen=seen, start=network.last.bias[0].item())
        network.last.bias.data += 1

    stacks = [(lettered_stack(some), side) for some, side in ((letters, False), (held_out, True)) if some]
    slices = [TrainingSlice(stack, index, side) for stack, side in stacks for index in range(len(stack))]
    session = SimpleNamespace(slices=slices, initial=None, device="cpu", seed=0, progress=silent, fit=fit)
    session.as_published = as_published
    return plan(TrainingOptions(width=4, **options), session), calls


@pytest.mark.parametrize("clusters", ["k-means", "regions"])
def test_each_expert_starts_from_the_trained_baseline_and_sees_its_cluster(letter_reader, clusters):
    model, calls = planned("ooopppppaaaaaacccc", held_out="ac", clusters=clusters)
    general = calls.pop("general")
    assert not general.fine_tune and not general.seen
    assert {name: call.seen for name, call in calls.items()} == {
        "chest": "c" * 5,
        "abdomen": "a" * 7,
        "pelvis": "p" * 5,
    }
    assert all(call.fine_tune and call.start == pytest.approx(general.start + 1) for call in calls.values())
    assert general.share + sum(call.share for call in calls.values()) == pytest.approx(1)
    assert model.networks["general"].last.bias[0].item() == pytest.approx(general.start + 1)
    assert (model.extras["anatomy"], model.extras["clusters"]) == ("builtin", clusters)


@pytest.mark.parametrize("clusters", ["k-means", "regions"])
@pytest.mark.parametrize(("letters", "networks"), [("oooooo", ["general"]), ("ppaaaaa", ["general", "abdomen"])])
def test_anatomy_with_too_few_training_slices_gets_no_expert(letter_reader, clusters, letters, networks):
    model, calls = planned(letters, held_out="cccccc", clusters=clusters)
    assert list(model.networks) == networks and list(model.extras["experts"]) == networks[1:]
    assert sum(call.share for call in calls.values()) == pytest.approx(1)


def test_as_published_all_networks_start_alike_and_every_slice_has_a_cluster(letter_reader):
    model, calls = planned("oooooaaaaaacccc", as_published=True)
    assert sorted(call.seen for call in calls.values()) == ["", "aaaaaa", "cccc", "ooooo"]
    assert {(call.fine_tune, call.share, call.start) for call in calls.values()} == {(False, 0.25, 0)}
    assert (model.architecture["kernel"], model.architecture["inputs"]) == (5, "published")


def test_weights_clustered_by_biomedclip_are_fine_tuned_and_used_with_the_builtin_classifier(tmp_path, clip_folder):
    body = body_phantom((96, 96), slices=20, slice_spacing_mm=5)
    hu = body.hu + np.random.default_rng(0).normal(0, 10, body.hu.shape)
    write_synthetic_series(tmp_path / "scans", hu, spacing_mm=body.spacing_mm, slice_step_mm=5)
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    common = {"full_dose": tmp_path / "scans", "method": "aide", "steps": 10, "device": "cpu"}
    options = {"width": 4, "anatomy": "biomedclip", "biomedclip_folder": clip_folder}
    train(TrainingRequest(out=first, from_scratch=True, method_options=options, **common))
    train(TrainingRequest(out=second, weights=first, **common))

    assert str(clip_folder).encode() not in first.read_bytes()
    for path, anatomy, words in ((first, "biomedclip", 21), (second, "builtin", 5)):
        model = load_model(path)
        assert (model.architecture["width"], model.extras["anatomy"]) == (4, anatomy)
        assert {len(description) for description in model.extras["experts"].values()} == {words}
        denoised = ldctkit.denoise_array(hu[:2], spacing_mm=body.spacing_mm, weights=path, device="cpu")
        assert 0 < np.abs(denoised - hu[:2]).mean() < 10
