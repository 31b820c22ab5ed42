"""A change to one watchlist. It names no other, so two people's changes cannot undo each other."""

from collections.abc import Sequence

import msgspec

from ...streams.errors import UserError
from .watchlist import WHOLE_STREAM, Watchlist, check


class NoSuchWatchlist(UserError):
    pass


class Edit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With neither `watchlist` nor `muted`, it removes the one of that name."""

    name: str
    watchlist: Watchlist | None = None  # to add, or to take the place of the one of that name
    muted: bool | None = None

    def applied_to(self, watchlists: Sequence[Watchlist]) -> list[Watchlist]:
        by_name = {watchlist.name: watchlist for watchlist in watchlists}
        if self.watchlist:
            by_name[self.name] = self.watchlist
        elif self.name not in by_name:
            raise NoSuchWatchlist(f"no watchlist is named {self.name[:80]!r}")
        elif self.muted is not None:
            by_name[self.name] = msgspec.structs.replace(by_name[self.name], muted=self.muted)
        elif list(by_name) == [WHOLE_STREAM.name]:
            raise UserError(f"with no watchlist left, {WHOLE_STREAM.name!r} would come back: mute it instead")
        else:
            del by_name[self.name]
        check(edited := list(by_name.values()))
        return edited
