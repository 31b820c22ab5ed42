"""The history of a run that has no --out: in its --state, or else in a temporary folder."""

import tempfile
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from .schema import FOLDER, read_manifest
from .writer import HistoryWriter, Mismatch


def _in_state(
    state: Path, position: dict[str, int] | None, retention: float | None, tell: Callable[[str], object]
) -> HistoryWriter:
    try:
        return HistoryWriter(state / FOLDER, position, retention)
    except Mismatch as mismatch:
        tell(f"{mismatch}, so a new history is begun.")
        return HistoryWriter(state / FOLDER, None, retention)


def own_history(
    stack: ExitStack,
    state: Path | None,
    position: dict[str, int] | None,
    retention: float | None,
    wanted: bool,
    tell: Callable[[str], object],
) -> HistoryWriter | None:
    """Once a state has a history, every run keeps it up, so that no delete passes it by."""
    if state and (wanted or (state / FOLDER).exists()):
        return _in_state(state, position, retention, tell)
    if not wanted:
        return None
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="wowcast-", ignore_cleanup_errors=True))
    return HistoryWriter(Path(folder, FOLDER), None, retention)


def kept_history(state: Path, position: dict[str, int] | None) -> HistoryWriter | None:
    """The history that a state already has, with its retention."""
    if not (state / FOLDER).exists():
        return None
    return _in_state(state, position, read_manifest(state / FOLDER).retention, warnings.warn)
