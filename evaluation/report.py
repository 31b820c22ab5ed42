"""Everything that `wowcast evaluate` finds, as one value. It is what evaluation.json holds."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from .cascades import cascades_of
from .filters import Filters
from .forecasts import Tweets, compare_tweets
from .history import History
from .metrics import Unsupported
from .readers import Readers, compare_readers
from .surprise_protocol import SurpriseProtocol, surprise_protocol
from .v2s_protocol import V2sProtocol, v2s_protocol

T = TypeVar("T")

NAMES = {
    "p_retweet": "p_retweet",
    "without_surprise": "p_retweet without surprise",
    "v2s": "V2S",
    "smoothed_rates": "smoothed rates",
    "boosted_trees": "boosted trees (LightGBM)",
    "b1": "B1",
    "b2": "B2",
    "b3": "B3",
    "ctr": "collaborative topic regression",
    "forecast": "wowcast",
    "alerts": "wowcast",
    "szabo_huberman": "Szabo-Huberman",
    "seismic": "SEISMIC",
    "count_halfway": "at half the viral count",
    "kl": "KL",
    "jensen_shannon": "Jensen-Shannon",
    "dirichlet": "Dirichlet",
}


class Report(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A part that the stream cannot support is absent, and a note says why."""

    reader_sample: int
    notes: list[str]
    readers: Readers | None = None
    tweets: Tweets | None = None
    v2s_paper: V2sProtocol | None = None
    surprise_paper: SurpriseProtocol | None = None

    def attempt(self, compare: Callable[[], T]) -> T | None:
        try:
            return compare()
        except Unsupported as reason:
            self.notes.append(str(reason))
            return None


def in_time_order(history: History, notes: list[str], with_trees: bool = False) -> Report:
    report = Report(reader_sample=history.reader_sample, notes=list(notes))
    report.readers = report.attempt(lambda: compare_readers(history, with_trees))
    report.tweets = report.attempt(lambda: compare_tweets(history, cascades_of(history), report.notes))
    report.notes = list(dict.fromkeys(report.notes))
    return report


def by_the_papers(history: History, notes: list[str], filters: Filters, splits: int) -> Report:
    report = Report(reader_sample=history.reader_sample, notes=list(notes))
    report.v2s_paper = report.attempt(lambda: v2s_protocol(history, filters, splits))
    report.surprise_paper = report.attempt(lambda: surprise_protocol(history))
    return report
