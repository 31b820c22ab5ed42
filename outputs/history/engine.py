"""DuckDB over the history's files. The SQL is all written here in the source; values go in as parameters."""

import glob
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .schema import TABLES, files_of, path_of

_SETTINGS: dict[str, Any] = {
    "threads": 2,
    "memory_limit": "1GB",
    "temp_directory": "",  # or it would spill into the working folder
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,  # it would hold deleted text
}
_SCAN_ROWS = 1 << 17


def among(column: str, numbers: np.ndarray | Sequence[int]) -> str:
    """A condition that a column of integers has one of these values."""
    values = ",".join(map(str, np.unique(np.asarray(numbers, np.int64)).tolist()))
    return f"{column} IN ({values})" if values else "false"


class Engine:
    """In SQL, `{tweets}` stands for that table, and so on. It is for one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _connection(self) -> Any:
        import duckdb

        connection = duckdb.connect(config=_SETTINGS)
        return connection.execute("SET parquet_metadata_cache = true; SET enable_progress_bar = false")

    def close(self) -> None:
        if connection := vars(self).pop("_connection", None):
            connection.close()

    def _run(self, sql: str, values: dict[str, Any]) -> Any:
        sources = {}
        for name, layout in TABLES.items():
            if f"{{{name}}}" not in sql:
                continue
            files = files_of(self.folder, name)
            values[name] = [glob.escape(str(path_of(self.folder, name, first))) for first in files]
            sources[name] = f"read_parquet(${name}, hive_partitioning = false)"
            if not files:  # a history that is just being started
                values[name] = layout.schema.empty_table()
                sources[name] = name
        for name in [name for name, value in values.items() if isinstance(value, pa.Table)]:
            self._connection.register(name, values.pop(name))
        return self._connection.sql(sql.format_map(sources), params=values)

    def table(self, sql: str, **values: Any) -> pa.Table:
        """A value that is an Arrow table can be used in the SQL by its name."""
        return self._run(sql, values).to_arrow_table()

    def rows(self, sql: str, **values: Any) -> list[dict[str, Any]]:
        return self.table(sql, **values).to_pylist()

    def columns(self, sql: str, **values: Any) -> list[np.ndarray]:
        return [column.to_numpy() for column in self.table(sql, **values).columns]

    def batches(self, sql: str, **values: Any) -> Iterator[pa.RecordBatch]:
        """A long answer, a part at a time. No other query may be made until it ends."""
        return iter(self._run(sql, values).to_arrow_reader(_SCAN_ROWS))

    def scan(self, sql: str, **values: Any) -> Iterator[list[np.ndarray]]:
        for batch in self.batches(sql, **values):
            yield [column.to_numpy(zero_copy_only=False) for column in batch.columns]
