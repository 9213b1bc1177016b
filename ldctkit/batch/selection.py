"""Choose the series that a batch works on."""

from fnmatch import fnmatchcase

from ldctkit.batch.options import BatchOptions
from ldctkit.core.errors import UsageError
from ldctkit.io.export import Export
from ldctkit.io.series import LeftOut, Series
from ldctkit.io.volumes.converting import conversion_problem
from ldctkit.io.volumes.series import VolumeSeries

_NOT_AXIAL = "not axial: simulated noise holds for axial slices only"


def select(
    export: Export, kind: str, options: BatchOptions, suffix: str | None = None
) -> tuple[list[Series], list[LeftOut], list[LeftOut]]:
    """The chosen series, what is skipped, and those of the chosen that are damaged or cannot be written as `suffix`."""
    known = {series.uid for series in export.series} | {files.series_uid for files in export.skipped + export.failed}
    for uid in options.series:
        if uid not in known:
            raise UsageError(f"{export.root} holds no series {uid}; `ldctkit inspect` lists those that it has")
    chosen, skipped, failed = [], list(export.skipped), []
    for files in export.failed:
        reason = _not_asked_for(files.series_uid, files.description, options) if files.series_uid else None
        if reason:
            skipped.append(LeftOut(files.names, reason, files.series_uid, files.description))
        else:
            failed.append(files)
    for series in export.series:
        reason = _not_asked_for(series.uid, series.description, options) or _unsuited(series, kind, options)
        part = None if reason else series.axial_part() if kind == "simulate" else series
        if part and (problem := _format_problem(part, options, suffix)):
            failed.append(LeftOut(tuple(file.name for file in part.files), problem, series.uid, series.description))
        elif part:
            chosen.append(part)
        if left := sorted(set(series.files) - set(part.files if part else ())):
            skipped.append(
                LeftOut(tuple(file.name for file in left), reason or _NOT_AXIAL, series.uid, series.description)
            )
    return chosen, skipped, failed


def _format_problem(series: Series, options: BatchOptions, suffix: str | None) -> str | None:
    if options.format == "dicom" and isinstance(series, VolumeSeries):
        return "a volume names no patient and no study, so it cannot become DICOM; leave out `format`"
    return conversion_problem(series, suffix) if suffix else None


def _not_asked_for(uid: str, description: str, options: BatchOptions) -> str | None:
    if options.series and uid not in options.series:
        return "not chosen by `series`"
    if options.description is not None:
        pattern = options.description.casefold().replace("[", "[[]")  # descriptions are full of brackets
        if not fnmatchcase(description.casefold(), f"*{pattern}*"):
            return "not chosen by `description`"
    return None


def _unsuited(series: Series, kind: str, options: BatchOptions) -> str | None:
    if series.slice_count < options.min_slices:
        return f"fewer than {options.min_slices} slices (`min_slices`)"
    if kind == series.made_by == "denoise" and not options.again:
        return "already denoised by ldctkit (`again` denoises it once more)"
    return None
