import itertools

import numpy as np
import pytest

from ldctkit.core.progress import silent
from ldctkit.io.arrays import ArrayStack
from ldctkit.methods.aide.anatomy import describe_stack
from ldctkit.methods.aide.anatomy.builtin import RegionClassifier
from ldctkit.methods.aide.clustering import REGION_EXPERTS
from ldctkit.methods.aide.routing import route
from ldctkit.methods.aide.structures import REGIONS
from ldctkit.physics.phantoms import body_phantom
from tests.methods.aide.stand_ins import only_stack


def runs_of(stack):
    return route(describe_stack(RegionClassifier.load(), stack, silent), REGION_EXPERTS)


def experts_of(stack):
    return [run.expert for run in runs_of(stack)]


@pytest.fixture(scope="module")
def neck_to_thigh(shared_data):
    stack = only_stack(shared_data / "series" / "neck-to-thigh")
    return stack.read(range(len(stack))).hu, stack.geometry.spacing_mm[0]


@pytest.mark.parametrize(
    ("change", "pixel_size"),
    [
        pytest.param(lambda hu: hu, 1, id="as scanned"),
        pytest.param(lambda hu: hu[:, ::-1, ::-1], 1, id="upside down"),
        pytest.param(lambda hu: hu[:, :, ::-1], 1, id="mirrored"),
        pytest.param(lambda hu: hu.transpose(0, 2, 1), 1, id="transposed"),
        pytest.param(lambda hu: hu + np.random.default_rng(0).normal(0, 150, hu.shape[1:]), 1, id="noisy"),
        pytest.param(lambda hu: hu[:, 110:-70, 90:-90], 1, id="small field"),
        pytest.param(lambda hu: hu[:, ::4, ::4], 4, id="small matrix"),
        pytest.param(lambda hu: hu, 1.3, id="large patient"),
    ],
)
def test_a_patient_never_trained_on_changes_expert_at_the_landmarks(neck_to_thigh, change, pixel_size):
    hu, spacing_mm = neck_to_thigh
    runs = runs_of(ArrayStack(change(hu), (spacing_mm * pixel_size,) * 2, slice_step_mm=17.5))
    assert [run.expert for run in runs] == ["general", "pelvis", "abdomen", "chest"]
    landmarks = [3.5, 14.5, 23.5]  # model-labelled, in slices: ischial tuberosities, iliac crests, diaphragm
    assert [run.end_mm / 17.5 for run in runs[:-1]] == pytest.approx(landmarks, abs=2.01)


@pytest.mark.parametrize(
    ("folder", "experts"),
    [
        ("series/quarter-dose", ["pelvis", "abdomen", "chest"]),
        ("series/thin-chest", ["chest"]),
        ("series/three-phases", ["abdomen"]),
        ("exports/ge_tilt_uneven", ["head"]),
        ("exports/philips_tilt", ["general"]),
        *((f"phantom/{name}", ["general"]) for name in ("water", "wire", "catphan-inserts", "modulated-current")),
    ],
)
def test_real_series(shared_data, folder, experts):
    assert experts_of(only_stack(shared_data / folder)) == experts


def test_a_drawn_body_goes_to_experts_and_a_water_cylinder_does_not():
    body = body_phantom((128, 128))
    assert set(experts_of(ArrayStack(body.hu, body.spacing_mm, body.slice_spacing_mm))) <= {"chest", "abdomen"}
    cylinder = np.where(np.hypot(*(np.indices((128, 128)) - 64)) < 50, 0, -1000)
    assert experts_of(ArrayStack(cylinder, (3, 3))) == ["general"]


def test_any_image_of_any_scale_gets_probabilities():
    classifier, random = RegionClassifier.load(), np.random.default_rng(0)
    spacings = [(0.001, 0.001), (0.5, 3), (1000, 1000)]
    for shape, spacing_mm in itertools.product([(16, 16), (17, 300)], spacings):
        images = [np.full(shape, -1000), np.full(shape, -3024), np.full(shape, 30000), random.normal(0, 900, shape)]
        stack = ArrayStack(images, spacing_mm)
        for description in classifier.describe(stack.read(range(4)), stack.geometry):
            assert set(description) == set(REGIONS)
            assert sum(description.values()) == pytest.approx(1)
