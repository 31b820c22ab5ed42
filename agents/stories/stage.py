"""The stage object: runs the kernel, and turns what it writes into tables and alerts."""

import heapq
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from ...kernels.compiler import kernel
from ...kernels.hashing import id_keys, utf8
from ...models.stories.summaries import SUMMARY
from ...state.checkpoints.pages import NoNotes
from ...state.containers import hash_table
from ...state.stories import Merges, follow_merges
from ...state.story_tweets import Known
from ...streams.events import Kind
from ..cascades.stage import Tracked
from ..groups.stage import Grouped
from ..messages import Alert, Annotated, StoryChanges
from ..settings import Settings
from ..views import Moment, Snapshot, Tweet
from . import views
from .memory import Batch, Names, new_memory
from .outbox import FIRED, MERGED, new_outbox, take
from .tracker import follow_stories, report_changes

View = TypeVar("View", Alert, Moment, Tweet)


class Told(NamedTuple):
    changes: StoryChanges
    alerts: list[Alert]  # of every kind, in order, each with its story
    of_events: np.ndarray = np.zeros(0, np.int64)  # the story of each event's tweet before that event's clock, or 0


class StoryTracker:
    def __init__(self, settings: Settings) -> None:
        self.state, self.notes = new_memory(settings), NoNotes()
        self._outbox = new_outbox()

    def step(self, annotated: Annotated, grouped: Grouped, moments: list[Alert], tracked: Tracked) -> Told:
        changes, own, _ = self.follow(annotated, grouped.marks)
        alerts = list(heapq.merge(moments, tracked.alerts, grouped.alerts, own, key=attrgetter("time")))
        stories = annotated.rows["tweet"].copy()
        _look_up(self.state.known, self.state.merges, stories, annotated.rows["clock"].copy())
        return Told(changes, self._with_stories(alerts, [alert.time for alert in alerts]), stories)

    def follow(self, annotated: Annotated, marks: np.ndarray) -> Told:
        """With only the stories' own alerts."""
        batch = _batch(annotated, marks)
        alerts, parts, done = [], [], 0
        while done < len(batch.rows):
            done = follow_stories(self.state, self._outbox, batch, done, int(np.searchsorted(batch.marks["row"], done)))
            if self._outbox.news.counts[0]:
                alerts += [self._alert(story, what) for story, what in take(self._outbox.news)[0].tolist()]
            elif done < len(batch.rows):
                parts.append(self._changes())
        while not report_changes(self.state, self._outbox):
            parts.append(self._changes())
        parts.append(self._changes())
        return Told(StoryChanges(*map(pa.concat_batches, zip(*parts, strict=True))), alerts)

    def mark_snapshot(self, snapshot: Snapshot) -> Snapshot:
        lists = {
            name: self._with_stories(listed, np.inf)
            for name, listed in msgspec.structs.asdict(snapshot).items()
            if isinstance(listed, list) and listed and isinstance(listed[0], Alert | Moment | Tweet)
        }
        return msgspec.structs.replace(snapshot, **lists)

    def _with_stories(self, listed: list[View], before: float | list[float]) -> list[View]:
        """Each with its tweet's story as it stood before a time, so that the rest of a batch makes no difference."""
        if not listed:
            return []
        keys = id_keys(
            pa.array([each.id if isinstance(each, Tweet) else each.tweet_id for each in listed], pa.string())
        )
        _look_up(self.state.known, self.state.merges, keys, np.full(len(keys), before, float))
        return [
            msgspec.structs.replace(each, story=story) if story and each.story is None else each
            for each, story in zip(listed, keys.tolist(), strict=True)
        ]

    def _alert(self, story: int, what: int) -> Alert:
        outcome = None if what == FIRED else "merged" if what == MERGED else "over"
        return views.alert(self.state, story, float(self.state.tally["clock"][0]), outcome)

    def _changes(self) -> StoryChanges:
        members, ids = take(self._outbox.members)
        merges, _ = take(self._outbox.merges)
        rows, strings = take(self._outbox.rows)
        labels = {
            name: strings.take(np.arange(i, len(strings), 3)) for i, name in enumerate(("tweet_id", "user_id", "title"))
        }
        numbers = {name: pa.array(rows[name], from_pandas=True) for name in rows.dtype.names or () if name != "summary"}
        summaries = pa.FixedSizeBinaryArray.from_buffers(
            pa.binary(SUMMARY.itemsize), len(rows), [None, pa.py_buffer(rows["summary"].tobytes())]
        )
        return StoryChanges(
            pa.record_batch({"tweet_id": ids, "story": members["story"]}),
            pa.record_batch({"story": merges["story"], "into": merges["into"]}),
            pa.record_batch(numbers | labels | {"summary": summaries}),
        )


@kernel
def _look_up(tweets: Known, merges: Merges, keys: np.ndarray, before: np.ndarray) -> None:
    """Replace tweets' keys with their stories."""
    for i in range(len(keys)):
        known = hash_table.find(tweets.keys, keys[i])
        tweet = tweets.rows[max(known, 0)]
        given = known != hash_table.ABSENT and tweet["story"] != 0 and tweet["given_at"] < before[i]
        keys[i] = follow_merges(merges, tweet["story"], before[i]) if given else 0


def _first_links(links: Any) -> pa.Array:
    offsets = links.offsets.to_numpy()
    padded = pa.concat_arrays([links.values, pa.array([""])])
    return padded.take(np.where(np.diff(offsets) > 0, offsets[:-1], len(links.values)))


def _batch(annotated: Annotated, marks: np.ndarray) -> Batch:
    events, own = annotated.events, annotated.rows["kind"] == Kind.TWEET
    return Batch(
        annotated.rows,
        annotated.terms,
        marks,
        np.where(own, events["followers"].to_numpy(), events["ref_followers"].to_numpy()),
        own=Names(utf8(events["id"]), utf8(events["user"]), utf8(events["handle"])),
        referred=Names(utf8(events["ref_id"]), utf8(events["ref_user"]), utf8(events["ref_handle"])),
        links=utf8(_first_links(events["links"])),
        texts=utf8(events["text"]),
    )
