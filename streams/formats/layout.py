"""Which column of a table holds what: by the user's choice, then by name, then by content."""

import re
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import msgspec

from . import inference
from .columns import ANY_REFERENCE, NAMES, PLAIN_NAMES, RTWEET, TWARC, dialect_of, listed, plain
from .fields import Unreadable, is_rounded, rounded, shown
from .inference import Column
from .times import has_day_and_month, is_count_of_days

Cells: Any = msgspec.defstruct("Cells", list(NAMES), gc=False)

_FIFTEEN_DIGITS = re.compile(r"[0-9]{11}(?!0000)[0-9]{4}000+")  # all that a spreadsheet keeps of an id
_PREFIXED = re.compile(r"x+[0-9]{6,}")  # so that spreadsheets do not round it
_DATE_IN_DIGITS = re.compile(r"20[0-3][0-9][01][0-9][0-3][0-9]")
_GARBLED = re.compile("[Â-ô][\x80-¿Œ-ƒˆ˜–-™]")  # two bytes of UTF-8, read as Windows-1252
# What a column must mostly hold to be preferred to another with a less trusted name.
_FITTING: dict[str, Callable[[str], bool]] = {
    "time": lambda cell: inference.is_time(cell) or bool(inference.CLOCK.match(cell)),
    "text": lambda cell: not cell.isdecimal(),
    **dict.fromkeys(("id", "user", "handle"), lambda cell: not is_rounded(cell)),
}
_OF_TWITTER = re.compile(r"tweet|//t\.co/|^RT @", re.IGNORECASE)


def as_cell(value: Any) -> str:
    if isinstance(value, list):
        return repr(value) if value and isinstance(value[0], dict) else " ".join(map(str, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


class Layout:
    """How to read the rows under one header, judged from a sample of them. Raises `Unreadable`.

    Unless `infer` is set, the id, time, user and text must all be found by name.
    """

    def __init__(
        self,
        header: Sequence[str],
        sample: Sequence[Sequence[str]],
        chosen: Mapping[str, str],
        infer: bool = True,
        skip_empty: bool = True,  # whether to pass over a column that is empty in the sample
    ) -> None:
        self.dialect, self.notes, self._header = dialect_of(header), list[str](), header
        sample = list(dict.fromkeys(map(tuple, sample)))
        self._columns = [Column(number, name, sample) for number, name in enumerate(header)]
        self.roles = self._by_name(chosen, skip_empty)
        if infer and sample:
            self._by_content(chosen)
        self._check(infer)
        self.pick = itemgetter(*self.roles.values())  # from a whole row, the cells that `cells` takes
        order = list(self.roles)
        self._arranged = itemgetter(*(order.index(role) if role in order else -1 for role in NAMES))
        self.day_first: bool | None = None
        self.has_prefixed_ids = self.dialect is RTWEET or any(map(_PREFIXED.fullmatch, self._values("id")))
        original = plain(header[self.roles["retweet_id"]]) if "retweet_id" in self.roles else ""
        self.mixes_references = "retweet_id" not in chosen and original in map(plain, ANY_REFERENCE.split())
        texts = self._values("text")
        accented = [text for text in texts if not text.isascii()]
        self.is_garbled = 2 * sum(1 for text in accented if _GARBLED.search(text)) > len(accented)
        self.has_escaped_newlines = self.dialect is TWARC or (
            sum("\\n" in text for text in texts) > 1 and not any("\n" in text for text in texts)
        )

    def cells(self, picked: Sequence[str]) -> Any:
        cells = Cells(*self._arranged((*picked, "")))
        if cells.date and inference.CLOCK.match(cells.time):
            cells.time = f"{cells.date.removesuffix(' 00:00:00')} {cells.time}"
        return cells

    def needs_day_order(self) -> bool:
        return any(map(has_day_and_month, self._values("time") + self._values("date")))

    def _values(self, role: str) -> list[str]:
        return self._columns[self.roles[role]].values if role in self.roles else []

    def _times(self) -> Column:
        times = self._values("time")
        if "date" in self.roles and any(map(inference.CLOCK.fullmatch, times)):
            times = [f"{date} {clock}" for date, clock in zip(self._values("date"), times, strict=True)]
        return Column(0, "time", [[time] for time in times])

    def _by_name(self, chosen: Mapping[str, str], skip_empty: bool) -> dict[str, int]:
        header, names, roles = self._header, [plain(column) for column in self._header], {}
        for role, column in chosen.items():
            if plain(column) not in names:
                raise Unreadable(f"there is no column {shown(column)} among {listed(header)}")
            roles[role] = header.index(column) if column in header else names.index(plain(column))
        by_name: dict[str, Column] = {}
        for column in sorted(self._columns, key=lambda column: column.name[:1] == "_"):  # a database's `_id` yields
            by_name.setdefault(plain(column.name), column)
        for role, usual in PLAIN_NAMES.items():
            found = [by_name[name] for name in usual if name in by_name]
            found = [column for column in found if column.number not in roles.values()]
            if len(found) > 1 and skip_empty and role in _FITTING:
                found = [next((column for column in found if column.mostly(_FITTING[role], 0.5)), found[0])]
            if found:
                roles.setdefault(role, found[0].number)
        return roles

    def _by_content(self, chosen: Mapping[str, str]) -> None:
        roles = self.roles

        def rest() -> list[Column]:
            return [column for column in self._columns if column.number not in roles.values()]

        def take(role: str, column: Column | None) -> None:
            if column and column.number != roles.get(role):
                roles[role] = column.number
                self.notes.append(f"the {role} was taken from the column {shown(column.name)}")

        if "mentions" not in chosen and "0" in self._values("mentions"):  # it counts them
            del roles["mentions"]
        if "text" not in roles:
            take("text", inference.find_text(rest()))
        if "time" not in chosen and not any(map(_FITTING["time"], self._values("time"))):
            take("time", inference.find_time(self._columns))
        if "time" not in chosen and not any(map(inference.is_time, self._values("time"))) and "date" not in roles:
            date, clock = inference.find_date_and_clock(self._columns)
            take("date", clock and date)
            take("time", date and clock if clock or "time" in roles else date)
        if "permalink" not in roles and (permalink := inference.find_permalink(rest())):
            roles["permalink"] = permalink.number
        has_permalinks = any(map(inference.PERMALINK.fullmatch, self._values("permalink") + self._values("id")))
        if "id" not in chosen and "id" in roles and self._ids_are_useless(has_permalinks):
            self.notes.append(f"the column {shown(self._header[roles.pop('id')])} does not tell tweets apart")
        if "id" not in roles and not has_permalinks:
            take("id", inference.find_id(rest(), self._times() if "time" in roles else None))
        if "user" not in roles and "handle" not in roles and not has_permalinks:
            take("handle", inference.find_handle(rest()))

    def _ids_are_useless(self, has_permalinks: bool) -> bool:
        """Such as an `id` that is empty or the author's, or that was rounded while the permalink was not."""
        ids = self._values("id")
        if self._are_rounded(ids) or any(map(is_rounded, ids)):
            return has_permalinks
        texts = set(self._values("text"))
        return len(texts) > 2 and len(set(ids)) <= len(texts) / 2

    def _are_rounded(self, ids: list[str]) -> bool:
        return len(ids) > 2 and all(map(_FIFTEEN_DIGITS.fullmatch, ids))

    def has_twitter_ids(self) -> bool:
        """Other services have long ids too, so something else must show that these are Twitter's."""
        if any(found and found["id"] for found in map(inference.PERMALINK.fullmatch, self._values("permalink"))):
            return True
        is_twitter = any(map(_OF_TWITTER.search, [*self._header, *self._values("text")]))
        ids = Column(0, "id", [[id] for id in self._values("id")])
        return is_twitter and inference.find_id([ids], None) is not None

    def _check(self, infer: bool) -> None:
        header, roles = self._header, self.roles
        needed = (
            ("id", "time", "user", "text") if not infer else ("text",) if self.has_twitter_ids() else ("time", "text")
        )
        if missing := [role for role in needed if role not in roles and not (role == "user" and "handle" in roles)]:
            raise Unreadable(
                f"there is no column for the {' or '.join(missing)} among {listed(header)};"
                f" if it has another name, give that with --column {missing[0]}=NAME"
            )
        if len(roles) < 2:
            raise Unreadable(f"the only column of use is the text, among {listed(header)}")
        if twice := [header[column] for column in roles.values() if header.count(header[column]) > 1]:
            raise Unreadable(f"two columns are named {shown(twice[0])}; rename one")
        if self._are_rounded(ids := self._values("id")):
            raise rounded(ids[0], "id")
        if (times := self._values("time")) and not self.has_twitter_ids():
            if is_count_of_days(times[0]):
                raise Unreadable(f"the time {shown(times[0])} is a spreadsheet's count of days; format it as a date")
            if all(map(_DATE_IN_DIGITS.fullmatch, times)):
                raise Unreadable(f"the time {shown(times[0])} is a date with no time of day")
