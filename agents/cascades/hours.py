"""A tweet's hour: how it begins, what is reported and learned at each of its marks, and how it ends."""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.hashing import mix
from ...kernels.intrinsics import prefetch_row
from ...kernels.maths import ln
from ...models.forecast import features, surge, threshold, timing
from ...models.forecast.surge import BUCKET_SECONDS, BUCKETS
from ...models.forecast.timing import HOUR, MARKS
from ...state import activity, cascades
from ...state.cascades import REPORTED, RISING
from ...state.containers import timers
from . import accuracy, alerting, counting, days, expiry, forecasting, outbox, watermark
from .state import Tracker

_MARK_WEIGHT = 0.6  # of an example taken at a mark. One tweet's examples repeat each other, so it is less than 1
_LEAST_REPORTED = 0.1  # forecast for the day that earns a row at one hour. Any tweet with a retweet has more
_CANDIDATES = 16  # for eviction


@inline
def age_of(progress: Row, cascade: Row) -> float:
    """How far into its hour a tweet's retweets are known, given the watermark."""
    return max(max(watermark.complete_until(progress), cascade["active_at"]) - cascade["start"], 0.0)


@inline
def _await_mark(marks: timers.Timers, cascade: Row, slot: int, mark: int) -> None:
    cascade["mark"] = mark
    cascade["due"] = cascade["start"] + MARKS[mark]
    timers.set_timer(marks, cascade["due"], slot)


@inline
def begin(state: Tracker, slot: int) -> None:
    """Wait for the first mark whose count can still be known. Earlier marks get no rows."""
    cascade = state.cascades.table.rows[slot]
    passed = watermark.complete_until(state.watermark[0])
    if cascade["retweets"]:
        passed = max(passed, cascade["active_at"])
    mark = 1
    while mark < len(MARKS) - 1 and cascade["start"] + MARKS[mark] < passed:
        mark += 1
    cascade["at_last_mark"] = -1
    counting.drop_mark_sums(state.cascades.mark_sums, cascade)
    _await_mark(state.cascades.timers, cascade, slot, mark)


@inline
def _clear_hour(cascade: Row) -> None:
    cascade["retweets"] = cascade["next_example"] = 0
    cascade["elapsed"] = cascade["lateness"] = cascade["lateness_cubed"] = 0
    features.scale_seen(cascade, 0)
    cascade["earlier_peak"] = max(cascade["earlier_peak"], cascade["peak"])
    cascade["peak"] = cascade["checked"][0] = 0
    cascade["alerted_at"] = np.nan
    cascade["finished"] = False


@subroutine
def begin_surge(state: Tracker, slot: int, buckets: int, followers: int, habit: float) -> None:
    """Give a finished tweet a new hour, which starts with its latest buckets.

    Those hold only counts, so the latest retweeter's `followers` and `habit` stand for the others'.
    """
    store, learner = state.cascades, state.learner
    cascade = store.table.rows[slot]
    first = surge.bucket_of(cascade["active_at"]) - buckets + 1
    _clear_hour(cascade)
    cascades.drop_curve(store.curves, cascade)
    watched_from = cascade["time"] if np.isnan(cascade["first_seen"]) else cascade["first_seen"]
    cascade["start"] = max(first * BUCKET_SECONDS, watched_from)
    cascade["viral"] = threshold.viral_count(learner.threshold[0])
    cascade["joined"] = cascade["surged"] = cascade["instructive"] = True
    retweets = 0.0
    for bucket in range(first, first + buckets):
        retweets += cascade["recent"][bucket % BUCKETS]
        age = max(min((bucket + 1) * BUCKET_SECONDS, cascade["active_at"]) - cascade["start"], 0.0)
        elapsed = timing.elapsed(learner.timing[0], cascade, age)
        features.count_retweets(cascade, elapsed, int(retweets + 0.5) - cascade["retweets"], followers, habit)
        features.scale_seen(cascade, cascade["retweets"])
        forecasting.reforecast(learner, cascade, age)
        cascades.add_curve_point(store.curves, cascade, age)
    cascade["uncounted"] = max(counting.best_total(cascade) - cascade["retweets"], 0)
    begin(state, slot)


@inline
def end(state: Tracker, slot: int, time: float, news: int) -> None:
    """Stop forecasting a tweet. The caller then keeps counting it, or releases it."""
    store = state.cascades
    cascade = store.table.rows[slot]
    outbox.resolve(state.scratch, cascade, store.table.authors[slot], time, news)
    forecasting.drop_examples(state.learner.examples, cascade)
    counting.drop_mark_sums(store.mark_sums, cascade)
    if not cascade["surged"]:
        threshold.finish(state.learner.threshold[0], cascade["level"])
    cascade["finished"] = True
    cascade["due"] = np.nan
    store.table.ranks[slot, RISING] = 0


@subroutine
def _finish(state: Tracker, slot: int, time: float) -> None:
    end(state, slot, time, outbox.OVER)
    cascade = state.cascades.table.rows[slot]
    if cascade["deleted"]:
        cascades.release(state.cascades, slot)
    else:
        if not cascade["surged"]:
            days.follow(state.days, cascade, slot, 0)
        expiry.keep_counting(state.cascades, slot, time)


@inline
def _learn(state: Tracker, slot: int, mark: int) -> None:
    """From the fifth minute on. In a stream's first hour no outcome is known yet, so forecasts stand in for them."""
    cascade, stream = state.cascades.table.rows[slot], state.stream[0]
    if not cascade["joined"]:
        activity.credit(state.users, stream, state.cascades.table.authors[slot], cascade, ln(1 + cascade["forecast"]))
    if cascade["retweets"] and cascade["at_last_mark"] >= 0:
        before = min(cascade["at_last_mark"], cascade["retweets"])
        timing.learn(state.learner.timing[0], mark, before, cascade["retweets"])
    if MARKS[mark] == HOUR or cascade["due"] < stream["began"] + HOUR:
        forecasting.learn_from(state.learner, cascade, float(MARKS[mark]))


@inline
def _report_mark(state: Tracker, slot: int, mark: int) -> None:
    """Forecast a tweet at a mark, write its row, and learn."""
    learner, cascade, age = state.learner, state.cascades.table.rows[slot], float(MARKS[mark])
    example = forecasting.reforecast(learner, cascade, age)
    if cascade["retweets"]:
        cascades.add_curve_point(state.cascades.curves, cascade, age)
    if not cascade["joined"] and (mark < REPORTED or age == HOUR):
        day_example = days.forecast_in_hour(state.days, learner, cascade, age)
        days.keep_example(state.days, cascade, day_example, cascade["due"])
        day = state.days.scratch.outlook[0]
        if age < HOUR or day["forecast"] >= _LEAST_REPORTED:
            outbox.report(state.scratch, cascade, mark, learner.threshold[0], day)
    if mark >= REPORTED - 1 and cascade["instructive"]:
        _learn(state, slot, mark)
    cascade["at_last_mark"] = -1 if cascade["joined"] else cascade["retweets"]
    if age < HOUR:
        forecasting.keep_example(learner, cascade, example, _MARK_WEIGHT, cascade["due"])


@inline
def pass_next_mark(state: Tracker) -> None:
    store, levels = state.cascades, state.learner.threshold[0]
    due, slot = store.timers.heap[0]["due"], store.timers.heap[0]["slot"]
    timers.cancel(store.timers, 0)
    prefetch_row(store.table.rows, store.timers.heap[0]["slot"])
    cascade = store.table.rows[slot]
    if cascade["due"] != due or cascade["finished"]:
        return
    mark = cascade["mark"]
    time = max(due + state.watermark[0]["delay"], state.watermark[0]["clock"])  # by the clock
    alerting.check_viral(cascade, levels, time)
    overtaken = counting.is_overtaken(cascade, mark)
    if overtaken:  # the row must know nothing of later retweets
        features.copy_sums(cascade, counting.sums_at(store.mark_sums, cascade, 0))
        features.copy_sums(counting.sums_at(store.mark_sums, cascade, mark), cascade)
    _report_mark(state, slot, mark)
    if overtaken:
        features.copy_sums(counting.sums_at(store.mark_sums, cascade, 0), cascade)
        forecasting.reforecast(state.learner, cascade, float(MARKS[mark]))
    alerting.update_ranks(store.table.ranks, slot, cascade, levels)
    if MARKS[mark] < HOUR:
        _await_mark(store.timers, cascade, slot, mark + 1)
    else:
        accuracy.record_outcome(state.outcomes, cascade)
        _finish(state, slot, time)


@subroutine
def make_room(state: Tracker, seed: int, clock: float) -> None:
    """End the hour of the least promising of a few tweets, to free a timer."""
    heap, rows = state.cascades.timers.heap, state.cascades.table.rows
    least, lowest = 0, np.inf
    for attempt in range(_CANDIDATES):
        at = mix(seed + attempt) % len(heap)
        cascade = rows[heap[at]["slot"]]
        current = cascade["due"] == heap[at]["due"] and not cascade["finished"]
        promise = cascade["forecast"] + (cascade["mark"] < REPORTED) if current else -1.0
        if promise < lowest:
            least, lowest = at, promise
    slot = heap[least]["slot"]
    timers.cancel(state.cascades.timers, least)
    if lowest >= 0:
        _finish(state, slot, clock)
