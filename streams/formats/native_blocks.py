"""The native format a block at a time, with no Python object for each line.

This is a short cut for the common case, not a second definition: it declines any block in which something needs
converting or refusing, and `native` then reads that block line by line.
"""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.json

from ..events import Kind
from .defaults import filled
from .fields import ESCAPES, MAX_TEXT, are_plain, client_name, language, mentions_in, string_bytes, string_lengths
from .times import LATEST

pc: Any = pyarrow.compute

_TWEET = [("id", pa.string()), ("user", pa.string()), ("time", pa.float64()), ("text", pa.string())]
_OWN = [("followers", pa.int32()), ("mentions", pa.list_(pa.string()))]
_DETAILS = [
    ("reply_to", pa.string()),
    ("quote_of", pa.string()),
    ("links", pa.list_(pa.string())),
    ("lang", pa.string()),
]
# Arrow spends time on every column of a schema, so the shorter one is tried first.
_SCHEMAS = (
    pa.schema([*_TWEET, *_OWN, ("retweet_of", pa.struct(_TWEET))]),
    pa.schema([*_TWEET, *_OWN, ("retweet_of", pa.struct(_TWEET + _DETAILS)), *_DETAILS, ("client", pa.string())]),
)


def _without_nulls(column: pa.Array) -> pa.Array:
    """Arrow's reader leaves a null string or list empty, so only the mask has to go."""
    children = [column.values] if pa.types.is_list(column.type) else None
    buffers = [None, *column.buffers()[1 : 2 if children else 3]]
    return pa.Array.from_buffers(column.type, len(column), buffers, children=children)


def _holds(column: pa.Array, character: str) -> bool:
    return bool((string_bytes(column) == ord(character)).any())


def _are_names(names: pa.Array, needed: np.ndarray | bool) -> bool:
    return not (needed & (string_lengths(names) == 0)).any() and are_plain(names)


def _mentions(given: pa.Array, text: pa.Array, retweet: np.ndarray) -> pa.Array:
    mentions = _without_nulls(given)
    if given.null_count and _holds(text, "@"):
        unlisted = pa.array(np.asarray(given.is_null()) & ~retweet & np.asarray(pc.match_substring(text, "@")))
        found = pa.array(map(mentions_in, text.filter(unlisted).to_pylist()), given.type)
        rows = np.arange(len(given))
        rows[np.asarray(unlisted)] = len(given) + np.arange(len(found))
        return pa.concat_arrays([mentions, found]).take(rows)
    return mentions


def _parsed(data: bytes) -> pa.Table | None:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    for schema in _SCHEMAS:
        with contextlib.suppress(pa.ArrowException):
            parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
            table = pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
            table.validate(full=True)
            return table
    return None


def _details(table: pa.Table, original: pa.Array) -> dict[str, pa.Array] | None:
    """The columns that only the longer schema has, or None if one needs tidying."""
    if "client" not in table.column_names:
        return {}
    columns = {
        name: pc.if_else(
            original.is_valid(), _without_nulls(original.field(name)), _without_nulls(table[name].chunk(0))
        )
        for name, _ in _DETAILS
    }
    columns["client"] = _without_nulls(table["client"].chunk(0))
    clients = pc.unique(columns["client"]).to_pylist()
    codes = pc.unique(columns["lang"]).to_pylist()
    tidy = (
        columns["links"].values.null_count == 0
        and all(are_plain(columns[name]) for name in ("reply_to", "quote_of"))
        and list(map(client_name, clients)) == clients
        and list(map(language, codes)) == codes
    )
    return columns if tidy else None


def read_block(data: bytes, lines: int) -> pa.RecordBatch | None:
    table = _parsed(data)
    if table is None or len(table) != lines or table["id"].num_chunks != 1:
        return None
    ids, users, time, own_text, followers, given, original = (column.chunk(0) for column in table.columns[:7])
    if (details := _details(table, original)) is None:
        return None
    ids, users, retweet = _without_nulls(ids), _without_nulls(users), np.asarray(original.is_valid())
    ref_ids, ref_users = _without_nulls(original.field("id")), _without_nulls(original.field("user"))
    text = pc.if_else(original.is_valid(), _without_nulls(original.field("text")), own_text)
    times, ref_times = np.asarray(time), np.asarray(original.field("time"))
    known = np.concatenate([times, np.asarray(original.field("time").drop_null())])
    if not (
        text.null_count == given.values.null_count == 0
        and ((known >= 0) & (known < LATEST)).all()
        and string_lengths(text).max() <= MAX_TEXT
        and not np.diff(given.offsets)[retweet].any()
        and all(_are_names(names, True) for names in (ids, users, given.values))
        and all(_are_names(names, retweet) for names in (ref_ids, ref_users))
    ):
        return None
    if _holds(text, "&"):
        for escape, character in ESCAPES:
            text = pc.replace_substring(text, escape, character)
    return filled(
        kind=np.where(retweet, Kind.RETWEET, Kind.TWEET).astype(np.int32),
        time=times,
        id=ids,
        user=users,
        text=text,
        followers=np.maximum(np.asarray(followers.fill_null(-1)), -1),
        mentions=_mentions(given, text, retweet),
        ref_id=ref_ids,
        ref_user=ref_users,
        ref_time=ref_times,
        **details,
    )
