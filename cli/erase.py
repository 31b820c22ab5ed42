"""`wowcast erase`: removes people from stored state."""

import time
from pathlib import Path

import cloup

from ..agents.local import saving
from ..agents.warmup import warm_up
from ..state.checkpoints.store import Store, exists
from ..streams.errors import UserError
from ..streams.events import Event, Kind, to_batch
from ..streams.kafka.broker import Broker
from ..streams.live.selection import erase_follows
from .cluster import with_broker
from .options import Checked
from .terminal import Terminal


def _name(text: str) -> str:
    if not (name := text.strip().removeprefix("@")) or not name.isprintable():
        raise ValueError(f"{text!r} is not a handle or an account id")
    return name


def _accounts(names: list[str], found: list[tuple[str, str]]) -> list[str]:
    """A name that no shard knows is erased too, as another stage may remember it for longer."""
    accounts = []
    for name in names:
        theirs = sorted({account for sought, account in found if sought == name})
        exact = [account for account in theirs if account.lower() == name.lower()]
        called = [account for account in theirs if account not in exact and not (exact and name.isdecimal())]
        if len(called) > 1:
            raise UserError(f"the accounts {', '.join(called)} have all been called {name}: give one of those ids")
        # A follows file, or an archive with no ids, leaves a row under the handle beside the account's own.
        accounts += [*called, name]
    return accounts


def _in_folder(folder: Path, names: list[str], terminal: Terminal) -> list[tuple[str, str]]:
    if not exists(folder):
        workers = ". A worker's is only a copy: use --broker" * (folder / "worker").is_dir()
        raise UserError(f"{folder} holds no state{workers}")
    with Store(folder) as store:
        warm_up(terminal.notice)
        pipeline, progress = saving.load(store)
        accounts = _accounts(names, found := pipeline.shard.accounts(names))
        pipeline.step(to_batch(Event(Kind.ERASE, time.time(), user=account) for account in accounts))
        if store.note():
            saving.save(store, pipeline, progress)
    for account in accounts:
        erase_follows(folder, account)
    return found


def _on_kafka(broker: Broker, state: Path | None, names: list[str]) -> list[tuple[str, str]]:
    from ..agents.kafka.erase import erase, find_accounts

    accounts = _accounts(names, found := find_accounts(broker, names))
    erase(broker, accounts)
    if state:  # a live feeder's
        for account in accounts:
            erase_follows(state, account)
    return found


@cloup.command()
@cloup.argument(
    "users", nargs=-1, required=True, type=Checked(_name), metavar="USER...", help="handles, or account ids"
)
@cloup.option("--state", type=Path, metavar="DIR", help="the state of replay or watch, which must be stopped")
@with_broker(required=False)
def erase(users: tuple[str, ...], state: Path | None, broker: Broker | None) -> int:
    terminal = Terminal()
    if broker:
        found = _on_kafka(broker, state, list(users))
    elif state:
        found = _in_folder(state, list(users), terminal)
    else:
        raise UserError("say where to erase from: --state DIR, or --broker HOST:PORT")
    known = {name for name, _ in found}
    for name in users:
        terminal.notice(f"Erased {name}." if name in known else f"The state holds nobody called {name}.")
    return int(not known.issuperset(users))
