"""The API's paths that change a running pipeline: a request's body in, a checked change out."""

from collections.abc import Callable
from typing import Any

import msgspec

from ..agents.settings import Settings
from ..agents.views import Snapshot
from ..agents.watchlists.edit import Edit
from ..agents.watchlists.watchlist import Watchlist
from ..streams.errors import UserError

Change = Edit | dict[str, Any]  # a dict has new thresholds
Apply = Callable[[Change], bool]  # False if the change is logged, but the pipeline has yet to reach it
Reader = Callable[[str, bytes], Change]


class _Muting(msgspec.Struct, forbid_unknown_fields=True):
    muted: bool


def _fields(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UserError(f"the body must be a JSON object: {error}") from None


def _watchlist(name: str, body: bytes) -> Change:
    fields = {"name": name} | _fields(body)
    if "notify" in fields:
        raise UserError("addresses hold secrets, so notify can be given only in the --watchlists file")
    if fields["name"] != name:
        raise UserError("the name in the body is not the name in the path")
    return Edit(name, watchlist=msgspec.convert(fields, Watchlist))


def _muting(name: str, body: bytes) -> Change:
    return Edit(name, muted=msgspec.convert(_fields(body), _Muting).muted)


def _thresholds(_: str, body: bytes) -> Change:
    if not (thresholds := _fields(body)):
        raise UserError("say what to change: viral or alert_probability")
    Settings().with_thresholds(thresholds)
    return thresholds


_WATCHLIST = "/api/watchlists/{name:(?s:.+)}"
ROUTES: list[tuple[str, str, Reader]] = [
    ("PUT", _WATCHLIST, _watchlist),
    ("PATCH", _WATCHLIST, _muting),
    ("DELETE", _WATCHLIST, lambda name, _: Edit(name)),
    ("PATCH", "/api/settings", _thresholds),
]


def checked(read: Reader, name: str, body: bytes, snapshot: Snapshot) -> Change:
    """Raises UserError unless the pipeline that the snapshot shows can take the change."""
    try:
        change = read(name, body)
    except msgspec.ValidationError as error:
        raise UserError(str(error)) from None
    if isinstance(change, Edit):
        change.applied_to(msgspec.convert(snapshot.watchlists, list[Watchlist], from_attributes=True))
    return change
