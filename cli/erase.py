"""`wowcast erase`: removes people from stored state and from results."""

import time
from pathlib import Path

import cloup

from ..agents.local import saving
from ..agents.warmup import warm_up
from ..outputs.exports import is_marked_by
from ..outputs.history.erasing import erase_history, erase_results, find_accounts
from ..state.checkpoints.store import Store, exists
from ..streams.errors import UserError
from ..streams.events import Event, Kind, to_batch
from ..streams.files import outputs_in
from ..streams.kafka.broker import Broker
from ..streams.live.selection import erase_follows
from .cluster import with_broker
from .options import PATH, Checked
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
        results = ". It holds results: use --out" * bool(outputs_in(folder))
        raise UserError(f"{folder} holds no state{workers}{results}")
    with Store(folder) as store:
        warm_up(terminal.notice)
        pipeline, progress = saving.load(store)
        found = [*pipeline.accounts(names), *find_accounts(folder, names)]
        last_out = Path(progress.destination.partition("\n")[0])
        goes_on = bool(progress.destination and progress.files and is_marked_by(last_out, progress.files))
        found += find_accounts(last_out, names) if goes_on else []
        accounts = _accounts(names, found)
        pipeline.step(to_batch(Event(Kind.ERASE, time.time(), user=account) for account in accounts))
        progress.outbox.forget((), accounts)
        if store.note():
            saving.save(store, pipeline, progress)
        erase_history(folder, accounts)
        if goes_on:
            erase_results(last_out, accounts, time.time())
            terminal.notice(f"The results in {last_out}, which go on with this state, have been cleaned too.")
    for account in accounts:
        erase_follows(folder, account)
    return found


def _on_kafka(broker: Broker, state: Path | None, names: list[str]) -> list[tuple[str, str]]:
    from ..agents.kafka import erase as kafka

    accounts = _accounts(names, found := kafka.find_accounts(broker, names))
    kafka.erase(broker, accounts)
    if state:  # a live feeder's
        for account in accounts:
            erase_follows(state, account)
    return found


@cloup.command()
@cloup.argument(
    "users", nargs=-1, required=True, type=Checked(_name), metavar="USER...", help="handles, or account ids"
)
@cloup.option("--state", type=PATH, metavar="DIR", help="the state of replay or watch, which must be stopped")
@cloup.option("--out", type=PATH, metavar="DIR", help="a results folder, to which no run may be writing")
@with_broker(required=False)
def erase(users: tuple[str, ...], state: Path | None, out: Path | None, broker: Broker | None) -> int:
    terminal = Terminal()
    if not (state or out or broker):
        raise UserError("say where to erase from: --state DIR, --out DIR or --broker HOST:PORT")
    if out and not outputs_in(out):
        raise UserError(f"{out} holds no results")
    found = find_accounts(out, users) if out else []
    if broker:
        found += _on_kafka(broker, state, list(users))
    elif state:
        found += _in_folder(state, list(users), terminal)
    if out:
        erase_results(out, _accounts(list(users), found), time.time())
    known = {name for name, _ in found}
    place = "state" if state or broker else "history"
    for name in users:
        terminal.notice(f"Erased {name}." if name in known else f"The {place} holds nobody called {name}.")
    return int(not known.issuperset(users))
