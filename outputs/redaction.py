"""Taking deleted tweets' text, and erased people, out of rows that are already written. The numbers stay.

An erasure covers what is dated up to its time, and what has no date.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute

from ..agents.messages import Alert, Notification
from ..agents.provenance import printable
from ..kernels.hashing import id_keys, user_keys
from ..streams.removals import Removals, Why, among
from .authors import Authors
from .csv_text import FORMULA_STARTS
from .tables import AUTHOR, CONTENT, READER

pc: Any = pyarrow.compute
_GUARD = "^'+([" + FORMULA_STARTS.replace("-", r"\-") + "])"
_BLUESKY_AUTHOR = "(?s)^(?:at://([^/]*))?.*"  # a post's id is at://AUTHOR/...
_NAME_OR_ID = re.compile(r"[^\s\"',;{}\[\]\\]+")
_ROUNDING = 0.001  # CSV has times to the millisecond


def bare(column: pa.Array) -> pa.Array:
    """A cell without CSV's guard, so that a name has one key whichever file it is read from."""
    column = column.cast(pa.string())
    column = column.fill_null("") if column.null_count else column
    return pc.replace_substring_regex(column, _GUARD, r"\1") if pc.any(pc.starts_with(column, "'")).as_py() else column


def _times(column: pa.Array) -> np.ndarray:
    """From numbers, or from the text of CSV's cells. NaN where there is none."""
    if column.type == pa.string():
        column = pc.if_else(pc.equal(column, ""), None, column)
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False)


def note(removals: Removals, deleted: list[str], erased: list[str], until: list[float]) -> None:
    removals.note(Why.DELETED, id_keys(bare(pa.array(deleted, pa.string()))))
    removals.note_erased(user_keys(bare(pa.array(erased, pa.string()))), np.array(until, np.float64))


def note_authors(authors: Authors, tweets: pa.RecordBatch) -> None:
    """From rows of the table of tweets."""
    authors.note(id_keys(bare(tweets["tweet_id"])), user_keys(bare(tweets["user_id"])), _times(tweets["time"]))


def alert_rows(alerts: list[Alert]) -> pa.RecordBatch:
    names = "tweet_id", "user", "user_id", "text"
    return pa.record_batch({name: pa.array([getattr(alert, name) for alert in alerts], pa.string()) for name in names})


def notification_rows(notifications: list[Notification]) -> pa.RecordBatch:
    """A row for each tweet that they name."""
    fields = {"tweet_id": "tweet_ids", "user": "users", "user_id": "user_ids"}
    return pa.record_batch(
        {
            column: pa.array([value for each in notifications for value in getattr(each, field)], pa.string())
            for column, field in fields.items()
        }
    )


class Redaction:
    def __init__(self, removals: Removals, authors: Authors, named: Iterable[pa.RecordBatch]) -> None:
        """`named` are the rows that give a tweet's author by name. They soon will not, so that is noted first."""
        self._deleted = removals.keys(Why.DELETED)
        self._erased = removals.keys(Why.ERASED)
        self._by_erased = removals.keys(Why.BY_ERASED)
        if not len(self._erased):
            return
        self._known = known = authors.compacted()
        self._until = removals.erased_until(self._erased)
        removals.note(Why.BY_ERASED, known["tweet"][self._covers(known["author"], known["time"])])
        for batch in named:
            keys = id_keys(bare(batch["tweet_id"]))
            removals.note(Why.BY_ERASED, keys[self._names_erased(batch, AUTHOR, self._dates(batch, keys))])
        self._by_erased = removals.keys(Why.BY_ERASED)

    def _covers(self, users: np.ndarray, times: np.ndarray) -> np.ndarray:
        at = np.minimum(np.searchsorted(self._erased, users), len(self._erased) - 1)
        return (self._erased[at] == users) & ~(times > self._until[at] + _ROUNDING)

    def _posted(self, keys: np.ndarray) -> np.ndarray:
        if not len(self._known):
            return np.full(len(keys), np.nan)
        nearest = self._known[np.minimum(np.searchsorted(self._known["tweet"], keys), len(self._known) - 1)]
        return np.where(nearest["tweet"] == keys, nearest["time"], np.nan)

    def _dates(self, batch: pa.RecordBatch, keys: np.ndarray) -> np.ndarray:
        """A row is dated by its own time, or else by its tweet's."""
        return _times(batch["time"]) if "time" in batch.schema.names else self._posted(keys)

    def _names_erased(self, batch: pa.RecordBatch, columns: tuple[str, ...], times: np.ndarray) -> np.ndarray:
        found = np.zeros(len(batch), bool)
        for name in set(columns) & set(batch.schema.names):
            found |= self._covers(user_keys(bare(batch[name])), times)
        return found

    def by_erased(self, ids: pa.Array) -> np.ndarray:
        """Which of these tweets an erasure covers."""
        if not len(self._erased):
            return np.zeros(len(ids), bool)
        keys = id_keys(ids)
        authors = pc.replace_substring_regex(ids, _BLUESKY_AUTHOR, r"\1", max_replacements=1)
        return among(keys, self._by_erased) | self._covers(user_keys(authors), self._posted(keys))

    def rows(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        names = batch.schema.names
        ids = bare(batch["tweet_id"]) if "tweet_id" in names else pa.repeat("", len(batch))
        keys, erased = id_keys(ids), self.by_erased(ids)
        blank = {}
        if len(self._erased):
            times = self._dates(batch, keys)
            erased |= self._names_erased(batch, AUTHOR, times)
            blank |= dict.fromkeys(READER, self._names_erased(batch, READER, times))
        blank |= dict.fromkeys(("tweet_id", *AUTHOR), erased)
        blank |= dict.fromkeys(CONTENT, erased | among(keys, self._deleted))
        if "record" in names:
            blank["record"] = self.naming_removed(batch["record"].to_pylist())
        columns = [
            pc.if_else(blank[name], "", column) if name in blank and blank[name].any() else column
            for name, column in zip(names, batch.columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(columns, schema=batch.schema)

    def naming_removed(self, records: list[str]) -> np.ndarray:
        """Which unreadable records hold an erased person's name, or the id of a tweet that has been removed."""
        words = pa.array([_NAME_OR_ID.findall(printable(record)) for record in records], pa.list_(pa.string()))
        each = words.flatten()
        removed = among(user_keys(each), self._erased) | among(id_keys(each), self._deleted) | self.by_erased(each)
        return np.isin(np.arange(len(records)), pc.list_parent_indices(words).to_numpy()[removed])

    def alerts(self, alerts: list[Alert]) -> list[Alert]:
        """A viral alert's id holds its tweet's."""
        return [
            msgspec.structs.replace(alert, id=alert.id if row["tweet_id"] or alert.kind != "viral" else "viral:", **row)
            for alert, row in zip(alerts, self.rows(alert_rows(alerts)).to_pylist(), strict=True)
        ]

    def notifications(self, notifications: list[Notification]) -> list[Notification]:
        """One that names a removed tweet loses its title and body, and with an erasure also that tweet's ids."""
        named = notification_rows(notifications)
        rows = iter(self.rows(named.append_column("text", pa.repeat("kept", len(named)))).to_pylist())
        return [_without_removed(each, [next(rows) for _ in each.tweet_ids]) for each in notifications]


def _without_removed(notification: Notification, rows: list[dict[str, str]]) -> Notification:
    if all(row["text"] for row in rows):
        return notification
    kept = [row for row in rows if row["tweet_id"]]
    erased = set(notification.tweet_ids) - {row["tweet_id"] for row in kept}
    their_alerts = {f"viral:{tweet_id}{ending}" for tweet_id in erased for ending in ("", ":2")}
    return msgspec.structs.replace(
        notification,
        title="",
        body="",
        tweet_ids=[row["tweet_id"] for row in kept],
        alert_ids=[alert for alert in notification.alert_ids if alert not in their_alerts],
        user_ids=[row["user_id"] for row in kept],
        users=[row["user"] for row in kept],
    )
