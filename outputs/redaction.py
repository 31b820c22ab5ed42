"""Taking deleted tweets' text, and erased people, out of rows that are already written. The numbers stay."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..agents.messages import Alert
from ..kernels.hashing import id_keys, user_keys
from ..streams.removals import Removals, Why, among
from .csv_text import FORMULA_STARTS
from .tables import AUTHOR, CONTENT, READER

pc: Any = pyarrow.compute
_IN_ALERTS = [name for name in ("tweet_id", *AUTHOR, "text") if name in Alert.__struct_fields__]
_GUARD = "^'+([" + FORMULA_STARTS.replace("-", r"\-") + "])"


def _bare(column: pa.Array) -> pa.Array:
    """A cell without CSV's guard, so that a name has one key whichever file it is read from."""
    column = column.cast(pa.string())
    return pc.replace_substring_regex(column, _GUARD, r"\1") if pc.any(pc.starts_with(column, "'")).as_py() else column


def note(removals: Removals, deleted: list[str], erased: list[str]) -> None:
    removals.note(Why.DELETED, id_keys(_bare(pa.array(deleted, pa.string()))))
    removals.note(Why.ERASED, user_keys(_bare(pa.array(erased, pa.string()))))


class Redaction:
    def __init__(self, removals: Removals, tweets: Iterable[pa.RecordBatch]) -> None:
        """Only `tweets` says whose a tweet is, and soon will not, so what it says of erased people is noted first."""
        self._deleted, self._erased = removals.keys(Why.DELETED), removals.keys(Why.ERASED)
        if len(self._erased):
            for batch in tweets:
                theirs = self._names_erased(batch, AUTHOR)
                removals.note(Why.BY_ERASED, id_keys(_bare(batch["tweet_id"]))[theirs])
        self._by_erased = removals.keys(Why.BY_ERASED)

    def _names_erased(self, batch: pa.RecordBatch, columns: tuple[str, ...]) -> np.ndarray:
        found = np.zeros(len(batch), bool)
        for name in set(columns) & set(batch.schema.names):
            found |= among(user_keys(_bare(batch[name])), self._erased)
        return found

    def _is_by_erased(self, batch: pa.RecordBatch, keys: np.ndarray) -> np.ndarray:
        if not len(self._erased):
            return np.zeros(len(batch), bool)
        # A Bluesky post's id is at://AUTHOR/..., even if the post itself was never seen.
        author = pc.replace_substring_regex(batch["tweet_id"], "(?s)^(?:at://([^/]*))?.*", r"\1", max_replacements=1)
        named = among(user_keys(author.cast(pa.string())), self._erased) | self._names_erased(batch, AUTHOR)
        return named | among(keys, self._by_erased)

    def rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        keys = id_keys(_bare(batch["tweet_id"]))
        erased = self._is_by_erased(batch, keys)
        blank = {
            **dict.fromkeys(CONTENT, erased | among(keys, self._deleted)),
            **dict.fromkeys(("tweet_id", *AUTHOR), erased),
            **dict.fromkeys(READER, self._names_erased(batch, READER)),
        }
        columns = [
            pc.if_else(blank[name], "", column).cast(column.type) if name in blank and blank[name].any() else column
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(columns, schema=batch.schema)

    def alerts(self, alerts: list[Alert]) -> list[Alert]:
        cells = {name: pa.array([getattr(a, name) for a in alerts], pa.string()) for name in _IN_ALERTS}
        return [
            msgspec.structs.replace(
                alert, id=alert.id if row["tweet_id"] or alert.kind == "moment" else "viral:", **row
            )
            for alert, row in zip(alerts, self.rows(pa.record_batch(cells)).to_pylist(), strict=True)
        ]
