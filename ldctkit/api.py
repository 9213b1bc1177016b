"""The Python API. Keywords are the command line's options, with underscores. docs/python.md introduces it."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ldctkit.batch.options import BatchOptions, Format
from ldctkit.batch.results import SeriesResult
from ldctkit.batch.run import run_batch
from ldctkit.batch.selection import select
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.records import Row, Tabular
from ldctkit.core.stack import FloatArray
from ldctkit.core.transform import Transform
from ldctkit.io.arrays import transform_array
from ldctkit.io.export import read_export
from ldctkit.io.replacement import Replacement
from ldctkit.methods.denoising import Denoise
from ldctkit.methods.protocol import MethodSpec
from ldctkit.simulation.simulate import Simulate
from ldctkit.training.request import TrainingRequest
from ldctkit.web.preview import check_preview, write_preview
from ldctkit.weights.model_file import Card

PathLike = str | os.PathLike[str]


class BatchResults(list[SeriesResult], Tabular):
    """A list with one result for each series."""

    def records(self) -> list[Row]:
        """One row for each series, with the measurements of its largest stack."""
        rows = []
        for result in self:
            row = result.as_json() | {"warnings": "; ".join(result.warnings), "notes": "; ".join(result.notes)}
            rows.append({name: value for name, value in row.items() if not isinstance(value, tuple | list | dict)})
        return rows


def denoise(
    source: PathLike,
    out: PathLike,
    *,
    method: str | MethodSpec | None = None,
    strength: float = 1.0,
    target_noise_hu: float | None = None,
    neighbours: bool = True,
    as_published: bool = False,
    weights: PathLike | None = None,
    device: str = "auto",
    seed: int = 0,
    maps: PathLike | None = None,
    preview: PathLike | None = None,
    again: bool = False,
    series: str | Sequence[str] = (),
    description: str | None = None,
    min_slices: int = 1,
    rescale: tuple[float, float] | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
    overwrite: bool = False,
    format: Format | None = None,
    compress: bool = False,
    keep_private: bool = False,
    dry_run: bool = False,
    jobs: int | None = 0,
    scheduler: str | None = None,
    **method_options: Any,
) -> BatchResults:
    """Denoise the CT series in `source` into `out`, as `ldctkit denoise` does.

    Args:
        source: A folder tree, an archive or one file.
        out: A folder, which will mirror `source`. For one series, it may be a file name.
        method: The name of an installed method. By default it is that of `weights`, or else f2n.
        strength: Scales the noise that is removed, from 0 to 1.5.
        target_noise_hu: Bring each slice's noise to this level, and keep its grain. It excludes `strength`.
        neighbours: Use adjacent slices, and the other time points of a position.
        as_published: Run the method as its paper describes it, with no neighbours or safeguards.
        weights: A model made by `train`.
        device: auto, cpu, cuda, cuda:N or mps.
        seed: The same input and seed give the same result.
        maps: A folder in which to save the widths of f2n's filter.
        preview: A .png file in which to draw a slice of each series, before and after.
        again: Also denoise series that ldctkit has denoised.
        series: Only the series with this UID, or with these.
        description: Only series whose description holds this text; * and ? work.
        min_slices: Only series with at least this many slices.
        rescale: The slope and intercept that give HU, for scans whose values are not HU.
        spacing_mm: The distances between rows, columns and slices, for scans that state none.
        overwrite: Replace ldctkit's earlier output of the same series.
        format: dicom, nifti, nrrd, mha or npy. By default each series keeps its own.
        compress: Compress without loss; DICOM as JPEG-LS.
        keep_private: Keep private DICOM tags.
        dry_run: Return the plan, and write nothing.
        jobs: The number of worker processes. 0 works in the calling process, and None takes one for each GPU.
        scheduler: The address of a Dask cluster to run on.
        **method_options: The method's own options, which `ldctkit methods` lists.

    Returns:
        A result for each series. A series that fails does not raise: look at its `status` and `reason`.
    """
    transform = Denoise.create(
        method,
        strength=strength,
        target_noise_hu=target_noise_hu,
        neighbours=neighbours,
        as_published=as_published,
        weights=weights,
        device=device,
        seed=seed,
        maps=maps is not None,
        **method_options,
    )
    return _run(
        source,
        out,
        transform,
        maps=maps,
        preview=preview,
        again=again,
        series=series,
        description=description,
        min_slices=min_slices,
        rescale=rescale,
        spacing_mm=spacing_mm,
        overwrite=overwrite,
        format=format,
        compress=compress,
        keep_private=keep_private,
        dry_run=dry_run,
        jobs=jobs,
        scheduler=scheduler,
    )


def denoise_array(
    hu: ArrayLike,
    *,
    spacing_mm: Sequence[float] = (0.7, 0.7),
    slice_step_mm: float | None = None,
    rescale: tuple[float, float] | None = None,
    method: str | MethodSpec | None = None,
    strength: float = 1.0,
    target_noise_hu: float | None = None,
    neighbours: bool = True,
    as_published: bool = False,
    weights: PathLike | None = None,
    device: str = "auto",
    seed: int = 0,
    **method_options: Any,
) -> FloatArray:
    """Denoise an array.

    Args:
        hu: Hounsfield units, shaped (rows, columns), (z, rows, columns) or (time, z, rows, columns).
        spacing_mm: The distance between rows, then between columns. A third value is `slice_step_mm`.
        slice_step_mm: The distance between slices, and their thickness. Without it, each slice stands alone.
        rescale: The slope and intercept that give HU, if the values are not HU. The result is in the same encoding.
        method, strength, target_noise_hu, neighbours, as_published, weights, device, seed: As for `denoise`.
        **method_options: As for `denoise`.

    Returns:
        A new float32 array of the same shape. Padding, NaN and infinity come back unchanged.
    """
    transform = Denoise.create(
        method,
        strength=strength,
        target_noise_hu=target_noise_hu,
        neighbours=neighbours,
        as_published=as_published,
        weights=weights,
        device=device,
        seed=seed,
        **method_options,
    )
    return transform_array(transform, hu, spacing_mm, slice_step_mm, rescale)


def simulate(
    source: PathLike,
    out: PathLike,
    *,
    model: str | None = None,
    dose: float | None = None,
    noise_hu: float | None = None,
    photons: int | None = None,
    gaussian_sigma: float | None = None,
    seed: int = 0,
    series: str | Sequence[str] = (),
    description: str | None = None,
    min_slices: int = 1,
    rescale: tuple[float, float] | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
    overwrite: bool = False,
    format: Format | None = None,
    compress: bool = False,
    keep_private: bool = False,
    dry_run: bool = False,
    jobs: int | None = 0,
    scheduler: str | None = None,
) -> BatchResults:
    """Simulate the axial CT series in `source` at a lower dose, into `out`, as `ldctkit simulate` does.

    Args:
        model: insertion, poisson-gaussian or lodopab. By default it is insertion, or with `photons` lodopab.
        dose: The fraction of the acquired dose; 0.25 by default.
        noise_hu: Add this much noise instead, as for a clean phantom.
        photons: Photons in each ray, for lodopab; 100000 by default.
        gaussian_sigma: Electronic noise in counts, for poisson-gaussian; 2 by default.
        source, out, seed, series, description, min_slices, rescale, spacing_mm, overwrite: As for `denoise`.
        format, compress, keep_private, dry_run, jobs, scheduler: As for `denoise`.

    Returns:
        A result for each series, as from `denoise`.
    """
    transform = Simulate.create(
        model, dose=dose, noise_hu=noise_hu, photons=photons, gaussian_sigma=gaussian_sigma, seed=seed
    )
    return _run(
        source,
        out,
        transform,
        series=series,
        description=description,
        min_slices=min_slices,
        rescale=rescale,
        spacing_mm=spacing_mm,
        overwrite=overwrite,
        format=format,
        compress=compress,
        keep_private=keep_private,
        dry_run=dry_run,
        jobs=jobs,
        scheduler=scheduler,
    )


def simulate_array(
    hu: ArrayLike,
    *,
    spacing_mm: Sequence[float] = (0.7, 0.7),
    slice_step_mm: float | None = None,
    rescale: tuple[float, float] | None = None,
    model: str | None = None,
    dose: float | None = None,
    noise_hu: float | None = None,
    photons: int | None = None,
    gaussian_sigma: float | None = None,
    seed: int = 0,
) -> FloatArray:
    """Simulate a lower dose on an array of axial slices.

    Args:
        hu, spacing_mm, slice_step_mm, rescale: As for `denoise_array`.
        model, dose, noise_hu, photons, gaussian_sigma, seed: As for `simulate`.

    Returns:
        A new float32 array of the same shape.
    """
    transform = Simulate.create(
        model, dose=dose, noise_hu=noise_hu, photons=photons, gaussian_sigma=gaussian_sigma, seed=seed
    )
    return transform_array(transform, hu, spacing_mm, slice_step_mm, rescale)


def save_derived(
    hu: ArrayLike | Sequence[ArrayLike],
    source: PathLike,
    out: PathLike,
    *,
    label: str = "processed",
    series: str | None = None,
    rescale: tuple[float, float] | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
    overwrite: bool = False,
    format: Format | None = None,
    compress: bool = False,
    keep_private: bool = False,
) -> SeriesResult:
    """Save your own pixels as a series derived from `source`, with its geometry and with UIDs that follow the pixels.

    Args:
        hu: Hounsfield units, in the shape and order of `stack.read().hu`. For several stacks, give a list of arrays.
        source: A folder, an archive or a file that holds the series from which they were made.
        label: Up to 40 ASCII characters, which are added to the series description.
        series: The UID of that series, where `source` holds several.
        out, rescale, spacing_mm, overwrite, format, compress, keep_private: As for `denoise`.

    Returns:
        The result, whose `output` says where the files are. Any failure raises.
    """
    options = BatchOptions(
        series=(series,) if series else (),
        again=True,
        rescale=rescale,
        spacing_mm=spacing_mm,
        format=format,
        overwrite=overwrite,
        compress=compress,
        keep_private=keep_private,
    )
    chosen, _, failed = select(read_export(source, **options.reading), "denoise", options)
    if failed:
        raise LdctkitError(failed[0].reason)
    if len(chosen) != 1:
        raise UsageError(f"{source} holds {len(chosen)} CT series, and one is needed; `series` names it by its UID")
    results = run_batch(source, out, Replacement.create(hu, chosen[0].stacks, label), options)
    (result,) = (result for result in results if result.status != "skipped")
    if result.status == "failed":
        raise LdctkitError(result.reason)
    return result


def train(
    full_dose: PathLike,
    *,
    method: str,
    out: PathLike,
    low: PathLike | None = None,
    validation: PathLike | None = None,
    validation_low: PathLike | None = None,
    weights: PathLike | None = None,
    from_scratch: bool = False,
    as_published: bool = False,
    learning_rate: float | None = None,
    batch: int | None = None,
    crop: int | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    credit: str = "",
    rescale: tuple[float, float] | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
    device: str = "auto",
    seed: int = 0,
    **method_options: Any,
) -> Card:
    """Train or fine-tune a learned method on your own scans, as `ldctkit train` does.

    Args:
        full_dose: A folder tree of routine-dose CT.
        method: The name of a learned method.
        out: The weight file to write, such as model.safetensors.
        low: Real low-dose partners of `full_dose`. Without them, pairs are simulated.
        validation: Validate on these scans, and hold none of `full_dose` out.
        validation_low: Real low-dose partners of `validation`.
        weights: Fine-tune these, and not the shipped weights.
        from_scratch: Start from random weights.
        as_published: Train with the paper's inputs, sizes, loss and optimiser, from random weights or from `weights`.
        learning_rate: In place of ours, or of the paper's.
        batch: The crops in each step; 16 by default.
        crop: The side of a crop in pixels, in place of the method's own.
        minutes: The time in all; 30 by default.
        steps: The steps in all. Unlike a time, this repeats exactly.
        resume: Continue a run that was interrupted or killed.
        overwrite: Replace a weight file or a checkpoint.
        credit: Credit for the data, for the model's card.
        rescale, spacing_mm, device, seed: As for `denoise`.
        **method_options: The method's own training options, which `ldctkit methods` lists.

    Returns:
        The model's card, which says what it was trained on and how it did in validation.
    """
    from ldctkit.training.run import train as run

    request = TrainingRequest(
        Path(full_dose),
        method,
        Path(out),
        low=_path(low),
        validation=_path(validation),
        validation_low=_path(validation_low),
        weights=_path(weights),
        from_scratch=from_scratch,
        as_published=as_published,
        learning_rate=learning_rate,
        batch=batch,
        crop=crop,
        minutes=minutes,
        steps=steps,
        resume=resume,
        overwrite=overwrite,
        credit=credit,
        rescale=rescale,
        spacing_mm=spacing_mm,
        device=device,
        seed=seed,
        method_options=method_options,
    )
    return run(request).card


def _run(source: PathLike, out: PathLike, transform: Transform, **batch_options: Any) -> BatchResults:
    options = BatchOptions(**batch_options)
    check_preview(source, out, options)
    results = BatchResults(run_batch(source, out, transform, options))
    write_preview(source, options, results)
    for result in results:
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=3)
    return results


def _path(path: PathLike | None) -> Path | None:
    return Path(path) if path else None
