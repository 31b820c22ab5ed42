"""The last stage: adds up the shards' scores, follows cascades, forecasts and alerts."""

import heapq
import math
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ..models.hashing import utf8
from ..models.timing import HOUR
from ..state import cascades, habits, strings
from ..streams.events import REMOVALS, Kind
from . import outbox, overview
from .arrivals import Batch
from .following import Following, follow
from .forecasting import new_learner
from .messages import AUDIENCE, MOST_COUNTED, Alert, Annotated, Counts, Factors, Results, Scored
from .moments import MomentWatch
from .moments import Notes as MomentNotes
from .settings import Settings
from .views import Health, Snapshot

LATEST_ALERTS = 100


class Noted(msgspec.Struct, array_like=True):
    author: int
    alert: Alert


class Notes(msgspec.Struct):
    moments: MomentNotes
    clock: float = -math.inf
    counts: Counts = msgspec.field(default_factory=Counts)
    firing: dict[str, Noted] = {}  # viral alerts by tweet id, oldest first
    resolved: dict[str, Noted] = {}


class State(NamedTuple):
    following: Following
    moments: Any


def _add_up(scored: list[Scored]) -> np.ndarray:
    total = np.zeros(len(scored[0].tweets) + 1, AUDIENCE)
    for shard in scored:
        for name in AUDIENCE.names or ():
            total[name][:-1] += shard.tweets[name]
    return total


def _tweet_rows(annotated: Annotated, own: np.ndarray, audiences: np.ndarray) -> pa.RecordBatch:
    """A tweet that nobody is known to read surprises as it would a reader with no past."""
    events, readers = (
        annotated.events.select(["id", "time", "user", "handle", "text"]).filter(own),
        audiences["audience"],
    )
    to_stream = annotated.rows["surprise"][own]
    columns = {
        "tweet_id": events["id"],
        "time": events["time"],
        "user": _choose(np.diff(utf8(events["handle"]).offsets) > 0, events["user"], events["handle"]),
        "text": events["text"],
        "audience": readers,
        "surprise": np.divide(audiences["surprise"], readers, out=to_stream.copy(), where=readers > 0),
        "expected_retweets": audiences["expected_retweets"],
        "stream_surprise": to_stream,
        "surprised": audiences["surprised"],
        "topic": annotated.rows["topics"][own, 0],
        "user_id": events["user"],
    }
    return pa.record_batch(columns)


def _choose(choices: np.ndarray, unchosen: pa.Array, chosen: pa.Array) -> pa.Array:
    return pa.concat_arrays([unchosen, chosen]).take(choices * len(choices) + np.arange(len(choices)))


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


class Monitor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._watch = MomentWatch()
        stream = np.zeros(1, habits.STREAM)
        stream["second"] = -np.inf
        following = Following(
            cascades.new_cascades(settings.max_tweets, outbox.LITTER),
            habits.new_users(settings.max_users),
            stream,
            new_learner(settings.viral),
            outbox.new_outcomes(),
            outbox.new_outbox(),
        )
        self.state = State(following, self._watch.state)
        self._notes = Notes(self._watch.notes)

    @property
    def notes(self) -> Notes:
        self._notes.moments = self._watch.notes
        return self._notes

    @notes.setter
    def notes(self, notes: Notes) -> None:
        self._notes, self._watch.notes = notes, notes.moments
        self.state.following.learner.threshold["fixed"] = self._settings.viral

    def step(self, annotated: Annotated, scored: list[Scored]) -> Results:
        whole = annotated
        if len(whole.rows) and whole.rows["clock"][-1] == -np.inf and (whole.rows["kind"] == Kind.FOLLOW).all():
            annotated = whole._replace(events=whole.events[:0], rows=whole.rows[:0])  # a follows file is only counted
        events, rows = annotated.events, annotated.rows
        own = rows["kind"] == Kind.TWEET
        audiences = _add_up(scored)
        labels = [_choose(own, events[f"ref_{column}"], events[column]) for column in ("id", "user", "handle")]
        parts = [
            *(np.require(part, requirements=["C", "W"]) for part in (rows, annotated.terms, annotated.mentions)),
            audiences,
            np.where(own, np.cumsum(own) - 1, len(audiences) - 1),
            np.array(events["time"]),
            *(np.minimum(events[column].to_numpy(), MOST_COUNTED) for column in ("ref_followers", "ref_count")),
            *map(utf8, (*labels, events["text"])),
        ]
        forecasts, viral_alerts = self._follow(Batch._make(parts))
        alerts = list(heapq.merge(self._watch.step(annotated), viral_alerts, key=attrgetter("time")))
        deleted, erased = self._forget(annotated)
        counts = _counts(whole, scored, alerts)
        self._notes.counts += counts
        self._notes.clock = float(rows["clock"][-1]) if len(rows) else self._notes.clock
        deliveries = [shard.deliveries for shard in scored if shard.deliveries is not None]
        return Results(
            _tweet_rows(annotated, own, audiences[:-1]),
            forecasts,
            pa.concat_batches(deliveries) if deliveries else None,
            alerts,
            deleted,
            erased,
            counts,
        )

    def snapshot(self, words: list[list[str]], factors: list[Factors], health: Health) -> Snapshot:
        notes, following, moments = self._notes, self.state.following, self._watch.moments()
        firing = [noted.alert for noted in notes.firing.values()]
        latest = [*firing[-LATEST_ALERTS:], *(noted.alert for noted in notes.resolved.values())]
        latest += map(overview.moment_alert, moments)
        rising, went_viral, surprising = overview.leading_tweets(following, notes.clock)
        return Snapshot(
            time=notes.clock if notes.clock > -math.inf else None,
            viral=overview.viral_count(following),
            alert_probability=self._settings.alert_probability,
            counts=notes.counts,
            series=self._watch.series(whole=health.finished),
            moments=moments,
            rising=rising,
            went_viral=went_viral,
            surprising=surprising,
            firing=list(heapq.merge(self._watch.firing(), firing, key=attrgetter("time"))),
            alerts=sorted(latest, key=attrgetter("time"))[-LATEST_ALERTS:],
            topics=overview.topics(following.stream[0], words, factors),
            accuracy=overview.accuracy(following.outcomes),
            health=health,
        )

    def _follow(self, batch: Batch) -> tuple[pa.RecordBatch, list[Alert]]:
        following, forecasts, alerts, done = self.state.following, [], [], 0
        box, store = following.scratch, following.cascades
        while not forecasts or done < len(batch.rows) or store.scratch.filled[0]:
            box.counts[:] = 0
            done = follow(following, batch, done, float(self._settings.alert_probability))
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
        return pa.concat_batches(forecasts), alerts

    def _note(self, noted: Noted) -> None:
        notes, tweet_id = self._notes, noted.alert.tweet_id
        if noted.alert.status == "firing":
            notes.firing[tweet_id] = noted
        else:
            del notes.firing[tweet_id]
            notes.resolved[tweet_id] = noted
            if len(notes.resolved) > LATEST_ALERTS:
                del notes.resolved[next(iter(notes.resolved))]

    def _forget(self, annotated: Annotated) -> tuple[list[str], list[str]]:
        """Blank the alerts that resolved before their tweet was deleted. The kernel has seen to the rest."""
        rows, resolved = annotated.rows, self._notes.resolved
        deletes, erasures = (np.flatnonzero(rows["kind"] == kind) for kind in REMOVALS)
        deleted = annotated.events["ref_id"].take(deletes).to_pylist()
        gone, erased_at = set(deleted), dict(zip(rows["user"][erasures].tolist(), rows["clock"][erasures], strict=True))
        for tweet_id, noted in resolved.items():
            if tweet_id in gone or noted.alert.time <= erased_at.get(noted.author, -math.inf):
                resolved[tweet_id] = Noted(0, msgspec.structs.replace(noted.alert, user="", user_id="", text=""))
        return deleted, annotated.events["user"].take(erasures).to_pylist()


def _counts(annotated: Annotated, scored: list[Scored], alerts: list[Alert]) -> Counts:
    kinds = np.bincount(annotated.rows["kind"], minlength=len(Kind)).tolist()
    behind = annotated.events["time"].to_numpy() < annotated.rows["clock"] - HOUR
    fired = [alert.kind for alert in alerts if alert.status == "firing"]
    return Counts(
        tweets=kinds[Kind.TWEET],
        retweets=kinds[Kind.RETWEET],
        likes=kinds[Kind.LIKE],
        follows=kinds[Kind.FOLLOW] + kinds[Kind.UNFOLLOW],
        deletes=kinds[Kind.DELETE] + kinds[Kind.ERASE],
        duplicates=annotated.duplicates,
        late=int(np.count_nonzero(behind & (annotated.rows["kind"] <= Kind.RETWEET))),
        deliveries=sum(int(shard.tweets["audience"].sum()) for shard in scored),
        observations=sum(shard.observations for shard in scored),
        positives=sum(shard.positives for shard in scored),
        steps=sum(shard.steps for shard in scored),
        loss=sum(shard.loss for shard in scored),
        viral_alerts=fired.count("viral"),
        moments=fired.count("moment"),
    )
