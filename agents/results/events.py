"""The events that the history keeps, with what the annotate stage knows of them."""

import numpy as np
import pyarrow as pa

from ...streams.columns import with_column
from ...streams.events import REMOVALS, Kind
from ..messages import Annotated

_LEFT_OUT = Kind.LIKE, Kind.UNLIKE, Kind.FOLLOW, Kind.UNFOLLOW
_FROM_ROWS = {"clock": "clock", "tweet_key": "tweet", "user_key": "user", "author_key": "author", "tweet_time": "time"}


def kept_events(annotated: Annotated) -> pa.RecordBatch | None:
    """`tweet_time` is when the tweet that an event is about was posted or, in an erasure, the time that it covers."""
    if not len(annotated.rows):
        return None
    kept = ~np.isin(annotated.rows["kind"], _LEFT_OUT)
    kept[-1] = True  # for its clock
    events = annotated.events.drop_columns("mentions")
    events = events if kept.all() else events.filter(kept)
    for name, field in _FROM_ROWS.items():
        events = events.append_column(name, pa.array(annotated.rows[field][kept]))
    return events


def only_removals(events: pa.RecordBatch | None) -> pa.RecordBatch | None:
    """For a history that takes nothing else of these events, not even their clock."""
    if events is None:
        return None
    removals = np.isin(events["kind"].to_numpy(), REMOVALS)
    return with_column(events, "clock", np.full(len(events), -np.inf)).filter(removals)
