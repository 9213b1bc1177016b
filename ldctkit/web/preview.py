"""`denoise --preview`: one slice of each series before and after, as a PNG. It holds no text from the series."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from ldctkit.batch.options import BatchOptions
from ldctkit.batch.plan import PathLike
from ldctkit.batch.results import SeriesResult
from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.core.stack import Stack
from ldctkit.io.export import Export, read_export
from ldctkit.io.pairing import ExportStack, aligned, match_stacks
from ldctkit.io.staging import staging_for
from ldctkit.web.pictures import difference_window, grey, picture
from ldctkit.web.scene import middle_index, slice_name, suitable_window

MAX_SERIES = 8
_SIDE, _CAPTION_HEIGHT = 512, 48
_SOFTWARE = "ldctkit preview"


def check_preview(source: PathLike, out: PathLike, options: BatchOptions) -> None:
    """Refuse it before any work. An earlier preview may be replaced, so that the same command can be run again."""
    path, overwrite = options.preview, options.overwrite
    if path is None:
        return
    if path.suffix.lower() != ".png" or path.is_dir():
        raise UsageError(f"`preview` takes the name of a .png file, not {path}")
    for side, images in (("IN", source), ("OUT", out)):
        if path.resolve().is_relative_to(Path(images).resolve()):
            raise UsageError(f"the preview would lie inside {side} ({images}); choose another place for `preview`")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(f"cannot write {path}: {path.parent} is not a folder that you can write in")
    with suppress(OSError), Image.open(path) as earlier:
        overwrite |= earlier.info.get("Software") == _SOFTWARE
    if os.path.lexists(path) and not overwrite:
        raise UsageError(f"{path} exists; name another file, or add `overwrite`")


def write_preview(source: PathLike, options: BatchOptions, results: Sequence[SeriesResult]) -> bool:
    """Draws what OUT really holds, for the largest series that are done or kept. Returns whether it did."""
    finished = [result for result in results if result.status in ("done", "kept")]
    chosen = sorted(finished, key=lambda result: -result.slices)[:MAX_SERIES]
    path = options.preview
    if path is None or options.dry_run or not chosen:
        return False
    export = read_export(source, **options.reading)
    sheet = Image.new("L", (3 * _SIDE, len(chosen) * (_SIDE + _CAPTION_HEIGHT)))
    for number, result in enumerate(chosen):
        _draw_row(sheet, number, *_before_and_after(export, result, options))
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", _SOFTWARE)
    try:
        with staging_for(path.parent, "preview") as staging:
            sheet.save(staging.path_for(path.name), pnginfo=notes, compress_level=1)
            staging.path_for(path.name).replace(path)
    except OSError as error:
        raise LdctkitError(f"cannot write {path}: {error.strerror}") from error
    return True


def _before_and_after(source: Export, result: SeriesResult, options: BatchOptions) -> tuple[Stack, Stack]:
    root = source.root if source.is_tree else source.root.parent
    named = [series for series in source.series if series.uid == result.series_uid]
    series = next((one for one in named if SeriesResult.of_series("done", one, root).input == result.input), named[0])
    before, written = ExportStack(source, series, series.stacks[0]), read_export(result.output or "", **options.reading)
    outputs = [ExportStack(written, series, stack) for series in written.series for stack in series.stacks]
    return before.stack, aligned(match_stacks([before], outputs)[before], before)


def _draw_row(sheet: Image.Image, number: int, before: Stack, after: Stack) -> None:
    index, top = middle_index(before.geometry), number * (_SIDE + _CAPTION_HEIGHT)
    hu, denoised, window = before.read([index]).hu[0], after.read([index]).hu[0], suitable_window(before, index)
    panels = (
        (f"Input, {slice_name(before.geometry, index)}", hu, window),
        ("Denoised", denoised, window),
        ("Removed", hu - denoised, difference_window(hu - denoised, hu)),
    )
    for column, (title, values, shown) in enumerate(panels):
        image = picture(grey(values, shown), before.geometry)
        image = image.resize([round(side * _SIDE / max(image.size)) for side in image.size])
        sheet.paste(image, (column * _SIDE + (_SIDE - image.width) // 2, top + _CAPTION_HEIGHT))
        text = f"{title}\n{shown.low_hu:g} to {shown.high_hu:g} HU"
        ImageDraw.Draw(sheet).text((column * _SIDE + 8, top + 5), text, 255, ImageFont.load_default(15))
