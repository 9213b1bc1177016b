"""A recipe: the filters that were fitted to a series' stacks, and a user's edits."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import digest
from ldctkit.core.stack import Stack, spread_over
from ldctkit.methods.f2n.edits import Edits
from ldctkit.methods.f2n.fitted import FittedFilter
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.learned.storage import arrays_of, load_arrays
from ldctkit.weights.container import FileFormat, Stored

FORMAT = FileFormat("recipe", 2)
_FINGERPRINTED_SLICES = 16  # which ones is part of the format


@dataclass(frozen=True)
class _Content:
    stages: int
    attention: bool
    share: float
    fingerprints: tuple[str, ...]
    edits: Edits
    has_fixed_window: bool | None = None
    """As in `FittedFilter`. A recipe that does not say is from before the window could grow."""


@dataclass(frozen=True)
class Recipe:
    fingerprints: tuple[str, ...]
    filters: tuple[FittedFilter, ...]
    """One of each for each stack, largest first."""
    edits: Edits

    def stack_number(self, stack: Stack) -> int:
        """Whose filter and regions a stack gets. A stack of another series gets the first filter."""
        if (found := fingerprint(stack)) in self.fingerprints:
            return self.fingerprints.index(found)
        if self.edits.regions:
            raise LdctkitError(
                "the recipe's regions were drawn on another series; choose that one, or use a recipe without regions"
            )
        return 0

    def save(self, path: Path) -> None:
        first = self.filters[0]
        attention = first.model.predictors[0].by_patch is not None
        content = _Content(
            len(first.model.predictors), attention, first.share, self.fingerprints, self.edits, first.has_fixed_window
        )
        models = torch.nn.ModuleList(fitted.model for fitted in self.filters)
        FORMAT.save(path, asdict(content), arrays_of(models))

    @classmethod
    def load(cls, path: Path, device: str) -> "Recipe":
        stored = FORMAT.load(path)
        with _blaming(path):
            content = _content(stored)
            models = [AttentionGuidedFilter(content.stages, content.attention) for _ in content.fingerprints]
            together = torch.nn.ModuleList(models).requires_grad_(False)
            load_arrays(together, stored.arrays)
        is_fixed = content.edits.change_blur() if content.has_fixed_window is None else content.has_fixed_window
        filters = tuple(FittedFilter(model.to(device), content.share, device, is_fixed) for model in models)
        return cls(content.fingerprints, filters, content.edits)


def stored_edits(path: Path) -> Edits:
    """Builds no filter."""
    with _blaming(path):
        return _content(FORMAT.load(path)).edits


def _content(stored: Stored) -> _Content:
    content = copy.deepcopy(stored.content)
    if stored.version == 1:  # it knew no σ_z, so whoever narrowed both other widths meant that one too
        edits = content["edits"]
        for adjustment in (edits["everywhere"], *(region["adjustment"] for region in edits["regions"])):
            scales, caps_mm = adjustment["scale"][1:], adjustment["cap"][1:]
            adjustment["scale"].append(min(max(scales), 1.0))
            adjustment["cap"].append(max(caps_mm) if all(caps_mm) else None)
    return TypeAdapter(_Content).validate_python(content)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise LdctkitError(f"{path} does not describe an F2N filter; save it anew in `ldctkit tune`") from error


def fingerprint(stack: Stack) -> str:
    """Tells a stack from any other without naming it. Pixels count too, as exports reuse UIDs."""
    geometry, sample = stack.geometry, stack.read(spread_over(len(stack), stack.sample_size(_FINGERPRINTED_SLICES)))
    return digest(repr(geometry.shape), *(info.identity for info in geometry.slices), sample.hu.tobytes())
