"""The stage's state as the snapshot's lists of tweets. Nothing here changes it."""

import math
from typing import Any

import numpy as np

from ...kernels.compiler import kernel
from ...models.forecast import threshold
from ...models.forecast.timing import HOUR
from ...state.cascades import CURVE_POINTS, INTEREST, LEADERBOARDS, RISING, TOTAL, VIRAL, as_dicts
from ...state.containers import strings
from ...state.containers.memory import record
from ..messages import Alert
from ..views import CurvePoint, Moment, Tweet, Word
from . import days
from .alert_log import known
from .forecasting import bounds, reforecast
from .hours import age_of
from .state import Tracker

LISTED = 20  # tweets in each list
LISTS = {"rising": RISING, "went_viral": VIRAL, "most_retweeted": TOTAL, "surprising": INTEREST}
_CANDIDATES = 200  # ranks are as of a tweet's last retweet or mark, so more are looked at than listed
_LEAST_RANK = 1e-6
_LIKELIEST = 5  # places in the rising list for the tweets likeliest to go viral
_OPENING = 40  # characters by which copies of one text are known
_OUTLOOK = record(**dict.fromkeys(("low", "high", "forecast_24h", "low_24h", "high_24h"), np.float64))


@kernel
def _refresh(state: Tracker, copies: np.ndarray, outlooks: np.ndarray) -> int:
    """Bring the forecasts of copies of cascades up to date, and fill their `outlooks`. Returns the viral threshold."""
    learner, progress, day = state.learner, state.watermark[0], state.days.scratch.outlook[0]
    for i in range(len(copies)):
        cascade, outlook = copies[i], outlooks[i]
        age = float(HOUR) if cascade["finished"] else age_of(progress, cascade)
        if cascade["retweets"] or age > 0:
            reforecast(learner, cascade, age)
        outlook["low"], outlook["high"] = bounds(cascade)
        since_posted = cascade["start"] - cascade["time"] + age_of(progress, cascade)
        if days.forecast_now(state.days, learner, cascade, since_posted):
            outlook["forecast_24h"], outlook["low_24h"], outlook["high_24h"] = day["forecast"], day["low"], day["high"]
    return threshold.viral_count(learner.threshold[0])


def viral_count(state: Tracker) -> int:
    return _refresh(state, state.cascades.table.rows[:0], np.zeros(0, _OUTLOOK))


def viral_range(state: Tracker) -> tuple[int, int] | None:
    least, most = state.learner.threshold[["least", "most"]][0].item()
    return (least, most) if most else None


def _highest(ranks: np.ndarray) -> np.ndarray:
    """The slots of the highest positive ranks, best first. A sample gives a floor, to spare sorting a million."""
    sample = ranks[:: 1 + len(ranks) // 20_000]
    floor = np.sort(sample)[-_CANDIDATES] if len(sample) > _CANDIDATES else 0
    slots = np.flatnonzero(ranks >= max(floor, _LEAST_RANK))
    return slots[np.argsort(-ranks[slots], kind="stable")[:_CANDIDATES]]


def _curve(state: Tracker, row: dict[str, Any], clock: float) -> list[CurvePoint]:
    """From the first point that was observed, to now or the end of its hour."""
    points = state.cascades.curves.cells[row["curve"] - 1 :][: CURVE_POINTS if row["curve"] else 0].tolist()
    curve = [CurvePoint(age, retweets, round(forecast, 1)) for age, retweets, forecast in sorted(points) if retweets]
    if not row["joined"] and math.isnan(row["first_seen"]):
        curve.insert(0, CurvePoint(0.0, 0, round(math.expm1(row["first_forecast"]), 1)))
    age = min(max(clock - row["start"], 0.0), HOUR)
    if not curve or age > curve[-1].age + 0.01:
        curve.append(CurvePoint(age, row["retweets"], round(row["forecast"], 1)))
    return curve


def surprising_words(row: dict[str, Any]) -> list[Word]:
    encoded = row["text"].encode()
    spans = sorted(zip(row["word_wows"].tolist(), row["word_starts"], row["word_ends"], strict=True), reverse=True)
    words = [Word(encoded[start:end].decode(errors="ignore"), round(wows, 3)) for wows, start, end in spans]
    return [word for word in words if word.text]


def _tweet(state: Tracker, row: dict[str, Any], interest: float, outlook: np.void, clock: float) -> Tweet:
    lifts = [round(lift / row["audience"], 3) if row["audience"] else None for lift in row["lifts"].tolist()]
    viral_at, viral = known(row["viral_at"]), row["viral"] or viral_count(state)
    found_in_first_hour = not row["joined"] and not math.isnan(row["first_seen"])
    return Tweet(
        id=row["id"],
        user=row["handle"] or row["user"],
        text=row["text"],
        time=row["time"],
        joined_at=row["start"] if row["joined"] else None,
        retweets=row["retweets"],
        forecast=round(row["forecast"], 1),
        low=float(outlook["low"]),
        high=float(outlook["high"]),
        p_viral=round(row["p_viral"], 4) if viral_at is None else 1.0,
        usual=known(round(row["usual"], 1)),
        surprise=round(row["surprise"], 3),
        words=surprising_words(row),
        topic=row["topic"],
        audience=row["audience"],
        author_lift=lifts[0],
        topic_lift=lifts[1],
        audience_lift=lifts[2],
        curve=_curve(state, row, clock),
        alerted_at=known(row["alerted_at"]),
        viral_at=viral_at,
        viral=viral,
        total=row["total"],
        reported=row["source_total"] if row["source_total"] > row["total"] else None,
        first_seen=known(row["first_seen"]),
        already_viral=viral_at is not None and found_in_first_hour and row["before_first_seen"] + 1 >= viral,
        dated=row["dated"],
        interest=round(interest, 3),
        forecast_24h=known(round(float(outlook["forecast_24h"]), 1)),
        low_24h=known(float(outlook["low_24h"])),
        high_24h=known(float(outlook["high_24h"])),
    )


def _rising(copies: np.ndarray, clock: float) -> np.ndarray:
    """By the retweets still to come, with some places kept for those likeliest to go viral that have not yet."""
    order = np.argsort(copies["retweets"] - copies["forecast"], kind="stable")
    order = order[copies["start"][order] <= clock + HOUR]  # a tweet with a wrong date could stay for years
    chances = np.where(np.isnan(copies["viral_at"]), copies["p_viral"], 0)[order]
    favoured = np.zeros(len(order), bool)
    favoured[np.argsort(-chances, kind="stable")[:_LIKELIEST]] = True
    return order[np.sort(np.argsort(~favoured, kind="stable")[:LISTED])]


def _list(state: Tracker, rank: int, clock: float) -> list[Tweet]:
    table = state.cascades.table
    slots = _highest(table.ranks[: table.keys.used[0], rank])
    copies, outlooks = table.rows[slots], np.full(len(slots), np.nan, _OUTLOOK)
    _refresh(state, copies, outlooks)
    chosen = _rising(copies, clock) if rank == RISING else np.arange(len(copies))
    if rank == INTEREST:  # copies of one text would crowd out the rest
        openings = [text[:_OPENING] for text in strings.to_arrow(state.cascades.strings, copies["text"]).to_pylist()]
        chosen = np.sort(np.unique(openings, return_index=True)[1])
    chosen = chosen[:LISTED]
    rows, interests = as_dicts(state.cascades, copies[chosen]), table.ranks[slots[chosen], INTEREST].tolist()
    return [
        _tweet(state, row, interest, outlook, clock)
        for row, interest, outlook in zip(rows, interests, outlooks[chosen], strict=True)
    ]


def _how_many(state: Tracker, rank: int) -> int:
    """The tweets that a list is chosen from, with those that have left the table."""
    store = state.cascades
    held = np.count_nonzero(store.table.ranks[: store.table.keys.used[0], rank] >= _LEAST_RANK)
    return int(held + (store.released[rank] if rank < LEADERBOARDS else 0))


def snapshot_fields(state: Tracker, clock: float) -> dict[str, Any]:
    """The snapshot's lists of tweets, its threshold, and when the stream began."""
    return {
        **{name: _list(state, rank, clock) for name, rank in LISTS.items()},
        "list_totals": {name: _how_many(state, rank) for name, rank in LISTS.items()},
        "viral": viral_count(state),
        "viral_range": viral_range(state),
        "started": float(state.stream[0]["began"]) if state.stream[0]["second"] > -math.inf else None,
    }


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
