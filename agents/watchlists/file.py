"""The TOML file that --watchlists names."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...streams.errors import UserError
from .watchlist import Watchlist, check

_MOST_BYTES = 4 << 20


class WatchlistFile(NamedTuple):
    watchlists: list[Watchlist]
    destinations: dict[str, list[str]]  # by watchlist. They hold secrets, so they stay in the process that read them


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    watchlist: list[dict[str, Any]] = []


def _parsed(data: bytes) -> WatchlistFile:
    if len(data) > _MOST_BYTES:
        raise UserError(f"it may have {_MOST_BYTES >> 20} MB")
    read = WatchlistFile([], {})
    for number, table in enumerate(msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), _Tables).watchlist, 1):
        addresses = table.pop("notify", [])
        addresses = [addresses] if isinstance(addresses, str) else addresses
        if not isinstance(addresses, list) or not all(isinstance(address, str) for address in addresses):
            raise UserError(f"watchlist {number}: notify must be a list of addresses")
        try:
            watchlist = msgspec.convert(table, Watchlist)
        except msgspec.ValidationError as error:
            raise UserError(f"watchlist {number}: {error}") from None
        read.watchlists.append(watchlist)
        if addresses:
            read.destinations[watchlist.name] = addresses
    check(read.watchlists)
    return read


def load_watchlists(path: Path) -> WatchlistFile:
    """No error quotes a destination."""
    try:
        with path.open("rb") as file:
            return _parsed(file.read(_MOST_BYTES + 1))
    except OSError as error:
        raise UserError(f"cannot read the watchlists in {path}: {error.strerror}") from None
    except (UserError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{path}: {error}") from None
