"""Who spread it: one tweet's curve, amplifiers and cascade, and one account's reach."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.hashing import NO_KEY, user_keys
from .engine import among
from .search import alerts_of, largest
from .stored import Json, Stored, rounded
from .terms import term

LISTED = 10
CURVE_POINTS = 200
CASCADE_NODES = 300
_FADE_SECONDS = 300  # a share's pull on its audience is level for about this long, and then falls as 1 / age
_PERSON = "user", "user_id", "followers"
_HASHTAG = re.compile(r"(?<!\w)#(\w*[^\W\d]\w*)")
_KINDS = {"quote_of": "quote", "reply_to": "reply"}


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
    columns = "number, time, change, coalesce(followers, -1), user_key"
    sql = f"SELECT {columns} FROM {{retweets}} WHERE {stored.among([row])} ORDER BY time, number"
    return _Retweets(*stored.engine.columns(sql))


def _retweeters(stored: Stored, rows: list[int] | np.ndarray, numbers: np.ndarray) -> dict[int, Json]:
    if not len(numbers):
        return {}
    found = stored.retweets(f"{stored.among(rows)} AND {among('number', numbers)}").to_pylist()
    return {each["number"]: {name: each[name] for name in (*_PERSON, "time")} for each in found}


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
    responses = stored.responses([tweet_id])
    quotes, replies = (responses[field, tweet_id] for field in _KINDS)
    totals = stored.totals_of(np.append(quotes, replies))
    quotes, replies = quotes[largest(totals[: len(quotes)], LISTED)], replies[largest(totals[len(quotes) :], LISTED)]
    found, *others = stored.described(np.concatenate([[row], quotes, replies]))
    if not found["id"]:  # its author has just been erased
        return None
    retweets = _retweets(stored, row)
    standing = retweets.standing()
    known = standing[retweets.followers[standing] >= 0]
    first = retweets.numbers[standing[:LISTED]]
    biggest = retweets.numbers[known[largest(retweets.followers[known], LISTED)]]
    people = _retweeters(stored, [row], np.append(first, biggest))
    forecasts = stored.engine.rows(f"SELECT * EXCLUDE (tweet) FROM {{forecasts}} WHERE {stored.among([row])}")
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
    authors = pa.table({"term": [term("user_id", each) for each in ids], "author": keys})
    sql = f"""
        SELECT user_key, author, min(time) FROM {{retweets}}
        JOIN (SELECT * FROM {{terms}} WHERE {among("term", authors["term"].to_numpy())}) USING (tweet)
        JOIN authors USING (term)
        WHERE {among("user_key", keys[keys != NO_KEY])} AND change > 0 AND NOT {stored.among([row])} GROUP BY ALL
    """
    readers, read, times = (column.tolist() for column in stored.engine.columns(sql, authors=authors))
    return dict(zip(zip(readers, read, strict=True), times, strict=True))


def _infer_parents(stored: Stored, row: int, nodes: list[Json]) -> None:
    """No source says through whom a retweet came. The likeliest is an earlier sharer whom the account is known to read
    and, failing that, the one with the most followers for the time that has passed since."""
    ids = [node["user_id"] for node in nodes]
    keys = user_keys(pa.array(ids, pa.string()))
    before = _earlier_retweets(stored, row, keys, ids)
    sharers = [0]
    for place, node in enumerate(nodes):
        if node["kind"] != "retweet":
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
    return {name: tweet[name] for name in _PERSON} | own | observed


def cascade(stored: Stored, tweet_id: str) -> Json | None:
    if (row := _row_of(stored, tweet_id)) is None:
        return None
    responses = stored.responses([tweet_id])
    kinds = {int(each): kind for field, kind in reversed(_KINDS.items()) for each in responses[field, tweet_id]}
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
    people = _retweeters(stored, [row], numbers)
    others = [people[number] | {"kind": "retweet"} for number in numbers.tolist()]
    others += [_tweet_node(tweets[each], kinds[each]) for each in rows.tolist()]
    nodes = [_tweet_node(tweets[row], "tweet"), *sorted(others, key=lambda node: node["time"])]
    _infer_parents(stored, row, nodes)
    return {"total": max(int(retweets.changes.sum()), 0) + len(kinds), "nodes": nodes}


def accounts_called(stored: Stored, name: str, every: bool = False) -> list[str]:
    """The id of the account that has this id or else the latest with this handle, or `every` one that had it."""
    key = int(user_keys(pa.array([name], pa.string()))[0])

    def authors(field: str) -> pa.Array:
        rows = stored.having([term(field, name)])
        return stored.tweets(rows if every and field == "user" else np.sort(rows)[-1:])["user_id"]

    def retweeters(column: str) -> pa.Array:
        sql = f"SELECT max(number), arg_max(tweet, number) FROM {{retweets}} WHERE {column} = $key GROUP BY user_key"
        numbers, tweets = stored.engine.columns(sql, key=key)
        return stored.retweets(f"{among('tweet', tweets)} AND {among('number', numbers)}").sort_by("number")["user_id"]

    found: dict[str, str] = {}
    for find, by in (authors, "user_id"), (authors, "user"), (retweeters, "user_key"), (retweeters, "handle_key"):
        found |= {each.lower(): each for each in find(by).to_pylist() if each}
        if found and not every:
            return list(found.values())[-1:]
    return list(found.values())


def _amplifiers(stored: Stored, rows: np.ndarray) -> tuple[np.ndarray, int, list[Json]]:
    """The retweets of each of these tweets, how many accounts made them, and those that made the most."""
    sql = (
        f"SELECT tweet, change, user_key, number, coalesce(followers, -1) FROM {{retweets}} WHERE {stored.among(rows)}"
    )
    tweets, changes, users, numbers, followers = stored.engine.columns(sql)
    totals = np.bincount(np.searchsorted(rows, tweets - stored.base), changes, len(rows)).astype(int).clip(min=0)
    keys, of_user = np.unique(users, return_inverse=True)
    counts = np.bincount(of_user, changes, len(keys)).astype(int)
    counts[np.isin(keys, [NO_KEY, *stored.manifest.removed.users])] = 0
    audiences = np.full(len(keys), -1)
    np.maximum.at(audiences, of_user, followers.astype(int))
    top = [i for i in largest(counts * 2**32 + audiences, LISTED) if counts[i] > 0]
    latest = np.array([np.where((of_user == i) & (changes > 0), numbers, -1).argmax() for i in top], int)
    people = _retweeters(stored, tweets[latest] - stored.base, numbers[latest])
    listed = [
        {name: people[number][name] for name in _PERSON} | {"retweets": int(counts[i])}
        for i, number in zip(top, numbers[latest].tolist(), strict=True)
    ]
    return totals, int(np.count_nonzero(counts > 0)), listed


def _commonest(name: str, values: list[Any]) -> list[Json]:
    return [{name: value, "tweets": count} for value, count in Counter(values).most_common(LISTED)]


def account(stored: Stored, name: str) -> Json | None:
    if not (ids := accounts_called(stored, name) if name else []):
        return None
    key = int(user_keys(pa.array(ids, pa.string()))[0])
    rows = np.setdiff1d(stored.having([term("user_id", ids[0])]), stored.leaving)
    sql = f"SELECT tweet, coalesce(time, seen), coalesce(topic, -1) FROM {{tweets}} WHERE {stored.among(rows)}"
    numbers, times, topics = stored.engine.columns(sql + " AND NOT deleted")
    rows = numbers - stored.base
    totals, amplifiers_total, amplifiers = _amplifiers(stored, rows)
    (made,) = stored.engine.rows(
        """SELECT coalesce(sum(change), 0)::BIGINT AS count, min(time) AS first, max(time) AS last,
        max(number) AS number, arg_max(tweet, number) AS tweet FROM {retweets}
        WHERE user_key = $key AND time > $erased""",
        key=key,
        erased=stored.manifest.removed.users.get(key, -np.inf),
    )
    top = stored.described(rows[largest(totals, LISTED)])
    if len(rows) and times.max() >= (made["last"] or 0):
        person = stored.tweets(rows[[times.argmax()]]).to_pylist()[0]
    elif made["number"] is not None:
        person = _retweeters(stored, [made["tweet"] - stored.base], np.array([made["number"]]))[made["number"]]
    else:
        return None
    ends = [*times.tolist(), *(made[end] for end in ("first", "last") if made[end] is not None)]
    tags = [tag for each in top for tag in sorted({tag.casefold() for tag in _HASHTAG.findall(each["text"])})]
    return {name: person[name] for name in _PERSON} | {
        "first": min(ends),
        "last": max(ends),
        "tweets": len(rows),
        "retweets_received": int(totals.sum()),
        "retweets_made": max(made["count"], 0),
        "usual_retweets": float(np.median(totals)) if len(rows) else None,
        "topics": _commonest("topic", topics[topics >= 0].tolist()),
        "stories": _commonest("story", list(stored.stories_of(rows).values())),
        "hashtags": _commonest("hashtag", tags),
        "top_tweets": top,
        "amplifiers_total": amplifiers_total,
        "amplifiers": amplifiers,
    }
