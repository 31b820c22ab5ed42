"""The results of many batches, as one value."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ..agents.messages import Alert, Counts, Results
from ..outputs.authors import Authors
from ..outputs.reads import marked
from ..outputs.redaction import Redaction, alert_rows, note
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
    erased_until: list[float]  # each erasure covers what is dated up to this time, and what has no date


def gathered(results: Sequence[Results], rejects: list[Reject]) -> Scores:
    deliveries = [each.deliveries for each in results if each.deliveries is not None]
    if reads := [each.reads for each in results if each.reads is not None]:
        ordered = np.sort(np.concatenate(reads))
        deliveries = [marked(rows, ordered) for rows in deliveries]
    scores = Scores(
        tweets=pa.Table.from_batches([each.tweets for each in results]),
        forecasts=pa.Table.from_batches([each.forecasts for each in results]),
        deliveries=pa.Table.from_batches(deliveries) if deliveries else None,
        alerts=[alert for each in results for alert in each.alerts],
        rejects=rejects,
        counts=sum((each.counts for each in results), Counts()),
        deleted=[tweet for each in results for tweet in each.deleted],
        erased=[user for each in results for user in each.erased],
        erased_until=[time for each in results for time in each.erased_until],
    )
    return _redacted(scores, _redaction(results)) if scores.deleted or scores.erased else scores


def _redaction(results: Sequence[Results]) -> Redaction:
    with tempfile.TemporaryDirectory() as folder:
        removals = Removals(Path(folder, "removals"))
        authors = Authors(Path(folder, "authors"))
        for each in results:
            note(removals, each.deleted, each.erased, each.erased_until)
            authors.note_events(each.events)
        return Redaction(removals, authors, (rows for r in results for rows in (r.tweets, alert_rows(r.alerts))))


def _redacted(scores: Scores, redaction: Redaction) -> Scores:
    tables = {
        name: pa.Table.from_batches(map(redaction.rows, table.to_batches()), table.schema)
        for name, table in scores._asdict().items()
        if isinstance(table, pa.Table)
    }
    naming = redaction.naming_removed([reject.record for reject in scores.rejects])
    rejects = [msgspec.structs.replace(r, record="") if n else r for r, n in zip(scores.rejects, naming, strict=True)]
    deleted = pa.array(scores.deleted, pa.string())
    return scores._replace(
        **tables,
        alerts=redaction.alerts(scores.alerts),
        rejects=rejects,
        deleted=deleted.filter(~redaction.by_erased(deleted)).to_pylist(),
    )
