"""Save the side outputs of a transform, which are F2N's widths: a volume for each, a figure and an index."""

import json
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ldctkit.batch.map_figure import MapName, draw_maps
from ldctkit.core.errors import UsageError
from ldctkit.core.provenance import Stamp, source_hash
from ldctkit.core.stack import Chunk
from ldctkit.core.threads import map_in_threads
from ldctkit.core.transform import Output
from ldctkit.io.destination import Destination
from ldctkit.io.export import Export
from ldctkit.io.series import Series
from ldctkit.io.staging import Staging, publishing_turn, write_new_file
from ldctkit.io.volumes.layout import VolumeLayout, VolumeWriter

_FIGURE = "sigma_maps.png"
_INDEX = "sigma_maps.json"  # it sorts first, so it is the first file to come, and it is removed last
_USUAL_FILES = ("sigma_?.nii.gz", "sigma_?_stage?.nii.gz", _FIGURE, _INDEX)
_VERSION = 1


@dataclass(frozen=True)
class SeriesMaps:
    """Where the maps of one series go."""

    series: Series
    root: Path
    folders: tuple[Path, ...]
    """One for each stack."""

    def are_finished(self, images: Stamp, overwrite: bool) -> bool:
        """Whether all maps of these images are there. Raises if they would replace anything that must stay."""
        finished = True
        for folder in self.folders:
            nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise UsageError(f"cannot write the maps: {nearest} is not a folder that you can write in")
            theirs, files = _read_index(folder)
            for path in (path for pattern in _USUAL_FILES for path in folder.glob(pattern) if path.name not in files):
                raise UsageError(f"{path} is in the way, and ldctkit did not make it; choose another folder for `maps`")
            if theirs and theirs.source != images.source:
                raise UsageError(f"{folder} holds the maps of another series; choose another folder for `maps`")
            if theirs and theirs != images and not overwrite:
                raise UsageError(f"{folder} holds the maps of another run; add `overwrite` to replace them")
            finished &= theirs == images and all((folder / name).is_file() for name in files)
        return finished


class MapsWriter:
    """Takes the stacks one after another, and shows nothing before `publish`."""

    def __init__(self, maps: SeriesMaps, images: Stamp, staging: Staging) -> None:
        self._maps, self._images, self._staging = maps, images, staging
        self._layouts = [VolumeLayout.of(stack) for stack in maps.series.stacks]
        self._volumes: dict[str, VolumeWriter] = {}
        self.warnings: list[str] = []

    def store(self, stack: int, chunk: Chunk, output: Output) -> None:
        for key, values in output.maps.items():
            if key not in self._volumes:
                name = MapName.parse(key)
                path = self._staged(stack, f"{name.file_stem}.nii.gz")
                self._volumes[key] = VolumeWriter(path, self._layouts[stack], f"{name.quantity} in {name.unit}")
            for index, image in zip(chunk.indices, values, strict=True):
                self._volumes[key].write(index, image)
        geometry = self._maps.series.stacks[stack].geometry
        if (middle := min(len(geometry.planes_mm) // 2, len(geometry.slices) - 1)) in chunk.indices:
            draw_maps(self._staged(stack, _FIGURE), geometry, chunk, output, middle)

    def finish(self, stack: int) -> Path:
        """Returns the folder in which this stack's maps will be."""
        map_in_threads(VolumeWriter.finish, list(self._volumes.values()))
        self._volumes = {}
        layout, folder, path = self._layouts[stack], self._maps.folders[stack], self._staged(stack, _INDEX)
        index = {
            "version": _VERSION,
            "images": str(self._images),
            "files": sorted([_INDEX, *(file.name for file in path.parent.iterdir())]),
            "evenly_spaced": layout.is_even,
            "slice_origins_lps_mm": layout.origins_mm.tolist(),
        }
        write_new_file(path, [json.dumps(index).encode()])
        if not layout.is_even:
            self.warnings.append(
                f"{folder}: the slices are unevenly spaced, so the maps hold them in order, not in place"
            )
        return folder

    def publish(self, overwrite: bool) -> None:
        with publishing_turn(self._maps.root):
            self._maps.are_finished(self._images, overwrite)  # another run may have written there since
            old = [folder / name for folder in self._maps.folders for name in _read_index(folder)[1]]
            self._staging.publish(replaced=[str(path.relative_to(self._maps.root)) for path in reversed(old)])

    def _staged(self, stack: int, name: str) -> Path:
        return self._staging.path_for(str(self._maps.folders[stack].relative_to(self._maps.root) / name))


def place_maps(root: Path, export: Export, destination: Destination) -> dict[Series, SeriesMaps]:
    """A lone series has `root` to itself; those of a tree mirror it. Choosing some of them moves none."""
    names = {series: _folder_name(series) if len(export.series) > 1 else "." for series in export.series}
    sharing, placed = Counter(names.values()), {}
    for series, name in names.items():
        path = root / name / (f"series-{source_hash(series.source_key)}" if sharing[name] > 1 else "")
        folders = [path / f"stack{number + 1}" for number in range(len(series.stacks))]
        placed[series] = SeriesMaps(series, root, tuple(folders) if len(folders) > 1 else (path,))
    paths = {root.resolve(), *(folder.resolve() for maps in placed.values() for folder in maps.folders)}
    for side, images in (("IN", export.root.resolve()), ("OUT", destination.folder / (destination.file_name or ""))):
        if any(path.is_relative_to(images) for path in paths):
            raise UsageError(f"the maps would lie inside {side} ({images}); choose another folder for `maps`")
    return placed


def _folder_name(series: Series) -> str:
    """A volume's is the file's own name, but a folder that is called scan.nii would be taken for a file."""
    parent, slash, last = series.folder.rpartition("/")
    return parent + slash + (last.replace(".", "_") if series.folder == series.files[0].name else last)


def _read_index(folder: Path) -> tuple[Stamp | None, list[str]]:
    """The stamp of the images that the folder's maps belong to, and the names of its files."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        index = json.loads((folder / _INDEX).read_bytes())
        if index["version"] == _VERSION and (stamp := Stamp.parse(index["images"])):
            return stamp, [Path(name).name for name in index["files"]]
    return None, []
