"""The stage object: runs the kernel, and turns what it writes into tables and alerts."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import kernel
from ...kernels.hashing import id_keys, utf8
from ...state.checkpoints.pages import NoNotes
from ...state.containers import hash_table
from ...state.stories import follow_merges
from ...streams.events import Kind
from ..messages import Alert, Annotated, StoryChanges, choose
from ..settings import Settings
from . import views
from .memory import MARK, Batch, Memory, new_memory
from .outbox import FIRED, MERGED, new_outbox, take
from .tracker import follow_stories, report_changes


class Told(NamedTuple):
    changes: StoryChanges
    alerts: list[Alert]


class StoryTracker:
    def __init__(self, settings: Settings) -> None:
        self.state, self.notes = new_memory(settings), NoNotes()
        self._outbox = new_outbox()

    def step(self, annotated: Annotated) -> Told:
        batch = _batch(annotated, np.zeros(0, MARK))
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

    def stories_of(self, tweet_ids: list[str], before: Any = np.inf) -> list[int | None]:
        """Each tweet's story, as it stood before a time. What came later in a batch then makes no difference."""
        if not tweet_ids:
            return []
        keys = id_keys(pa.array(tweet_ids, pa.string()))
        _look_up(self.state, keys, np.full(len(keys), before, float))
        return [story or None for story in keys.tolist()]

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
        return StoryChanges(
            pa.record_batch({"tweet_id": ids, "story": members["story"]}),
            pa.record_batch({"story": merges["story"], "into": merges["into"]}),
            pa.record_batch({name: rows[name] for name in rows.dtype.names or ()} | labels),
        )


@kernel
def _look_up(memory: Memory, keys: np.ndarray, before: np.ndarray) -> None:
    """Replace tweets' keys with their stories."""
    for i in range(len(keys)):
        known = hash_table.find(memory.known.keys, keys[i])
        tweet = memory.known.rows[max(known, 0)]
        given = known != hash_table.ABSENT and tweet["story"] != 0 and tweet["given_at"] < before[i]
        keys[i] = follow_merges(memory.merges, tweet["story"], before[i]) if given else 0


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
        ids=utf8(choose(own, events["ref_id"], events["id"])),
        user_ids=utf8(choose(own, events["ref_user"], events["user"])),
        handles=utf8(choose(own, events["ref_handle"], events["handle"])),
        links=utf8(_first_links(events["links"])),
        texts=utf8(events["text"]),
    )
