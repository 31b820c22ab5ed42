"""The rows of the history's tables, made from the pipeline's results."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...agents.messages import Alert
from ...kernels.hashing import NO_KEY, id_keys, user_keys, utf8
from ...models.search.terms import links_of
from ...streams.events import Kind
from .schema import POSTED, SCORES, TABLES

pc: Any = pyarrow.compute
TWEET_ID = "{tweet}"  # stands for it in an alert's id
_OF_ITS_TWEET = "tweet_id", "user", "user_id", "text"


def conformed(table: str, columns: Mapping[str, Any]) -> pa.RecordBatch:
    """The table's columns, with its types. Any that are not given are null."""
    schema = TABLES[table].schema
    rows = len(next(iter(columns.values())))
    arrays = [
        pa.array(columns[field.name]).cast(field.type, safe=False)
        if field.name in columns
        else pa.nulls(rows, field.type)
        for field in schema
    ]
    return pa.record_batch(arrays, schema=schema)


def _given(column: pa.Array) -> np.ndarray:
    return np.diff(utf8(column).offsets) > 0


def _known(counts: np.ndarray) -> pa.Array:
    return pa.array(counts, mask=counts < 0)


def _times(events: pa.RecordBatch) -> np.ndarray:
    """An undated event happened when it arrived."""
    times = events["time"].to_numpy()
    return np.where(np.isnan(times), events["clock"].to_numpy().clip(min=0), times)


def detail(events: pa.RecordBatch) -> np.ndarray:
    """How much each event says of its tweet. A tweet's row is made from the first that says most."""
    own = events["kind"].to_numpy() == Kind.TWEET
    dated = ~np.isnan(events["tweet_time"].to_numpy())
    return (POSTED * own + 4 * _given(events["text"]) + 2 * (own | _given(events["ref_user"])) + dated).astype(np.int8)


def tweet_rows(
    events: pa.RecordBatch, scores: pa.RecordBatch, chosen: np.ndarray, first_seen: np.ndarray, numbers: np.ndarray
) -> pa.RecordBatch:
    """A row from each `chosen` event. `scores` has a row for each event that is a tweet."""
    is_tweet = events["kind"].to_numpy() == Kind.TWEET
    own = is_tweet[chosen]
    seen = _times(events)[first_seen]
    scores = scores.select([name for name in SCORES if name in scores.schema.names])
    scores = scores.take(pa.array(np.cumsum(is_tweet)[chosen] - 1, mask=~own))
    events = events.take(chosen)

    def either(name: str) -> pa.Array:
        return events[name] if own.all() else pc.if_else(own, events[name], events[f"ref_{name}"])

    user_id = either("user")
    handle = either("handle")
    columns = {
        "tweet": numbers,
        "tweet_id": either("id"),
        "time": pa.array(events["tweet_time"].to_numpy(), from_pandas=True),
        "seen": seen,
        "posted": own,
        "deleted": np.zeros(len(own), bool),
        "user": pc.if_else(_given(handle), handle, user_id),
        "user_id": user_id,
        "followers": _known(either("followers").to_numpy()),
        "links": links_of(events),
        "client": pc.if_else(own, events["client"], ""),
        "key": events["tweet_key"],
        "detail": detail(events),
        **{name: events[name] for name in ("text", "lang", "reply_to", "quote_of")},
        **dict(zip(scores.schema.names, scores.columns, strict=True)),
    }
    return conformed("tweets", columns)


def retweet_rows(events: pa.RecordBatch, tweets: np.ndarray, first: int) -> pa.RecordBatch:
    """`tweets` is the number of each event's tweet, or -1."""
    chosen = np.isin(events["kind"].to_numpy(), (Kind.RETWEET, Kind.UNRETWEET, Kind.RETWEET_AGAIN)) & (tweets >= 0)
    used = "kind", "time", "clock", "id", "user", "handle", "followers", "client", "ref_count", "user_key", "tweet_time"
    events = events.select([*used, "via"]).filter(chosen)
    kinds = events["kind"].to_numpy()
    handle_keys = user_keys(events["handle"])
    columns = {
        "number": first + np.arange(len(events)),
        "tweet": tweets[chosen],
        "time": _times(events),
        "age": pa.array(_times(events) - events["tweet_time"].to_numpy(), from_pandas=True),
        "change": (kinds == Kind.RETWEET).astype(int) - (kinds == Kind.UNRETWEET),
        "retweet_id": events["id"],
        "user": pc.if_else(handle_keys != NO_KEY, events["handle"], events["user"]),
        "user_id": events["user"],
        "followers": _known(events["followers"].to_numpy()),
        "client": events["client"],
        "source_retweets": _known(events["ref_count"].to_numpy()),
        "user_key": events["user_key"],
        "handle_key": pa.array(handle_keys, mask=handle_keys == NO_KEY),
        "via_key": pa.array(id_keys(events["via"]), mask=~_given(events["via"])),
    }
    return conformed("retweets", columns)


def numbered_rows(table: str, rows: pa.RecordBatch, tweets: np.ndarray) -> pa.RecordBatch:
    """Rows about tweets, with numbers in place of ids. Those of tweets that the history lacks are left out."""
    rows = conformed(table, dict(zip(rows.schema.names, rows.columns, strict=True)) | {"tweet": tweets})
    return rows if (tweets >= 0).all() else rows.filter(tweets >= 0)


def alert_rows(alerts: list[Alert], tweets: np.ndarray) -> pa.RecordBatch:
    """An alert's tweet, with its author and text, is looked up when the alert is read."""
    details = [msgspec.to_builtins(alert) for alert in alerts]
    columns = {name: [each.pop(name) for each in details] for name in ("time", "kind", "status")}
    columns["alert"] = [alert.id.replace(f"viral:{alert.tweet_id}", f"viral:{TWEET_ID}", 1) for alert in alerts]
    for each in details:
        for name in "id", "words", *_OF_ITS_TWEET:
            each.pop(name, None)
    columns["words"] = [alert.words if alert.text or not alert.tweet_id else [] for alert in alerts]
    columns["details"] = [msgspec.json.encode(each) for each in details]
    return conformed("alerts", columns | {"tweet": pa.array(tweets, mask=tweets < 0)})
