"""The watchlists as Prometheus metrics: their volume, and the notifications on which the shipped rules page."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ..agents.messages import Notification
from ..agents.views import Snapshot
from .links import link

HOLD_SECONDS = 30  # two of the usual scrape intervals
_REMEMBERED = 10_000
_LABELS = "watchlist", "kind", "id", "tweet_id", "user", "title", "text", "url"


def _labels(notification: Notification) -> list[str]:
    tweet_id, user = (next(iter(values), "") for values in (notification.tweet_ids, notification.users))
    url = link(tweet_id, notification.time) or ""
    names = notification.watchlist, notification.kind, notification.id
    return [*names, tweet_id, user, notification.title, notification.body, url]


class NotificationSeries:
    """Shows each notification once, for HOLD_SECONDS of the wall clock or until a tweet that it names is removed."""

    def __init__(self) -> None:
        self._known: set[str] | None = None
        self._shown: list[tuple[float, Notification]] = []

    def update(self, snapshot: Snapshot, now: float) -> None:
        if not snapshot.watchlists or (snapshot.time is None and not snapshot.health.ready):
            return  # a worker that has yet to hear from the monitor
        latest = {notification.id: notification for notification in snapshot.notifications}
        known = set(latest) if self._known is None else self._known  # those from before this process began are not news
        self._shown += [(now, each) for each in snapshot.notifications if each.id not in known]
        self._shown = [  # as they are now, since an account may have turned out to be hidden
            (since, latest[each.id]) for since, each in self._shown if each.id in latest and now - since < HOLD_SECONDS
        ]
        # After a failover, a monitor goes back to its checkpoint and makes the same notifications again.
        self._known = latest.keys() | known if len(known) < _REMEMBERED else set(latest)

    def metric(self) -> Metric:
        meaning = f"1 for {HOLD_SECONDS} s after each notification."
        family = GaugeMetricFamily("wowcast_notification", meaning, labels=_LABELS)
        for _, notification in self._shown:
            family.add_metric(_labels(notification), 1)
        return family


def watchlist_metrics(snapshot: Snapshot) -> Iterator[Metric]:
    events = CounterMetricFamily(
        "wowcast_watchlist_events", "Tweets that a watchlist matched, and their retweets.", labels=["watchlist", "kind"]
    )
    sent = CounterMetricFamily("wowcast_notifications", "Notifications made.", labels=["watchlist"])
    for watchlist in snapshot.watchlists:
        events.add_metric([watchlist.name, "tweet"], watchlist.tweets)
        events.add_metric([watchlist.name, "retweet"], watchlist.retweets)
        sent.add_metric([watchlist.name], watchlist.notifications)
    yield from (events, sent)
