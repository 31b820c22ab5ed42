"""Times as files spell them, to Unix seconds."""

import contextlib
import functools
import math
import re
import zoneinfo
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from .fields import THOUSANDS, Unreadable, shown

LATEST = 4_102_444_800  # the year 2100
FIRST_TWEET = 1_142_974_214  # 21 March 2006
Time = float | str | None

_MONTHS = {month: f"{n:02}" for n, month in enumerate("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), 1)}  # noqa: SIM905
_TWITTER = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) ([+-]\d{4}|[A-Z]{3,4}) (\d{4})")
_WITH_ABBREVIATION = re.compile(r"(\d{4}-\d\d-\d\d[T ][\d:.]{5,}) ([A-Z]{3,4})")
_EPOCH = datetime(1970, 1, 1)
_UTC_ENDINGS = frozenset(("Z", ".000Z", "+00:00"))
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_GROUPED = re.compile(rf"[0-9]{{1,3}}({THOUSANDS})[0-9]{{3}}(?:\1[0-9]{{3}}){{2,}}(?:[.,][0-9]+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:/.-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?![\d/.-])")
_CLOCK = re.compile(r"\d:\d\d")
_ZONE = re.compile(r"(?:Z|UTC|GMT|:\d\d(?:\.\d+)? ?[+-]\d\d(?::?\d\d)?|\b(?:[EMP][SD]T|CDT|CES?T))\b")
_NAMED_ZONE = re.compile(r"(?<=\d)( [AP]M)? (?![AP]M\b)(?:[A-Z]{2,5}|[A-Z][A-Za-z. ]{1,40} Time)\b")
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-]?)(\d\d?):?(00|30|45)?(?:\.0)?")
_DAYS_SINCE_1900 = re.compile(r"(39|4[0-9])[0-9]{3}(?:[.,][0-9]{4,})")
# Abbreviations that mean one thing. CST, IST and BST each mean several.
_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_HOURS |= {"UTC": 0, "GMT": 0, "Z": 0}


def unknown_order(date: str) -> Unreadable:
    return Unreadable(f"dates like {shown(date)} may put the day or the month first; write them as 2024-12-31 23:59:59")


def seconds(value: Time, day_first: bool | None = None) -> float:
    """Read a number of seconds (or ms, µs, ns), or a date with a time of day. Without a zone it is UTC."""
    if type(value) is str and value:
        time = float(value) if value.isdecimal() and len(value) <= 64 else _spelled(value, day_first)
    elif value is None or isinstance(value, str):
        raise Unreadable("the time is missing")
    else:
        time = value
    if 0 <= time < LATEST:
        return time
    if time >= LATEST:
        time = _rescaled(time)
    if not 0 <= time < LATEST:
        raise Unreadable(f"the time {shown(value)} is not between 1970 and 2100")
    return time


def optional_seconds(value: Time, day_first: bool | None = None) -> float:
    return math.nan if value is None or value == "" else seconds(value, day_first)


def seconds_or_nan(text: str, day_first: bool | None) -> float:
    """In whatever zone it is written."""
    try:
        return seconds(without_zone(text), day_first) if len(text) <= 64 else math.nan
    except Unreadable:
        return math.nan


def rough_seconds(text: str) -> list[float]:
    """What a date alone, or a spreadsheet's count of days, may mean."""
    if is_count_of_days(text) or (len(text) == 5 and text.isdecimal()):
        return [(float(text.replace(",", ".")) - 25_569) * 86_400]
    return [seconds_or_nan(f"{text} 00:00", day_first) for day_first in (True, False)]


def is_count_of_days(text: str) -> bool:
    return bool(_DAYS_SINCE_1900.fullmatch(text))


def without_zone(text: str) -> str:
    """Without a zone's name, unless that is unambiguous."""
    return _NAMED_ZONE.sub(r"\1", text) if lacks_zone(text) else text


@functools.lru_cache(256)
def _zone(name: str) -> tzinfo | None:
    if name in _HOURS:
        return timezone(timedelta(hours=_HOURS[name]))
    if (found := _OFFSET.fullmatch(name)) and int(found[2]) <= 14:
        return timezone(timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) * (-1 if found[1] == "-" else 1))
    with contextlib.suppress(ValueError, LookupError, OSError):
        return zoneinfo.ZoneInfo(name) if re.fullmatch(r"\w{1,20}(?:/[\w-]{1,30}){1,2}", name) else None


def in_zone(local: float, zone: str) -> float | None:
    """A local time that was read as UTC, put right. None unless the zone is an offset or a name like Asia/Tokyo."""
    known = _zone(zone.strip())
    return known and (_EPOCH + timedelta(seconds=local)).replace(tzinfo=known).timestamp()


def id_time(tweet_id: str) -> float:
    """The time that Twitter has built into its ids since 2010; NaN for other ids."""
    if 15 <= len(tweet_id) <= 19 and tweet_id.isdecimal():
        return ((int(tweet_id) >> 22) + 1_288_834_974_657) / 1000
    return math.nan


def iso(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def has_day_and_month(text: str) -> bool:
    return bool(_DAY_AND_MONTH.search(text))


def day_is_first(text: str, tweet_id: str) -> bool | None:
    """What one tweet shows about the order of day and month, if anything: only one reading fits the calendar or id."""
    readings = {}
    for day_first in True, False:
        with contextlib.suppress(Unreadable):
            readings[day_first] = seconds(text, day_first)
    if "." in text[:3] and readings:
        return True
    fitting = [
        order for order, time in readings.items() if len(readings) == 1 or abs(time - id_time(tweet_id)) < 86_400
    ]
    return fitting[0] if len(fitting) == 1 else None


def lacks_zone(text: str) -> bool:
    return ":" in text and text[-1] != "Z" and bool(_CLOCK.search(text)) and not _ZONE.search(text)


def _rescaled(number: float) -> float:
    for unit in 1e3, 1e6, 1e9:
        if 1e9 <= number / unit < LATEST:
            return number / unit
    return number


@functools.lru_cache(1 << 14)
def _spelled(text: str, day_first: bool | None) -> float:
    if len(text) > 64:
        raise Unreadable(f"the time {shown(text)} is too long to be one")
    text = text.strip()
    try:
        if text[19:] in _UTC_ENDINGS and text[4:17:3] == "--T::":
            return datetime.fromisoformat(text).timestamp()
        if text[-2:] == ".0" and text[:-2].isdecimal():  # pandas writes whole seconds so
            return float(text)
        if (
            len(text) == 30 and text[19:26] == " +0000 " and (month := _MONTHS.get(text[4:7]))
        ):  # Sun Sep 13 12:26:40 +0000 2020
            moment = datetime.fromisoformat(f"{text[26:]}-{month}-{text[8:10]}T{text[11:19]}")
        elif text[4:17:3] in ("--T::", "-- ::") and (len(text) == 19 or _ISO.fullmatch(text)):
            moment = datetime.fromisoformat(text)
        elif found := _TWITTER.fullmatch(text):
            month, day, clock, zone, year = found.groups()
            offset = _offset_of(zone) if zone.isalpha() else zone
            moment = datetime.fromisoformat(f"{year}-{_MONTHS.get(month.title())}-{day}T{clock}{offset}")
        elif found := _WITH_ABBREVIATION.fullmatch(text):
            moment = datetime.fromisoformat(found[1] + _offset_of(found[2]))
        elif _NUMBER.fullmatch(text):
            return float(text.replace(",", "."))
        elif found := _GROUPED.fullmatch(text):
            return float(text.replace(found[1], "").replace(",", "."))
        else:
            moment = _date(text, day_first)
        return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
    except Unreadable:
        raise
    except (ValueError, ArithmeticError):
        raise Unreadable(f"the time {shown(text)} is neither Unix seconds nor a date with a time of day") from None


def _offset_of(abbreviation: str) -> str:
    if abbreviation not in _HOURS:
        raise Unreadable(f"the time zone {shown(abbreviation)} is unknown or ambiguous; write its offset, as +01:00")
    return f"{_HOURS[abbreviation]:+03}"


def _date(text: str, day_first: bool | None) -> datetime:
    if found := _DAY_AND_MONTH.search(text):
        if day_first is None and found[2] != ".":
            raise unknown_order(text)
        day, month = (found[1], found[3]) if day_first or found[2] == "." else (found[3], found[1])
        text = text.replace(found[0], f"{'20' * (len(found[4]) == 2)}{found[4]}-{month:0>2}-{day:0>2}")
    if not _CLOCK.search(text) and not re.fullmatch(r"\d{8}T\d{6}\S*", text):
        raise ValueError
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text.removesuffix(" UTC").replace("/", "-"))
    return _in_words(text)


def _in_words(text: str) -> datetime:
    from dateutil import parser

    def zone(abbreviation: str | None, offset: int | None) -> int | None:
        return int(_offset_of(abbreviation)) * 3600 if abbreviation and offset is None else offset

    # dateutil reads GMT+2 as POSIX does, two hours behind, and fills in from `default` whatever is left out.
    text = re.sub(r"(GMT|UTC)(?=[+-])|·| \([^()]*\)$", "", text)
    first, second = (parser.parse(text, default=datetime(n, n, n), tzinfos=zone) for n in (1, 3))
    if first != second:
        raise ValueError
    return first
