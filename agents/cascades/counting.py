"""Counts retweets by their own time: in a tweet's whole life, in its hour, and up to each mark of that hour.

Where the source reports a tweet's count, that covers the retweets that the stream leaves out or delivers late.
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...models.forecast import features, surge
from ...models.forecast.timing import HOUR, MARKS
from ...state.cascades import MARK_SUMS_CLASS
from ...state.containers import allocator

_LAST_MARK = len(MARKS) - 1


@inline
def best_total(cascade: Row) -> int:
    """All the retweets that the tweet is known to have, seen or not."""
    return max(cascade["source_total"], cascade["before_first_seen"] + cascade["total"])


@inline
def is_in_hour(cascade: Row, time: float) -> bool:
    """A retweet may be dated a little before its tweet, so only an hour that began later has a beginning."""
    return time <= cascade["start"] + HOUR and not (cascade["surged"] and time < cascade["start"])


@inline
def count_in_life(cascade: Row, time: float, clock: float, source_count: int) -> None:
    if not np.isnan(cascade["first_seen"]) and not cascade["total"]:
        cascade["before_first_seen"] = max(source_count - 1, 0)
    before = best_total(cascade)
    cascade["total"] += 1
    cascade["source_total"] = max(cascade["source_total"], source_count)
    bounded = min(time, clock)  # a wrong date in the future must not empty the buckets
    if cascade["finished"] or cascade["surged"] or time > cascade["start"] + HOUR:
        surge.add(cascade["recent"], cascade["active_at"], bounded, best_total(cascade) - before)
    cascade["active_at"] = max(cascade["active_at"], bounded)


@inline
def _add(sums: Row, elapsed: float, source_count: int, followers: int, habit: float) -> None:
    """`source_count` is that of the hour, or negative if unknown."""
    known = source_count if source_count >= 0 else sums["retweets"] + 1
    added = max(known - sums["retweets"], sums["seen"] + 1 - sums["retweets"], 0)
    features.count_retweets(sums, elapsed, added, followers, habit)


@inline
def sums_at(mark_sums: allocator.Arena, cascade: Row, mark: int) -> Row:
    """Mark 0 has no sums, so its cell is spare."""
    return mark_sums.cells[cascade["mark_sums"] - 1 + mark]


@inline
def is_overtaken(cascade: Row, mark: int) -> bool:
    """Whether a retweet dated after a mark came before the mark had passed."""
    return cascade["overtaken"] >> mark & 1 == 1


@subroutine
def _set_sums_aside(mark_sums: allocator.Arena, cascade: Row, mark: int) -> None:
    if not cascade["mark_sums"]:
        if not mark_sums.used[1 + MARK_SUMS_CLASS] and mark_sums.used[0] == len(mark_sums.cells):
            cascade["reported"] |= 1 << mark  # with no room for the sums, its row cannot be known
            return
        cascade["mark_sums"] = 1 + allocator.allocate(mark_sums, MARK_SUMS_CLASS)
    features.copy_sums(cascade, sums_at(mark_sums, cascade, mark))
    cascade["overtaken"] |= 1 << mark


@inline
def drop_mark_sums(mark_sums: allocator.Arena, cascade: Row) -> None:
    if cascade["mark_sums"]:
        allocator.free(mark_sums, cascade["mark_sums"] - 1, MARK_SUMS_CLASS)
    cascade["mark_sums"] = cascade["overtaken"] = 0


@inline
def _counts_apart(mark_sums: allocator.Arena, cascade: Row, mark: int, time: float) -> bool:
    """Whether an event at this time belongs in sums that were set aside for a mark. It may be the cause of that."""
    if time <= cascade["start"] + MARKS[mark]:
        return is_overtaken(cascade, mark)
    if not is_overtaken(cascade, mark) and not cascade["finished"]:
        _set_sums_aside(mark_sums, cascade, mark)
    return False


@inline
def count_in_hour(
    mark_sums: allocator.Arena, cascade: Row, row: Row, time: float, elapsed: float, source_count: int, habit: float
) -> None:
    """`elapsed` is the retweet's `time` as `timing` measures it."""
    if cascade["joined"] and not cascade["retweets"]:
        cascade["uncounted"] = max(source_count - 1, 0)
    in_hour = max(source_count - cascade["uncounted"], 0) if source_count > 0 else -1
    for mark in range(cascade["mark"], _LAST_MARK):
        if _counts_apart(mark_sums, cascade, mark, time):
            _add(sums_at(mark_sums, cascade, mark), elapsed, in_hour, row["followers"], habit)
    _add(cascade, elapsed, in_hour, row["followers"], habit)


@subroutine
def uncount(mark_sums: allocator.Arena, cascade: Row, time: float) -> None:
    """An un-retweet. One that comes after a mark, or after the hour, leaves the count at that age as it was."""
    cascade["total"] -= 1
    cascade["source_total"] = max(cascade["source_total"] - 1, 0)
    surge.take_off(cascade["recent"], cascade["active_at"])
    if is_in_hour(cascade, time):
        for mark in range(cascade["mark"], _LAST_MARK):
            if _counts_apart(mark_sums, cascade, mark, time):
                features.uncount_retweet(sums_at(mark_sums, cascade, mark))
        features.uncount_retweet(cascade)
