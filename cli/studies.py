"""What `evaluate` and `fit` share: their flags, a recorded run over the archives, and the files that they write."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from cloup import option, option_group

from ..agents.provenance import Provenance, provenance
from ..agents.settings import Settings
from ..agents.warmup import warm_up
from ..evaluation.filters import Filters
from ..evaluation.history import History
from ..evaluation.recorder import Recorder
from ..outputs.folder import Folder
from ..streams.archive import Archive
from ..streams.files import replacing
from .inputs import Inputs
from .options import PATH, Checked, Decorator, bundle
from .terminal import Terminal, plain

KEPT_DELIVERIES, KEPT_OBSERVATIONS = 8_000_000, 2_000_000


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ValueError(f"{text!r} is not a whole number above zero")
    return int(text)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ValueError(f"{text!r} is not a number from 0 to 1")


class Study(NamedTuple):
    out: Path | None
    json: bool
    min_tweets: int | None
    min_focus: float | None
    keep: int | None

    @property
    def filters(self) -> Filters:
        """The paper's, but for those that were given."""
        given = {"tweets": self.min_tweets, "focus": self.min_focus}
        return Filters(**{name: value for name, value in given.items() if value is not None})

    @property
    def loosenings(self) -> list[Filters]:
        """The filters that a fit may use, strictest first. A flag that was given holds in all."""
        tweets = [self.min_tweets] if self.min_tweets else range(Filters().tweets, 0, -1)
        loosest = self.min_focus or 0.0
        return list(dict.fromkeys([self.filters, *(Filters(least, loosest) for least in tweets)]))

    def provenance(self, archive: Archive, inputs: Inputs, settings: Settings, **others: object) -> Provenance:
        run = provenance(archive.name, inputs.described(archive), settings)
        run.settings |= {
            "min_tweets": self.filters.tweets,
            "min_focus": self.filters.focus,
            "keep": self.keep,
            **others,
        }
        return run


def with_study(files: str) -> Decorator:
    """Gives a command `study`. `files` says what it writes to --out."""
    flags = option_group(
        "The study",
        option("--out", type=PATH, metavar="DIR", help=f"also write {files} here"),
        option("--json", is_flag=True, help="print JSON instead of tables"),
        option(
            "--min-tweets",
            type=Checked(_count),
            metavar="N",
            help="for V2S's batch fit, tweets on a topic that a user must have written, or read"
            f" (default: the paper's {Filters().tweets}, which fit lowers if it leaves too little)",
        ),
        option(
            "--min-focus",
            type=Checked(_share),
            metavar="P",
            help=f"and the share of a tweet that its top three topics must hold (default: {Filters().focus}, likewise)",
        ),
        option(
            "--keep",
            type=Checked(_count),
            metavar="N",
            help=f"sample the readers past this many deliveries (default: {KEPT_DELIVERIES:,}), or for the papers'"
            f" methods this many observations ({KEPT_OBSERVATIONS:,})",
        ),
    )
    return bundle("study", Study, Study._fields, flags)


def record(archive: Archive, recorder: Recorder) -> tuple[History, list[str]]:
    """The history, and what the user should know about how the input was read."""
    terminal, done, rejected, first = Terminal(), 0, 0, ""
    warm_up(terminal.notice)
    for chunk in archive.read():
        recorder.step(chunk.events)
        done, rejected = done + len(chunk.events), rejected + len(chunk.rejects)
        for reject in () if first else chunk.rejects[:1]:
            first = f"{reject.file}, line {reject.line}: {reject.reason}"
        terminal.progress(done, archive.total, None)
    terminal.notice(f"Scored {done:,} events.")
    unread = [f"Unreadable records left out: {rejected:,}. The first is at {first}"] if rejected else []
    history = recorder.history()
    if history.reader_sample > 1:
        unread.append(
            f"To bound memory, figures for readers rest on one reader in {history.reader_sample}; see --keep."
        )
    return history, [plain(note) for note in (*archive.notes, *unread)]


def as_json(findings: msgspec.Struct, made_by: Provenance) -> bytes:
    facts = msgspec.structs.asdict(findings) | msgspec.structs.asdict(made_by)
    return msgspec.json.format(msgspec.json.encode(facts), indent=1) + b"\n"


@contextmanager
def output(path: Path | None, names: Sequence[str]) -> Iterator[dict[str, bytes]]:
    """Gives a dictionary to fill with files. The folder is checked first, so that a refusal comes before the work."""
    files: dict[str, bytes] = {}
    if path is None:
        yield files
        return
    with closing(Folder(path, names)) as folder:
        yield files
        _write(folder, files)
        folder.clear(names, keep=files)


def _write(folder: Folder, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        with replacing(folder.claim(name)) as draft:
            draft.write_bytes(content)
