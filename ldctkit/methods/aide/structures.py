"""The words in which slices and experts are described, and how two descriptions compare."""

from collections.abc import Mapping, Sequence

Description = Mapping[str, float]
"""Probabilities of named structures. They add up to 1."""

HEAD, OTHER = "head", "other"
TRUNK = ("chest", "abdomen", "pelvis")
REGIONS = (*TRUNK, HEAD, OTHER)

REGIONS_OF_STRUCTURE = {
    "brain": (HEAD,),
    "lungs": ("chest",),
    "liver": ("abdomen",),
    "stomach": ("abdomen",),
    "kidneys": ("abdomen",),
    "pancreas": ("abdomen",),
    "spleen": ("abdomen",),
    "heart": ("chest",),
    "chest": ("chest",),
    "abdomen": ("abdomen",),
    "pelvis": ("pelvis",),
    "spine": TRUNK,
    "ribs": ("chest", "abdomen"),
    "bladder": ("pelvis",),
    "prostate": ("pelvis",),
    "uterus": ("pelvis",),
    "adrenal glands": ("abdomen",),
    "thyroid": ("chest", OTHER),
    "esophagus": ("chest",),
    "intestines": ("abdomen", "pelvis"),
    HEAD: (HEAD,),
    OTHER: (OTHER,),
}


def in_regions(description: Description) -> Description:
    """Each structure's probability, shared evenly among the regions where it lies."""
    shares = dict.fromkeys(REGIONS, 0.0)
    for structure, probability in description.items():
        regions = REGIONS_OF_STRUCTURE[structure]
        for region in regions:
            shares[region] += probability / len(regions)
    return shares


def in_common_words(descriptions: Sequence[Description]) -> Sequence[Description]:
    """As they are if all name organs; in regions if any names regions only."""
    if any(set(description) <= set(REGIONS) for description in descriptions):
        return [in_regions(description) for description in descriptions]
    return descriptions


def overlap(first: Description, second: Description) -> float:
    """The probability that two descriptions have in common, from 0 to 1."""
    return sum(min(probability, second.get(structure, 0.0)) for structure, probability in first.items())


def mean_description(descriptions: Sequence[Description]) -> Description:
    return {name: sum(one[name] for one in descriptions) / len(descriptions) for name in descriptions[0]}


def likeliest(description: Description) -> list[str]:
    return sorted(description, key=lambda structure: -description[structure])


def rounded(description: Description) -> dict[str, float]:
    """To two decimals, likeliest first, without what rounds to nothing."""
    return {name: value for name in likeliest(description) if (value := round(description[name], 2))}
