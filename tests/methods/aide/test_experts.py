import numpy as np
import pytest

from ldctkit.methods.aide.clustering import REGION_EXPERTS, clusters_of, k_means_clusters
from ldctkit.methods.aide.experts import fits
from ldctkit.methods.aide.structures import REGIONS, REGIONS_OF_STRUCTURE, in_regions

ORGAN_EXPERTS = {
    "spleen": {"spleen": 0.5, "pancreas": 0.3, "abdomen": 0.2},
    "kidneys": {"kidneys": 0.7, "intestines": 0.3},
    "lungs": {"lungs": 0.8, "heart": 0.2},
}


def like(words, random, **main):
    shares = random.dirichlet(np.ones(len(words))) * (1 - sum(main.values()))
    return {word: main.get(word, 0) + share for word, share in zip(words, shares.tolist(), strict=True)}


@pytest.mark.parametrize(
    ("anatomy", "experts", "best"),
    [
        ({"chest": 0.4, "abdomen": 0.35, "other": 0.25}, REGION_EXPERTS, "chest"),
        ({"chest": 0.4, "other": 0.6}, REGION_EXPERTS, "general"),
        ({"lungs": 0.4, "liver": 0.3, "spleen": 0.3}, REGION_EXPERTS, "abdomen"),
        ({"spine": 0.8, "bladder": 0.2}, REGION_EXPERTS, "pelvis"),
        ({"brain": 0.9, "spine": 0.1}, REGION_EXPERTS, "head"),
        ({"chest": 0.9, "other": 0.1}, ORGAN_EXPERTS, "lungs"),
        ({"pelvis": 1.0}, ORGAN_EXPERTS, "general"),
        ({"kidneys": 0.6, "spleen": 0.4}, ORGAN_EXPERTS, "kidneys"),
        ({"brain": 0.9, "lungs": 0.1}, ORGAN_EXPERTS | {"brain": {"brain": 1.0}}, "brain"),
        ({"chest": 1.0}, {}, "general"),
    ],
)
def test_either_vocabulary_selects_among_experts_described_in_either(anatomy, experts, best):
    scores = fits(anatomy, experts)
    assert max(scores, key=scores.get) == best


def test_regions_keep_all_the_probability_and_the_fit_is_one_less_the_total_variation():
    random = np.random.default_rng(0)
    for _ in range(50):
        first, second = like(REGIONS_OF_STRUCTURE, random), like(REGIONS_OF_STRUCTURE, random)
        assert sum(in_regions(first).values()) == pytest.approx(1)
        variation = sum(abs(first[word] - second[word]) for word in first) / 2
        assert fits(first, {"one": second}) == pytest.approx({"one": 1 - variation, "general": variation})


def test_k_means_finds_planted_groups_and_describes_each_by_its_mean():
    random = np.random.default_rng(0)
    planted = ["adrenal glands"] * 10 + ["pelvis"] * 30 + ["other"] * 40 + ["lungs"] * 20
    descriptions = [like(REGIONS_OF_STRUCTURE, random, **{name: 0.6}) for name in planted]
    clusters = k_means_clusters(descriptions, 3, seed=0)
    assert [(one.name, one.members) for one in clusters] == [
        ("pelvis", tuple(range(10, 40))),
        ("lungs", tuple(range(80, 100))),
        ("adrenal-glands", tuple(range(10))),
    ]
    assert clusters[1].description["lungs"] == pytest.approx(np.mean([one["lungs"] for one in descriptions[80:]]))


def test_clusters_of_one_region_get_names_of_their_own():
    random = np.random.default_rng(0)
    clusters = k_means_clusters([like(REGIONS, random, chest=0.6) for _ in range(30)], 3, seed=2**40)
    assert [one.name for one in clusters] == ["chest", "chest-2", "chest-3"]


@pytest.mark.parametrize("description", [{"chest": 1.0, "other": 0.0}, {"chest": 0.0, "other": 1.0}])
def test_slices_that_are_all_alike_make_no_clusters(description):
    assert k_means_clusters([description] * 9, 3, seed=0) == []


def test_given_experts_get_the_slices_that_would_be_routed_to_them():
    clusters = clusters_of([{"lungs": 1.0}, {"brain": 1.0}, {"liver": 1.0}, {"heart": 1.0}], REGION_EXPERTS)
    assert {one.name: one.members for one in clusters} == {"chest": (0, 3), "abdomen": (2,), "pelvis": (), "head": (1,)}
