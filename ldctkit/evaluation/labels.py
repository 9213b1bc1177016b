"""Name each test by what sets it apart from the others. No path and no free text of a header enters a label."""

import re
from collections.abc import Sequence

from ldctkit.core.errors import UsageError
from ldctkit.io.series import Series

_RESERVED = {"", "input", "reference"}
_SIMULATED_DOSE = re.compile(r"\[simulated ([0-9.]{1,6})% dose\]")
_HASH_LETTERS = 7


def label_tests(tests: Sequence[Sequence[Series]], given: Sequence[str]) -> list[str]:
    """The user's labels, or else the method of each test's series and the settings in which the tests differ."""
    if given:
        labels = [printable(label) for label in given]
        if len(labels) != len(tests) or len(set(labels) - _RESERVED) != len(tests):
            raise UsageError("give one `label` for each TEST, all different, and none `input` or `reference`")
        return labels
    traits = [_shared([_traits(series) for series in tree]) for tree in tests]
    names = []
    for own in traits:
        alike = [other for other in traits if other.get("method") == own.get("method")]
        differing = [own[key] for key in own if any(other.get(key) != own[key] for other in alike)]
        if "dose" in own and own["dose"] not in differing and any(other.get("dose") != own["dose"] for other in traits):
            differing.insert(0, own["dose"])
        name = printable(", ".join([own.get("method", "test"), *differing]))
        names.append("test" if name in _RESERVED else name)
    return [name if names.count(name) == 1 else f"{name} {place}" for place, name in enumerate(names, start=1)]


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()


def _shared(traits: Sequence[dict[str, str]]) -> dict[str, str]:
    """Those that hold for every series of a tree."""
    if not traits:
        return {}
    return {key: words for key, words in traits[0].items() if all(other.get(key) == words for other in traits)}


def _traits(series: Series) -> dict[str, str]:
    """In words, by the setting that they stand for."""
    if not (provenance := series.provenance):
        return {f"fact {fact}": fact for fact in str(series.protocol).split(", ") if fact}
    traits = {"method": "simulated"} if provenance.kind == "simulate" else {}
    if match := _SIMULATED_DOSE.search(series.description):  # a denoised series records only its own settings
        traits["dose"] = f"{match[1]} % dose"
    for name, value in provenance.settings.items():
        words = name.replace("_", " ")
        if name == "method":
            traits[name] = str(value)
        elif name == "dose" and isinstance(value, float):
            traits[name] = f"{100 * value:.4g} % dose"
        elif isinstance(value, bool):
            traits[name] = words if value else f"no {words}"
        elif isinstance(value, float):
            traits[name] = f"{words} {value:g}"
        elif name != "device":
            traits[name] = f"{words} {str(value)[:_HASH_LETTERS] if str(value).startswith('#') else value}"
    return traits
