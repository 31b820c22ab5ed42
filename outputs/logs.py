"""The growing JSON Lines files of alerts and notifications."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from ..agents.messages import Alert, Notification
from ..streams.files import append, replacing
from .growing import Changed, GrowingFile

Line = TypeVar("Line", Alert, Notification)


class _Log(GrowingFile, Generic[Line]):
    """JSON Lines."""

    _line: type[Line]
    _time = 0.0  # of the last

    def begin(self) -> None:
        self.path.write_bytes(b"")
        self.rows = self._size = 0
        self._time = 0.0

    def add(self, lines: list[Line]) -> None:
        if lines:
            self._append(_json_lines(lines))
            self.rows = (self.rows or 0) + len(lines)
            self._time = lines[-1].time

    def ending(self) -> int:
        return round(self._time * 1000)

    def cut(self, rows: int, ending: int) -> None:
        try:
            with self.path.open("r+b") as file:
                for _ in range(rows):
                    self._time = msgspec.json.decode(file.readline(), type=self._line).time
                if self.ending() != ending:
                    raise Changed
                file.truncate(file.tell())
        except (ValueError, FileNotFoundError):
            raise Changed from None
        self.rows = rows
        self._note_size()

    def lines(self) -> list[Line]:
        return msgspec.json.Decoder(self._line).decode_lines(self.path.read_bytes())

    def rewrite(self, change: Callable[[list[Line]], list[Line]]) -> None:
        with replacing(self.path) as draft:
            append(draft, _json_lines(change(self.lines())))
        self._note_size()


class AlertLog(_Log[Alert]):
    _line = Alert


class NotificationLog(_Log[Notification]):
    _line = Notification


def _json_lines(lines: list[Line]) -> bytes:
    data = msgspec.json.Encoder().encode_lines(lines)
    for separator in "\x85\u2028\u2029":  # JSON allows these raw, but some readers end a line at them
        data = data.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return data
