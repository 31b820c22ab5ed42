"""The time of a table's row. Tables are often in local time, which a zone beside it or the tweet's id corrects."""

import math

from .fields import Unreadable, given
from .format import Context
from .times import (
    FIRST_TWEET,
    day_is_first,
    id_time,
    in_zone,
    lacks_zone,
    optional_seconds,
    rough_seconds,
    seconds,
    without_zone,
)

_QUARTER_HOUR = 900  # every zone is a whole number of these from UTC
_FURTHEST_ZONE = 14 * 3600
_SAME_DAY = 86_400 + _FURTHEST_ZONE

AS_UTC = "times name no zone, and were read as UTC"
BY_IDS = "times are local, and were moved to UTC by the times inside the tweets' ids"
FROM_IDS = "times were taken from the tweets' ids"


def _offset(time: float, built_in: float) -> float | None:
    """The zone that explains the difference from the time in the id, if one does. Seconds may have been left out."""
    offset = round((time - built_in) / _QUARTER_HOUR) * _QUARTER_HOUR if abs(time - built_in) < _SAME_DAY else math.inf
    fits = abs(offset) <= _FURTHEST_ZONE and abs(time - offset - built_in) < (2 if time % 60 else 60)
    return offset if fits else None


class RowTimes:
    def __init__(self, day_first: bool | None, context: Context) -> None:
        self._day_first, self._notes = day_first, context.notes
        self._offset: float | None = None  # the last that an id showed, for rows whose ids show none
        self.is_confirmed = False  # whether the last row's id was Twitter's, and held its time

    def own(self, cell: str, zone: str, id: str) -> float:
        built_in = id_time(id)
        try:
            time = seconds(cell, self._day_first)
        except Unreadable as error:
            time = self._unclear(cell, zone, id, error)
        else:
            if -2 < time - built_in < 2:
                self._offset = 0
            elif time < FIRST_TWEET and self._is_day_of(cell, built_in):  # a number of days, or 20200913
                time = built_in // 1
            else:
                time = self._in_utc(time, cell, zone, built_in)
        self.is_confirmed = -60 < time - built_in < 2
        return time

    def original(self, cell: str) -> float:
        time = optional_seconds(given(cell), self._day_first)
        return time - self._offset if self._offset and lacks_zone(cell) else time

    def _in_utc(self, time: float, cell: str, zone: str, built_in: float) -> float:
        is_local = lacks_zone(cell)
        if not is_local and math.isnan(built_in):
            return time
        # A time that names its zone is doubted only if it is exact, since a whole minute could fit by chance.
        if (offset := _offset(time, built_in)) is not None and (is_local or time % 60 or self._offset):
            self._offset = offset
            if offset:
                self._notes[BY_IDS] = None
            return time - offset
        if not is_local:
            return time
        if zone and (in_utc := in_zone(time, zone)) is not None:
            return in_utc
        if self._offset is None:
            self._notes[AS_UTC] = None
        return time - (self._offset or 0)

    def _is_day_of(self, cell: str, built_in: float) -> bool:
        """Whether the time in an id can stand in for this cell, which has at most a date."""
        fits = built_in > 0 and (not cell or any(abs(day - built_in) < _SAME_DAY for day in rough_seconds(cell)))
        if fits:
            self._notes[FROM_IDS] = None
        return fits

    def _unclear(self, cell: str, zone: str, id: str, error: Unreadable) -> float:
        """A time with an ambiguous zone or order of day and month, a date alone, or no time at all."""
        built_in, cell = id_time(id), given(cell)
        local = without_zone(cell)
        order = day_is_first(local, id) if self._day_first is None and built_in > 0 else self._day_first
        try:
            time = seconds(local, order)
        except Unreadable:
            if self._is_day_of(cell, built_in):
                return built_in // 1
            raise error from None
        if local == cell or _offset(time, built_in) is not None or in_zone(time, zone) is not None:
            return self._in_utc(time, local, zone, built_in)
        raise error
