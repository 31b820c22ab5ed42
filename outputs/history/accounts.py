"""One account: its tweets, its usual reach, its topics, and who amplifies it."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from ...kernels.hashing import NO_KEY, user_keys
from ...models.search.terms import term
from .listing import Json, listed
from .search import largest
from .spread import LISTED, PERSON, retweeters
from .stored import Stored

_HASHTAG = re.compile(r"(?<!\w)#(\w*[^\W\d]\w*)")


def key_of(name: str) -> int:
    return int(user_keys(pa.array([name], pa.string()))[0])


def accounts_called(stored: Stored, name: str, every: bool = False) -> list[str]:
    """The id of the account that has this id or else the latest with this handle, or `every` one that had it."""
    found = {each.user.lower(): each.user for each in stored.profiles.find([name])[0 if every else -1 :]}
    if found and not every:
        return list(found.values())
    for as_author, as_handle in (True, False), (True, True), (False, False), (False, True):
        if as_author:
            numbers = stored.having([term("user" if as_handle else "user_id", name)])
        else:
            numbers = np.sort(stored.retweets_by(~key_of(name) if as_handle else key_of(name))[0])
        numbers = numbers if every and as_handle else numbers[-1:]
        rows = stored.tweets(numbers) if as_author else stored.retweets(numbers)
        found |= {each.lower(): each for each in rows["user_id"].to_pylist() if each}
        if found and not every:
            break
    return list(found.values())


def _amplifiers(stored: Stored, rows: np.ndarray) -> tuple[int, list[Json]]:
    """How many accounts retweeted these tweets, and those that did so most."""
    found = stored.about("retweets", rows, ["tweet", "change", "user_key", "number", "followers"])
    tweets, changes, users, numbers, followers = (column.fill_null(-1).to_numpy() for column in found.columns)
    keys, of_user = np.unique(users, return_inverse=True)
    counts = np.bincount(of_user, changes, len(keys)).astype(int)
    counts[np.isin(keys, [NO_KEY, *stored.manifest.removed.users])] = 0
    audiences = np.full(len(keys), -1)
    np.maximum.at(audiences, of_user, followers)
    top = [i for i in largest(counts * 2**32 + audiences, LISTED) if counts[i] > 0]
    latest = np.array([np.where((of_user == i) & (changes > 0), numbers, -1).argmax() for i in top], int)
    people = retweeters(stored, numbers[latest], tweets[latest] - stored.base)
    leading = [
        {name: people[number][name] for name in PERSON} | {"retweets": int(counts[i])}
        for i, number in zip(top, numbers[latest].tolist(), strict=True)
    ]
    return int(np.count_nonzero(counts > 0)), leading


def _commonest(name: str, values: list[Any]) -> list[Json]:
    return [{name: value, "tweets": count} for value, count in Counter(values).most_common(LISTED)]


def account(stored: Stored, name: str) -> Json | None:
    if not (ids := accounts_called(stored, name) if name else []):
        return None
    rows = np.setdiff1d(stored.having([term("user_id", ids[0])]), stored.leaving)
    rows = rows[~stored.column("deleted", bool, rows)]
    times = stored.column("time", np.float64, rows)
    topics = stored.column("topic", int, rows)
    totals = stored.totals_of(rows)
    made, changes = stored.retweets_by(key_of(ids[0]))

    # Its first and latest tweet and retweet say when it was active, and what it is called now.
    ends = [each for each in retweeters(stored, np.sort(made)[[0, -1]] if len(made) else made).values() if each["user"]]
    if len(rows):
        latest = stored.tweets(rows[[times.argmax()]]).to_pylist()[0]
        ends += [latest | {"time": float(time)} for time in (times.min(), times.max())]
    if not (ends := sorted(ends, key=lambda each: each["time"])):
        return None
    top = listed(stored, rows[largest(totals, LISTED)])
    tags = [tag for each in top for tag in sorted({tag.casefold() for tag in _HASHTAG.findall(each["text"])})]
    amplifiers_total, amplifiers = _amplifiers(stored, rows[totals > 0])
    return {name: ends[-1][name] for name in PERSON} | {
        "first": ends[0]["time"],
        "last": ends[-1]["time"],
        "tweets": len(rows),
        "retweets_received": int(totals.sum()),
        "retweets_made": max(int(changes.sum()), 0),
        "usual_retweets": float(np.median(totals)) if len(rows) else None,
        "topics": _commonest("topic", topics[topics >= 0].tolist()),
        "stories": _commonest("story", list(stored.stories_of(rows).values())),
        "hashtags": _commonest("hashtag", tags),
        "top_tweets": top,
        "amplifiers_total": amplifiers_total,
        "amplifiers": amplifiers,
    }
