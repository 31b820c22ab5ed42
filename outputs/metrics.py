"""A snapshot as Prometheus metrics. On Kafka every worker reports the whole cluster: take the max, never the sum."""

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ..agents.cascades import wording
from ..agents.groups.evidence import describe_shares
from ..agents.messages import Alert
from ..agents.views import Health, Snapshot
from ..web.api import NOT_READY, State
from .links import link
from .notification_metrics import watchlist_metrics

MAX_ALERTS = 1000  # each alert makes a series anyway, so this bounds only the size of one scrape
HOLD_SECONDS = 20  # longer than the usual scrape interval, 15 s
_EXCERPT = 100

# Control characters, and those that turn the direction of whatever a notification puts after them.
_UNSAFE = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)], " ")


def _excerpt(text: str) -> str:
    line = " ".join(text.translate(_UNSAFE).split())
    return line if len(line) <= _EXCERPT else line[: _EXCERPT - 1] + "…"


class Labels(NamedTuple):
    kind: str
    id: str
    tweet_id: str
    user: str
    text: str
    detail: str
    url: str


def _labels(alert: Alert) -> Labels:
    detail = wording.summary(alert) if alert.kind == "viral" else alert.evidence or _excerpt(", ".join(alert.words))
    detail = alert.evidence or ", ".join([detail, *describe_shares(alert.coordinated, alert.automated)])
    user, text = map(_excerpt, (alert.user, alert.text))
    return Labels(alert.kind, alert.id, alert.tweet_id, user, text, detail, link(alert.tweet_id, alert.time) or "")


class AlertSeries:
    """Which alerts Prometheus is shown, and under what labels.

    Each is shown while it fires and for at least HOLD_SECONDS, since a fast replay fires and resolves it between two
    scrapes. Changed labels, or coming back once gone, would page somebody a second time. So the only change is that an
    alert which fired before its tweet arrived, or before its author was looked up, gains the text.
    """

    def __init__(self) -> None:
        self._known: set[str] | None = None
        self._shown: dict[str, tuple[float, Labels]] = {}

    def update(self, snapshot: Snapshot, now: float) -> None:
        alerts = {alert.id: alert for alert in (*snapshot.alerts, *snapshot.firing)}
        firing = {alert.id for alert in snapshot.firing}
        if self._known is None:
            self._known = alerts.keys() - firing  # resolved before this process began
        for alert in sorted(alerts.values(), key=lambda alert: alert.time):
            had = self._shown[alert.id][1] if alert.id in self._shown else None
            gained = had and ((not had.text and _excerpt(alert.text)) or (alert.user and not had.user))
            if alert.id not in self._known or gained:
                self._shown[alert.id] = now, _labels(alert)
        self._known = set(alerts)

        def stays(since: float, labels: Labels) -> bool:
            alert = alerts.get(labels.id)
            if alert is None or (labels.text and not alert.text) or (labels.user and not alert.user):
                return False  # deleted or erased, or too old for us to know that it was not
            return now - since < HOLD_SECONDS or (labels.id in firing and not snapshot.health.finished)

        self._shown = dict([(key, shown) for key, shown in self._shown.items() if stays(*shown)][-MAX_ALERTS:])

    def labels(self) -> list[Labels]:
        return [labels for _, labels in self._shown.values()]


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"wowcast_{name}", meaning, value)


def _counter_by_kind(name: str, meaning: str, **values: int) -> Metric:
    family = CounterMetricFamily(f"wowcast_{name}", meaning, labels=["kind"])
    for kind, value in values.items():
        family.add_metric([kind], value)
    return family


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    """A value that is not known yet has no sample."""
    return GaugeMetricFamily(f"wowcast_{name}", meaning, value)


def _latency(health: Health) -> Metric:
    counts = dict(sorted({math.inf: 0, **health.latency}.items()))
    buckets = list(zip(map(floatToGoString, counts), accumulate(counts.values()), strict=True))
    meaning = "Delay of events from input to score."
    return HistogramMetricFamily("wowcast_latency_seconds", meaning, buckets, health.latency_sum)


def _feed(snapshot: Snapshot) -> Iterator[Metric]:
    counts, health = snapshot.counts, snapshot.health
    yield _counter_by_kind(
        "events",
        "Events applied.",
        tweet=counts.tweets,
        retweet=counts.retweets,
        unretweet=counts.unretweets,
        like=counts.likes,
        unlike=counts.unlikes,
        follow=counts.follows,
        delete=counts.deletes,
    )
    yield _counter("duplicates", "Events dropped as repeats.", counts.duplicates)
    yield _counter("late_events", "Tweets and retweets over an hour behind the stream's clock.", counts.late)
    yield _counter("ahead_events", "Events dated too far ahead to move the stream's clock.", counts.ahead)
    yield _counter("rejects", "Records that could not be read.", health.rejected)
    yield _counter("missed_tweets", "Tweets that the source said it left out.", health.missed)
    yield _counter("gaps", "Reconnections and other holes in the feed.", health.gaps)
    yield _gauge("finished", "1 once a replay has reached its end.", health.finished)
    yield _gauge("workers", "Processes running the pipeline.", health.workers)
    yield _gauge("lag_seconds", "How far results are behind the input.", health.lag)
    yield _gauge("last_event_timestamp_seconds", "When the last event arrived.", health.last_event_at)
    yield _gauge("stream_timestamp_seconds", "The stream's own clock.", snapshot.time)
    yield _latency(health)
    yield _counter("checkpoints", "Checkpoints written.", health.checkpoints)
    yield _gauge("last_checkpoint_timestamp_seconds", "When the last checkpoint was written.", health.checkpoint_at)
    yield _gauge("last_checkpoint_duration_seconds", "How long the last checkpoint took.", health.checkpoint_seconds)


def _sending(health: Health) -> Iterator[Metric]:
    labels = "watchlist", "destination", "service"
    failing = GaugeMetricFamily("wowcast_destination_failing", "1 if the last attempt to send failed.", labels=labels)
    waiting = GaugeMetricFamily("wowcast_destination_waiting", "Notifications yet to be sent.", labels=labels)
    for each in health.destinations:
        values = each.watchlist, str(each.number), each.service
        failing.add_metric(values, bool(each.problem))
        waiting.add_metric(values, each.waiting)
    yield failing
    yield waiting
    yield _counter("notifications_given_up", "Notifications that waited too long.", health.notifications_given_up)


def _models(snapshot: Snapshot) -> Iterator[Metric]:
    counts, accuracy = snapshot.counts, snapshot.accuracy
    surprise = snapshot.series[-1].surprise if snapshot.series else None
    yield _counter("deliveries", "Deliveries of a tweet to a reader that were scored.", counts.deliveries)
    yield _counter("observations", "Deliveries that were read, and so learned from.", counts.observations)
    yield _counter("positive_observations", "Observations that were retweeted.", counts.positives)
    yield _counter("gradient_steps", "Mini-batch gradient steps.", counts.steps)
    yield _counter("log_loss", "Summed log loss of p_retweet on the observations.", counts.loss)
    yield _counter_by_kind(
        "alerts",
        "Alerts fired.",
        viral=counts.viral_alerts,
        moment=counts.moments,
        coordination=counts.coordination_alerts,
        story=counts.story_alerts,
        pile_on=counts.pile_on_alerts,
    )
    yield _gauge("surprise_wows", "Surprise of the latest tweets against the recent past.", surprise)
    yield _gauge("viral_threshold_retweets", "Retweets within an hour that count as viral.", snapshot.viral)
    yield _gauge("alert_precision_ratio", "Early alerts over early and false ones, lately.", accuracy.precision)
    yield _gauge("alert_recall_ratio", "Share of recent viral tweets that had an early alert.", accuracy.recall)
    outcomes = GaugeMetricFamily("wowcast_alert_outcomes", "How recent viral alerts turned out.", labels=["outcome"])
    for outcome in "early", "late", "false", "missed":
        outcomes.add_metric([outcome], getattr(accuracy, outcome))
    yield outcomes
    yield _gauge("alert_lead_seconds", "Median time from an alert to going viral.", accuracy.median_lead)
    yield _gauge("forecast_in_range_ratio", "Share of recent outcomes inside the 80% range.", accuracy.in_range)


class Metrics(Collector):
    """One scrape."""

    def __init__(self, snapshot: Snapshot | None, state: State, alerts: list[Labels], *others: Metric) -> None:
        self._snapshot, self._state, self._alerts = snapshot, state, alerts
        self._others = others

    def collect(self) -> Iterator[Metric]:
        yield _gauge(
            "ready", "1 while this process has fresh results and a working input.", self._state not in NOT_READY
        )
        if self._snapshot is not None:
            yield from _feed(self._snapshot)
            yield from _models(self._snapshot)
            yield from _sending(self._snapshot.health)
            yield from watchlist_metrics(self._snapshot)
        meaning = f"1 for each of the latest {MAX_ALERTS} alerts that are firing."
        firing = GaugeMetricFamily("wowcast_alert_firing", meaning, labels=Labels._fields)
        for labels in self._alerts:
            firing.add_metric(labels, 1)
        yield firing
        yield from self._others
        yield from PROCESS_COLLECTOR.collect()
