"""The results of many batches, as one value."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ..agents.messages import Alert, Counts, Results
from ..outputs.redaction import Redaction, note
from ..streams.removals import Removals
from ..streams.source import Reject


class Scores(NamedTuple):
    """The tables have the columns of the output files of the same name."""

    tweets: pa.Table
    forecasts: pa.Table
    deliveries: pa.Table | None  # with the setting `deliveries`
    alerts: list[Alert]  # as they fired and as they resolved
    rejects: list[Reject]
    counts: Counts
    deleted: list[str]  # ids of tweets, which earlier scores may still quote
    erased: list[str]  # likewise users


def gathered(results: Sequence[Results], rejects: list[Reject]) -> Scores:
    tweets, forecasts = [each.tweets for each in results], [each.forecasts for each in results]
    deliveries = [each.deliveries for each in results if each.deliveries is not None]
    alerts = [alert for each in results for alert in each.alerts]
    deleted = [tweet for each in results for tweet in each.deleted]
    erased = [user for each in results for user in each.erased]
    if deleted or erased:
        with tempfile.TemporaryDirectory() as folder:
            note(removals := Removals(Path(folder, "removals")), deleted, erased)
            redaction = Redaction(removals, tweets)
        tweets, forecasts, deliveries = (list(map(redaction.rows, table)) for table in (tweets, forecasts, deliveries))
        alerts = redaction.alerts(alerts)
    tables = pa.Table.from_batches(tweets), pa.Table.from_batches(forecasts)
    counts = sum((each.counts for each in results), Counts())
    return Scores(
        *tables, pa.Table.from_batches(deliveries) if deliveries else None, alerts, rejects, counts, deleted, erased
    )
