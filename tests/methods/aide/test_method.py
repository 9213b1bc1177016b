import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest

import ldctkit
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.progress import silent
from ldctkit.io.dicom.synthetic import write_synthetic_series
from ldctkit.methods.aide.clustering import REGION_EXPERTS
from ldctkit.methods.aide.method import Aide
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.aide.options import ARCHITECTURE, AideOptions
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.learned.network import NORMALISATION
from ldctkit.methods.learned.storage import arrays_of
from ldctkit.methods.noisy import NoisyStack
from ldctkit.methods.protocol import Runtime
from ldctkit.weights.model_file import Card, Model, load_model, save_model
from tests.methods.aide.stand_ins import completion, lettered_stack
from tests.support.exports import files_in
from tests.support.noise import noisy_chunk

pytestmark = pytest.mark.usefixtures("letter_reader")
REMOVES = {"general": 0.25, "chest": 1.0, "abdomen": 2.0, "pelvis": 3.0, "head": 4.0}
SIZES = {**ARCHITECTURE, "width": 4}
LETTERS = "a" * 8 + "c" * 8


@pytest.fixture
def weights(tmp_path):
    """Each network removes a constant of its own, in units of the noise."""
    networks = {}
    for name, constant in REMOVES.items():
        network = RedCnn(**SIZES)
        network.last.bias.data.fill_(constant)
        networks[name] = arrays_of(network)
    model = Model("aide", SIZES, NORMALISATION, networks, Card("", "", "", "", {}), {"experts": REGION_EXPERTS})
    save_model(tmp_path / "constants.safetensors", model)
    return tmp_path / "constants.safetensors"


@pytest.fixture
def scan(tmp_path):
    attributes = {"PatientName": "Secret^Name", "PatientID": "SECRET-ID"}
    write_synthetic_series(tmp_path / "Secret", lettered_stack(LETTERS).values, slice_step_mm=5, attributes=attributes)
    return tmp_path / "Secret"


def prepare(weights, stack, as_published=False, **options):
    return Aide(AideOptions(precision="float32", **options), Runtime("cpu", 0, weights, False, as_published)).prepare(
        NoisyStack(stack), silent
    )


def constants_removed(weights, stack, **options):
    whole = noisy_chunk(stack)
    removed, unit = (whole.hu - prepare(weights, stack, **one).apply(whole) for one in (options, {"expert": "chest"}))
    return removed.mean(axis=(1, 2)) / unit.mean(axis=(1, 2))


def denoise(scan, out, weights, **options):
    (result,) = ldctkit.denoise(scan, out, weights=weights, device="cpu", **options)
    return result


def test_experts_take_their_slices_and_hand_over_in_a_ramp_at_every_time_point(weights):
    ramp = [2] * 6 + [1.875, 1.625, 1.375, 1.125] + [1] * 6
    assert constants_removed(weights, lettered_stack(LETTERS, time_points=2)) == pytest.approx(ramp * 2, abs=1e-4)


def test_as_published_each_slice_goes_to_an_expert_of_its_own_with_no_blending(weights):
    shares = prepare(weights, lettered_stack("aacaopp", step_mm=1, time_points=2), as_published=True).shares
    assert "general" not in shares and {*np.ravel(list(shares.values()))} == {0, 1}
    assert [np.flatnonzero(shares[name]).tolist() for name in ("abdomen", "pelvis")] == [
        [0, 1, 3, 7, 8, 10],
        [5, 6, 12, 13],
    ]


@pytest.mark.parametrize("expert", REMOVES)
def test_a_forced_expert_takes_every_slice(weights, expert):
    assert constants_removed(weights, lettered_stack(LETTERS), expert=expert) == pytest.approx(REMOVES[expert], 1e-4)


def test_a_reformat_goes_to_the_general_model(weights):
    stack = lettered_stack(LETTERS)
    stack.geometry = replace(stack.geometry, column_direction=(0, 0, -1))
    assert constants_removed(weights, stack) == pytest.approx(REMOVES["general"], 1e-4)
    assert "for axial slices" in prepare(weights, stack).record.text


def test_the_routing_is_in_the_result_and_in_the_images_and_a_key_alone_asks_nobody(
    scan, weights, tmp_path, chat_server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    monkeypatch.setenv("OPENAI_BASE_URL", chat_server.url)
    (stack,) = denoise(scan, tmp_path / "out", weights).stacks
    runs = json.loads(json.dumps(stack.details))["routing"]["runs"]
    assert [(run["expert"], run["slices"]) for run in runs] == [("abdomen", [1, 8]), ("chest", [9, 16])]
    description = pydicom.dcmread(files_in(tmp_path / "out")[0]).DerivationDescription
    assert "by best fit to builtin anatomy: abdomen took slices 1-8 (z 0 to 35 mm), seen as abdomen 91%" in description
    assert not chat_server.requests


def test_a_language_model_hears_of_anatomy_only_and_its_choice_enters_the_uids(scan, weights, tmp_path, chat_server):
    images = []
    for expert in ("pelvis", "general"):
        chat_server.reply = completion(json.dumps({"expert": expert}))
        denoise(scan, tmp_path / expert, weights, agent="llm", llm_url=chat_server.url)
        images.append(pydicom.dcmread(files_in(tmp_path / expert)[0]))
        assert f"by a language model, from builtin anatomy: {expert} took" in images[-1].DerivationDescription
    assert images[0].SOPInstanceUID != images[1].SOPInstanceUID
    assert "127.0.0.1" not in images[0].DerivationDescription
    assert len(chat_server.requests) == 4, "two runs, twice"
    for headers, body in chat_server.requests:
        assert len(body) < 1200
        assert "secret" not in f"{headers}{body}".lower() and "2.25." not in body


def test_a_faulty_language_model_fails_the_series_and_writes_nothing(scan, weights, tmp_path, chat_server):
    chat_server.reply = completion("chest, I think")
    result = denoise(scan, tmp_path / "out", weights, agent="llm", llm_url=chat_server.url)
    assert result.status == "failed" and "answered 'chest, I think'" in result.reason
    assert not files_in(tmp_path / "out")


def test_biomedclip_routes_among_experts_described_in_regions(weights, clip_folder):
    record = prepare(weights, lettered_stack("aa"), anatomy="biomedclip", biomedclip_folder=clip_folder).record
    (run,) = record.details["routing"]["runs"]
    assert "by best fit to biomedclip anatomy" in record.text
    assert run["expert"] in REMOVES and set(run["anatomy"]) - {*REMOVES, "other"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expert": "knee"}, "no expert 'knee'; choose from chest, abdomen, pelvis, head, general"),
        ({"expert": ""}, "no expert ''"),
        ({"expert": "chest", "agent": "llm"}, "`agent` cannot be combined with `expert`"),
        ({"expert": "chest", "anatomy": "biomedclip"}, "`anatomy` cannot be combined with `expert`"),
        ({"llm_model": "other"}, "`llm_model` needs `agent='llm'`"),
        ({"agent": "llm", "llm_url": "127.0.0.1:8080"}, "must start with http"),
        ({"agent": "llm", "llm_url": ""}, "must start with http"),
        ({"biomedclip_folder": "here"}, "`biomedclip_folder` needs `anatomy='biomedclip'`"),
        ({"anatomy": "biomedclip", "biomedclip_folder": "here", "biomedclip_name": "a/b"}, "cannot be combined"),
    ],
)
def test_wrong_usage_is_refused_before_any_series_is_read(weights, options, message):
    with pytest.raises(UsageError, match=message):
        Denoise.create(weights=weights, device="cpu", **options).load()


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        ({}, "does not describe its experts"),
        ({"experts": {"chest": ["lungs"]}}, "does not describe its experts"),
        ({"experts": {"chest": {"gills": 1}}}, "'gills'; upgrade"),
        ({"experts": {"knee": {"other": 1}}}, "network 'knee' does not fit"),
    ],
)
def test_a_weight_file_with_unusable_descriptions_is_refused(weights, extras, message):
    save_model(weights, replace(load_model(weights), extras=extras))
    with pytest.raises(LdctkitError, match=message):
        prepare(weights, lettered_stack("a"))
