"""The stage object, whose output is the pipeline's."""

import math

import msgspec
import numpy as np
import pyarrow as pa

from ...models.forecast.timing import HOUR
from ...streams.events import REMOVALS, Kind
from ..cascades.stage import Tracked
from ..groups.stage import Grouped
from ..messages import Alert, Annotated, Counts, Notification, Results, Scored, total_audiences
from ..settings import Settings
from ..stories.stage import Told
from .directory import Directory, Known
from .events import kept_events
from .shares import follow_shares, new_shares
from .tables import DELIVERIES, FORECASTS, GROUPS, TWEETS, NewTweets

_LATE_MEMORY = 100  # tweets and retweets


class Notes(msgspec.Struct):
    clock: float = -math.inf
    counts: Counts = msgspec.field(default_factory=Counts)
    late_share: float = 0.0  # of the last few hundred tweets and retweets
    known: Known = msgspec.field(default_factory=Known)


class Collector:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.state, self.notes = new_shares(), Notes()
        self.restored()

    def restored(self) -> None:
        self.directory = Directory(self.notes.known)

    def step(
        self,
        annotated: Annotated,
        scored: list[Scored],
        tracked: Tracked,
        grouped: Grouped,
        told: Told,
        notifications: list[Notification],
    ) -> Results:
        events, rows = annotated.events, annotated.rows
        self.directory.take(annotated)
        alerts = self.directory.alerts(follow_shares(self.state, grouped.changes, told.alerts))
        deletes, erasures = (np.flatnonzero(rows["kind"] == kind) for kind in REMOVALS)
        counts = _counts(annotated, scored, alerts)
        self.notes.counts += counts
        if posts := counts.tweets + counts.retweets:
            kept = math.exp(-posts / _LATE_MEMORY)
            self.notes.late_share = kept * self.notes.late_share + (1 - kept) * counts.late / posts
        if len(rows):
            self.notes.clock = float(rows["clock"][-1])
        deliveries = [DELIVERIES.conformed(shard.deliveries) for shard in scored if shard.deliveries is not None]
        reads = [shard.reads for shard in scored if shard.reads is not None]
        own = rows["kind"] == Kind.TWEET
        return Results(
            tweets=TWEETS.computed(NewTweets(events.filter(own), rows[own], total_audiences(scored)[:-1])),
            forecasts=FORECASTS.conformed(tracked.forecasts),
            deliveries=pa.concat_batches(deliveries) if deliveries else None,
            alerts=alerts,
            deleted=events["ref_id"].take(deletes).to_pylist(),
            erased=events["user"].take(erasures).to_pylist(),
            counts=counts,
            reads=np.concatenate(reads) if reads else None,
            events=kept_events(annotated),
            erased_until=rows["time"][erasures].tolist(),
            groups=GROUPS.conformed(grouped.members),
            shares=grouped.counts,
            stories=told.changes,
            notifications=self.directory.notifications(notifications),
        )


def _counts(annotated: Annotated, scored: list[Scored], alerts: list[Alert]) -> Counts:
    kinds = np.bincount(annotated.rows["kind"], minlength=len(Kind)).tolist()
    behind = annotated.events["time"].to_numpy() < annotated.rows["clock"] - HOUR
    fired = [alert.kind for alert in alerts if alert.status == "firing"]
    return Counts(
        tweets=kinds[Kind.TWEET],
        retweets=kinds[Kind.RETWEET] + kinds[Kind.RETWEET_AGAIN],
        likes=kinds[Kind.LIKE],
        follows=kinds[Kind.FOLLOW] + kinds[Kind.UNFOLLOW] + annotated.follows_left_out,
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
        unretweets=kinds[Kind.UNRETWEET],
        unlikes=kinds[Kind.UNLIKE],
        ahead=int(np.count_nonzero(annotated.rows["ahead"])),
        withheld=annotated.withheld,
        coordination_alerts=fired.count("coordination"),
        story_alerts=fired.count("story"),
        pile_on_alerts=fired.count("pile_on"),
    )
