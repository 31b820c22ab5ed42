"""Adding the pipeline's results to the history's tables. The rows do not depend on how results are grouped."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...agents.messages import Results
from ...kernels.hashing import NO_KEY, id_keys
from ...models.search.terms import links_of
from ...streams.columns import with_column
from ...streams.events import Kind
from . import rows
from .files import TweetFiles
from .removal import REFERENCES, blanked, without_text
from .schema import ERASED, Manifest

pc: Any = pyarrow.compute


class _Found(NamedTuple):
    """Of each of some tweets, or -1 where the history lacks it."""

    numbers: np.ndarray
    detail: np.ndarray


def _look_up(tweets: TweetFiles, keys: pa.Array) -> _Found:
    """The keys must be distinct. It reads those of the files, so that memory does not grow with the history."""
    mask = (1 << (64 * len(keys)).bit_length()) - 1
    wanted = np.zeros(mask + 1, bool)  # a filter that spares most stored keys the hash table
    wanted[keys.to_numpy() & mask] = True
    parts = []
    for first, stored, detail in tweets.key_columns():
        likely = np.flatnonzero(wanted[stored & mask])
        parts.append((first + likely, stored[likely], detail[likely]))
    numbers, stored, detail = (np.append(np.concatenate(part), -1) for part in zip(*parts, strict=True))
    places = pc.index_in(keys, pa.array(stored[:-1])).fill_null(-1).to_numpy()
    return _Found(numbers[places], detail[places])


def _improved(old: pa.RecordBatch, better: pa.RecordBatch) -> pa.RecordBatch:
    """A tweet that was first met inside a retweet takes what has been learned since, unless it has been removed."""
    order = np.arange(len(old))
    order[better["tweet"].to_numpy() - old["tweet"][0].as_py()] = len(old) + np.arange(len(better))
    new = pa.concat_batches([old, better]).take(order)
    new = with_column(new, "seen", old["seen"])
    return without_text(new, old["deleted"].to_numpy(zero_copy_only=False), np.zeros(len(old), bool))


def _add_tweets(
    tweets: TweetFiles, events: pa.RecordBatch, scores: pa.RecordBatch, codes: np.ndarray, found: _Found
) -> np.ndarray:
    """`codes` gives each event's place in `found`, where new tweets get their numbers. Returns each event's tweet."""
    numbers, stored_detail = found
    count = len(events)
    describing = np.isin(events["kind"].to_numpy(), (Kind.TWEET, Kind.RETWEET, Kind.TEXT))
    about = np.flatnonzero(describing & (events["tweet_key"].to_numpy() != NO_KEY))
    first_seen = np.full(len(numbers), count)
    np.minimum.at(first_seen, codes[about], about)
    best = np.full(len(numbers), -1)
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
    return np.where(np.arange(count) >= known_from[codes], numbers[codes], -1)


def _edited(old: pa.RecordBatch, edits: pa.RecordBatch, numbers: np.ndarray) -> pa.RecordBatch:
    """The last edit of each tweet stands, unless the tweet has been removed."""
    order = np.arange(len(old))
    order[numbers - old["tweet"][0].as_py()] = len(old) + np.arange(len(edits))
    order = np.where(old["deleted"].to_numpy(zero_copy_only=False), np.arange(len(old)), order)
    for name, column in ("text", edits["text"]), ("links", links_of(edits)):
        old = with_column(old, name, pa.concat_arrays([old[name], column]).take(order))
    return old


def _edit(tweets: TweetFiles, events: pa.RecordBatch, numbers: np.ndarray) -> None:
    if len(edits := np.flatnonzero((events["kind"].to_numpy() == Kind.TEXT) & (numbers >= 0))):
        files = np.array(tweets.files())
        homes = files[np.searchsorted(files, numbers[edits], "right") - 1]
        for first in np.unique(homes).tolist():
            here = edits[homes == first]
            tweets.change(first, functools.partial(_edited, edits=events.take(here), numbers=numbers[here]))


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
    if len(starts := clocks[np.isfinite(clocks) & (events["kind"].to_numpy() <= Kind.RETWEET)]):
        first = float(starts.min())  # the clock goes back if the stream's first date proves wrong
        manifest.first = first if manifest.first is None else min(manifest.first, first)
    if manifest.first is not None and np.isfinite(clocks).any():
        manifest.last = float(clocks[np.isfinite(clocks)][-1])


def _about_tweets(results: Sequence[Results]) -> dict[str, pa.RecordBatch]:
    """By table: rows that name a tweet by its id."""
    parts = {
        "forecasts": [each.forecasts for each in results],
        "shares": [each.shares for each in results if each.shares is not None],
        "stories": [each.stories.members for each in results if each.stories],
    }
    return {table: pa.concat_batches(batches) for table, batches in parts.items() if batches}


def record(tables: Mapping[str, Any], manifest: Manifest, results: Sequence[Results]) -> None:
    """Each of the results must have events."""
    events = pa.concat_batches([each.events for each in results])
    scores = pa.concat_batches([each.tweets.drop_columns(["tweet_id", "user", "user_id", "text"]) for each in results])
    alerts = [alert for each in results for alert in each.alerts]
    others = _about_tweets(results)
    references = {name: id_keys(events[name]) for name in REFERENCES}
    keys = {
        "events": events["tweet_key"].to_numpy(),
        "alerts": id_keys(pa.array([alert.tweet_id for alert in alerts], pa.string())),
        **{name: references[name][references[name] != NO_KEY] for name in REFERENCES},
        **{table: id_keys(batch["tweet_id"]) for table, batch in others.items()},
    }
    coded = pa.array(np.concatenate(list(keys.values()))).dictionary_encode()
    ends = np.cumsum([len(part) for part in keys.values()])
    codes = dict(zip(keys, np.split(coded.indices.to_numpy(), ends[:-1]), strict=True))
    found = _look_up(tables["tweets"], coded.dictionary)
    for name in REFERENCES:
        erased = keys[name][found.detail[codes[name]] == ERASED]
        events = blanked(events, (name,), np.isin(references[name], erased))

    tweets = _add_tweets(tables["tweets"], events, scores, codes["events"], found)
    _edit(tables["tweets"], events, tweets)
    tables["retweets"].add(rows.retweet_rows(events, tweets, tables["retweets"].rows))
    tables["alerts"].add(rows.alert_rows(alerts, found.numbers[codes["alerts"]]))
    for table, batch in others.items():
        tables[table].add(rows.numbered_rows(table, batch, found.numbers[codes[table]]))
    if merges := [each.stories.merges for each in results if each.stories]:
        tables["merges"].add(pa.concat_batches(merges))
    _note_removals(manifest, events, tweets)
    _note_span(manifest, events)
