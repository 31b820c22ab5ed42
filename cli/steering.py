"""Tells a Bluesky feed what the watchlists ask for, and whom the dashboard shows."""

from collections.abc import Sequence

from ..agents.views import Profile, Snapshot
from ..agents.watchlists.selecting import interest
from ..streams.live.source import LiveSource
from ..streams.source import Source


class Steering:
    """It does nothing to any other source."""

    def __init__(self, source: Source) -> None:
        self._curation = source.curation if isinstance(source, LiveSource) else None
        self.wanted = self._curation is not None
        self._followed: Snapshot | None = None

    def follow(self, snapshot: Snapshot | None) -> None:
        """Before the first chunk, and between chunks."""
        if self._curation and snapshot and snapshot is not self._followed:
            self._followed = snapshot
            self._curation.interest = interest(self._curation.words, snapshot.watchlists)
            self.show(snapshot.profiles)

    def show(self, profiles: Sequence[Profile]) -> None:
        """From any thread."""
        if self._curation:
            self._curation.on_screen.extend([(each.user, each.looked_up) for each in profiles])
