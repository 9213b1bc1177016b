"""Options of every learned method. Light, so that a method's spec can import it."""

from dataclasses import dataclass
from typing import Literal

from ldctkit.core.options import option


@dataclass(frozen=True)
class NetworkOptions:
    precision: Literal["auto", "float32"] = option(
        "auto", "auto takes bfloat16 on CPUs that compute in it, which is faster."
    )
