"""Who spread it: one tweet's curve, amplifiers and cascade."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.hashing import NO_KEY, id_keys, user_keys
from ...models.search.terms import term, terms_of
from .engine import among
from .listing import Json, listed, responses, rounded
from .search import alerts_of, largest
from .stored import Numbers, Stored

LISTED = 10
CURVE_POINTS = 200
CASCADE_NODES = 300
_FADE_SECONDS = 300  # a share's pull on its audience is level for about this long, and then falls as 1 / age
PERSON = "user", "user_id", "followers"


class _Retweets(NamedTuple):
    """Of one tweet, in order of time."""

    numbers: np.ndarray
    times: np.ndarray
    changes: np.ndarray
    followers: np.ndarray
    users: np.ndarray

    def standing(self) -> np.ndarray:
        """The places of those that were not taken back."""
        undone = {self.users[i]: i for i in np.flatnonzero(self.changes < 0) if self.users[i] != NO_KEY}
        kept = self.changes > 0
        for i in np.flatnonzero(kept & np.isin(self.users, list(undone))):
            kept[i] = i > undone[self.users[i]]
        return np.flatnonzero(kept)


def _retweets(stored: Stored, row: int) -> _Retweets:
    found = stored.about("retweets", [row], ["number", "time", "change", "followers", "user_key"])
    order = np.argsort(found["time"].to_numpy(), kind="stable")
    return _Retweets(*(column.fill_null(-1).to_numpy()[order] for column in found.columns))


def retweeters(stored: Stored, numbers: np.ndarray, of: Numbers | None = None) -> dict[int, Json]:
    found = stored.retweets(numbers, of).to_pylist()
    return {each["number"]: {name: each[name] for name in (*PERSON, "time")} for each in found}


def _row_of(stored: Stored, tweet_id: str) -> int | None:
    rows = stored.having([term("id", tweet_id)]) if tweet_id else []
    return int(rows[-1]) if len(rows) else None


def _curve(seen: float, retweets: _Retweets) -> list[Json]:
    """Half the points are spread by count and half by time, so that both a burst and a long tail keep their shape."""
    times = retweets.times
    points = [{"time": min([seen, *times[:1].tolist()]), "retweets": 0}]
    places = np.arange(len(times))
    if len(times) >= CURVE_POINTS:
        half = CURVE_POINTS // 2 - 1
        by_time = np.searchsorted(times, np.linspace(times[0], times[-1], half), "right") - 1
        places = np.union1d(np.linspace(0, len(times) - 1, half).astype(int), by_time)
    counts = np.cumsum(retweets.changes, dtype=np.int64).clip(min=0)
    return points + [{"time": float(times[i]), "retweets": int(counts[i])} for i in places]


def tweet(stored: Stored, tweet_id: str) -> Json | None:
    if (row := _row_of(stored, tweet_id)) is None:
        return None
    quotes, replies = responses(stored, [tweet_id])[0].values()
    totals = stored.totals_of(np.append(quotes, replies))
    quotes, replies = quotes[largest(totals[: len(quotes)], LISTED)], replies[largest(totals[len(quotes) :], LISTED)]
    found, *others = listed(stored, np.concatenate([[row], quotes, replies]))
    if not found["id"]:  # its author has just been erased
        return None
    retweets = _retweets(stored, row)
    standing = retweets.standing()
    known = standing[retweets.followers[standing] >= 0]
    first = retweets.numbers[standing[:LISTED]]
    biggest = retweets.numbers[known[largest(retweets.followers[known], LISTED)]]
    people = retweeters(stored, np.append(first, biggest), [row])
    forecasts = stored.about("forecasts", [row]).drop_columns("tweet").to_pylist()
    return found | {
        "spread": _curve(found["seen"], retweets),
        "forecasts": [{k: rounded(v) if isinstance(v, float) else v for k, v in each.items()} for each in forecasts],
        "first_amplifiers": [people[number] for number in first.tolist()],
        "largest_amplifiers": [people[number] for number in biggest.tolist()],
        "top_quotes": others[: len(quotes)],
        "top_replies": others[len(quotes) :],
        "alerts": alerts_of(stored, row),
    }


def _first_and_largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The places of `count` of these, in order."""
    first = min(len(sizes), count // 2)
    return np.append(np.arange(first), first + np.sort(largest(sizes[first:], count - first)))


def _earlier_retweets(stored: Stored, row: int, keys: np.ndarray, ids: list[str]) -> dict[tuple[int, int], float]:
    """When one of these accounts first retweeted another of them, by their keys."""
    rows, which = stored.having_each(terms_of("user_id", ids))
    retweeted = (rows != row) & (stored.totals_of(rows) > 0)
    theirs = pa.table({"tweet": rows[retweeted] + stored.base, "author": keys[which[retweeted]]})
    if not len(theirs):
        return {}
    sql = f"""
        SELECT user_key, author, min(time) FROM {{retweets}} JOIN theirs USING (tweet)
        WHERE {among("user_key", keys[keys != NO_KEY])} AND change > 0 GROUP BY ALL
    """
    readers, read, times = (column.tolist() for column in stored.engine.columns(sql, theirs=theirs))
    return dict(zip(zip(readers, read, strict=True), times, strict=True))


def _came_through(stored: Stored, row: int, numbers: np.ndarray) -> dict[str, str]:
    """Among these retweets, by account: the one whose retweet the source says that it came through."""
    found = stored.retweets(numbers, [row])
    users = found["user_id"].to_pylist()
    by_key = dict(zip(id_keys(found["retweet_id"]).tolist(), users, strict=True))
    return {user: by_key[via] for user, via in zip(users, found["via_key"].to_pylist(), strict=True) if via in by_key}


def _infer_parents(stored: Stored, row: int, nodes: list[Json], through: dict[str, str]) -> None:
    """Only Bluesky says through whom a retweet came. Otherwise the likeliest is an earlier sharer whom the account is
    known to read and, failing that, the one with the most followers for the time that has passed since."""
    ids = [node["user_id"] for node in nodes]
    keys = user_keys(pa.array(ids, pa.string()))
    before = _earlier_retweets(stored, row, keys, ids)
    sharers = [0]
    for place, node in enumerate(nodes):
        if node["kind"] != "retweet":
            continue
        if told := [i for i in sharers if ids[i] and ids[i] == through.get(ids[place])]:
            node.update(parent=told[-1], inferred=False, basis="via")
            sharers.append(place)
            continue
        read = [i for i in sharers if before.get((keys[place], keys[i]), np.inf) < node["time"]]
        pulls = [
            (nodes[i]["followers"] or 0) / (_FADE_SECONDS + max(node["time"] - nodes[i]["time"], 0)) for i in sharers
        ]
        parent = read[-1] if read else sharers[int(np.argmax(pulls))]
        basis = "retweeted_before" if read else "audience" if parent else "author"
        node.update(parent=parent, inferred=True, basis=basis)
        sharers.append(place)


def _tweet_node(tweet: Json, kind: str) -> Json:
    observed = {"parent": 0, "basis": kind} if kind != "tweet" else {"parent": None, "basis": None}
    time = tweet["seen"] if tweet["time"] is None else tweet["time"]
    own = {"time": time, "kind": kind, "tweet_id": tweet["tweet_id"], "inferred": False}
    return {name: tweet[name] for name in PERSON} | own | observed


def cascade(stored: Stored, tweet_id: str) -> Json | None:
    if (row := _row_of(stored, tweet_id)) is None:
        return None
    quotes, replies = responses(stored, [tweet_id])[0].values()
    kinds = dict.fromkeys(replies.tolist(), "reply") | dict.fromkeys(quotes.tolist(), "quote")
    kinds.pop(row, None)
    retweets = _retweets(stored, row)
    standing = retweets.standing()
    rows = np.array(sorted(kinds), np.int64)
    room = CASCADE_NODES - 1
    rows = rows[_first_and_largest(stored.totals_of(rows), max(room // 3, room - len(standing)))]
    numbers = retweets.numbers[standing[_first_and_largest(retweets.followers[standing], room - len(rows))]]
    tweets = {each["tweet"] - stored.base: each for each in stored.tweets(np.append(rows, row)).to_pylist()}
    if not tweets[row]["tweet_id"]:
        return None
    people = retweeters(stored, numbers, [row])
    others = [people[number] | {"kind": "retweet"} for number in numbers.tolist()]
    others += [_tweet_node(tweets[each], kinds[each]) for each in rows.tolist()]
    nodes = [_tweet_node(tweets[row], "tweet"), *sorted(others, key=lambda node: node["time"])]
    _infer_parents(stored, row, nodes, _came_through(stored, row, numbers))
    return {"total": max(int(retweets.changes.sum()), 0) + len(kinds), "nodes": nodes}
