"""The history as a part of a results folder, with outcomes.csv beside it."""

from ...agents.results.tables import OUTCOMES
from ..growing import Changed
from ..writers import Destination
from . import outcomes
from .reader import History
from .schema import FOLDER
from .writer import HistoryWriter, Mismatch


def write_outcomes(destination: Destination, history: History) -> None:
    history.read(lambda stored: destination.replace(OUTCOMES, outcomes.every(stored)))


class HistoryInResults:
    """It is a `Writer`."""

    def __init__(self, destination: Destination, position: dict[str, int] | None) -> None:
        try:
            self._writer = HistoryWriter(destination.path / FOLDER, position, destination.retention)
        except Mismatch:
            raise Changed from None
        self._destination = destination
        destination.path_of(OUTCOMES).unlink(missing_ok=True)  # an earlier run's would hear of no more deletes
        self.history = History(self._writer.folder, self._writer.freshen)
        self.add = self._writer.add
        self.position = self._writer.position

    def publish(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
        write_outcomes(self._destination, self.history)
