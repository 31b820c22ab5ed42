"""What is asked of an object that keeps files of its own in a results folder. `contents.py` lists them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa

from ..agents.messages import Results
from ..agents.results.tables import Table
from .tables import FORMATS


class Destination(NamedTuple):
    path: Path  # the results folder
    format: str
    retention: float | None = None  # seconds, for files that would otherwise grow without end

    def path_of(self, table: Table) -> Path:
        return self.path / f"{table.name}.{self.format}"

    def replace(self, table: Table, batches: Iterable[pa.RecordBatch]) -> None:
        """Write a whole table, which takes the place of the last in one step."""
        FORMATS[self.format].write_whole(self.path_of(table), table.schema, map(table.conformed, batches))


class Writer(Protocol):
    def add(self, results: Results) -> None:
        """Called for each batch. The writer takes deleted text and erased people out of its own files."""

    def position(self) -> dict[str, int]:
        """Marks this point, to go on from after a crash. All before it must be on the disk when this returns."""
        ...

    def publish(self) -> None:
        """Bring up to date what people read. Called now and then during a long run."""

    def close(self) -> None:
        """Leave the files final."""


class WriterSpec(NamedTuple):
    """`open` is given a position to cut the files back to, or None to begin them.

    It raises `Changed` if they are not as they were. They are then set aside, and it is called again with None.
    """

    name: str
    open: Callable[[Destination, dict[str, int] | None], Writer]
    tables: tuple[Table, ...] = ()  # that it writes with `Destination.replace`
    others: tuple[str, ...] = ()  # the names of its other files and folders. It empties such a folder itself

    def names(self, format: str) -> list[str]:
        return [*(f"{table.name}.{format}" for table in self.tables), *self.others]
