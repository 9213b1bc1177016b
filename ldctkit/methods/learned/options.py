"""Options of every learned method. Light, so that a method's spec can import it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ldctkit.core.options import option

PUBLISHED_INPUTS = "published"
"""As the `inputs` of an architecture, it marks a network that was built and trained as its paper says."""


def is_published(architecture: Mapping[str, Any]) -> bool:
    return architecture.get("inputs") == PUBLISHED_INPUTS


def size_option(help: str, shipped: object, published: object, min: int, max: int) -> int | None:
    """A size of a network, whose default depends on `as_published`."""
    return option(None, f"{help}; as shipped {shipped}, and as published {published}.", min=min, max=max)


@dataclass(frozen=True)
class NetworkOptions:
    precision: Literal["auto", "float32"] = option(
        "auto", "auto takes bfloat16 on CPUs that compute in it, which is faster."
    )
