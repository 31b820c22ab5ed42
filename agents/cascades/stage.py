"""The stage object: prepares a batch for the kernel in `tracker`, and turns what it finds into rows and alerts."""

import math
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ...kernels.hashing import utf8
from ...state import activity, cascades
from ...state.containers import strings
from ...streams.events import REMOVALS, Kind
from ..messages import MOST_COUNTED, Alert, Annotated, Scored, choose, total_audiences
from ..settings import Settings
from . import outbox
from .first_sight import CascadeInput
from .forecasting import NAMED_AXES, new_learner
from .tracker import Tracker, track

LATEST_ALERTS = 100


class Noted(msgspec.Struct, array_like=True):
    author: int
    alert: Alert


class Notes(msgspec.Struct):
    firing: dict[str, Noted] = {}  # viral alerts by tweet id, oldest first
    resolved: dict[str, Noted] = {}


class Tracked(NamedTuple):
    """What the stage makes of one batch."""

    forecasts: pa.RecordBatch  # the rows of forecasts.csv
    alerts: list[Alert]


def _alert(notice: tuple, tweet_id: str, user: str, handle: str, text: str) -> Alert:
    time, lead, *_, retweets, viral, forecast, p_viral, surprise, news = notice
    outcomes = {outbox.OVER: "fizzled" if math.isnan(lead) else "viral", outbox.DELETED: "deleted"}
    return Alert(
        id=f"viral:{tweet_id}",
        kind="viral",
        status="firing" if news == outbox.FIRED else "resolved",
        time=time,
        tweet_id=tweet_id,
        user=handle or user,
        user_id=user,
        text=text,
        surprise=round(surprise, 3),
        retweets=retweets,
        forecast=round(forecast, 1),
        p_viral=round(p_viral, 3),
        viral=viral,
        outcome=outcomes.get(news),
        lead=None if news == outbox.FIRED or math.isnan(lead) else round(lead, 3),
    )


class CascadeTracker:
    named_axes = NAMED_AXES

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        stream = np.zeros(1, activity.STREAM)
        stream["second"] = -np.inf
        self.state = Tracker(
            cascades.new_cascades(settings.max_tweets, outbox.MAX_PENDING_FREES),
            activity.new_users(settings.max_users),
            stream,
            new_learner(settings.viral),
            outbox.new_outcomes(),
            outbox.new_outbox(),
        )
        self.notes = Notes()

    def restored(self) -> None:
        """The threshold is a setting of this run, though it is kept among the arrays."""
        self.state.learner.threshold["fixed"] = self._settings.viral

    def step(self, annotated: Annotated, scored: list[Scored]) -> Tracked:
        rows = annotated.rows
        if len(rows) and rows["clock"][-1] == -np.inf and (rows["kind"] == Kind.FOLLOW).all():
            annotated = annotated._replace(
                events=annotated.events[:0], rows=rows[:0]
            )  # a follows file, skipped for speed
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
            *map(utf8, (*labels, events["text"])),
        ]
        tracked = self._track(CascadeInput._make(parts))
        self._redact_resolved(annotated)
        return tracked

    def firing(self) -> list[Alert]:
        return [noted.alert for noted in self.notes.firing.values()]

    def latest_alerts(self) -> list[Alert]:
        return [*self.firing()[-LATEST_ALERTS:], *(noted.alert for noted in self.notes.resolved.values())]

    def _track(self, batch: CascadeInput) -> Tracked:
        forecasts, alerts, done = [], [], 0
        box, store = self.state.scratch, self.state.cascades
        while not forecasts or done < len(batch.rows) or store.scratch.filled[0]:
            box.counts[:] = 0
            done = track(self.state, batch, done, float(self._settings.alert_probability))
            rows, notices = box.forecasts[: box.counts[0]], box.notices[: box.counts[1]]
            columns = {name: rows[name].copy() for name in (outbox.FORECAST.names or ())[1:]}
            forecasts.append(pa.record_batch({"tweet_id": strings.to_arrow(store.strings, rows["id"]), **columns}))
            if len(notices):
                texts = (strings.to_arrow(store.strings, notices[name]).to_pylist() for name in cascades.LABELS)
                for author, alert in zip(
                    notices["author"].tolist(), map(_alert, notices.tolist(), *texts), strict=True
                ):
                    self._note(Noted(author, alert))
                    alerts.append(alert)
        return Tracked(pa.concat_batches(forecasts), alerts)

    def _note(self, noted: Noted) -> None:
        notes, tweet_id = self.notes, noted.alert.tweet_id
        if noted.alert.status == "firing":
            notes.firing[tweet_id] = noted
        else:
            del notes.firing[tweet_id]
            notes.resolved[tweet_id] = noted
            if len(notes.resolved) > LATEST_ALERTS:
                del notes.resolved[next(iter(notes.resolved))]

    def _redact_resolved(self, annotated: Annotated) -> None:
        """Blank the alerts that resolved before their tweet was deleted. The kernel has seen to the rest."""
        rows, resolved = annotated.rows, self.notes.resolved
        deletes, erasures = (np.flatnonzero(rows["kind"] == kind) for kind in REMOVALS)
        deleted = annotated.events["ref_id"].take(deletes).to_pylist()
        gone, erased_at = set(deleted), dict(zip(rows["user"][erasures].tolist(), rows["clock"][erasures], strict=True))
        for tweet_id, noted in resolved.items():
            if tweet_id in gone or noted.alert.time <= erased_at.get(noted.author, -math.inf):
                resolved[tweet_id] = Noted(0, msgspec.structs.replace(noted.alert, user="", user_id="", text=""))
