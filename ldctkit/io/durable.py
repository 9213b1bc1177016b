"""Put files on the disk for certain, so that a power cut cannot leave an empty file under a final name."""

import os
from collections.abc import Iterable
from pathlib import Path


def write_new_file(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    with path.open("xb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
