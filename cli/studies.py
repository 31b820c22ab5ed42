"""What `evaluate` and `fit` share: their flags, a recorded run over the archives, and the files that they write."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from ..agents.warmup import warm_up
from ..evaluation.filters import Filters
from ..evaluation.history import History
from ..evaluation.recorder import Recorder
from ..outputs.folder import Folder
from ..streams.archive import Archive
from ..streams.files import replacing
from .inputs import add_inputs
from .options import add_settings
from .terminal import Terminal, plain

KEPT_DELIVERIES, KEPT_OBSERVATIONS = 8_000_000, 2_000_000


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")


def add_study(parser: argparse.ArgumentParser, files: str) -> None:
    add_inputs(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"also write {files} here")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--min-tweets",
        type=_count,
        default=Filters().tweets,
        metavar="N",
        help="for V2S's batch fit, tweets on a topic that a user must have written, or read (default: %(default)s)",
    )
    parser.add_argument(
        "--min-focus",
        type=_share,
        default=Filters().focus,
        metavar="P",
        help="and the share of a tweet that its top three topics must hold (default: %(default)s)",
    )
    parser.add_argument(
        "--keep",
        type=_count,
        metavar="N",
        help=f"sample the readers past this many deliveries (default: {KEPT_DELIVERIES:,}), or for the papers' methods"
        f" this many observations ({KEPT_OBSERVATIONS:,})",
    )
    add_settings(parser)


def filters_from(args: argparse.Namespace) -> Filters:
    return Filters(args.min_tweets, args.min_focus)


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


def as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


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
