"""What the monitor's kernel has to say: rows of forecasts, notices of alerts, and how finished tweets turned out."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.maths import ln
from ...models.forecast import threshold
from ...models.forecast.timing import MARKS
from ...state.cascades import REPORTED, PendingFrees
from ...state.containers.memory import record, reserve
from ...state.containers.strings import STRING
from .forecasting import bounds

ROWS = 1 << 15
MAX_PENDING_FREES = 4 * ROWS
_MARGIN = 32  # more than one event or one timer can add
_OUTCOMES = 1 << 14
_NOTABLE_CHANCE = 0.1
FIRED, OVER, DELETED = range(3)

FORECAST = record(
    id=STRING,
    age=np.int32,
    retweets=np.int32,
    forecast=np.float32,
    p_viral=np.float32,
    low=np.float32,
    high=np.float32,
    viral=np.int32,
)
NOTICE = record(
    time=np.float64,
    lead=np.float64,  # NaN unless it has gone viral
    author=np.int64,
    id=STRING,
    user=STRING,
    handle=STRING,
    text=STRING,
    retweets=np.int32,
    viral=np.int32,
    forecast=np.float32,
    p_viral=np.float32,
    surprise=np.float32,
    news=np.int32,
)
OUTCOME = record(
    earlier=np.int64,  # tweets finished before it, notable or not
    peak=np.float32,
    lead=np.float32,
    error=np.float32,  # of the five-minute forecast, as a log ratio; NaN if it had no retweet by then
    in_range=np.bool_,
    alerted=np.bool_,
    viral=np.bool_,
)


class Outbox(NamedTuple):
    counts: np.ndarray  # of forecasts and of notices
    forecasts: np.ndarray
    notices: np.ndarray


class Outcomes(NamedTuple):
    """A ring of the latest finished tweets that were retweeted early or had a chance."""

    used: np.ndarray  # how many ever were, and how many tweets have finished
    ring: np.ndarray


def new_outbox() -> Outbox:
    return Outbox(np.zeros(2, np.int64), np.zeros(ROWS, FORECAST), np.zeros(ROWS, NOTICE))


def new_outcomes() -> Outcomes:
    return Outcomes(np.zeros(2, np.int64), reserve(_OUTCOMES, OUTCOME))


@inline
def is_full(outbox: Outbox, pending: PendingFrees) -> bool:
    return max(outbox.counts[0], outbox.counts[1]) + _MARGIN > ROWS or pending.filled[0] + _MARGIN > MAX_PENDING_FREES


@subroutine
def report(outbox: Outbox, cascade: Row, mark: int, levels: Row) -> None:
    if cascade["reported"] >> mark & 1:
        return
    cascade["reported"] |= 1 << mark
    row = outbox.forecasts[outbox.counts[0]]
    outbox.counts[0] += 1
    row["id"], row["age"], row["retweets"] = cascade["id"], MARKS[mark], cascade["by_mark"][mark]
    row["forecast"], row["p_viral"] = cascade["forecast"], cascade["p_viral"]
    row["low"], row["high"] = bounds(cascade)
    row["viral"] = cascade["viral"] or threshold.viral_count(levels)
    if mark == REPORTED - 1:
        cascade["checked"][0], cascade["checked"][1], cascade["checked"][2] = row["forecast"], row["low"], row["high"]


@subroutine
def _notify(outbox: Outbox, cascade: Row, author: int, time: float, news: int) -> None:
    notice = outbox.notices[outbox.counts[1]]
    outbox.counts[1] += 1
    cascade["firing"] = news == FIRED
    notice["time"], notice["author"], notice["news"] = time, author, news
    notice["id"], notice["text"] = cascade["id"], cascade["text"]
    notice["user"], notice["handle"] = cascade["user"], cascade["handle"]
    notice["retweets"], notice["viral"] = cascade["retweets"], cascade["viral"]
    notice["forecast"], notice["p_viral"] = cascade["forecast"], cascade["p_viral"]
    notice["surprise"], notice["lead"] = cascade["surprise"], cascade["viral_at"] - cascade["alerted_at"]


@inline
def fire(outbox: Outbox, cascade: Row, author: int) -> None:
    _notify(outbox, cascade, author, cascade["alerted_at"], FIRED)


@inline
def resolve(outbox: Outbox, cascade: Row, author: int, time: float, news: int) -> None:
    if cascade["firing"]:
        _notify(outbox, cascade, author, max(time, cascade["alerted_at"]), news)


@subroutine
def tally(outcomes: Outcomes, cascade: Row) -> None:
    if cascade["deleted"]:
        return
    final, checked = cascade["retweets"], cascade["checked"][0] > 0 and cascade["by_mark"][REPORTED - 1] > 0
    if checked or cascade["viral"] or cascade["peak"] >= _NOTABLE_CHANCE:
        outcome = outcomes.ring[outcomes.used[0] % _OUTCOMES]
        outcomes.used[0] += 1
        outcome["earlier"], outcome["peak"] = outcomes.used[1], cascade["peak"]
        outcome["alerted"], outcome["viral"] = cascade["viral"] > 0, not np.isnan(cascade["viral_at"])
        outcome["lead"] = cascade["viral_at"] - cascade["alerted_at"]
        outcome["error"] = ln((1 + final) / (1 + cascade["checked"][0])) if checked else np.nan
        outcome["in_range"] = cascade["checked"][1] <= final <= cascade["checked"][2]
    outcomes.used[1] += 1
