"""An output file that grows by rows, and can be cut back to a number of rows.

A change to its cells never adds or removes a row, so a count of rows still marks the same point after it.
"""

from abc import ABC, abstractmethod
from pathlib import Path

from ..streams.files import append


class Changed(Exception):
    """The file is not the one that was being written."""


class GrowingFile(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.growing = path  # where the rows are while a run goes on
        self.rows: int | None = None  # None until it is begun, or cut
        self._size = 0

    def _append(self, data: bytes | memoryview) -> None:
        append(self.growing, data)
        self._size += len(data)

    def _note_size(self) -> None:
        self._size = self.growing.stat().st_size

    def is_intact(self) -> bool:
        """False if another program has moved, emptied or edited it since it was last written."""
        try:
            return self.growing.stat().st_size == self._size
        except FileNotFoundError:
            return False

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def ending(self) -> int:
        """A checksum of what never changes in the last row, to tell this file from another run's."""

    @abstractmethod
    def cut(self, rows: int, ending: int) -> None:
        """Raises `Changed`, with the file untouched, unless it had these rows and `ending`."""
