"""Queries over many tweets: a page of them, their volume over time, their links and their alerts."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ...kernels.hashing import id_keys
from ...models.forecast.timing import HOUR
from ...models.search.matching import matches
from ...models.search.query import All, Query
from ...models.search.terms import hosts, salted
from ..links import link
from .listing import DAY, PACE_SECONDS, Json, listed
from .rows import TWEET_ID
from .schema import POSTED
from .stored import Stored

SORTS = "total", "first_hour", "pace", "latest", "earliest"
_STEPS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR
_FEW_TWEETS = 1000  # whose retweets are quicker picked out than scanned for
_EVERYTHING = All(())
# An erased person's alert resolves with no tweet and no id, so alerts that have a number are paired by that.
_ALERTS = """
    SELECT min(time) AS fired, max(tweet) AS tweet, arg_max(alert, tweet IS NOT NULL) AS alert, kind,
        arg_max(struct_pack(time, status, details, words), (time, status)) AS latest
    FROM %s
    GROUP BY kind, coalesce(nullif(regexp_extract(details, '"number":([0-9]+)', 1), ''),
        alert || if(kind = 'viral', coalesce(tweet, -1), 0))
"""


class Selection(NamedTuple):
    """Which tweets a request is about."""

    query: Query = _EVERYTHING
    since: float = -math.inf
    until: float = math.inf
    active: bool = False  # also those that were only retweeted between these times

    def has_range(self) -> bool:
        return self.since > -math.inf or self.until < math.inf


def _matching(stored: Stored, query: Query) -> np.ndarray:
    chosen = matches(stored.profiles.with_ids(query), stored)
    chosen[stored.deleted()] = False
    return chosen


def select(stored: Stored, selection: Selection) -> tuple[np.ndarray, np.ndarray | None]:
    """Whether each tweet is selected and, if `active`, its retweets within the range."""
    chosen = _matching(stored, selection.query)
    in_range = stored.retweets_between(selection.since, selection.until) if selection.active else None
    if selection.has_range():
        posted = (stored.times() >= selection.since) & (stored.times() < selection.until)
        chosen &= posted if in_range is None else posted | (in_range > 0)
    return chosen, in_range


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` largest, largest first. Of equals the earlier comes first, so pages never overlap."""
    if count <= 0:
        return np.zeros(0, np.int64)
    places = np.arange(min(len(values), count))
    if len(values) > count:
        least = np.partition(values, -count)[-count]
        above = np.flatnonzero(values > least)
        places = np.append(above, np.flatnonzero(values == least)[: count - len(above)])
    return places[np.lexsort((places, -values[places]))]


def _sort_values(stored: Stored, rows: np.ndarray, sort: str, now: float) -> np.ndarray:
    if sort == "total":
        return stored.totals_of(rows)
    if sort == "first_hour":
        return stored.counts("first_hour")[rows]
    if sort == "pace":
        return stored.retweets_between(now - PACE_SECONDS, now)[rows]
    return stored.times()[rows] * (1 if sort == "latest" else -1)


def search(stored: Stored, selection: Selection, sort: str, limit: int, offset: int) -> Json:
    chosen, in_range = select(stored, selection)
    rows = np.flatnonzero(chosen)
    now = min(selection.until, stored.end)
    page = rows[:0]
    if limit and offset < len(rows):
        values = in_range[rows] if in_range is not None and sort == "total" else _sort_values(stored, rows, sort, now)
        page = rows[largest(values, offset + limit)[offset:]]
    tweets = listed(stored, page, now)
    if in_range is not None:
        for tweet, count in zip(tweets, in_range[page].tolist(), strict=True):
            tweet["retweets_in_range"] = count
    return {"total": len(rows), "offset": offset, "limit": limit, "sort": sort, "tweets": tweets}


def _step(since: float, until: float, steps: int) -> int:
    """The least round length, of which at most `steps` cover the range."""
    lengths = (*_STEPS, *(DAY * 2**doubling for doubling in range(20)))
    return int(next((n for n in lengths if math.ceil(until / n) - since // n <= steps), lengths[-1]))


def _retweet_times(stored: Stored, chosen: np.ndarray, since: float, until: float) -> Iterator[np.ndarray]:
    """When the chosen tweets were retweeted, a part at a time. Some may lie outside the range."""
    if np.count_nonzero(chosen) <= _FEW_TWEETS:
        retweets = stored.about("retweets", np.flatnonzero(chosen), ["time", "change"])
        yield retweets["time"].to_numpy()[retweets["change"].to_numpy() >= 0]
        return
    ranged = "change >= 0 AND time >= $since AND time < $until"
    sql = f"SELECT tweet, time FROM {{retweets}} WHERE {ranged} AND {stored.kept}"
    for numbers, times in stored.engine.scan(sql, since=since, until=until):
        yield times[chosen[numbers - stored.base]]


def volume(stored: Stored, selection: Selection, steps: int) -> Json:
    since = max(selection.since, math.inf if stored.manifest.first is None else stored.manifest.first)
    until = min(selection.until, stored.end)
    if since >= until:
        return {"from": None, "to": None, "step": None, "series": []}
    step = _step(since, until, steps)
    start = since // step * step
    size = math.ceil(until / step) - int(since // step)
    chosen = _matching(stored, selection.query)
    posted = stored.times()[chosen & (stored.column("detail", np.int8) >= POSTED)]
    counts = {"tweets": np.zeros(size, np.int64), "retweets": np.zeros(size, np.int64)}
    for name, parts in ("tweets", [posted]), ("retweets", _retweet_times(stored, chosen, since, until)):
        for times in parts:
            places = ((times[(times >= since) & (times < until)] - start) / step).astype(np.int64)
            counts[name] += np.bincount(places.clip(max=size - 1), minlength=size)
    points = zip(counts["tweets"].tolist(), counts["retweets"].tolist(), strict=True)
    series = [{"time": start + i * step, "tweets": n, "retweets": m} for i, (n, m) in enumerate(points)]
    return {"from": since, "to": min(selection.until, stored.manifest.last or 0), "step": step, "series": series}


def links(stored: Stored, selection: Selection, limit: int) -> Json:
    chosen, in_range = select(stored, selection)
    rows, terms = stored.having_links()
    terms = terms[chosen[rows]]
    rows = rows[chosen[rows]]
    retweets = stored.totals_of(rows) if in_range is None else in_range[rows]
    top = stored.engine.rows(
        """SELECT term, count(*) AS tweets, sum(retweets)::BIGINT AS retweets, min(row) AS row,
            count(*) OVER () AS total
        FROM uses GROUP BY term ORDER BY count(*) + sum(retweets) DESC, min(row), term LIMIT $limit""",
        uses=pa.table({"term": terms, "row": rows, "retweets": retweets}),
        limit=max(limit, 1),
    )
    found = stored.tweets([each["row"] for each in top])["links"].flatten()
    names = zip(found.to_pylist(), hosts(found).to_pylist(), strict=True)
    named = dict(zip(salted("link", id_keys(found)).tolist(), names, strict=True))
    entries = [
        {"link": name[0], "domain": name[1], "tweets": each["tweets"], "retweets": each["retweets"]}
        for each in top[:limit]
        if (name := named.get(each["term"]))
    ]
    return {"total": top[0]["total"] if top else 0, "links": entries}


def stories(stored: Stored, selection: Selection, limit: int) -> Json:
    chosen, in_range = select(stored, selection)
    rows = np.flatnonzero(chosen & (stored.stories > 0))
    retweets = stored.totals_of(rows) if in_range is None else in_range[rows]
    top = stored.engine.rows(
        """SELECT story, count(*) AS tweets, sum(retweets)::BIGINT AS retweets, count(*) OVER () AS total,
            arg_max(row, (retweets::BIGINT << 32) - row) AS row
        FROM members GROUP BY story ORDER BY count(*) + sum(retweets) DESC, story LIMIT $limit""",
        members=pa.table({"story": stored.stories[rows], "row": rows, "retweets": retweets}),
        limit=max(limit, 1),
    )
    leading = listed(stored, np.array([each["row"] for each in top[:limit]], np.int64), selection.until)
    entries = [
        {name: each[name] for name in ("story", "tweets", "retweets")} | {"top": tweet}
        for each, tweet in zip(top, leading, strict=False)
    ]
    return {"total": top[0]["total"] if top else 0, "stories": entries}


def _shown_alerts(stored: Stored, alerts: pa.Table) -> list[Json]:
    rows = alerts["tweet"].drop_null().to_numpy() - stored.base
    tweets = {tweet["tweet"]: tweet for tweet in stored.tweets(rows[rows >= 0]).to_pylist()}
    shown = []
    for alert in alerts.to_pylist():
        latest: dict[str, Any] = alert["latest"]
        tweet: Json = tweets.get(alert["tweet"]) or dict.fromkeys(("tweet_id", "user", "user_id", "text"), "")
        shown.append(
            {
                "id": alert["alert"].replace(TWEET_ID, tweet["tweet_id"]),
                "kind": alert["kind"],
                "status": latest["status"],
                "time": latest["time"],
                "fired": alert["fired"],
                **{name: tweet[name] for name in ("tweet_id", "user", "user_id", "text")},
                "words": [] if tweet.get("deleted") else latest["words"],
                **msgspec.json.decode(latest["details"]),
                "url": link(tweet["tweet_id"], tweet.get("time") or alert["fired"]),
            }
        )
    return shown


def alerts_of(stored: Stored, row: int) -> list[Json]:
    if not len(sent := stored.about("alerts", [row])):
        return []
    found = stored.engine.table(_ALERTS % "sent" + " ORDER BY fired, kind", sent=pa.Table.from_batches([sent]))
    return _shown_alerts(stored, found)


def alerts(stored: Stored, selection: Selection, kind: str, limit: int, offset: int) -> Json:
    sql = _ALERTS % "{alerts} WHERE $kind IN ('', kind)" + " HAVING fired >= $since AND fired < $until"
    order = " ORDER BY fired DESC, kind, tweet, alert"
    found = stored.engine.table(sql + order, kind=kind, since=selection.since, until=selection.until)
    if selection.query != _EVERYTHING:
        rows = found["tweet"].fill_null(-1).to_numpy() - stored.base
        chosen = np.append(_matching(stored, selection.query), False)
        found = found.filter(chosen[rows.clip(-1, stored.size)])
    return {"total": len(found), "alerts": _shown_alerts(stored, found[offset : offset + limit])}
