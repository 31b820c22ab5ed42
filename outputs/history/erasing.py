"""Erasing people from a history that no run is writing to, and from what is made of it in a results folder."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...agents.results.tables import OUTCOMES
from ...agents.stories.wording import title
from ...agents.views import Snapshot
from ...models.search.terms import terms_of
from ...streams.files import HISTORY_MANIFEST, outputs_in, replacing
from ...web.report import write_report
from ..erasing import erase_from
from ..exports import REPORT
from ..folder import Folder
from ..saved_snapshot import SNAPSHOT, save_snapshot
from ..tables import FORMATS
from ..writers import Destination
from .accounts import accounts_called, key_of
from .in_results import write_outcomes
from .reader import History
from .schema import FOLDER, read_manifest
from .stored import Stored
from .writer import HistoryWriter


class Traces(NamedTuple):
    """By which some people can be told in a snapshot."""

    names: set[str]  # ids and handles, in lower case
    tweet_ids: set[str]
    titles: set[str]  # that their tweets would give a story


def _has_history(folder: Path) -> bool:
    return (folder / FOLDER / HISTORY_MANIFEST).is_file()


def _with_earlier(folder: Path) -> list[Path]:
    """A results folder, and those in it to which earlier results were moved."""
    return [folder, *(path for path in sorted(folder.glob("earlier-*")) if outputs_in(path))]


def find_accounts(folder: Path, names: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs of a name, and the id of an account that has had it."""
    found = []
    for each in filter(_has_history, _with_earlier(folder)):
        with History(each) as history:
            found += [(name, account) for name in names for account in history.read(accounts_called, name, True)]
    return found


def _traces(stored: Stored, accounts: Sequence[str]) -> Traces:
    tweets = stored.tweets(stored.having(np.append(terms_of("user_id", accounts), terms_of("user", accounts))))
    retweets = stored.retweets(np.concatenate([stored.retweets_by(key_of(account))[0] for account in accounts]))
    names = {name.lower() for name in (*accounts, *tweets["user"].to_pylist(), *retweets["user"].to_pylist()) if name}
    titles = {title(text) for text in tweets["text"].to_pylist() if text}
    return Traces(names, set(tweets["tweet_id"].to_pylist()) - {""}, titles)


def _without(part: Any, traces: Traces) -> Any:
    """A part of a snapshot, as plain values. What is only about these people becomes None, and leaves its list."""
    if isinstance(part, list):
        return [kept for each in part if (kept := _without(each, traces)) is not None]
    if not isinstance(part, dict):
        return part
    if "watchlist" in part:  # a notification
        named = {name.lower() for name in (*part["users"], *part["user_ids"])}
        return None if named & traces.names or traces.tweet_ids.intersection(part["tweet_ids"]) else part
    tweet_id = part.get("tweet_id", part.get("id"))
    if part.get("user", "").lower() in traces.names or tweet_id in traces.tweet_ids:
        if "tweet_id" not in part:
            return None
        part = part | {name: "" for name in ("tweet_id", "user", "user_id", "text") if name in part}
        part |= {name: [] for name in ("words", "links") if name in part}
        part |= {"id": "viral:"} if part.get("kind") == "viral" else {}
    if part.get("title") in traces.titles:
        part = part | {"title": "", "words": [], "links": []}
    for name, theirs in ("users", traces.names), ("tweet_ids", traces.tweet_ids):
        if name in part:
            part = part | {name: [each for each in part[name] if not {each, each.lower()} & theirs]}
    return {name: _without(value, traces) for name, value in part.items()}


def erase_history(folder: Path, accounts: Sequence[str]) -> None:
    """`folder` is a results folder or a state, which may have no history. The caller holds its lock."""
    if _has_history(folder):
        manifest = read_manifest(folder / FOLDER)
        writer = HistoryWriter(folder / FOLDER, manifest.rows, manifest.retention)
        writer.erase([key_of(account) for account in accounts])
        writer.close()


def _erase_results(folder: Path, accounts: Sequence[str], until: float) -> None:
    """The history is cleaned last of those that name people, so that this can be done again if it is broken off."""
    traces = Traces({account.lower() for account in accounts}, set(), set())
    if _has_history(folder):
        with History(folder) as history:
            traces = history.read(_traces, accounts)
    erase_from(folder, accounts, until)
    with closing(Folder(folder, ())):
        snapshot = None
        if SNAPSHOT in outputs_in(folder) and (folder / SNAPSHOT).exists():
            parts = _without(msgspec.json.decode((folder / SNAPSHOT).read_bytes()), traces)
            save_snapshot(folder, snapshot := msgspec.convert(parts, Snapshot, str_keys=True))
        destinations = [Destination(folder, format) for format in FORMATS]
        destinations = [each for each in destinations if each.path_of(OUTCOMES).name in outputs_in(folder)]
        for destination in destinations:
            destination.path_of(OUTCOMES).unlink(missing_ok=True)
        erase_history(folder, accounts)
        if not _has_history(folder):
            return
        with History(folder) as history:
            for destination in destinations:
                write_outcomes(destination, history)
            if snapshot:
                with replacing(folder / REPORT) as draft:
                    write_report(draft, snapshot, history)


def erase_results(folder: Path, accounts: Sequence[str], until: float) -> None:
    for each in _with_earlier(folder):
        _erase_results(each, accounts, until)
