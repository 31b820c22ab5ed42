"""Files of tweets, as one stream in time order."""

import functools
import itertools
import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import xxhash

from .errors import UserError
from .events import to_batch
from .follows import Follows
from .formats.columns import ROLES
from .formats.fields import shown
from .formats.part import PART, Bad
from .formats.rows import DERIVED_IDS, NO_AUTHORS
from .handles import NO_ACCOUNTS, Handles, accounts_in, has_handles
from .inputs import Input, PathLike, Unusable, files_in
from .originals import Originals, incomplete
from .sorting import Sorter
from .source import Chunk, Reject
from .timing import Deletes, Strays, are_removals, with_end


def _rejects(file: Input, rejects: Iterable[Bad]) -> list[Reject]:
    return [Reject(file.name, *reject) for reject in rejects]


def _is_same(path: Path, other: PathLike) -> bool:
    return os.path.exists(other) and path.samefile(other)


@contextmanager
def _skipping(skipped: list[Unusable]) -> Iterator[None]:
    try:
        yield
    except Unusable as error:
        skipped.append(error)


def _assumptions(files: Iterable[Input]) -> Iterator[str]:
    """What had to be assumed, once for all the files that needed it."""
    names = defaultdict[str, list[str]](list)
    for file in files:
        for note in file.context.notes:
            names[note].append(file.name)
    for note, (first, *others) in names.items():
        yield f"In {first}{f' and {len(others):,} more files' * bool(others)}, {note}."


class _Contents:
    """All that has been parsed, waiting to be sorted."""

    def __init__(self) -> None:
        self.sorter, self.strays, self.deletes = Sorter(), Strays(), Deletes()
        self.has_handles = self.has_incomplete = False
        self.abandoned = threading.Event()
        self._rejects = tempfile.TemporaryFile()  # noqa: SIM115

    def load(self, files: Iterable[Input], columns: Mapping[str, str]) -> None:
        for file in files:
            for part in file.parts(columns):
                if self.abandoned.is_set():
                    return
                self.strays.add(file.name, part)
                self.sorter.add(self.deletes.set_aside(part.events))
                self.reject(_rejects(file, part.rejects))
                self.has_handles = self.has_handles or has_handles(part.events)
                self.has_incomplete = self.has_incomplete or bool(incomplete(part.events).any())

    def reject(self, rejects: list[Reject]) -> None:
        self._rejects.write(msgspec.json.Encoder().encode_lines(rejects))

    def rejects(self) -> Iterator[list[Reject]]:
        self._rejects.seek(0)
        while lines := list(itertools.islice(self._rejects, PART)):
            yield msgspec.json.Decoder(Reject).decode_lines(b"".join(lines))

    def close(self) -> None:
        self.sorter.close()
        self._rejects.close()


class Archive:
    """A `Source`. Making one reads the beginning of each file, and raises `UserError` if one is of no use.

    It yields the follows, then the rejects, then the events. Repeats are left in.
    """

    def __init__(
        self, paths: Sequence[PathLike], follows: PathLike | None = None, columns: Mapping[str, str] | None = None
    ) -> None:
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        self._columns = dict(columns or {})
        if unknown := [role for role in self._columns if role not in ROLES]:
            raise UserError(f"--column has no role {shown(unknown[0])}; the roles are {', '.join(ROLES)}")
        if not paths:
            raise UserError("name at least one file of tweets")
        self.files: list[Input] = []
        self.total: int | None = None
        self.notes: list[str] = []  # for people; complete once all has been read
        self.known = NO_ACCOUNTS  # from earlier runs, for handles in the follows file that these do not explain
        self._keyed_by_id = False
        self._follows = None if follows is None else Follows(Input(follows))
        for path in paths:
            if path != "-" and os.path.isdir(path):
                inside = (each for each in files_in(Path(path)) if not (follows and _is_same(each, follows)))
                self._add(os.fspath(path), map(Input, inside))
            else:
                self._add(os.fspath(path), [Input(path)])
        self._skipped = list(self.notes)
        names = [os.path.basename(file.name) for file in self.files]
        self.name = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more files"

    def _add(self, name: str, found: Iterable[Input]) -> None:
        """Add the files that hold tweets, among those found under one name and those packed inside them."""
        usable, skipped = list[Input](), list[Unusable]()
        for outer in found:
            with _skipping(skipped):
                for file in outer.contents():
                    with _skipping(skipped):
                        first = next(part.events for part in file.parts(self._columns) if len(part.events))
                        self._keyed_by_id |= has_handles(first)
                        usable.append(file)
        if len(skipped) == 1 and not usable and not os.path.isdir(name):
            raise skipped[0]
        if not usable:
            raise UserError(f"no file in {name} holds tweets" + (f". {skipped[0]}" if skipped else ""))
        # Logs and results have times and texts too. Beside real archives, they are not taken for tweets.
        doubtful = [file for file in usable if file.context.notes.keys() >= {DERIVED_IDS, NO_AUTHORS}]
        if len(doubtful) < len(usable):
            skipped += [Unusable(file.name, "it has neither ids nor authors; name it to read it") for file in doubtful]
            usable = [file for file in usable if file not in doubtful]
        self.files += usable
        self.notes += [f"Skipped {error}." for error in skipped[:10]]
        self.notes += [f"Skipped {len(skipped) - 10:,} more files in {name}."] * (len(skipped) > 10)

    @functools.cached_property
    def identity(self) -> str:
        """Digests of the content, so that a file is known again after it is copied, moved or piped."""
        others = self._follows.file.digest if self._follows else b""
        others += msgspec.json.encode(self._columns, order="sorted")
        return " ".join(file.digest.hex() for file in self.files) + " +" + xxhash.xxh3_128_hexdigest(others)

    @staticmethod
    def digests_in(identity: str) -> list[str]:
        """Of each file of tweets. Another kind of source's identity has none."""
        return identity.split()[:-1]

    def leave_out(self, digests: Iterable[str]) -> None:
        """Do not read these files. Repeats are known only among recent events, so old ones would count again."""
        had, given = set(digests), zip(self.files, self.digests_in(self.identity), strict=True)
        if old := [file for file, digest in given if digest in had]:
            self.files = [file for file in self.files if file not in old]
            self._skipped.append(f"Skipped {len(old):,} of the files, which the state has already been through.")

    @property
    def follows(self) -> Input | None:
        return self._follows.file if self._follows else None

    def read(self, cursor: str = "") -> Iterator[Chunk]:
        with closing(self._chunks()) as chunks:
            for number, chunk in enumerate(chunks, 1):
                if chunk and number > int(cursor or 0):
                    yield chunk._replace(cursor=str(number))

    def _chunks(self) -> Generator[Chunk | None, None, None]:
        """None holds a place, so that a cursor means the same whatever accounts are known."""
        self.notes, links, parts = list(self._skipped), 0, 0
        with closing(_Contents()) as contents:
            if early := self._follows and not self._keyed_by_id and not len(self.known.ids):
                # No handle has to be looked up, it seems, so the links can be put to use while the tweets are parsed.
                with ThreadPoolExecutor(1) as pool:
                    loading = pool.submit(contents.load, self.files, self._columns)
                    try:
                        for chunk in self._links():
                            links, parts = links + len(chunk.events), parts + 1
                            yield chunk
                        loading.result()
                    finally:
                        contents.abandoned.set()
            else:
                contents.load(self.files, self._columns)
            handles = Handles(accounts_in(contents.sorter.unsorted() if contents.has_handles else ()))
            # Only for the links: events change what is known, so they would differ in a run that is resumed.
            of_links = Handles([self.known], after=handles) if len(self.known.ids) else handles
            for chunk in self._links() if len(handles) or not early else ():
                events = of_links.resolved(chunk.events, only_changed=bool(early))
                links, parts = links + len(events), parts + (not early)
                yield Chunk(events, "", () if early else chunk.rejects)
            if not (early and len(handles)):  # the links were read only once
                yield from [None] * parts
            yield from self._events(contents, handles, links)

    def _links(self) -> Iterator[Chunk]:
        if follows := self._follows:
            for part in follows.parts():
                yield Chunk(part.events, "", _rejects(follows.file, part.rejects))

    def _events(self, contents: _Contents, handles: Handles, links: int) -> Iterator[Chunk]:
        sorter, (earliest, latest, strays) = contents.sorter, contents.strays.found()
        end = contents.strays.last_time(latest)
        contents.reject(strays)
        for deletes in contents.deletes.placed(sorter.unsorted(), earliest, latest):
            sorter.add(deletes)
        originals = Originals(sorter.unsorted) if contents.has_incomplete else None
        self.total = links + sorter.events - len(strays)
        missed, gaps = (sum(getattr(file.context, count) for file in self.files) for count in ("missed", "gaps"))
        for rejects in contents.rejects():
            yield Chunk(to_batch([]), "", rejects)
        for batch in sorter.sorted():
            if strays:
                times = batch["time"].to_numpy()
                batch = batch.filter(~((times < earliest) | (times > latest)) | are_removals(batch))
            batch = handles.resolved(originals.completed(batch) if originals else batch)
            yield Chunk(with_end(batch, end), "", (), missed, gaps)
            missed = gaps = 0
        self.notes += _assumptions(self.files)
        if originals and originals.sought:
            self.notes.append(
                f"Retweets that lack their original's id: {originals.sought:,}."
                f" Matched to it by author and text: {originals.matched:,}."
            )
