"""Adding the pipeline's results to the history's tables. The rows do not depend on how results are grouped."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...agents.messages import Results
from ...kernels.hashing import NO_KEY, id_keys
from ...streams.events import Kind
from . import rows
from .files import TableFiles, TweetFiles
from .removal import without_text
from .schema import Manifest

pc: Any = pyarrow.compute


def _look_up(tweets: TweetFiles, keys: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The number and the detail of the tweets with these distinct keys, or -1. It keeps nothing in memory."""
    mask = (1 << (64 * len(keys)).bit_length()) - 1
    wanted = np.zeros(mask + 1, bool)  # a filter that spares most stored keys the hash table
    wanted[keys.to_numpy() & mask] = True
    parts = []
    for first, stored, detail in tweets.key_columns():
        likely = np.flatnonzero(wanted[stored & mask])
        parts.append((first + likely, stored[likely], detail[likely]))
    numbers, stored, detail = (np.append(np.concatenate(part), -1) for part in zip(*parts, strict=True))
    places = pc.index_in(keys, pa.array(stored[:-1])).fill_null(-1).to_numpy()
    return numbers[places], detail[places]


def _improved(old: pa.RecordBatch, better: pa.RecordBatch) -> pa.RecordBatch:
    """A tweet that was first met inside a retweet takes what has been learned since, unless it has been removed."""
    order = np.arange(len(old))
    order[better["tweet"].to_numpy() - old["tweet"][0].as_py()] = len(old) + np.arange(len(better))
    new = pa.concat_batches([old, better]).take(order)
    new = new.set_column(new.schema.get_field_index("seen"), "seen", old["seen"])
    erased = pc.equal(old["tweet_id"], "").to_numpy(zero_copy_only=False)
    return without_text(new, old["deleted"].to_numpy(zero_copy_only=False), erased)


def _add_tweets(
    tweets: TweetFiles, events: pa.RecordBatch, scores: pa.RecordBatch, codes: np.ndarray, keys: pa.Array
) -> tuple[np.ndarray, np.ndarray]:
    """`codes` gives each event's place in `keys`. Returns each key's number, and the event from which it has one."""
    numbers, stored_detail = _look_up(tweets, keys)
    count = len(events)
    about = np.flatnonzero((events["kind"].to_numpy() <= Kind.RETWEET) & (events["tweet_key"].to_numpy() != NO_KEY))
    first_seen = np.full(len(keys), count)
    np.minimum.at(first_seen, codes[about], about)
    best = np.full(len(keys), -1)
    np.maximum.at(best, codes[about], rows.detail(events)[about].astype(np.int64) * count + (count - 1 - about))
    detail, chosen = np.divmod(best, count)
    chosen = count - 1 - chosen

    def rows_of(which: np.ndarray) -> pa.RecordBatch:
        return rows.tweet_rows(events, scores, chosen[which], first_seen[which], numbers[which])

    if len(better := np.flatnonzero((numbers >= 0) & (detail > stored_detail))):
        files = np.array(tweets.files())
        homes = files[np.searchsorted(files, numbers[better], "right") - 1]
        for first in np.unique(homes).tolist():
            tweets.change(first, functools.partial(_improved, better=rows_of(better[homes == first])))
    known_from = np.where(numbers >= 0, 0, first_seen)
    new = np.flatnonzero((numbers < 0) & (best >= 0))
    new = new[np.argsort(first_seen[new])]
    numbers[new] = tweets.rows + np.arange(len(new))
    tweets.add(rows_of(new))
    return numbers, known_from


def _note_removals(manifest: Manifest, events: pa.RecordBatch, tweets: np.ndarray) -> None:
    kinds = events["kind"].to_numpy()
    manifest.removed.tweets += tweets[(kinds == Kind.DELETE) & (tweets >= 0)].tolist()
    for erasure in events.select(["user_key", "tweet_time", "clock"]).filter(kinds == Kind.ERASE).to_pylist():
        key, until, clock = erasure.values()
        if key != NO_KEY:
            until = until if math.isfinite(until) else max(clock, 0.0)
            manifest.removed.users[key] = max(until, manifest.removed.users.get(key, until))


def _note_span(manifest: Manifest, events: pa.RecordBatch) -> None:
    clocks = events["clock"].to_numpy()
    if manifest.first is None:
        starts = clocks[np.isfinite(clocks) & (events["kind"].to_numpy() <= Kind.RETWEET)]
        manifest.first = float(starts[0]) if len(starts) else None
    if manifest.first is not None and np.isfinite(clocks[-1]):
        manifest.last = float(clocks[-1])


def _about_tweets(results: Sequence[Results]) -> dict[str, pa.RecordBatch]:
    """By table: rows that name a tweet by its id."""
    parts = {
        "forecasts": [each.forecasts for each in results],
    }
    return {table: pa.concat_batches(batches) for table, batches in parts.items() if batches}


def record(tables: Mapping[str, Any], manifest: Manifest, results: Sequence[Results]) -> None:
    """Each of the results must have events."""
    events = pa.concat_batches([each.events for each in results])
    scores = pa.concat_batches([each.tweets.drop_columns(["tweet_id", "user", "user_id", "text"]) for each in results])
    alerts = [alert for each in results for alert in each.alerts]
    others = _about_tweets(results)
    named = [pa.array([alert.tweet_id for alert in alerts], pa.string()), *(b["tweet_id"] for b in others.values())]
    keys = [events["tweet_key"].to_numpy(), *map(id_keys, named)]
    coded = pa.array(np.concatenate(keys)).dictionary_encode()
    of_events, of_alerts, *of_others = np.split(coded.indices.to_numpy(), np.cumsum([len(part) for part in keys[:-1]]))

    numbers, known_from = _add_tweets(tables["tweets"], events, scores, of_events, coded.dictionary)
    tweets = np.where(np.arange(len(events)) >= known_from[of_events], numbers[of_events], -1)
    retweets: TableFiles = tables["retweets"]
    retweets.add(rows.retweet_rows(events, tweets, retweets.rows))
    tables["alerts"].add(rows.alert_rows(alerts, numbers[of_alerts]))
    for (table, batch), codes in zip(others.items(), of_others, strict=True):
        tables[table].add(rows.numbered_rows(table, batch, numbers[codes]))
    _note_removals(manifest, events, tweets)
    _note_span(manifest, events)
