"""Write the stacks of a series of slices as volumes, in HU and with the geometry that dcm2niix gives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ldctkit.core.geometry import GAP
from ldctkit.core.provenance import Provenance
from ldctkit.core.stack import Chunk, FloatArray
from ldctkit.io.series import Series, SourceStack, Store, WriteOptions
from ldctkit.io.volumes.file import write_volume
from ldctkit.io.volumes.formats import FAMILIES, WITH_GEOMETRY, family_of
from ldctkit.io.volumes.layout import VolumeLayout


def conversion_problem(series: Series, suffix: str) -> str | None:
    """Why no volume of this format can hold the series' slices where they lie, if none can."""
    for stack in series.stacks:
        if (stack.geometry.grid == GAP).any():
            return "some of its time points lack images, which a volume cannot show; leave it in its own format"
        if FAMILIES[suffix] in WITH_GEOMETRY and len(stack) > 1:
            if not stack.geometry.positions_known:
                return "its slices' positions are not known, and this format states them; give `spacing_mm`"
            if not VolumeLayout.of(stack).is_even:
                return "its slices are unevenly spaced, and a volume would misplace them; leave it in its own format"
    return None


@contextmanager
def converting_writer(
    stacks: Sequence[SourceStack], provenance: Provenance, options: WriteOptions, paths: Sequence[Path]
) -> Iterator[Store]:
    """`paths` has a volume for each stack, and their data files if the format has them."""
    volumes: dict[int, np.ndarray] = {}

    def store(number: int, chunk: Chunk, hu: FloatArray) -> None:
        stack = stacks[number]
        if number not in volumes:
            volumes[number] = np.empty(
                (len(stack), *stack.geometry.shape), np.int16 if stack.holds_integers else np.float32
            )
        for index, new, padding in zip(chunk.indices, hu, chunk.padding, strict=True):
            image = np.where(padding, stack.unfilled(index), new) if padding.any() else new
            if stack.holds_integers:
                image = np.rint(image)
                if volumes[number].dtype == np.int16 and not -(2**15) <= image.min() <= image.max() < 2**15:
                    volumes[number] = volumes[number].astype(np.float32)
            volumes[number][index] = image

    yield store
    for number, path in enumerate(path for path in paths if family_of(path.name)):
        values = volumes.pop(number)
        header = VolumeLayout.of(stacks[number]).header._replace(dtype=values.dtype)
        if family_of(path.name) in WITH_GEOMETRY:  # dcm2niix counts rows from the bottom
            flip = np.diag([1.0, -1.0, 1.0, 1.0])
            flip[1, 3] = values.shape[1] - 1
            header, values = header._replace(affine=np.asarray(header.affine) @ flip), values[:, ::-1]
        write_volume(path, header, values, provenance, options.compress)
