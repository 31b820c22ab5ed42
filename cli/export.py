"""`wowcast export`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import click
import cloup
import msgspec
import pyarrow as pa
import pyarrow.compute
from pyarrow import parquet

from ..outputs.csv_text import csv_header, csv_rows
from ..outputs.history import outcomes
from ..outputs.history.network import retweet_network
from ..outputs.history.reader import History, selection
from ..outputs.history.search import Selection
from ..outputs.history.stored import Stored
from ..streams.columns import with_column
from ..streams.errors import UserError
from ..streams.files import is_output, replacing
from .options import PATH
from .search import querying_command

pc: Any = pyarrow.compute


def _csv(file: BinaryIO, batches: Iterable[pa.RecordBatch]) -> None:
    file.write(csv_header(outcomes.EXPORTED.names))
    for batch in batches:
        file.write(csv_rows(with_column(batch, "links", pc.binary_join(batch["links"], " "))))


def _json_lines(file: BinaryIO, batches: Iterable[pa.RecordBatch]) -> None:
    for batch in batches:
        file.write(msgspec.json.Encoder().encode_lines(batch.to_pylist()))


def _parquet(file: BinaryIO, batches: Iterable[pa.RecordBatch]) -> None:
    with parquet.ParquetWriter(file, outcomes.EXPORTED, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


_TABLES = {"csv": _csv, "jsonl": _json_lines, "parquet": _parquet}
_FORMATS = [*_TABLES, "gexf", "graphml"]


def _write(stored: Stored, chosen: Selection, format: str, file: BinaryIO) -> None:
    if format in _TABLES:
        _TABLES[format](file, outcomes.selected(stored, chosen))
        return
    import networkx

    write = networkx.write_gexf if format == "gexf" else networkx.write_graphml
    write(retweet_network(stored, chosen), file)


def _write_to(stored: Stored, chosen: Selection, format: str, path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        _write(stored, chosen, format, file)


@querying_command()
@cloup.option("--output", "--out", "output", type=PATH, metavar="FILE", help="write here, and not to standard output")
@cloup.option(
    "--format",
    type=click.Choice(_FORMATS),
    help="gexf and graphml give the retweet network (default: by the file's ending, or else csv)",
)
def export(
    folder: Path, query: str, since: float | None, until: float | None, output: Path | None, format: str | None
) -> None:
    ending = output.suffix.lower().removeprefix(".") if output else ""
    format = format or (ending if ending in _FORMATS else "csv")
    chosen = selection(query, since, until)
    with History(folder) as history:
        if output is None:
            if sys.stdout.isatty():
                raise UserError("say where to write with --output FILE, or send the output to a file or a pipe")
            history.read(_write, chosen, format, sys.stdout.buffer, attempts=1)
        elif is_output(output) or (output.exists() and not output.is_file()) or not output.parent.is_dir():
            raise UserError(f"cannot write {output}: give a file in a folder that exists, and not one of a run's own")
        else:
            history.read(_write_to, chosen, format, output)
