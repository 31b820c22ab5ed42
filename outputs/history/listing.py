"""A tweet as every list shows it, with its counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...models.forecast.timing import HOUR
from ...models.search.terms import terms_of
from ..links import link
from .stored import Stored

DAY = 24 * HOUR
PACE_SECONDS = 600
RESPONSES = {"quotes": "quote_of", "replies": "reply_to"}
Json = dict[str, Any]
_SHOWN = "time", "seen", "posted", "deleted", "user", "user_id", "followers", "text", "links", "topic", "audience"
_NULL_IF_EMPTY = "lang", "client", "reply_to", "quote_of"


def rounded(score: float | None) -> float | None:
    return None if score is None or score != score else float(f"{score:.6g}")


def responses(stored: Stored, tweet_ids: Sequence[str]) -> list[dict[str, np.ndarray]]:
    """For each tweet, the rows of its "quotes" and of its "replies"."""
    rows, which = stored.having_each(np.concatenate([terms_of(field, tweet_ids) for field in RESPONSES.values()]))
    staying = ~np.isin(rows, stored.leaving)
    rows = rows[staying][np.argsort(which[staying], kind="stable")]
    parts = np.split(rows, np.cumsum(np.bincount(which[staying], minlength=2 * len(tweet_ids))))
    return [
        {name: parts[i * len(tweet_ids) + place] for i, name in enumerate(RESPONSES)} for place in range(len(tweet_ids))
    ]


def _counts(stored: Stored, numbers: np.ndarray, posted: np.ndarray, now: float) -> list[Json]:
    """`numbers` are in order."""
    retweets = stored.about("retweets", numbers - stored.base, ["tweet", "time", "change", "source_retweets"])
    of = np.searchsorted(numbers, retweets["tweet"].to_numpy())
    times = retweets["time"].to_numpy()
    spans = {
        "retweets": True,
        "retweets_1h": times - posted[of] <= HOUR,
        "retweets_24h": times - posted[of] <= DAY,
        "lately": (times >= now - PACE_SECONDS) & (times < now),
    }
    changes = retweets["change"].to_numpy()
    sums = {name: np.bincount(of, changes * within, len(numbers)).clip(min=0) for name, within in spans.items()}
    sums["reported"] = np.full(len(numbers), -1)
    np.maximum.at(sums["reported"], of, retweets["source_retweets"].fill_null(-1).to_numpy())
    return [{name: int(values[place]) for name, values in sums.items()} for place in range(len(numbers))]


def _listed(tweet: Json, counts: Json, marks: Json) -> Json:
    dated = tweet["time"] is not None
    spread = 1 + counts["retweets"]
    return {
        "id": tweet["tweet_id"],
        **{name: tweet[name] for name in _SHOWN},
        **{name: tweet[name] or None for name in _NULL_IF_EMPTY},
        "url": link(tweet["tweet_id"], tweet["time"] if dated else tweet["seen"]),
        "surprise": rounded(tweet["stream_surprise"]),
        "retweets": counts["retweets"],
        **{name: counts[name] if dated else None for name in ("retweets_1h", "retweets_24h")},
        "source_retweets": counts["reported"] if counts["reported"] >= 0 else None,
        "pace": counts["lately"] / (PACE_SECONDS / 60),
        **{name: rounded(min(marks.get(name, 0) / spread, 1.0)) for name in ("coordinated", "automated")},
    }


def listed(stored: Stored, rows: np.ndarray, now: float = np.inf) -> list[Json]:
    """In the order given. Their pace is as of `now`, or the history's end."""
    if not len(rows):
        return []
    tweets = stored.tweets(rows)
    posted = tweets["time"].to_numpy(zero_copy_only=False)
    counted = _counts(stored, tweets["tweet"].to_numpy(), posted, min(now, stored.end))
    answered = responses(stored, tweets["tweet_id"].to_pylist())
    stories = stored.stories_of(rows)
    marks = {each["tweet"]: each for each in stored.about("shares", rows).to_pylist()}
    by_number = {}
    for tweet, counts, answers in zip(tweets.to_pylist(), counted, answered, strict=True):
        number = tweet["tweet"]
        by_number[number] = _listed(tweet, counts, marks.get(number, {})) | {"story": stories.get(number)}
        by_number[number] |= {name: len(theirs) for name, theirs in answers.items()}
    return [by_number[number] for number in (rows + stored.base).tolist()]
