"""Where each stack's maps go, and whether what is there may be replaced."""

import json
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ldctkit.core.errors import UsageError
from ldctkit.core.provenance import Stamp, source_hash
from ldctkit.core.stack import Stack
from ldctkit.io.destination import Destination
from ldctkit.io.durable import write_new_file
from ldctkit.io.export import Export
from ldctkit.io.series import Series
from ldctkit.io.staging import Staging
from ldctkit.io.volumes.series import VolumeSeries
from ldctkit.tuning.colours import AXES
from ldctkit.tuning.maps.volumes import Grid


def volume_name(stage: int, axis: int) -> str:
    return f"sigma_{AXES[axis]}_stage{stage + 1}.nii.gz"


FIGURE = "sigma_maps.png"
# It sorts first and is listed last, so it is the first file to come and the last to go: no maps are ever without it.
_INDEX = "sigma_maps.json"
_NAMES = (*(volume_name(stage, axis) for stage in range(2) for axis in range(len(AXES))), FIGURE, _INDEX)
_VERSION = 1


@dataclass(frozen=True)
class MapsFolder:
    path: Path
    series: Series
    stack: Stack

    def holds(self, images: Stamp | None) -> bool:
        """Whether all the maps of these images are here."""
        index = self._index()
        return index.get("images") == str(images) and all((self.path / name).is_file() for name in index["files"])

    def check(self, images: Stamp | None, overwrite: bool) -> None:
        """Raises if it holds anything that the maps of these images must not replace."""
        existing = next(folder for folder in (self.path, *self.path.parents) if os.path.lexists(folder))
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise UsageError(f"cannot write the maps: {existing} is not a folder that you can write in")
        index = self._index()
        for path in (self.path / name for name in _NAMES if name not in index.get("files", ())):
            if os.path.lexists(path):
                raise UsageError(f"{path} is in the way, and ldctkit did not make it; choose another folder for `maps`")
        if theirs := Stamp.parse(index.get("images", "")):
            if theirs.source != source_hash(self.series.source_key):
                raise UsageError(f"{self.path} holds the maps of another series; choose another folder for `maps`")
            if theirs != images and not overwrite:
                raise UsageError(f"{self.path} holds the maps of another run; add `overwrite` to replace them")

    def publish(self, staged: Path, images: Stamp | None) -> None:
        grid = Grid.of(self.stack)
        index = {
            "version": _VERSION,
            "images": str(images),
            "files": sorted([_INDEX, *(path.name for path in staged.iterdir())]),
            "evenly_spaced": grid.is_even,
            "slice_origins_lps_mm": grid.origins_mm.tolist(),
        }
        write_new_file(staged / _INDEX, [json.dumps(index).encode()])
        self.path.mkdir(parents=True, exist_ok=True)
        Staging(self.path, staged).publish(replaced=_NAMES)

    def _index(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            index = json.loads((self.path / _INDEX).read_bytes())
            if index["version"] == _VERSION and Stamp.parse(index["images"]):
                return {"images": index["images"], "files": list(map(str, index["files"]))}
        return {}


def maps_folders(root: Path, export: Export, destination: Destination) -> dict[Series, list[MapsFolder]]:
    """A lone series has `root` to itself; those of a tree mirror it. Choosing some of them moves none."""
    names = {series: _name(series) if len(export.series) > 1 else "." for series in export.series}
    sharing, folders = Counter(names.values()), {}
    for series, name in names.items():
        path = root / name / (f"series-{source_hash(series.source_key)}" if sharing[name] > 1 else "")
        stacks = series.stacks
        folders[series] = [
            MapsFolder(path / (f"stack{number}" if len(stacks) > 1 else ""), series, stack)
            for number, stack in enumerate(stacks, start=1)
        ]
    paths = {root.resolve(), *(folder.path.resolve() for each in folders.values() for folder in each)}
    for side, images in (("IN", export.root.resolve()), ("OUT", destination.folder / (destination.file_name or ""))):
        if any(path.is_relative_to(images) for path in paths):
            raise UsageError(f"the maps would lie inside {side} ({images}); choose another folder for `maps`")
    return folders


def _name(series: Series) -> str:
    """A folder that is called scan.nii would be taken for a file."""
    parent, slash, last = series.folder.rpartition("/")
    return parent + slash + (last.replace(".", "_") if isinstance(series, VolumeSeries) else last)
