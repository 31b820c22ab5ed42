"""The monitor's state as views. Nothing here changes it."""

import math

import numpy as np

from ...kernels.compiler import kernel
from ...models.forecast import threshold
from ...models.forecast.timing import HOUR
from ...state.cascades import CURVE_POINTS, INTEREST, LABELS, RISING, VIRAL
from ...state.containers import strings
from ..messages import Alert
from ..views import Accuracy, CurvePoint, Moment, Threshold, Tweet, Word
from .forecasting import Learner, bounds, reforecast
from .outbox import Outcomes
from .tracker import Tracker

LISTED = 20  # tweets in each list
_CANDIDATES = 200  # ranks are as of a tweet's last retweet or mark, so more are looked at than listed
_HOPEFULS = 5
_OPENING = 40  # characters
_CHANCES = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9


@kernel
def _look(learner: Learner, copies: np.ndarray, clock: float, ranges: np.ndarray) -> int:
    """Bring copies of cascades up to the clock. Returns the viral threshold."""
    for i in range(len(copies)):
        if copies[i]["retweets"] or clock > copies[i]["start"]:
            reforecast(learner, copies[i], float(HOUR) if copies[i]["finished"] else clock - copies[i]["start"])
        ranges[i, 0], ranges[i, 1] = bounds(copies[i])
    return threshold.viral_count(learner.threshold[0])


def viral_count(state: Tracker) -> int:
    return _look(state.learner, state.cascades.table.rows[:0], 0.0, np.zeros((0, 2)))


def _highest(ranks: np.ndarray) -> np.ndarray:
    """The slots of the highest positive ranks, best first. A sample gives a floor, to spare sorting a million."""
    sample = ranks[:: 1 + len(ranks) // 20_000]
    floor = np.sort(sample)[-_CANDIDATES] if len(sample) > _CANDIDATES else 0
    slots = np.flatnonzero(ranks >= max(floor, 1e-6))
    return slots[np.argsort(-ranks[slots], kind="stable")[:_CANDIDATES]]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _tweet(state: Tracker, row: dict, labels: tuple[str, ...], low: float, high: float, clock: float) -> Tweet:
    tweet_id, user, handle, text = labels
    spans, encoded = zip(row["word_wows"].tolist(), row["word_starts"], row["word_ends"], strict=True), text.encode()
    words = [Word(encoded[start:end].decode(errors="ignore"), round(wows, 3)) for wows, start, end in sorted(spans)]
    points = state.cascades.curves.cells[row["curve"] - 1 :][: CURVE_POINTS if row["curve"] else 0].tolist()
    curve = [CurvePoint(0.0, 0, round(math.expm1(row["first_forecast"]), 1))] * (not row["joined"])
    curve += [CurvePoint(age, retweets, round(forecast, 1)) for age, retweets, forecast in points if retweets]
    age = min(clock - row["start"], HOUR)
    if not curve or age > curve[-1].age + 0.01:
        curve.append(CurvePoint(age, row["retweets"], round(row["forecast"], 1)))
    lifts = [round(lift / row["audience"], 3) if row["audience"] else None for lift in row["lifts"].tolist()]
    return Tweet(
        id=tweet_id,
        user=handle or user,
        text=text,
        time=row["time"],
        joined_at=row["start"] if row["joined"] else None,
        retweets=row["retweets"],
        forecast=round(row["forecast"], 1),
        low=low,
        high=high,
        p_viral=1.0 if _known(row["viral_at"]) is not None else round(row["p_viral"], 4),
        usual=_known(round(row["usual"], 1)),
        surprise=round(row["surprise"], 3),
        words=[word for word in reversed(words) if word.text],
        topic=row["topic"],
        audience=row["audience"],
        author_lift=lifts[0],
        topic_lift=lifts[1],
        audience_lift=lifts[2],
        curve=curve,
        alerted_at=_known(row["alerted_at"]),
        viral_at=_known(row["viral_at"]),
    )


def _rising(copies: np.ndarray) -> np.ndarray:
    """By the retweets still to come, with some places kept for those likeliest to go viral that have not yet."""
    order = np.argsort(copies["retweets"] - copies["forecast"], kind="stable")
    hopes = np.where(np.isnan(copies["viral_at"]), copies["p_viral"], 0)[order]
    favoured = np.zeros(len(order), bool)
    favoured[np.argsort(-hopes, kind="stable")[:_HOPEFULS]] = True
    return order[np.sort(np.argsort(~favoured, kind="stable")[:LISTED])]


def _list(state: Tracker, rank: int, clock: float) -> list[Tweet]:
    table, store = state.cascades.table, state.cascades.strings
    copies = table.rows[_highest(table.ranks[: table.keys.used[0], rank])]
    ranges = np.zeros((len(copies), 2))
    _look(state.learner, copies, clock, ranges)
    chosen = _rising(copies) if rank == RISING else np.arange(len(copies))
    if rank == INTEREST:  # copies of one text would crowd out the rest
        openings = [text[:_OPENING] for text in strings.to_arrow(store, copies["text"]).to_pylist()]
        chosen = np.sort(np.unique(openings, return_index=True)[1])
    copies, ranges = copies[chosen[:LISTED]], ranges[chosen[:LISTED]]
    labels = zip(*(strings.to_arrow(store, copies[name]).to_pylist() for name in LABELS), strict=True)
    return [
        _tweet(state, dict(zip(copies.dtype.names or (), row, strict=True)), its_labels, low, high, clock)
        for row, its_labels, (low, high) in zip(copies.tolist(), labels, ranges.tolist(), strict=True)
    ]


def leading_tweets(state: Tracker, clock: float) -> tuple[list[Tweet], list[Tweet], list[Tweet]]:
    """The rising, the most viral and the most surprising."""
    return _list(state, RISING, clock), _list(state, VIRAL, clock), _list(state, INTEREST, clock)


def moment_alert(moment: Moment) -> Alert:
    return Alert(
        id=moment.id,
        kind="moment",
        status="firing" if moment.end is None else "resolved",
        time=moment.time if moment.end is None else moment.end,
        tweet_id=moment.tweet_id,
        user=moment.user,
        text=moment.text,
        words=moment.words,
        surprise=moment.surprise,
        outcome=None if moment.end is None else "over",
    )


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def accuracy(outcomes: Outcomes) -> Accuracy:
    notable, finished = outcomes.used.tolist()
    recent = outcomes.ring[:notable]
    viral, checked = recent["viral"].copy(), ~np.isnan(recent["error"])
    leads, hits, misses = recent["lead"][viral], recent["peak"][viral], recent["peak"][~viral]
    errors = np.abs(recent["error"][checked])
    return Accuracy(
        tweets=finished - (int(recent["earlier"].min()) if notable > len(recent) else 0),
        viral=len(leads),
        typical_error=math.exp(np.median(errors)) if len(errors) else None,
        in_range=_mean(recent["in_range"][checked]),
        precision=_mean(viral[recent["alerted"]]),
        recall=_mean(leads > 0),
        median_lead=float(np.median(leads)) if len(leads) else None,
        thresholds=[
            Threshold(chance, len(hits) + int((misses >= chance).sum()), len(hits), int((hits >= chance).sum()))
            for chance in _CHANCES
        ],
    )
