"""Changing files so that a crash at any point leaves them whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LISTING = ".wowcast-files"  # in a folder of results
HISTORY_MANIFEST = "wowcast-history.json"  # in a history


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.wowcast-draft")


def append(path: Path, data: bytes | memoryview) -> None:
    with path.open("ab") as file:
        file.write(data)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which then takes the place of `path` in one step."""
    draft = draft_of(path)
    try:
        draft.write_bytes(b"")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        yield draft
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def outputs_in(folder: Path) -> list[str]:
    """The names of the files there that wowcast wrote, and so may replace."""
    listing = folder / LISTING
    return listing.read_text().split() if listing.is_file() else []


def is_output(path: Path) -> bool:
    in_history = any((folder / HISTORY_MANIFEST).is_file() for folder in path.parents[:2])
    return in_history or path.name in outputs_in(path.parent)
