"""Finding a table's columns by what they hold, where their names are not known."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from statistics import fmean

from .columns import listed, plain
from .fields import Unreadable, given
from .times import FIRST_TWEET, id_time, seconds_or_nan
from .unwrap import plain_text

PERMALINK = re.compile(
    r"(?:\S*?\b(?:twitter|x)\.com)?/(?:i/web|(?P<handle>\w+))/status(?:es)?/(?P<id>[0-9]{1,20})\b\S*"
    r"|at://(?P<did>[^/\s]+)/app\.bsky\.feed\.post/\w+"
    r"|https://bsky\.app/profile/(?P<profile>[^/\s]+)/post/\w+"
)
CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[APap][Mm])?")
_HANDLE = re.compile(r"@?(?=.*[^\W\d])\w{1,20}(?:[.-][\w.-]+)?")
_WORD = re.compile(r"[^\W\d]{2,} |[\u0e00-\u0e7f\u3040-\u9fff]{2}")  # some scripts have no spaces

# Parts of column names that speak for or against a role.
_OTHER_TWEET = "reply|parent|root|quote|retweet|repost|original|conversation|thread|pinned|media|mention"
_AUTHOR = "user|author|screen|handle|account|sender|poster|usuario|autor|auteur|utilisateur|utente|nutzer|kullanici"
_PROFILE = "descri|bio|location|place|name|source|image|url"
_NOT_TIME = re.compile(f"{_OTHER_TWEET}|{_AUTHOR}|join|collect|scrap|retriev|fetch|crawl|insert|updat|edit")
_NOT_TEXT = re.compile(f"{_OTHER_TWEET}|{_PROFILE}|hashtag")
_NOT_HANDLE = re.compile(
    f"{_OTHER_TWEET}|descri|bio|loc|place|city|country|state|zone|lang|source|tag|topic|keyword|query|search|categor"
    "|label|class|sentiment|emotion|polarity|type|verified|color|image|url|id$"
)
_TIME = re.compile("time|date|creat|epoch|fecha|^ts$")
_TEXT = re.compile("text|tweet|tuit|content|conten|msg|messag|mensaj|post|status")
_NAMES_AUTHOR = re.compile(f"{_AUTHOR}|name$|^from$")


class Column:
    def __init__(self, number: int, name: str, sample: Sequence[Sequence[str]]) -> None:
        self.number, self.name, self._sample = number, name, sample

    @functools.cached_property
    def values(self) -> list[str]:
        """Its cells in the sample of rows. A missing one is empty."""
        return [given(plain_text(row[self.number])).strip("'") for row in self._sample]

    def mostly(self, test: Callable[[str], object], share: float = 0.8) -> bool:
        failures = (value for value in self.values if not (value and test(value)))
        allowed = int((1 - share) * len(self.values) + 1e-9)
        return bool(self.values) and next(itertools.islice(failures, allowed, None), None) is None

    def named(self, pattern: re.Pattern[str] | str) -> bool:
        return bool(re.search(pattern, plain(self.name)))

    def is_varied(self, share: float) -> bool:
        return len(set(self.values)) >= share * len(self.values)


def is_time(cell: str) -> bool:
    return any(seconds_or_nan(cell, day_first) >= FIRST_TWEET for day_first in (True, False))


def _fit(ids: Column, times: Column) -> bool:
    """Whether the times that Twitter builds into ids are these, in some zone."""
    fitting = sum(
        any(abs(id_time(id.lstrip("x")) - seconds_or_nan(time, order)) < 86_400 for order in (True, False))
        for id, time in zip(ids.values, times.values, strict=True)
    )
    return fitting >= 0.8 * len(ids.values)


def _twitter_ids(columns: Sequence[Column]) -> list[Column]:
    return [
        column
        for column in columns
        if not column.named(f"{_OTHER_TWEET}|{_AUTHOR}") and column.mostly(lambda id: id_time(id.lstrip("x")) > 1.3e9)
    ]


def _only(role: str, candidates: Sequence[Column]) -> Column | None:
    if len(candidates) > 1:
        names = listed([column.name for column in candidates])
        raise Unreadable(f"the {role} could be in any of the columns {names}; name one with --column {role}=NAME")
    return next(iter(candidates), None)


def find_permalink(columns: Sequence[Column]) -> Column | None:
    own = (column for column in columns if not column.named(f"{_OTHER_TWEET}|expanded|urls|links"))
    return next((column for column in own if column.mostly(PERMALINK.fullmatch, 0.95) and column.is_varied(0.5)), None)


def find_time(columns: Sequence[Column]) -> Column | None:
    # An account id looks like a number of seconds, so numbers count only under a fitting name.
    candidates = [
        column
        for column in columns
        if not column.named(_NOT_TIME)
        and column.mostly(is_time)
        and (column.named(_TIME) or column.mostly(lambda cell: ":" in cell))
    ]
    ids = _twitter_ids(columns)
    if confirmed := [column for column in candidates if any(_fit(id, column) for id in ids)]:
        return confirmed[0]
    readings = {tuple(seconds_or_nan(value, True) // 60 for value in each.values): each for each in candidates[::-1]}
    return _only("time", list(readings.values())[::-1])


def find_date_and_clock(columns: Sequence[Column]) -> tuple[Column | None, Column | None]:
    own = [column for column in columns if not column.named(_NOT_TIME)]
    dates = [column for column in own if column.mostly(lambda cell: is_time(f"{cell} 00:00"))]
    clocks = [column for column in own if column.mostly(CLOCK.fullmatch)]
    return next(iter(dates), None), next(iter(clocks), None)


def find_text(columns: Sequence[Column]) -> Column | None:
    candidates = [column for column in columns if not column.named(_NOT_TEXT)]
    candidates = [each for each in candidates if not each.mostly(lambda cell: cell[0] in "[{" or is_time(cell))]
    words = {column.number: fmean(len(_WORD.findall(value)) for value in column.values) for column in candidates}
    candidates = [column for column in candidates if words[column.number] >= (0.5 if column.named(_TEXT) else 2)]
    candidates = [column for column in candidates if column.is_varied(0.2)] or candidates  # unlike a search's terms
    candidates = [column for column in candidates if column.named(_TEXT)] or candidates
    most = max((words[column.number] for column in candidates), default=0)
    if named := [column for column in candidates if column.named(_TEXT) and words[column.number] >= most / 2]:
        return named[0]  # cleaned or translated copies come after the original
    return _only("text", [column for column in candidates if words[column.number] >= most / 2])


def find_id(columns: Sequence[Column], time: Column | None) -> Column | None:
    """Twitter ids that fit the times; or with no times to go by, that are named as ids."""
    ids = [column for column in _twitter_ids(columns) if column.is_varied(0.5)]
    return next((column for column in ids if (_fit(column, time) if time else column.named("id"))), None)


def find_handle(columns: Sequence[Column]) -> Column | None:
    possible = [column for column in columns if not column.named(_NOT_HANDLE)]
    handles = [column for column in possible if column.mostly(_HANDLE.fullmatch) and not column.mostly(_is_flag)]
    named = [column for column in handles if column.named(_NAMES_AUTHOR)]
    marked = [column for column in handles if column.mostly(lambda cell: cell[0] == "@")]
    shown_names = [column for column in possible if column.named(f"^({_AUTHOR}|display|full)?(display)?name$")]
    varied = [column for column in handles if len(set(column.values)) > 2 and column.is_varied(0.4)]
    return next(iter(named + marked + shown_names), None) or (varied[0] if len(varied) == 1 else None)


def _is_flag(cell: str) -> bool:
    return cell.lower() in ("true", "false", "yes", "no")
