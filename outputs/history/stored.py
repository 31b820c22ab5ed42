"""The history as it stands at one moment: what every kind of query is built from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...models.forecast.timing import HOUR
from ..links import link
from .engine import Engine, among
from .removal import clean_retweets, clean_tweets
from .schema import TABLES, read_manifest
from .terms import salted, term

DAY = 24 * HOUR
PACE_SECONDS = 600
Json = dict[str, Any]
_SHOWN = "time", "seen", "posted", "deleted", "user", "user_id", "followers", "text", "links", "topic", "audience"
_NULL_IF_EMPTY = "lang", "client", "reply_to", "quote_of"
_COUNTS = """
    SELECT tweet, sum(change)::BIGINT AS retweets, max(source_retweets) AS source_retweets,
        sum(change * (time - posted <= $hour)::INT)::BIGINT AS retweets_1h,
        sum(change * (time - posted <= $day)::INT)::BIGINT AS retweets_24h,
        sum(change * (time >= $now - $pace AND time < $now)::INT)::BIGINT AS lately
    FROM (SELECT * FROM {retweets} WHERE %s) JOIN chosen USING (tweet) GROUP BY tweet
"""


def rounded(score: float | None) -> float | None:
    return None if score is None or score != score else float(f"{score:.6g}")


class Stored:
    """An array with a value for each tweet is indexed by `row`: the tweet's number, less `base`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.manifest = read_manifest(engine.folder)
        self.base = self.manifest.dropped.get("tweets", 0)
        self.size = self.manifest.rows.get("tweets", 0) - self.base
        self.kept = f"tweet >= {self.base:d} AND tweet < {self.base + self.size:d}"  # files may be ahead or behind
        self.end = float(np.nextafter(self.manifest.last or 0.0, np.inf))

    def among(self, rows: np.ndarray | Sequence[int]) -> str:
        return among("tweet", np.asarray(rows, np.int64) + self.base)

    def having(self, terms: Sequence[int]) -> np.ndarray:
        (numbers,) = self.engine.columns(f"SELECT tweet FROM {{terms}} WHERE {among('term', terms)} AND {self.kept}")
        return numbers - self.base

    def places(self, term: int) -> tuple[np.ndarray, np.ndarray]:
        sql = f"SELECT tweet, position FROM {{terms}} WHERE term = $term AND {self.kept}"
        numbers, positions = self.engine.columns(sql, term=term)
        return numbers - self.base, positions

    def column(self, expression: str, dtype: type) -> np.ndarray:
        values = np.zeros(self.size, dtype)
        for numbers, part in self.engine.scan(f"SELECT tweet, {expression} FROM {{tweets}} WHERE {self.kept}"):
            values[numbers - self.base] = part
        return values

    @cached_property
    def _times(self) -> np.ndarray:
        return self.column("coalesce(time, seen)", np.float64)

    def times(self) -> np.ndarray:
        """When each tweet was posted or, if that is unknown, first seen."""
        return self._times

    def retweets_between(self, since: float = -np.inf, until: float = np.inf) -> np.ndarray:
        counts = np.zeros(self.size, np.int32)
        ranged = {} if (since, until) == (-np.inf, np.inf) else {"since": since, "until": until}
        sql = f"SELECT tweet, change::INT FROM {{retweets}} WHERE {self.kept}"
        for numbers, changes in self.engine.scan(
            sql + " AND time >= $since AND time < $until" * bool(ranged), **ranged
        ):
            np.add.at(counts, numbers - self.base, changes)
        return counts.clip(min=0, out=counts)

    def retweets_within(self, *ages: float) -> list[np.ndarray]:
        """Each tweet's count at each of these ages."""
        times = self.times()
        counts = [np.zeros(self.size, np.int32) for _ in ages]
        sql = f"SELECT tweet, time, change::INT FROM {{retweets}} WHERE {self.kept}"
        for numbers, when, changes in self.engine.scan(sql):
            rows = numbers - self.base
            age = when - times[rows]
            for limit, count in zip(ages, counts, strict=True):
                np.add.at(count, rows, changes * (age <= limit))
        return [count.clip(min=0, out=count) for count in counts]

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.retweets_between()

    def totals(self) -> np.ndarray:
        return self._totals

    def totals_of(self, rows: np.ndarray) -> np.ndarray:
        """The same for a few tweets, without reading the rest."""
        if "_totals" in vars(self) or len(rows) > 2000:
            return self._totals[rows]
        if not len(rows):
            return np.zeros(0, np.int64)
        sql = f"SELECT tweet, sum(change)::BIGINT FROM {{retweets}} WHERE {self.among(rows)} GROUP BY tweet"
        counts = dict(zip(*(column.tolist() for column in self.engine.columns(sql)), strict=True))
        return np.array([max(counts.get(number, 0), 0) for number in (rows + self.base).tolist()])

    @cached_property
    def _merges(self) -> list[np.ndarray]:
        return self.engine.columns('SELECT story, "into" FROM {merges} ORDER BY story')

    def after_merges(self, stories: np.ndarray) -> np.ndarray:
        stories = stories.copy()
        if not stories.any():
            return stories
        merged, into = self._merges
        moving = np.flatnonzero(stories)
        for _ in range(len(merged)):
            places = np.searchsorted(merged, stories[moving]).clip(max=len(merged) - 1)
            found = merged[places] == stories[moving]
            if not len(moving := moving[found]):
                break
            stories[moving] = into[places[found]]
        return stories

    @cached_property
    def stories(self) -> np.ndarray:
        """Each tweet's, or 0."""
        stories = np.zeros(self.size, np.int64)
        for numbers, part in self.engine.scan(f"SELECT tweet, story FROM {{stories}} WHERE {self.kept}"):
            stories[numbers - self.base] = part
        return self.after_merges(stories)

    def in_story(self, story: int) -> np.ndarray:
        return np.flatnonzero(self.stories == (self.after_merges(np.array([story]))[0] or -1))

    @cached_property
    def leaving(self) -> np.ndarray:
        """The rows that are deleted, but have yet to leave the files."""
        removed = self.manifest.removed
        rows = np.array([number - self.base for number in removed.tweets if number >= self.base], np.int64)
        if removed.users:
            keys = np.array(list(removed.users))
            theirs = self.having(np.append(salted("user_id", keys), salted("user", keys)).tolist())
            tweets = self.tweets(theirs)
            rows = np.append(rows, tweets["tweet"].filter(tweets["deleted"]).to_numpy() - self.base)
        return rows

    def deleted(self) -> np.ndarray:
        (numbers,) = self.engine.columns(f"SELECT tweet FROM {{tweets}} WHERE deleted = true AND {self.kept}")
        return np.append(numbers - self.base, self.leaving)

    def _whole(self, table: str, condition: str) -> pa.RecordBatch:
        schema = TABLES[table].schema
        rows = self.engine.table(f"SELECT * FROM {{{table}}} WHERE {condition}").cast(schema)
        return pa.record_batch([column.combine_chunks() for column in rows.columns], schema=schema)

    def tweets(self, rows: np.ndarray | Sequence[int]) -> pa.RecordBatch:
        """In order of number. All text that a query shows comes through here, or through `retweets`."""
        return clean_tweets(self._whole("tweets", self.among(rows)), self.manifest.removed)

    def retweets(self, condition: str) -> pa.RecordBatch:
        return clean_retweets(self._whole("retweets", condition), self.manifest.removed)

    def responses(self, tweet_ids: Sequence[str]) -> dict[tuple[str, str], np.ndarray]:
        """The rows of the tweets that quote each of these, or reply to it, by ("quote_of" or "reply_to", its id)."""
        terms = {(field, each): term(field, each) for field in ("quote_of", "reply_to") for each in tweet_ids}
        sql = f"SELECT term, tweet FROM {{terms}} WHERE {among('term', list(terms.values()))} AND {self.kept}"
        found, numbers = self.engine.columns(sql + " ORDER BY term, tweet")
        staying = ~np.isin(numbers - self.base, self.leaving)
        found = found[staying]
        rows = numbers[staying] - self.base
        return {key: rows[np.searchsorted(found, t) : np.searchsorted(found, t, "right")] for key, t in terms.items()}

    def _latest(self, table: str, rows: np.ndarray) -> dict[int, Json]:
        if self.manifest.rows.get(table, 0) == 0:
            return {}
        return {row["tweet"]: row for row in self.engine.rows(f"SELECT * FROM {{{table}}} WHERE {self.among(rows)}")}

    def stories_of(self, rows: np.ndarray) -> dict[int, int]:
        """By tweet number, for those that have one."""
        members = self._latest("stories", rows)
        merged = self.after_merges(np.array([member["story"] for member in members.values()], np.int64))
        return {number: story for number, story in zip(members, merged.tolist(), strict=True) if story}

    def described(self, rows: np.ndarray, now: float | None = None) -> list[Json]:
        """Tweets as lists show them, in the order given. Their pace is as of `now`."""
        if not len(rows):
            return []
        tweets = self.tweets(rows)
        chosen = pa.table({"tweet": tweets["tweet"], "posted": tweets["time"]})
        spans = {"hour": HOUR, "day": DAY, "pace": PACE_SECONDS, "now": min(self.end, now or self.end)}
        counts = {row["tweet"]: row for row in self.engine.rows(_COUNTS % self.among(rows), chosen=chosen, **spans)}
        responses = self.responses(tweets["tweet_id"].to_pylist())
        stories = self.stories_of(rows)
        shares = self._latest("shares", rows)
        by_number = {}
        for tweet in tweets.to_pylist():
            number = tweet["tweet"]
            by_number[number] = _described(tweet, counts.get(number, {}), shares.get(number, {})) | {
                "quotes": len(responses["quote_of", tweet["tweet_id"]]),
                "replies": len(responses["reply_to", tweet["tweet_id"]]),
                "story": stories.get(number),
            }
        return [by_number[number] for number in (rows + self.base).tolist()]


def _described(tweet: Json, counts: Json, shares: Json) -> Json:
    def count(name: str) -> int:
        return max(counts.get(name) or 0, 0)

    dated = tweet["time"] is not None
    return {
        "id": tweet["tweet_id"],
        **{name: tweet[name] for name in _SHOWN},
        **{name: tweet[name] or None for name in _NULL_IF_EMPTY},
        "url": link(tweet["tweet_id"], tweet["time"] if dated else tweet["seen"]),
        "surprise": rounded(tweet["stream_surprise"]),
        "retweets": count("retweets"),
        **{name: count(name) if dated else None for name in ("retweets_1h", "retweets_24h")},
        "source_retweets": counts.get("source_retweets"),
        "pace": count("lately") / (PACE_SECONDS / 60),
        **{
            name: rounded(min(shares.get(name, 0) / (1 + count("retweets")), 1.0))
            for name in ("coordinated", "automated")
        },
    }
