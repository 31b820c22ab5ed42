"""A worker that serves keeps a history of the whole pipeline, by following the topic `results` into its own folder.

The folder is only a copy. Whatever is lost with it is read again from Kafka, which keeps the results for as long as
the history does.
"""

import contextlib
import logging
import shutil
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import msgspec

from ...outputs.history.reader import History
from ...outputs.history.schema import FOLDER
from ...outputs.history.writer import HistoryWriter
from ...streams.errors import UserError
from ...streams.files import replacing
from ...streams.kafka.broker import Broker, Unreachable
from ...streams.kafka.tail import Tail
from .envelopes import Outcome
from .processor import Logged
from .wire import Inbox, decode, stamp_of

log = logging.getLogger("wowcast")
_SOURCE = "monitor"
_BOOKMARK = "history-bookmark"
_SAVE_SECONDS = 30
_RETRY_SECONDS = 10


class Bookmark(msgspec.Struct):
    """Just after a whole message."""

    offset: int = -1
    reached: dict[str, int] = {}
    rows: dict[str, int] | None = None


def remove_history(folder: Path) -> None:
    (folder / _BOOKMARK).unlink(missing_ok=True)
    shutil.rmtree(folder / FOLDER, ignore_errors=True)


class HistoryCopy:
    """Records of the topic in, each message once, and a history out. It goes on from its last `save`."""

    def __init__(self, folder: Path, retention: float) -> None:
        self._path = folder / _BOOKMARK
        try:
            self._bookmark = msgspec.json.decode(self._path.read_bytes(), type=Bookmark)
            self.writer = HistoryWriter(folder / FOLDER, self._bookmark.rows, retention)
        except (FileNotFoundError, msgspec.DecodeError, UserError):
            remove_history(folder)
            self._bookmark = Bookmark()
            self.writer = HistoryWriter(folder / FOLDER, None, retention)
        self.offset = self._bookmark.offset
        self._inbox = Inbox(bool(self._bookmark.reached), dict(self._bookmark.reached))

    def read(self, records: Iterable[Logged]) -> None:
        for record in records:
            if record.offset != self.offset:  # Kafka no longer has what came before, so it is no use waiting for it
                self._inbox.gapless = False
            self.offset = record.offset + 1
            if stamp_of(record.key).source != _SOURCE:
                continue
            if message := self._inbox.receive(record.key, record.value):
                self.writer.add(decode(message[1], Outcome).results, record.timestamp / 1000)
                self._inbox.gapless = True
                self._bookmark = Bookmark(self.offset, dict(self._inbox.reached))

    def save(self) -> None:
        self._bookmark.rows = self.writer.position()
        with replacing(self._path) as draft:
            draft.write_bytes(msgspec.json.encode(self._bookmark))


class HistoryFollower:
    """A context manager, which follows the topic in a thread of its own. `retention` is in seconds."""

    def __init__(self, broker: Broker, folder: Path, retention: float) -> None:
        self._broker = broker
        self._folder = folder
        self._retention = retention
        self._copy: HistoryCopy | None = HistoryCopy(folder, retention)
        self.history = History(folder / FOLDER, self._freshen)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="results", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join(10)

    def _freshen(self) -> None:
        if copy := self._copy:
            copy.writer.freshen()

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                self._copy = self._copy or HistoryCopy(self._folder, self._retention)
                with contextlib.suppress(Unreachable):  # the worker says so, and this goes on where it was
                    self._read(self._copy)
                self._copy.save()
                self._closed.wait(1)
            except Exception as error:  # such as a full disk. Scoring does not depend on this
                log.error("the history has stopped, and will go on from where it was last saved: %s", error)
                self._copy = None
                self._closed.wait(_RETRY_SECONDS)
        if self._copy:
            self._copy.writer.close()

    def _read(self, copy: HistoryCopy) -> None:
        with Tail(self._broker, "results") as tail:
            tail.seek(max(copy.offset, tail.span().start))
            saved_at = time.monotonic()
            while not self._closed.is_set():
                copy.read(records := tail.poll(0.2))
                idle = not records and tail.at_end()
                copy.writer.tend(time.time() if idle else None)
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    copy.save()
                    saved_at = time.monotonic()
