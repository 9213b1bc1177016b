"""Experts are known by their descriptions. The general model has none: it takes what they leave."""

from collections.abc import Mapping

from ldctkit.methods.aide.structures import Description, in_common_words, overlap

GENERAL = "general"
Experts = Mapping[str, Description]


def fits(anatomy: Description, experts: Experts) -> dict[str, float]:
    """How well the general model and each expert suit this anatomy, from 0 to 1."""
    anatomy, *descriptions = in_common_words([anatomy, *experts.values()])
    covered = {name: max((one.get(name, 0.0) for one in descriptions), default=0.0) for name in anatomy}
    scores = (overlap(anatomy, description) for description in descriptions)
    return {GENERAL: 1 - overlap(anatomy, covered), **dict(zip(experts, scores, strict=True))}
