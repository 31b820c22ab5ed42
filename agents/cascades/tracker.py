"""The stage's kernel: applies each event to its tweet, and runs the timers that fall due between events."""

import numpy as np

from ...kernels.compiler import Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY
from ...kernels.intrinsics import prefetch_row
from ...models.forecast import surge, threshold, timing
from ...models.forecast.timing import HOUR, MARKS
from ...state import activity, cascades
from ...state.containers import hash_table, timers
from ...state.containers.strings import keep
from ...streams.events import Kind
from . import alerting, arrival, counting, days, expiry, first_sight, hours, outbox, pile_ons, removal, watermark
from .first_sight import CascadeInput
from .forecasting import keep_example, reforecast
from .state import Tracker

_RETWEET_WEIGHT = 0.3  # of an example taken at a retweet. One tweet's examples repeat each other, so it is less than 1
_RUSH = 40.0  # the age at which that weight is halved. A large cascade takes a dozen examples in its first seconds
_PREFETCH = 4  # events ahead


@inline
def _find_or_add(store: cascades.Cascades, row: Row) -> int:
    """The slot of an event's tweet. It is ABSENT for a retweet of one that is silenced and has left the table."""
    slot = hash_table.find(store.table.keys, row["tweet"])
    if slot != hash_table.ABSENT:
        return slot
    silenced = hash_table.find(store.silenced, row["tweet"]) != hash_table.ABSENT
    if silenced and row["kind"] == Kind.RETWEET:
        return hash_table.ABSENT
    slot = hash_table.add(store.table.keys, row["tweet"])
    cascade = store.table.rows[slot]
    cascade["alerted_at"] = cascade["viral_at"] = cascade["due"] = np.nan
    cascade["deleted"] = silenced
    return slot


@inline
def _label(state: Tracker, batch: CascadeInput, i: int, slot: int) -> None:
    """Take from an event whatever is still unknown of its tweet."""
    store, row = state.cascades, batch.rows[i]
    cascade = store.table.rows[slot]
    cascade["id"] = cascade["id"] or keep(store.strings, batch.ids, i)
    if store.table.authors[slot] == NO_KEY and row["author"] != NO_KEY:
        cascades.set_author(store, slot, row["author"])
    if cascade["deleted"]:
        return
    before = cascade["user"], cascade["handle"], cascade["text"]
    cascade["user"] = cascade["user"] or keep(store.strings, batch.users, i)
    cascade["handle"] = cascade["handle"] or keep(store.strings, batch.handles, i)
    cascade["text"] = cascade["text"] or keep(store.strings, batch.texts, i)
    if row["first_sight"] and not cascade["surprise"]:
        terms = batch.terms[row["first_term"] :][: row["terms"]]
        first_sight.describe(cascade, row, terms)
    if cascade["alerts"] and before != (cascade["user"], cascade["handle"], cascade["text"]):
        outbox.notify(state.scratch, cascade, store.table.authors[slot], row["clock"], outbox.LABELLED)


@inline
def _set_times(cascade: Row, row: Row, time: float, began: float, source_count: int) -> None:
    """At first sight. Its first hour is used if all of it can be counted: by watching, or by the source's count."""
    own = row["kind"] == Kind.TWEET
    young = 0 <= max(time, row["clock"]) - row["time"] <= HOUR
    cascade["dated"] = row["time"] <= max(time, row["clock"])
    cascade["time"] = row["time"] if cascade["dated"] else time
    cascade["joined"] = not (own or (young and (row["time"] >= began or source_count > 0)))
    cascade["start"] = time if cascade["joined"] else cascade["time"]
    watched = own or (young and row["time"] >= began and source_count <= 1)
    cascade["first_seen"] = np.nan if watched else time
    cascade["active_at"] = min(time, row["clock"])


@inline
def _take_in(state: Tracker, batch: CascadeInput, i: int, slot: int, time: float) -> None:
    """At first sight. A tweet is only counted, until it surges, if it is old and has no new text, or is very late."""
    row, cascade = batch.rows[i], state.cascades.table.rows[slot]
    _set_times(cascade, row, time, state.stream[0]["began"], batch.ref_counts[i])
    stale = row["kind"] == Kind.RETWEET and time - row["time"] > HOUR and not row["first_sight"]
    if (stale or time < row["clock"] - HOUR) and not cascade["deleted"]:
        cascade["finished"] = True
        cascade["mark"] = len(MARKS) - 1
    else:
        threshold.enter(state.learner.threshold[0])
        hours.begin(state, slot)


@subroutine
def _date(state: Tracker, row: Row, slot: int, time: float) -> None:
    """When a tweet arrives after retweets of it. If it is still in its first hour, that becomes its hour."""
    cascade = state.cascades.table.rows[slot]
    if not cascade["dated"]:
        cascade["time"] = min(time, cascade["start"])
        cascade["dated"] = True
    young = max(time, row["clock"]) - cascade["time"] <= HOUR
    if young and cascade["joined"] and not (cascade["finished"] or cascade["surged"]):
        cascades.shift_curve(state.cascades.curves, cascade, cascade["start"] - cascade["time"])
        cascade["start"] = cascade["time"]
        cascade["joined"] = False
        cascade["first_seen"] = np.nan
        cascade["uncounted"] = cascade["before_first_seen"] = 0
        hours.begin(state, slot)


@inline
def _introduce(state: Tracker, batch: CascadeInput, i: int, slot: int, author: Row, time: float) -> None:
    """At first sight of a tweet, and again if it arrives after retweets of it."""
    row, cascade = batch.rows[i], state.cascades.table.rows[slot]
    own = row["kind"] == Kind.TWEET
    if cascade["mark"]:
        _date(state, row, slot, time)
    else:
        _take_in(state, batch, i, slot, time)
    overdue = own and time + MARKS[1] < watermark.complete_until(state.watermark[0])
    cascade["instructive"] = not (cascade["deleted"] or cascade["finished"] or overdue)
    cascade["arrived"] = own
    retweets, cascade["retweets"] = cascade["retweets"], 0
    example, day_example = arrival.first_forecast(state, batch, i, cascade, author)
    if own:
        outbox.report(state.scratch, cascade, 0, state.learner.threshold[0], state.days.scratch.outlook[0])
    cascade["retweets"] = retweets
    if retweets:
        reforecast(state.learner, cascade, hours.age_of(state.watermark[0], cascade))
    elif own:
        keep_example(state.learner, cascade, example, 1.0, row["clock"])
        days.keep_example(state.days, cascade, day_example, row["clock"])


@inline
def _forecast_after_retweet(state: Tracker, cascade: Row, time: float, clock: float) -> None:
    """An example is kept each time that the count has grown by half."""
    age = max(hours.age_of(state.watermark[0], cascade), time - cascade["start"])
    example = reforecast(state.learner, cascade, age)
    cascades.add_curve_point(state.cascades.curves, cascade, age)
    if cascade["retweets"] >= cascade["next_example"]:
        cascade["next_example"] = cascade["retweets"] + max(cascade["retweets"] // 2, 1)
        keep_example(state.learner, cascade, example, _RETWEET_WEIGHT * age / (age + _RUSH), clock)


@inline
def _retweet(state: Tracker, batch: CascadeInput, i: int, slot: int, time: float, habit: float) -> None:
    store, row, levels = state.cascades, batch.rows[i], state.learner.threshold[0]
    cascade = store.table.rows[slot]
    counting.count_in_life(cascade, time, row["clock"], batch.ref_counts[i])
    in_hour = counting.is_in_hour(cascade, time)
    if in_hour:
        elapsed = timing.elapsed(state.learner.timing[0], cascade, max(time - cascade["start"], 0.0))
        counting.count_in_hour(store.mark_sums, cascade, row, time, elapsed, batch.ref_counts[i], habit)
    timely = row["clock"] - HOUR <= time
    if cascade["finished"] and timely and np.isnan(cascade["viral_at"]) and threshold.is_set(levels):
        buckets = surge.surge_length(cascade["recent"], cascade["active_at"], threshold.viral_count(levels))
        if buckets:
            cascades.withdraw(store.leaderboards, cascade, slot)
            hours.begin_surge(state, slot, buckets, row["followers"], habit)
            in_hour = True
    if in_hour and cascade["finished"]:  # too late for a forecast or an alert
        cascade["forecast"] = cascade["retweets"]
        cascades.add_curve_point(store.curves, cascade, cascade["active_at"] - cascade["start"])
        alerting.check_viral(cascade, levels, time)
    elif in_hour:
        _forecast_after_retweet(state, cascade, min(time, cascade["start"] + HOUR), row["clock"])


@inline
def _after_change(state: Tracker, slot: int, clock: float) -> None:
    store = state.cascades
    cascade = store.table.rows[slot]
    alerting.update_ranks(store.table.ranks, slot, cascade, state.learner.threshold[0])
    if np.isnan(cascade["due"]):
        expiry.keep_counting(store, slot, clock)


@inline
def _tweet_or_retweet(state: Tracker, batch: CascadeInput, i: int, time: float, alert_probability: float) -> None:
    row, stream, clock = batch.rows[i], state.stream[0], batch.rows[i]["clock"]
    own = row["kind"] == Kind.TWEET
    habit = 0.0 if own else activity.note_retweeter(state.users, row)
    author = activity.user_row(state.users, row["author"], clock, row["followers"] if own else batch.ref_followers[i])
    activity.fade_user(author, clock)
    slot = _find_or_add(state.cascades, row)
    if slot != hash_table.ABSENT:
        cascade = state.cascades.table.rows[slot]
        _label(state, batch, i, slot)
        if not cascade["mark"] or (own and not cascade["arrived"]):
            _introduce(state, batch, i, slot, author, time)
        if not own:
            if cascade["followers"] < 0:  # they may have been looked up since
                cascade["followers"] = author["followers"] - 1
            _retweet(state, batch, i, slot, time, habit)
        if not cascade["finished"]:
            latest = max(clock, min(time, cascade["start"] + HOUR))
            alerting.check_alert(state, slot, row, latest, alert_probability)
        _after_change(state, slot, clock)
    if own:
        activity.count_tweet(stream, row, batch.audiences[batch.tweet_numbers[i]])
    else:
        activity.count_retweet(stream, row)
    activity.note_author(author, row, own)


@inline
def _answer(state: Tracker, batch: CascadeInput, i: int) -> None:
    for ids, quote in (batch.quote_of, True), (batch.reply_to, False):
        if ids.offsets[i + 1] > ids.offsets[i]:
            pile_ons.answer(state.pile_ons, state.cascades, state.scratch, batch.rows[i], ids, i, quote)


@subroutine
def _unretweet(state: Tracker, row: Row, time: float) -> None:
    store = state.cascades
    activity.note_unretweet(state.users, row)
    slot = hash_table.find(store.table.keys, row["tweet"])
    if slot != hash_table.ABSENT and store.table.rows[slot]["total"]:
        cascade = store.table.rows[slot]
        counting.uncount(store.mark_sums, cascade, time)
        if not cascade["finished"]:
            age = hours.age_of(state.watermark[0], cascade)
            reforecast(state.learner, cascade, age)
            cascades.add_curve_point(store.curves, cascade, age)
        _after_change(state, slot, row["clock"])


@inline
def _run_timers(state: Tracker, clock: float) -> bool:
    """Returns False if the outbox is full."""
    store, complete = state.cascades, clock - state.watermark[0]["delay"]
    while not outbox.is_full(state.scratch, store.scratch):
        of_hour, of_day = timers.next_due(store.timers), timers.next_due(state.days.timers)
        if of_hour < complete and of_hour <= of_day:
            hours.pass_next_mark(state)
        elif of_day < complete:
            days.pass_next_mark(state.days, state.learner, store.table.rows, state.stream[0]["began"])
        elif timers.next_due(store.expiries) < clock:
            expiry.expire_next(store)
        elif pile_ons.next_due(state.pile_ons) < clock:
            pile_ons.end_oldest(state.pile_ons, store, state.scratch, clock)
        else:
            return True
    return False


@inline
def _advance(state: Tracker, clock: float, lateness: float) -> None:
    """Bring what is known of the whole stream up to the clock."""
    stream, levels = state.stream[0], state.learner.threshold[0]
    watermark.observe(state.watermark[0], clock, lateness)
    new_second = clock >= stream["second"] + 1
    if new_second:
        activity.fade_stream(stream, clock)
    if new_second or not threshold.is_set(levels):
        threshold.update(levels, clock, clock - stream["began"])


@inline
def _prefetch(state: Tracker, rows: np.ndarray, i: int) -> None:
    far, near = rows[min(i + 2 * _PREFETCH, len(rows) - 1)], rows[min(i + _PREFETCH, len(rows) - 1)]
    table, users = state.cascades.table, state.users
    hash_table.prefetch_key(table.keys, far["tweet"])
    hash_table.prefetch_key(users.keys, far["user"])
    hash_table.prefetch_key(users.keys, far["author"])
    prefetch_row(table.rows, hash_table.prefetch_slot(table.keys, near["tweet"]))
    prefetch_row(users.rows, hash_table.prefetch_slot(users.keys, near["user"]))
    prefetch_row(users.rows, hash_table.prefetch_slot(users.keys, near["author"]))


@kernel
def track(state: Tracker, batch: CascadeInput, first: int, alert_probability: float) -> int:
    """Returns where it stopped: at the end, or with the outbox full. The outbox must have been read before a call."""
    store = state.cascades
    cascades.sweep(store.scratch, store.strings)
    for i in range(first, len(batch.rows)):
        row = batch.rows[i]
        _prefetch(state, batch.rows, i)
        kind, clock = row["kind"], row["clock"]
        if not _run_timers(state, clock):
            return i
        if kind == Kind.DELETE:
            removal.delete(state, row)
        elif kind == Kind.ERASE:
            if row["user"] != NO_KEY and not removal.erase(state, row):
                return i
        elif clock > -np.inf:
            time = clock if np.isnan(batch.times[i]) else batch.times[i]
            _advance(state, clock, clock - time if kind <= Kind.RETWEET else 0.0)
            if kind <= Kind.RETWEET and row["tweet"] != NO_KEY:
                if store.timers.used[0] == len(store.timers.heap):
                    hours.make_room(state, row["tweet"], clock)
                _tweet_or_retweet(state, batch, i, time, alert_probability)
                if kind == Kind.TWEET and time >= clock - HOUR:
                    _answer(state, batch, i)
            elif kind == Kind.UNRETWEET:
                _unretweet(state, row, time)
    return len(batch.rows)
