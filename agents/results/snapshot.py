"""Puts the snapshot together from the state of the monitor agent's stages."""

import heapq
import math
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from ..cascades import leaderboards
from ..cascades.accuracy import accuracy
from ..cascades.stage import LATEST_ALERTS, CascadeTracker
from ..groups.stage import GroupFinder
from ..messages import Factors
from ..moments.stage import MomentDetector
from ..stories import views as stories
from ..stories.stage import StoryTracker
from ..views import Health, Snapshot
from .shares import mark_snapshot
from .stage import Collector
from .topics import topics


def take_snapshot(
    stages: Mapping[str, Any], words: list[list[str]], factors: list[Factors], health: Health
) -> Snapshot:
    """The topics' `words` and the shards' `factors` are passed in, since on Kafka other workers hold them."""
    collector: Collector = stages["results"]
    cascades: CascadeTracker = stages["cascades"]
    detector: MomentDetector = stages["moments"]
    finder: GroupFinder = stages["groups"]
    tracker: StoryTracker = stages["stories"]
    clock, moments = collector.notes.clock, detector.moments()
    others = [*finder.latest_alerts(), *stories.latest_alerts(tracker.state, LATEST_ALERTS)]
    others.sort(key=attrgetter("time"))
    latest = [*cascades.latest_alerts(), *map(leaderboards.moment_alert, moments), *others]
    firing = detector.firing(), cascades.firing(), [alert for alert in others if alert.status == "firing"]
    snapshot = Snapshot(
        time=clock if clock > -math.inf else None,
        alert_probability=collector.settings.alert_probability,
        counts=collector.notes.counts,
        series=detector.series(whole=health.finished),
        moments=moments,
        **leaderboards.snapshot_fields(cascades.state, clock),
        firing=list(heapq.merge(*firing, key=attrgetter("time"))),
        alerts=sorted(latest, key=attrgetter("time"))[-LATEST_ALERTS:],
        topics=topics(cascades.state.stream[0], words, factors),
        accuracy=accuracy(cascades.state.outcomes, collector.settings.alert_probability),
        health=health,
        late=collector.notes.late_share > 0.5,
        groups=finder.groups(),
        groups_total=finder.total(),
        stories=stories.leading_stories(tracker.state, whole=health.finished),
        stories_total=stories.total(tracker.state),
        watchlists=stages["watchlists"].statuses(clock),
        notifications=stages["watchlists"].latest(),
    )
    return collector.directory.snapshot(mark_snapshot(collector.state, tracker.mark_snapshot(snapshot)))
