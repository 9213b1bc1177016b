"""A recipe: the filters that were fitted to a series' stacks, and a user's edits."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter

from ldctkit.errors import LdctkitError
from ldctkit.io.provenance import digest
from ldctkit.io.stack import Chunk, Geometry
from ldctkit.methods.f2n.edits import Edits
from ldctkit.methods.f2n.fitted import FittedFilter
from ldctkit.methods.f2n.model import AttentionGuidedFilter
from ldctkit.methods.learned.storage import arrays_of, load_arrays
from ldctkit.weights.container import FileFormat

FORMAT = FileFormat("recipe", 1)


@dataclass(frozen=True)
class _Content:
    stages: int
    attention: bool
    share: float
    fingerprints: tuple[str, ...]
    edits: Edits


@dataclass(frozen=True)
class Recipe:
    fingerprints: tuple[str, ...]
    filters: tuple[FittedFilter, ...]
    """One of each for each stack, largest first."""
    edits: Edits

    def stack_number(self, geometry: Geometry, sample: Chunk) -> int:
        """Whose filter and regions a stack gets. A stack of another series gets the first filter."""
        if (found := fingerprint(geometry, sample)) in self.fingerprints:
            return self.fingerprints.index(found)
        if self.edits.regions:
            raise LdctkitError(
                "the recipe's regions were drawn on another series; choose that one, or use a recipe without regions"
            )
        return 0

    def save(self, path: Path) -> None:
        first = self.filters[0]
        attention = first.model.predictors[0].by_patch is not None
        content = _Content(len(first.model.predictors), attention, first.share, self.fingerprints, self.edits)
        models = torch.nn.ModuleList(fitted.model for fitted in self.filters)
        FORMAT.save(path, asdict(content), arrays_of(models))

    @classmethod
    def load(cls, path: Path, device: str) -> "Recipe":
        stored = FORMAT.load(path)
        try:
            content = TypeAdapter(_Content).validate_python(stored.content)
            models = [AttentionGuidedFilter(content.stages, content.attention) for _ in content.fingerprints]
            together = torch.nn.ModuleList(models).requires_grad_(False)
            load_arrays(together, stored.arrays)
        except (KeyError, RuntimeError, ValueError) as error:
            raise LdctkitError(f"{path} does not describe an F2N filter; save it anew in `ldctkit tune`") from error
        filters = tuple(FittedFilter(model.to(device), content.share, device) for model in models)
        return cls(content.fingerprints, filters, content.edits)


def fingerprint(geometry: Geometry, sample: Chunk) -> str:
    """Tells a stack from any other without naming it. Pixels count too, as exports reuse UIDs."""
    return digest(repr(geometry.shape), *(info.identity for info in geometry.slices), sample.hu.tobytes())
