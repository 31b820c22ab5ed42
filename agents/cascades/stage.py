"""The stage object: prepares a batch for the kernel in `tracker`, and turns what it finds into rows and alerts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.hashing import id_keys, utf8
from ...state import cascades
from ...state.containers import strings
from ...streams.events import Kind
from ..messages import MOST_COUNTED, Alert, Annotated, Scored, choose, total_audiences
from ..settings import Settings
from . import alert_log, days, forecasting, outbox
from .alert_log import LATEST_ALERTS, AlertLog
from .first_sight import CascadeInput
from .state import new_tracker
from .tracker import track


class Tracked(NamedTuple):
    """What the stage makes of one batch."""

    forecasts: pa.RecordBatch  # the rows of forecasts.csv
    alerts: list[Alert]


def _input(annotated: Annotated, scored: list[Scored]) -> CascadeInput:
    events, rows = annotated.events, annotated.rows
    own = rows["kind"] == Kind.TWEET
    audiences = total_audiences(scored)
    labels = [choose(own, events[f"ref_{column}"], events[column]) for column in ("id", "user", "handle")]
    parts = [
        *(np.require(part, requirements=["C", "W"]) for part in (rows, annotated.terms, annotated.mentions)),
        audiences,
        np.where(own, np.cumsum(own) - 1, len(audiences) - 1),
        np.array(events["time"]),
        *(np.minimum(events[column].to_numpy(), MOST_COUNTED) for column in ("ref_followers", "ref_count")),
        *(id_keys(events[column]) for column in ("reply_to", "quote_of")),
        *map(utf8, (*labels, events["text"], events["quote_of"], events["reply_to"])),
    ]
    return CascadeInput._make(parts)


class CascadeTracker:
    named_axes = forecasting.NAMED_AXES + days.NAMED_AXES

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.state = new_tracker(settings)
        self.notes = AlertLog()

    def restored(self) -> None:
        """The threshold is a setting of this run, though it is kept among the arrays.

        State of format 1 has neither a watermark nor an author index.
        """
        self.state.learner.threshold["fixed"] = self._settings.viral
        self.state.watermark["clock"] = np.maximum(self.state.watermark["clock"], self.state.stream["second"])
        store = self.state.cascades
        if store.table.keys.used[0] and not store.author_heads.any():
            cascades.index_authors(store.table, store.author_heads)

    def change(self, settings: Settings) -> None:
        """For other thresholds. A tweet whose hour has begun keeps the count that was viral then."""
        self._settings = settings
        self.state.learner.threshold["fixed"] = settings.viral

    def step(self, annotated: Annotated, scored: list[Scored]) -> Tracked:
        batch = _input(annotated, scored)
        forecasts, alerts, done = [], [], 0
        # A last call frees the strings that the outbox quoted.
        while not forecasts or done < len(batch.rows) or self.state.cascades.scratch.filled[0]:
            self.state.scratch.counts[:] = 0
            done = track(self.state, batch, done, float(self._settings.alert_probability))
            forecasts.append(self._read_forecasts())
            alerts += self._read_alerts()
        if len(deletes := np.flatnonzero(annotated.rows["kind"] == Kind.DELETE)):
            alert_log.blank_deleted(self.notes, set(annotated.events["ref_id"].take(deletes).to_pylist()))
        return Tracked(pa.concat_batches(forecasts), alerts)

    def firing(self) -> list[Alert]:
        return [logged.alert for logged in self.notes.firing.values()]

    def latest_alerts(self) -> list[Alert]:
        return [*self.firing()[-LATEST_ALERTS:], *(logged.alert for logged in self.notes.resolved.values())]

    def _read_forecasts(self) -> pa.RecordBatch:
        rows = self.state.scratch.forecasts[: self.state.scratch.counts[0]]
        columns = {name: rows[name].copy() for name in (outbox.FORECAST.names or ())[1:]}
        return pa.record_batch({"tweet_id": strings.to_arrow(self.state.cascades.strings, rows["id"]), **columns})

    def _read_alerts(self) -> list[Alert]:
        notices = self.state.scratch.notices[: self.state.scratch.counts[1]]
        applied = (alert_log.apply(self.notes, notice) for notice in cascades.as_dicts(self.state.cascades, notices))
        return [alert for alert in applied if alert is not None]
