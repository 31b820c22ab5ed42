"""Files of tweets, as one stream in time order."""

import csv
import os
from collections.abc import Iterator, Mapping, Sequence

import xxhash
from xopen import xopen

from .errors import UserError
from .events import Event, Kind, to_batch
from .formats import Parser, Unreadable
from .sorting import Sorter
from .source import Chunk, Reject

Path = str | os.PathLike[str]


class Archive:
    def __init__(
        self, paths: Sequence[Path], follows: Path | None = None, columns: Mapping[str, str] | None = None
    ) -> None:
        self._paths, self._follows = paths, follows
        self.name = ", ".join(os.path.basename(path) for path in paths)
        self.identity = xxhash.xxh3_64_hexdigest(
            str([(str(p), os.path.getsize(p)) for p in [*paths, follows] if p]).encode()
        )
        self.total: int | None = None
        self.notes: list[str] = []

    def read(self, cursor: str = "") -> Iterator[Chunk]:
        for number, chunk in enumerate(self._chunks(), 1):
            if number > int(cursor or 0):
                yield chunk._replace(cursor=str(number))

    def _chunks(self) -> Iterator[Chunk]:
        sorter, rejects = Sorter(), []
        if self._follows:
            with xopen(self._follows, "rt", threads=0) as lines:
                rows = csv.DictReader(lines)
                sorter.add(to_batch(Event(Kind.FOLLOW, user=row["follower"], ref_user=row["followee"]) for row in rows))
        for path in self._paths:
            parser, events = Parser(), []
            with xopen(path, "rb", threads=0) as lines:
                for number, line in enumerate(lines, 1):
                    try:
                        events += parser.parse(line) if line.strip() else []
                    except Unreadable as error:
                        rejects.append(Reject(str(path), number, error.reason, line[:200].decode(errors="replace")))
            if not events:
                raise UserError(f"{path} holds no tweets")
            sorter.add(to_batch(events))
        self.total = sorter.events
        for batch in sorter.sorted():
            yield Chunk(batch, "", rejects)
            rejects = []
