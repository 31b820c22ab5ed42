"""A record of what each destination has accepted, so that a run which goes back to a checkpoint sends nothing twice."""

import contextlib
from pathlib import Path
from typing import Protocol

from ...streams.errors import UserError
from ...streams.files import replacing

_KEPT = 10_000  # far more than are sent between two checkpoints


class Receipts(Protocol):
    """Any thread may call these. Both raise UserError if the record cannot be reached."""

    def has(self, receipt: str) -> bool: ...

    def add(self, receipt: str) -> None: ...


class ReceiptFile:
    """For a run in one process: a line for each."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = []
        with contextlib.suppress(FileNotFoundError):
            lines = path.read_bytes().split()
        if len(lines) > _KEPT:
            with replacing(path) as draft:
                draft.write_bytes(b"\n".join(lines[-_KEPT:]))
        self._earlier = set(lines)

    def has(self, receipt: str) -> bool:
        return receipt.encode() in self._earlier

    def add(self, receipt: str) -> None:
        try:
            with self._path.open("a") as file:
                file.write("\n" + receipt)
        except OSError as error:
            raise UserError(f"cannot write {self._path}: {error.strerror}") from None
