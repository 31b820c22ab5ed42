"""`wowcast erase`: removes people from stored state."""

import argparse
from pathlib import Path

from ..agents.local import saving
from ..agents.warmup import warm_up
from ..state.checkpoints.store import Store, exists
from ..streams.errors import UserError
from ..streams.events import Event, Kind, to_batch
from ..streams.live.selection import erase_follows
from .cluster import add_broker, broker_from
from .terminal import Terminal


def _name(text: str) -> str:
    if not (name := text.strip().removeprefix("@")) or not name.isprintable():
        raise argparse.ArgumentTypeError(f"{text!r} is not a handle or an account id")
    return name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("users", nargs="+", type=_name, metavar="USER", help="a handle, or an account id")
    parser.add_argument("--state", type=Path, metavar="DIR", help="the state of replay or watch, which must be stopped")
    add_broker(parser, required=False)


def _accounts(names: list[str], found: list[tuple[str, str]]) -> list[str]:
    """A name that no shard knows is erased too, as another stage may remember it for longer."""
    accounts = []
    for name in names:
        theirs = sorted({account for sought, account in found if sought == name})
        exact = [account for account in theirs if account.lower() == name.lower()]
        called = [account for account in theirs if account not in exact and not (exact and name.isdecimal())]
        if len(called) > 1 and not exact:
            raise UserError(f"the accounts {', '.join(called)} have all been called {name}: give one of those ids")
        # A follows file, or an archive with no ids, leaves a row under the handle beside the account's own.
        meant = exact[:1] + called if len(called) == 1 else exact[:1]
        accounts += meant or [name]
    return accounts


def _in_folder(folder: Path, names: list[str], terminal: Terminal) -> list[tuple[str, str]]:
    if not exists(folder):
        workers = ". A worker's is only a copy: use --broker" * (folder / "worker").is_dir()
        raise UserError(f"{folder} holds no state{workers}")
    with Store(folder) as store:
        warm_up(terminal.notice)
        pipeline, progress = saving.load(store)
        accounts = _accounts(names, found := pipeline.shard.accounts(names))
        pipeline.step(to_batch(Event(Kind.ERASE, user=account) for account in accounts))
        if store.note():
            saving.save(store, pipeline, progress)
    for account in accounts:
        erase_follows(folder, account)
    return found


def _on_kafka(args: argparse.Namespace) -> list[tuple[str, str]]:
    from ..agents.kafka.erase import erase, find_accounts

    accounts = _accounts(args.users, found := find_accounts(broker := broker_from(args), args.users))
    erase(broker, accounts)
    for account in accounts if args.state else ():  # a live feeder's
        erase_follows(args.state, account)
    return found


def run(args: argparse.Namespace) -> int:
    if not (args.state or args.broker):
        raise UserError("say where to erase from: --state DIR, or --broker HOST:PORT")
    terminal = Terminal()
    known = {name for name, _ in (_on_kafka(args) if args.broker else _in_folder(args.state, args.users, terminal))}
    for name in args.users:
        terminal.notice(f"Erased {name}." if name in known else f"The state holds nobody called {name}.")
    return int(not known.issuperset(args.users))
