"""The Python API. Keywords are the command line's options, with underscores."""

import os
import warnings
from dataclasses import fields
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.results import SeriesResult
from ldctkit.batch.run import run_batch
from ldctkit.core.stack import FloatArray
from ldctkit.io.arrays import transform_array
from ldctkit.methods.denoising import Denoise
from ldctkit.training.request import TrainingRequest
from ldctkit.weights.model_file import Card

PathLike = str | os.PathLike[str]


def denoise(source: PathLike, out: PathLike, **options: Any) -> list[SeriesResult]:
    """Denoise a folder, zip or file into `out`, as `ldctkit denoise` does.

    A series that fails does not raise: look at each result's `status` and `reason`.
    """
    batch = BatchOptions(**_take_fields(BatchOptions, options))
    results = list(run_batch(source, out, Denoise.create(maps=batch.maps is not None, **options), batch))
    for result in results:
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=2)
    return results


def denoise_array(
    hu: ArrayLike, *, spacing_mm: tuple[float, float] = (0.7, 0.7), slice_step_mm: float = 1.0, **options: Any
) -> FloatArray:
    """Denoise HU shaped (rows, columns), (z, rows, columns) or (time, z, rows, columns) into a new float32 array."""
    return transform_array(Denoise.create(**options), hu, spacing_mm, slice_step_mm)


def simulate(source: PathLike, out: PathLike, **options: Any) -> list[SeriesResult]:
    """Simulate a lower dose, as `ldctkit simulate` does. Results are as for `denoise`."""
    from ldctkit.simulation.simulate import Simulate

    batch = BatchOptions(**_take_fields(BatchOptions, options))
    return list(run_batch(source, out, Simulate.create(**options), batch))


def simulate_array(
    hu: ArrayLike, *, spacing_mm: tuple[float, float] = (0.7, 0.7), slice_step_mm: float = 1.0, **options: Any
) -> FloatArray:
    """Simulate a lower dose on axial HU, shaped as for `denoise_array`."""
    from ldctkit.simulation.simulate import Simulate

    return transform_array(Simulate.create(**options), hu, spacing_mm, slice_step_mm)


def train(full_dose: PathLike, *, method: str, out: PathLike, **options: Any) -> Card:
    """Train as `ldctkit train` does, and return the model's card."""
    from ldctkit.training.run import train as run

    common = _take_fields(TrainingRequest, options)
    common |= {
        name: Path(common[name]) for name in ("low", "validation", "validation_low", "weights") if common.get(name)
    }
    return run(TrainingRequest(Path(full_dose), method, Path(out), method_options=options, **common)).card


def _take_fields(kind: type, options: dict[str, Any]) -> dict[str, Any]:
    return {field.name: options.pop(field.name) for field in fields(kind) if field.name in options}
