"""--record: the events of a live feed in the native format, for `replay`, less what has since been deleted."""

import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import pyarrow as pa

from ...kernels.hashing import id_keys, user_keys
from ..errors import UserError
from ..events import Event, Kind, to_batch
from ..files import append, replacing
from ..formats import Parser
from ..formats.fields import MAX_RECORD
from ..formats.native import to_json
from ..removals import Removals, Why, among
from .service import read_message

_BLOCK_BYTES = 1 << 22
_PACKED = ".gz", ".bz2", ".xz", ".zst", ".zip"


class Recording:
    @staticmethod
    def check(path: Path) -> None:
        if path.suffix in _PACKED:
            raise UserError(f"a recording is plain JSON Lines, so {path} would be misnamed; compress it afterwards")
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not an ordinary file, which --record needs in order to remove deleted posts")
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                line = file.readline(MAX_RECORD).strip()
            if [to_json(event) for event in read_message(Parser(), line)[0]] != [line]:
                raise UserError(f"{path} exists and is not a recording; give --record another name")

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._locked()
        self._end_last_line()
        self._removals = Removals(self._path.with_name(f".{self._path.name}.wowcast-removals"))

    def _locked(self) -> BinaryIO:
        file = self._path.open("a+b")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise UserError(f"another wowcast is recording to {self._path}") from None
        return file

    def _end_last_line(self) -> None:
        """A line that a crash cut short is dropped, as no delete could find it."""
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(size - MAX_RECORD, 0))
        if last := self._file.read().rpartition(b"\n")[2]:
            if read_message(Parser(), last)[0]:
                self._file.write(b"\n")
            else:
                self._file.truncate(size - len(last))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._removals.path.exists():
                self._clean()
        finally:
            self._file.close()

    def add(self, events: list[Event]) -> None:
        if deleted := [event.ref_id for event in events if event.kind == Kind.DELETE]:
            self._removals.note(Why.DELETED, id_keys(pa.array(deleted)))
        if erasures := [event for event in events if event.kind == Kind.ERASE]:
            people = user_keys(pa.array([event.user for event in erasures]))
            self._removals.note_erased(people, np.array([event.time for event in erasures]))
        self._file.write(b"".join(to_json(event) + b"\n" for event in events))
        self._file.flush()
        if self._removals.due():
            self._clean()

    def _clean(self) -> None:
        deleted, later = self._removals.keys(Why.DELETED), set[str]()
        try:
            with self._removals.cleaning(), replacing(self._path) as draft, self._path.open("rb") as old:
                while lines := old.readlines(_BLOCK_BYTES):
                    append(draft, b"".join(_cleaned(lines, deleted, self._removals, later)))
        finally:
            self._file.close()
            self._file = self._locked()


def _cleaned(lines: list[bytes], deleted: np.ndarray, removals: Removals, later: set[str]) -> Iterator[bytes]:
    """A deleted post keeps its line, so that counts replay the same, but not its text. What an erasure covers goes.

    `later` gathers the ids of the posts that erased people have made since.
    """
    parser = Parser()
    events = [next(iter(read_message(parser, line)[0]), None) or Event(Kind.TICK) for line in lines]
    batch = to_batch(events)
    times = np.nan_to_num(batch["time"].to_numpy(), nan=0)
    user_until, author_until = (removals.erased_until(user_keys(batch[name])) for name in ("user", "ref_user"))
    later.update(batch["id"].filter(np.isfinite(user_until) & (times > user_until)).to_pylist())
    of_old_post = np.array([bool(event.ref_id) and event.ref_id not in later for event in events])
    gone = (times <= user_until) | (np.where(of_old_post, 0, times) <= author_until)
    blank = among(id_keys(batch["id"]), deleted) | among(id_keys(batch["ref_id"]), deleted)
    mentioned = batch["mentions"].values
    unnamed = set(mentioned.filter(removals.erased_until(user_keys(mentioned)) > -np.inf).to_pylist())
    for line, event, is_gone, is_blank in zip(lines, events, gone.tolist(), blank.tolist(), strict=True):
        if is_gone:
            continue
        if is_blank and event.text:
            event.text, event.mentions, event.links = "", (), ()
        elif unnamed and not unnamed.isdisjoint(event.mentions):
            event.mentions = tuple(name for name in event.mentions if name not in unnamed)
        else:
            yield line
            continue
        yield to_json(event) + b"\n"
