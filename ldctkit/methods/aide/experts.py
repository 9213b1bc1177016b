"""Experts are known by their descriptions. The general model has none: it takes what they leave."""

from collections.abc import Mapping

from ldctkit.core.errors import LdctkitError
from ldctkit.methods.aide.structures import REGIONS_OF_STRUCTURE, Description, in_common_words, overlap
from ldctkit.methods.learned.storage import MAIN_NETWORK
from ldctkit.weights.model_file import Model

GENERAL = MAIN_NETWORK
Experts = Mapping[str, Description]


def stored_experts(model: Model) -> Experts:
    try:
        experts = {
            name: {structure: float(share) for structure, share in description.items()}
            for name, description in model.extras["experts"].items()
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise LdctkitError("the weight file does not describe its experts") from error
    if unknown := {structure for one in experts.values() for structure in one} - set(REGIONS_OF_STRUCTURE):
        raise LdctkitError(f"the weight file's experts know a structure {min(unknown)!r}; upgrade ldctkit")
    return experts


def fits(anatomy: Description, experts: Experts) -> dict[str, float]:
    """How well the general model and each expert suit this anatomy, from 0 to 1."""
    anatomy, *descriptions = in_common_words([anatomy, *experts.values()])
    covered = {name: max((one.get(name, 0.0) for one in descriptions), default=0.0) for name in anatomy}
    scores = (overlap(anatomy, description) for description in descriptions)
    return {GENERAL: 1 - overlap(anatomy, covered), **dict(zip(experts, scores, strict=True))}
