"""Sort the stacks of several exports into scenes, so that those which match are shown in step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ldctkit.core.errors import LdctkitError
from ldctkit.core.provenance import source_hash
from ldctkit.io.export import Export
from ldctkit.io.pairing import ExportStack, aligned, match_stacks
from ldctkit.web.scene import Scene


@dataclass(frozen=True)
class TitledScene:
    title: str
    scene: Scene


def find_scenes(exports: Sequence[Export], warn: Callable[[str], None]) -> list[TitledScene]:
    """Stacks are matched as `evaluate` matches them. One that matches none is a scene of its own."""
    groups: list[list[ExportStack]] = []
    for export in exports:
        if not export.series:
            why = "".join(f": {files.reason}" for files in (export.failed + export.skipped)[:1])
            raise LdctkitError(f"no CT was found in {export.root}{why}; `ldctkit inspect` shows what is there")
        for files in export.failed:
            warn(f"in {export.root}: {files.reason}")
        for note in dict.fromkeys(note for series in export.series for note in series.notes):
            warn(f"{export.root}: {note}")
        has_match, mismatch = export is exports[0], None
        sources_first = sorted(export.series, key=lambda series: (None, "simulate", "denoise").index(series.made_by))
        for entry in (ExportStack(export, series, stack) for series in sources_first for stack in series.stacks):
            try:
                group = _group_for(entry, groups)
            except LdctkitError as error:
                group, mismatch = None, error
            if group is None:
                groups.append([entry])
                continue
            if len({entry.series.patient_id, group[0].series.patient_id} - {""}) > 1:
                warn(f"{entry} and {group[0]} lie at the same positions, but their patient IDs differ")
            group.append(entry)
            has_match = True
        if not has_match:
            warn(f"{export.root} is shown apart from the scans before it" + (f": {mismatch}" if mismatch else ""))
    return [_titled(group) for group in groups]


def _group_for(entry: ExportStack, groups: list[list[ExportStack]]) -> list[ExportStack] | None:
    candidates = {}
    for group in groups:
        lead = group[0]
        # Within one export, only what was derived from a series joins it: phases and patients stay apart.
        may_join = _source_in(group, entry) is not None or all(other.export is not entry.export for other in group)
        if may_join and (len(groups) == 1 or len(lead.stack) == len(entry.stack)):
            candidates[lead] = group
    return candidates[match_stacks([entry], list(candidates))[entry]] if candidates else None


def _source_in(group: list[ExportStack], entry: ExportStack) -> int | None:
    sources = [source_hash(other.series.source_key) for other in group]
    provenance = entry.series.provenance
    return sources.index(provenance.source) if provenance and provenance.source in sources else None


def _titled(group: list[ExportStack]) -> TitledScene:
    lead, labels = group[0], _labels(group)
    stacks = [lead.stack, *(aligned(entry, lead) for entry in group[1:])]
    title = " · ".join(filter(None, (str(lead.path), lead.series.description, f"{len(lead.stack)} images")))
    source = _source_in(group, group[-1]) if group[-1].export is lead.export else None
    scene = Scene(dict(zip(labels, stacks, strict=True)), pair=None if source is None else (labels[source], labels[-1]))
    return TitledScene(title.encode(errors="replace").decode(), scene)


def _labels(group: list[ExportStack]) -> list[str]:
    """The shortest kind of name that tells the scans apart."""
    for labels in (
        [entry.export.root.resolve().name for entry in group],
        [entry.path.resolve().name for entry in group],
        [str(entry.path) for entry in group],
        [entry.series.description for entry in group],
    ):
        if all(labels) and len(set(labels)) == len(group):
            return labels
    return [f"{entry.path.resolve().name} ({number})" for number, entry in enumerate(group, start=1)]
