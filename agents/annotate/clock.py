"""The stream's clock: the latest event time that can be believed.

Stream time cannot go back, so one wrong date would make every later event late. An event that leaps ahead is therefore
taken at the present clock, and marked. The clock follows only when enough events in a row agree with the leap. It asks
for more of them, the more events the stream would usually have had in the gap. In a sorted archive every event has the
later ones for witnesses, so only the last can be in doubt.
"""

import numpy as np

from ...kernels.compiler import Row, inline
from ...state.containers.memory import record

LATE = 3600.0  # seconds behind the clock
_SORTED_LEAP = 86_400.0  # for an archive's last event
_LEAST_LEAP, _MOST_LEAP, _USUAL_GAPS = 600.0, 3600.0, 50  # in unsorted input, a leap is this many usual gaps
_FEWEST_WITNESSES, _MOST_WITNESSES, _GAPS_PER_WITNESS = 2, 200, 1000
_UNOPPOSED_SECONDS = 20.0  # of live silence after two witnesses, which then count as enough

LEAP = record(
    earliest=np.float64,  # of the events in a row that have been ahead
    latest=np.float64,
    witnesses=np.int64,  # how many those are
    usual_gap=np.float64,  # seconds of stream time to an event, as a running mean
    events=np.int64,  # that the mean is over
    unconfirmed=np.bool_,  # the clock rests on one event of unsorted input
    restarted=np.bool_,  # that event has proved wrong
)


@inline
def _leap_seconds(leap: Row, unsorted: bool) -> float:
    return min(max(_USUAL_GAPS * leap["usual_gap"], _LEAST_LEAP), _MOST_LEAP) if unsorted else _SORTED_LEAP


@inline
def _witnesses_needed(leap: Row, gap: float, unsorted: bool) -> float:
    missing = gap / max(leap["usual_gap"], 1e-3) / _GAPS_PER_WITNESS
    return min(np.floor(_FEWEST_WITNESSES + missing), _MOST_WITNESSES) if unsorted and leap["events"] else 2


@inline
def _count_gap(leap: Row, gap: float) -> None:
    leap["events"] += 1
    leap["usual_gap"] += (min(max(gap, 0.0), _MOST_LEAP) - leap["usual_gap"]) / min(leap["events"], 200)


@inline
def advance(leap: Row, clock: float, time: float, unsorted: bool, last: bool) -> float:
    """The clock after an event. If it is less than the event's time, that time is not believed yet."""
    if np.isnan(time):
        return clock
    if clock == -np.inf or (leap["unconfirmed"] and time < clock - LATE):
        # Of two first events that disagree the earlier is the safe choice, as the clock can still leap forward.
        leap["restarted"] |= clock > -np.inf
        leap["unconfirmed"] = unsorted
        leap["witnesses"] = 0
        return time
    limit = _leap_seconds(leap, unsorted) if unsorted or last else np.inf
    if time > clock + limit:
        leap["earliest"] = min(leap["earliest"], time) if leap["witnesses"] else time
        leap["latest"] = time
        leap["witnesses"] += 1
        if leap["witnesses"] < _witnesses_needed(leap, leap["earliest"] - clock, unsorted):
            return clock
        _count_gap(leap, leap["earliest"] - clock)
        clock = leap["earliest"]
        if time > clock + limit:  # a leap of its own
            leap["earliest"], leap["witnesses"], leap["unconfirmed"] = time, 1, False
            return clock
    if time >= clock - LATE:
        leap["witnesses"], leap["unconfirmed"] = 0, False
        _count_gap(leap, time - clock)
    return max(clock, time)


@inline
def tick(leap: Row, clock: float, time: float, unsorted: bool) -> float:
    """A source's own word that time has passed is believed. In unsorted input, a tick only goes on from the last event,
    and so is no better than that."""
    alone, recent = leap["witnesses"] < _FEWEST_WITNESSES, time < leap["latest"] + _UNOPPOSED_SECONDS
    if not time > clock or (unsorted and leap["witnesses"] and (alone or recent)):
        return clock
    leap["witnesses"] = 0
    return time
