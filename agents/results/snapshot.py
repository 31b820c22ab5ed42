"""Puts the snapshot together from the state of the monitor agent's stages."""

import heapq
import math
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from ..cascades import leaderboards
from ..cascades.accuracy import accuracy
from ..cascades.stage import LATEST_ALERTS, CascadeTracker
from ..messages import Factors
from ..moments.stage import MomentDetector
from ..views import Health, Snapshot
from .stage import Collector
from .topics import topics


def take_snapshot(
    stages: Mapping[str, Any], words: list[list[str]], factors: list[Factors], health: Health
) -> Snapshot:
    """The topics' `words` and the shards' `factors` are passed in, since on Kafka other workers hold them."""
    collector: Collector = stages["results"]
    cascades: CascadeTracker = stages["cascades"]
    detector: MomentDetector = stages["moments"]
    clock, moments = collector.notes.clock, detector.moments()
    latest = [*cascades.latest_alerts(), *map(leaderboards.moment_alert, moments)]
    return Snapshot(
        time=clock if clock > -math.inf else None,
        alert_probability=collector.settings.alert_probability,
        counts=collector.notes.counts,
        series=detector.series(whole=health.finished),
        moments=moments,
        **leaderboards.snapshot_fields(cascades.state, clock),
        firing=list(heapq.merge(detector.firing(), cascades.firing(), key=attrgetter("time"))),
        alerts=sorted(latest, key=attrgetter("time"))[-LATEST_ALERTS:],
        topics=topics(cascades.state.stream[0], words, factors),
        accuracy=accuracy(cascades.state.outcomes, collector.settings.alert_probability),
        health=health,
        late=collector.notes.late_share > 0.5,
    )
