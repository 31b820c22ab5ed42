"""What the kernel hands to the stage object: rows of forecasts, and notices about alerts."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...models.forecast import threshold
from ...models.forecast.timing import MARKS
from ...state.cascades import REPORTED, PendingFrees
from ...state.containers.memory import record
from ...state.containers.strings import STRING
from .forecasting import bounds

ROWS = 1 << 15
MAX_PENDING_FREES = 4 * ROWS
_MARGIN = 64  # more than one event or one timer can add

# A notice's news. The first fires an alert, and the next three resolve one.
FIRED, OVER, DELETED, ERASED = range(4)
LABELLED = 4  # the text or author of a tweet that has alerted is now known
AUTHOR_ERASED = 5  # only `author` and `time` are set: their tweets up to then are erased

FORECAST = record(
    id=STRING,
    age=np.int32,
    retweets=np.int32,
    forecast=np.float32,
    p_viral=np.float32,
    low=np.float32,
    high=np.float32,
    viral=np.int32,
    forecast_24h=np.float32,
    low_24h=np.float32,
    high_24h=np.float32,
)
NOTICE = record(
    time=np.float64,
    lead=np.float64,  # NaN unless it has gone viral
    posted=np.float64,  # these three are NaN where `Alert` has None
    joined_at=np.float64,
    first_seen=np.float64,
    author=np.int64,
    id=STRING,
    user=STRING,
    handle=STRING,
    text=STRING,
    retweets=np.int32,
    total=np.int32,
    source_total=np.int32,
    viral=np.int32,
    forecast=np.float32,
    p_viral=np.float32,
    surprise=np.float32,
    alerts=np.int32,  # that the tweet has had, this one included
    news=np.int32,
    pile_on=np.int32,  # its number, or 0 in a notice about a viral alert. The next three are only a pile-on's
    quotes=np.int32,  # -1 if its counts are no longer held
    replies=np.int32,
    answered_in=np.float32,  # seconds
)


class Outbox(NamedTuple):
    counts: np.ndarray  # of forecasts and of notices
    forecasts: np.ndarray
    notices: np.ndarray


def new_outbox() -> Outbox:
    return Outbox(np.zeros(2, np.int64), np.zeros(ROWS, FORECAST), np.zeros(ROWS, NOTICE))


@inline
def is_full(outbox: Outbox, pending: PendingFrees) -> bool:
    return max(outbox.counts[0], outbox.counts[1]) + _MARGIN > ROWS or pending.filled[0] + _MARGIN > MAX_PENDING_FREES


@subroutine
def report(outbox: Outbox, cascade: Row, mark: int, levels: Row, day: Row) -> None:
    """Write a tweet's row for a mark, from its present count and forecast, and the outlook for its `day`."""
    if cascade["reported"] >> mark & 1:
        return
    cascade["reported"] |= 1 << mark
    row = outbox.forecasts[outbox.counts[0]]
    outbox.counts[0] += 1
    row["id"] = cascade["id"]
    row["age"] = MARKS[mark]
    row["retweets"] = cascade["retweets"]
    row["forecast"] = cascade["forecast"]
    row["p_viral"] = cascade["p_viral"]
    row["low"], row["high"] = bounds(cascade)
    row["viral"] = cascade["viral"] or threshold.viral_count(levels)
    row["forecast_24h"], row["low_24h"], row["high_24h"] = day["forecast"], day["low"], day["high"]
    if mark == REPORTED - 1 and cascade["retweets"]:
        cascade["checked"][0], cascade["checked"][1], cascade["checked"][2] = row["forecast"], row["low"], row["high"]


@inline
def _add_notice(outbox: Outbox, author: int, time: float, news: int) -> Row:
    notice = outbox.notices[outbox.counts[1]]
    outbox.counts[1] += 1
    notice["time"] = time
    notice["author"] = author
    notice["news"] = news
    notice["pile_on"] = 0
    return notice


@subroutine
def notify(outbox: Outbox, cascade: Row, author: int, time: float, news: int) -> None:
    notice = _add_notice(outbox, author, time, news)
    notice["lead"] = cascade["viral_at"] - cascade["alerted_at"]
    notice["posted"] = cascade["time"] if cascade["dated"] else np.nan
    notice["joined_at"] = cascade["start"] if cascade["joined"] else np.nan
    notice["first_seen"] = cascade["first_seen"]
    notice["id"] = cascade["id"]
    notice["user"] = cascade["user"]
    notice["handle"] = cascade["handle"]
    notice["text"] = cascade["text"]
    notice["retweets"] = cascade["retweets"]
    notice["total"] = cascade["total"]
    notice["source_total"] = cascade["source_total"]
    notice["viral"] = cascade["viral"]
    notice["forecast"] = cascade["forecast"]
    notice["p_viral"] = cascade["p_viral"]
    notice["surprise"] = cascade["surprise"]
    notice["alerts"] = cascade["alerts"]


@inline
def notify_erasure(outbox: Outbox, author: int, until: float) -> None:
    notice = _add_notice(outbox, author, until, AUTHOR_ERASED)
    notice["id"] = notice["user"] = notice["handle"] = notice["text"] = 0


@inline
def resolve(outbox: Outbox, cascade: Row, author: int, time: float, news: int) -> None:
    """Resolve the tweet's alert, if it is firing."""
    if cascade["firing"]:
        cascade["firing"] = False
        notify(outbox, cascade, author, max(time, cascade["alerted_at"]), news)
