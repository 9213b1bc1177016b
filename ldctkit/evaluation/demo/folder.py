"""Put the demo's files into a folder, replacing nothing but an earlier demo's untouched files."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ldctkit.core.errors import UsageError

_RECORD = ".ldctkit-demo"
_RECORD_HEADING = "ldctkit demo, format 1: the SHA-256 of each file that it may replace\n"


@contextmanager
def replacing_earlier_demo(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yields a scratch folder to make these files in. They are moved into `folder` if all goes well."""
    targets, record = [folder / name for name in names], folder / _RECORD
    known = record.read_text().split() if record.is_file() else []
    for place in sorted({folder, *(target.parent for target in targets)}):
        if place.exists() and not place.is_dir():
            raise UsageError(f"{place} is not a folder; name another folder for the demo")
    for target in targets:
        if target.exists() and not (target.is_file() and _digest(target) in known):
            raise UsageError(f"{target} is not the demo's own file, and would be lost; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f"{_RECORD}-", dir=folder) as scratch:
        yield Path(scratch)
        made = [Path(scratch, name) for name in names]
        # The old files stay on record, so that a run that is cut off among the moves can be repeated.
        digests = {_digest(path) for path in (*made, *targets) if path.exists()}
        record.write_text(_RECORD_HEADING + "\n".join(sorted(digests)) + "\n")
        for path, target in zip(made, targets, strict=True):
            target.parent.mkdir(exist_ok=True)
            path.replace(target)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
