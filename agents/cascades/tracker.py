"""The monitor's kernel: follows each tweet through its hour, and says what there is to say on the way."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY, mix
from ...kernels.maths import ln
from ...models.forecast import hurdle, threshold, timing
from ...models.forecast.features import ARRIVAL, UNDER_WAY, count_retweets
from ...models.forecast.timing import HOUR, MARKS
from ...models.text.terms import Trait
from ...state import activity, cascades
from ...state.cascades import INTEREST, REPORTED, RISING, VIRAL
from ...state.containers import hash_table, timers
from ...state.containers.strings import keep
from ...streams.events import Kind
from . import first_sight, forecasting, outbox
from .first_sight import CascadeInput
from .forecasting import reforecast, remember

_AT_ARRIVAL = -1.0  # the age that stands for it
_MARK_WEIGHT, _RETWEET_WEIGHT = 0.6, 0.3  # one tweet's examples repeat each other, so each counts for less than one
_AHEAD = 8


class Tracker(NamedTuple):
    cascades: cascades.Cascades
    users: activity.Users
    stream: Array
    learner: forecasting.Learner
    outcomes: outbox.Outcomes
    scratch: outbox.Outbox


@subroutine
def _rank(ranks: Array, slot: int, cascade: Row, levels: Row) -> None:
    cascade["level"] = threshold.move(levels, cascade["level"], cascade["forecast"])
    if not cascade["deleted"]:
        ranks[slot, RISING] = cascade["forecast"] - cascade["retweets"]
        ranks[slot, VIRAL] = 0 if np.isnan(cascade["viral_at"]) else cascade["retweets"]
        ranks[slot, INTEREST] = first_sight.interest(cascade)


@subroutine
def _finish(state: Tracker, slot: int, time: float, outcome: int) -> None:
    """Stop following a tweet, at the end of its hour or before."""
    store, cascade = state.cascades, state.cascades.table.rows[slot]
    outbox.resolve(state.scratch, cascade, store.table.authors[slot], time, outcome)
    forecasting.drop_examples(state.learner.examples, cascade)
    threshold.finish(state.learner.threshold[0], cascade["level"])
    cascade["finished"], cascade["due"] = True, np.nan
    cascades.retire(store.table, store.curves, store.scratch, store.leaderboards, slot)


@inline
def _wait(clocks: timers.Timers, cascade: Row, slot: int, mark: int) -> None:
    cascade["mark"], cascade["due"] = mark, cascade["start"] + MARKS[mark]
    timers.set_timer(clocks, cascade["due"], slot)


@inline
def _pass_mark(state: Tracker) -> None:
    store, learner, stream = state.cascades, state.learner, state.stream[0]
    due, slot = store.timers.heap[0]["due"], store.timers.heap[0]["slot"]
    timers.cancel(store.timers, 0)
    cascade = store.table.rows[slot]
    if cascade["due"] != due:
        return
    mark, age = cascade["mark"], float(MARKS[cascade["mark"]])
    example = reforecast(learner, cascade, age)
    _rank(store.table.ranks, slot, cascade, learner.threshold[0])
    if cascade["retweets"]:
        cascades.plot(store.curves, cascade, age)
    if mark < REPORTED and not cascade["joined"]:
        outbox.report(state.scratch, cascade, mark, learner.threshold[0])
    if mark >= REPORTED - 1 and cascade["instructive"]:
        if not cascade["joined"]:
            activity.credit(state.users, stream, store.table.authors[slot], cascade, ln(1 + cascade["forecast"]))
        if cascade["retweets"] and cascade["at_last_mark"] >= 0:
            timing.learn(learner.timing[0], mark, cascade["at_last_mark"], cascade["retweets"])
        if age == HOUR or due < stream["began"] + HOUR:
            forecasting.review(learner, cascade, age)
    cascade["at_last_mark"] = -1 if cascade["joined"] else cascade["retweets"]
    if age < HOUR:
        remember(learner, cascade, example, _MARK_WEIGHT)
        _wait(store.timers, cascade, slot, mark + 1)
    else:
        outbox.tally(state.outcomes, cascade)
        _finish(state, slot, due, outbox.OVER)


@inline
def _make_room(state: Tracker, row: Row) -> None:
    """Give up the least promising of a few tweets. Every tweet being followed has a timer, so those set the limit."""
    heap, rows = state.cascades.timers.heap, state.cascades.table.rows
    least, lowest = 0, np.inf
    for attempt in range(16):
        at = mix(row["tweet"] + attempt) % len(heap)
        cascade = rows[heap[at]["slot"]]
        promise = cascade["forecast"] + (cascade["mark"] < REPORTED) if cascade["due"] == heap[at]["due"] else -1.0
        if promise < lowest:
            least, lowest = at, promise
    slot = heap[least]["slot"]
    timers.cancel(state.cascades.timers, least)
    if lowest >= 0:
        _finish(state, slot, row["clock"], outbox.OVER)


@inline
def _find(state: Tracker, row: Row) -> int:
    """The slot of an event's tweet, or ABSENT if it is not to be followed. No tweet gets a second hour."""
    store = state.cascades
    slot = hash_table.find(store.table.keys, row["tweet"])
    if slot != hash_table.ABSENT:
        return slot
    silenced = hash_table.find(store.silenced, row["tweet"]) != hash_table.ABSENT
    if row["kind"] == Kind.RETWEET and (silenced or (row["clock"] - row["time"] > HOUR and not row["first_sight"])):
        return hash_table.ABSENT
    slot = hash_table.add(store.table.keys, row["tweet"])
    cascade = store.table.rows[slot]
    cascade["alerted_at"], cascade["viral_at"], cascade["deleted"] = np.nan, np.nan, silenced
    threshold.enter(state.learner.threshold[0])
    return slot


@inline
def _set_hour(store: cascades.Cascades, cascade: Row, slot: int, row: Row, joined: bool) -> None:
    """Again, if a tweet arrives after undated retweets of it."""
    first_sight = cascade["start"]
    cascade["time"] = row["time"] if row["time"] < row["clock"] else row["clock"]
    cascade["start"], cascade["joined"] = (row["clock"] if joined else cascade["time"]), joined
    next_mark = 1
    for mark in range(len(MARKS) - 1):
        passed = cascade["start"] + MARKS[mark] < row["clock"]
        next_mark = mark + 1 if passed and row["kind"] == Kind.RETWEET else next_mark
        if mark < REPORTED:
            then = cascades.counted_by(store.curves, cascade, cascade["start"] + MARKS[mark] - first_sight)
            cascade["by_mark"][mark] = then if passed else cascade["retweets"]
    cascade["at_last_mark"] = -1
    _wait(store.timers, cascade, slot, next_mark)


@inline
def _first_forecast(state: Tracker, batch: CascadeInput, i: int, cascade: Row, author: Row) -> Row:
    """From what was known before any retweet."""
    row, learner, audience = batch.rows[i], state.learner, batch.audiences[batch.tweet_numbers[i]]
    example, features = learner.scratch.examples[ARRIVAL], learner.scratch.arrival[0]
    cascade["audience"], cascade["reply"] = audience["audience"], row["traits"] & Trait.REPLY.value
    cascade["lifts"][0], cascade["lifts"][1] = audience["author_lift"], audience["topic_lift"]
    cascade["lifts"][2] = audience["audience_lift"]
    opening = (
        batch.texts.data[int(batch.texts.offsets[i])] if batch.texts.offsets[i + 1] > batch.texts.offsets[i] else 0
    )
    first_sight.list_cues(row, cascade, opening, example)
    first_sight.read_author(author, state.stream[0], cascade, features)
    first_sight.read_stream(state.stream[0], audience, features)
    first_sight.read_names(state.users, batch.mentions[row["first_mention"] :][: row["mentions"]], features)
    first_sight.read_text(learner.forecaster, row, batch.terms[row["first_term"] :][: row["terms"]], example, features)
    retweets, cascade["retweets"] = cascade["retweets"], 0
    reforecast(learner, cascade, _AT_ARRIVAL)
    cascade["retweets"], cascade["first_odds"], cascade["first_size"] = retweets, cascade["odds"], cascade["size"]
    cascade["first_forecast"] = ln(1 + cascade["forecast"])
    cascade["record_excess"], cascade["luck"] = features["record_excess"], features["luck"]
    cascade["retweet_ratio"] = features["retweet_ratio"]
    return example


@inline
def _label(store: cascades.Cascades, stream: Row, batch: CascadeInput, i: int, slot: int) -> None:
    """Take from an event whatever is still unknown of its tweet."""
    row, cascade = batch.rows[i], store.table.rows[slot]
    cascade["id"] = cascade["id"] or keep(store.strings, batch.ids, i)
    if not cascade["deleted"]:
        store.table.authors[slot] = store.table.authors[slot] or row["author"]
        cascade["user"] = cascade["user"] or keep(store.strings, batch.users, i)
        cascade["handle"] = cascade["handle"] or keep(store.strings, batch.handles, i)
        cascade["text"] = cascade["text"] or keep(store.strings, batch.texts, i)
        if row["first_sight"] and not cascade["surprise"]:
            terms = batch.terms[row["first_term"] :][: row["terms"]]
            first_sight.describe(cascade, stream, row, terms, batch.texts.data[batch.texts.offsets[i] :])


@inline
def _count(profile: Row, batch: CascadeInput, i: int, cascade: Row, habit: float) -> bool:
    """Returns whether the count has grown enough, by half, to be worth another example."""
    before = cascade["retweets"]
    if cascade["joined"] and not before:
        cascade["uncounted"] = max(batch.ref_counts[i] - 1, 0)
    # The source's own count wins where it has one, and covers the retweets that it delivers late.
    known = batch.ref_counts[i] - cascade["uncounted"] if batch.ref_counts[i] > 0 else before + 1
    added = max(known - before, cascade["seen"] + 1 - before, 0)
    time = batch.times[i] if batch.times[i] < batch.rows[i]["clock"] else batch.rows[i]["clock"]
    now = timing.elapsed(profile, cascade, max(time - cascade["start"], 0.0))
    count_retweets(cascade, now, added, batch.rows[i]["followers"], habit)
    for mark in range(REPORTED):
        cascade["by_mark"][mark] += added * (time <= cascade["start"] + MARKS[mark])
    grown = cascade["retweets"] >= cascade["next_example"]
    if grown:
        cascade["next_example"] = cascade["retweets"] + max(cascade["retweets"] // 2, 1)
    return grown


@inline
def _introduce(state: Tracker, batch: CascadeInput, i: int, slot: int, author: Row) -> None:
    """At first sight of a tweet, and again if it arrives after a retweet of it."""
    row, cascade, learner = batch.rows[i], state.cascades.table.rows[slot], state.learner
    own, age = row["kind"] == Kind.TWEET, row["clock"] - row["time"]
    whole = 0 <= age <= HOUR and (own or row["time"] >= state.stream[0]["began"] or batch.ref_counts[i] > 0)
    if not cascade["mark"] or (whole and cascade["joined"]):
        _set_hour(state.cascades, cascade, slot, row, not own and not whole)
    cascade["followers"] = author["followers"] - 1
    cascade["instructive"] = not (cascade["deleted"] or (own and age > MARKS[1]))
    example = _first_forecast(state, batch, i, cascade, author)
    if own:
        cascade["arrived"] = True
        if cascade["retweets"]:
            reforecast(learner, cascade, row["clock"] - cascade["start"])
        else:
            remember(learner, cascade, example, 1.0)
        for mark in range(min(cascade["mark"], REPORTED)):
            outbox.report(state.scratch, cascade, mark, learner.threshold[0])


@inline
def _judge(state: Tracker, slot: int, clock: float, alert_probability: float) -> None:
    table, levels = state.cascades.table, state.learner.threshold[0]
    cascade = table.rows[slot]
    viral = cascade["viral"] or threshold.viral_count(levels)
    if threshold.is_settled(levels, clock - state.stream[0]["began"]):
        chance = cascade["p_viral"] if cascade["retweets"] >= UNDER_WAY * viral else 0.0
        if cascade["retweets"] < viral:
            cascade["peak"] = max(cascade["peak"], chance)
        elif np.isnan(cascade["viral_at"]):
            cascade["viral_at"] = clock
        if chance >= alert_probability and not cascade["viral"] and not cascade["deleted"]:
            cascade["viral"], cascade["alerted_at"] = viral, clock
            cascades.silence(state.cascades.silenced, table.keys.key[slot])
            outbox.fire(state.scratch, cascade, table.authors[slot])
    _rank(table.ranks, slot, cascade, levels)


@inline
def _meet(state: Tracker, batch: CascadeInput, i: int, alert_probability: float) -> None:
    """A tweet or a retweet."""
    row, stream, clock = batch.rows[i], state.stream[0], batch.rows[i]["clock"]
    own = row["kind"] == Kind.TWEET
    habit = 0.0 if own else activity.note_retweeter(state.users, row)
    author = activity.meet(state.users, row["author"], clock, row["followers"] if own else batch.ref_followers[i])
    activity.fade_user(author, clock)
    slot = _find(state, row)
    if slot != hash_table.ABSENT and not state.cascades.table.rows[slot]["finished"]:
        cascade = state.cascades.table.rows[slot]
        _label(state.cascades, stream, batch, i, slot)
        if not cascade["mark"] or (own and not cascade["arrived"]):
            _introduce(state, batch, i, slot, author)
        if not own:
            grown = _count(state.learner.timing[0], batch, i, cascade, habit)
            example = reforecast(state.learner, cascade, clock - cascade["start"])
            cascades.plot(state.cascades.curves, cascade, clock - cascade["start"])
            if grown:
                remember(state.learner, cascade, example, _RETWEET_WEIGHT)
        _judge(state, slot, clock, alert_probability)
    if own:
        activity.count_tweet(stream, row, batch.audiences[batch.tweet_numbers[i]])
    else:
        activity.count_retweet(stream, row)
    activity.note_author(author, row, own)


@subroutine
def _delete(state: Tracker, slot: int, clock: float) -> None:
    """A deleted tweet is still counted until its hour ends, with neither text nor author."""
    store, cascade = state.cascades, state.cascades.table.rows[slot]
    cascade["text"] = cascades.discard(store.scratch, cascade["text"])
    cascade["user"] = cascades.discard(store.scratch, cascade["user"])
    cascade["handle"] = cascades.discard(store.scratch, cascade["handle"])
    outbox.resolve(state.scratch, cascade, NO_KEY, clock, outbox.DELETED)
    forecasting.drop_examples(state.learner.examples, cascade)
    cascade["deleted"], cascade["instructive"], store.table.authors[slot] = True, False, NO_KEY
    for rank in range(3):
        store.table.ranks[slot, rank] = 0
    if cascade["finished"]:
        cascades.withdraw(store.leaderboards, cascade, slot)
        cascades.release(store.table, store.curves, store.scratch, slot)


@inline
def _erase(state: Tracker, row: Row) -> bool:
    """Returns False if the outbox filled first."""
    table = state.cascades.table
    for slot in range(table.keys.used[0]):
        if table.authors[slot] == row["user"]:
            if outbox.is_full(state.scratch, state.cascades.scratch):
                return False
            cascades.silence(state.cascades.silenced, table.keys.key[slot])
            _delete(state, slot, row["clock"])
    slot = hash_table.find(state.users.keys, row["user"])
    if slot != hash_table.ABSENT:
        activity.forget(state.users, slot)
    hurdle.forget(state.learner.forecaster, hurdle.cue_of(hurdle.AUTHOR, row["user"]))
    return True


@kernel
def track(state: Tracker, batch: CascadeInput, first: int, alert_probability: float) -> int:
    """Returns where it stopped: at the end, or with the outbox full. The outbox must have been read before a call."""
    store, stream = state.cascades, state.stream[0]
    cascades.sweep(store.scratch, store.strings)
    for i in range(first, len(batch.rows)):
        row, ahead = batch.rows[i], batch.rows[min(i + _AHEAD, len(batch.rows) - 1)]
        hash_table.prefetch_key(store.table.keys, ahead["tweet"])
        hash_table.prefetch_key(state.users.keys, ahead["user"])
        hash_table.prefetch_key(state.users.keys, ahead["author"])
        while timers.next_due(store.timers) < row["clock"] and not outbox.is_full(state.scratch, store.scratch):
            _pass_mark(state)
        if outbox.is_full(state.scratch, store.scratch):
            return i
        if row["clock"] >= stream["second"] + 1 and row["clock"] > -np.inf:
            activity.fade_stream(stream, row["clock"])
        if row["kind"] <= Kind.RETWEET and row["tweet"] != NO_KEY and row["clock"] > -np.inf:
            if store.timers.used[0] == len(store.timers.heap):
                _make_room(state, row)
            _meet(state, batch, i, alert_probability)
        elif row["kind"] == Kind.DELETE and row["tweet"] != NO_KEY:
            cascades.silence(store.silenced, row["tweet"])
            slot = hash_table.find(store.table.keys, row["tweet"])
            if slot != hash_table.ABSENT:
                _delete(state, slot, row["clock"])
        elif row["kind"] == Kind.ERASE and row["user"] != NO_KEY and not _erase(state, row):
            return i
    return len(batch.rows)
