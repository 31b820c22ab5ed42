"""Running a stage on a draft without changing it. Each trial calls the stage's own `step`, so it compiles nothing.

A draft touches little of a stage. The annotator and the cascades stage are tried as small new stages with a copy of
what they have learned. A shard has too much to copy, so it is tried in place, and what the tweet wrote is put back.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from ...kernels.compiler import Row, kernel
from ...state import link_blocks, links, timelines
from ...state.audience import Audience
from ...state.containers import hash_table
from ...state.containers.memory import arrays
from ...state.containers.multimap import new_multimap
from ..annotate.stage import Annotator
from ..cascades.stage import CascadeTracker
from ..messages import Annotated, Scored
from ..settings import Settings
from ..shard.deliver import DELIVERY
from ..shard.stage import Shard
from .slots import known_slots

_SMALL_BYTES = 1 << 16  # a shard's arrays up to this size are put back whole
_NO_SHARD = -1

Place = tuple[np.ndarray, Any]  # an array, and an index into it


def _small(settings: Settings, users: int = 0) -> Settings:
    return msgspec.structs.replace(settings, max_users=1024 + users, max_tweets=64)


def _copy_learned(source: Any, target: Any, but: tuple[str, ...] = ()) -> None:
    """Weights and counts. What has a `used` is a table of other tweets or users, and is left empty."""
    for (path, array, rows), (_, copy, _) in zip(arrays(source), arrays(target), strict=True):
        if rows is None and not path.endswith("used") and not path.startswith(but):
            _as_bytes(copy)[...] = _as_bytes(array)


def _as_bytes(array: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, which is slow and leaves out their padding."""
    return array.view(f"V{array.itemsize}") if array.dtype.names else array


def trial_annotator(annotator: Annotator, settings: Settings) -> Annotator:
    trial = Annotator(_small(settings))
    _copy_learned(annotator.state, trial.state)
    return trial


def trial_tracker(tracker: CascadeTracker, settings: Settings, draft: Annotated) -> CascadeTracker:
    """Of the users, it knows only the draft's author and those whom the draft names."""
    trial, users = CascadeTracker(_small(settings, len(draft.mentions))), tracker.state.users
    _copy_learned(tracker.state, trial.state, but=("cascades.", "pile_ons."))  # these point into tables
    for slot in known_slots(users.keys, np.union1d(draft.rows["author"], draft.mentions)):
        trial.state.users.rows[hash_table.add(trial.state.users.keys, int(users.keys.key[slot]))] = users.rows[slot]
    return trial


class _TrialShard(Shard):
    """Another view of a shard's state, which outputs deliveries, and in which no user can be added or evicted.

    No reader is its own, so the draft's author is not made a reader, and no link to those whom the draft names is
    made or changed. A real tweet does both, but neither changes its scores.
    """

    def __init__(self, shard: Shard) -> None:
        vars(self).update(vars(shard))
        state = shard.state
        self.state = state._replace(
            readers=state.readers._replace(keys=hash_table.uncounted(state.readers.keys)),
            authors=state.authors._replace(keys=hash_table.uncounted(state.authors.keys)),
            posts=state.posts._replace(keys=hash_table.unlisted(state.posts.keys)),
            scratch=state.scratch._replace(posts_by_author=new_multimap(len(state.authors.rows), 1)),
        )
        self.sink = None
        self._rules = _NO_SHARD, *shard._rules[1:]
        self._deliveries = np.zeros(1, DELIVERY)


@kernel
def _block_ends(author: Row, kind: int) -> tuple[int, int]:
    block = link_blocks.block_of(author, kind)
    return block.start, block.stop


def _links_of(state: Audience, author: int) -> list[np.ndarray]:
    """The full ones, and the plain."""
    return [
        arena.cells[slice(*_block_ends(state.authors.rows[author], kind))] for kind, arena in enumerate(state.links)
    ]


def followers_of(state: Audience, author: int) -> np.ndarray:
    """Their slots, in the order of their deliveries."""
    full, plain = _links_of(state, author)
    readers = full["reader"][full["contact"] & links.FOLLOWS > 0], plain["reader"][plain["reader"] > 0]
    return np.concatenate(readers, dtype=np.int64) - 1


def _written_by_a_tweet(state: Audience, author: int) -> list[Place]:
    followers = followers_of(state, author)
    post = [hash_table.pushed(state.posts.keys) % len(state.posts.rows)]
    return [
        *((array, ...) for _, array, _ in arrays(state) if array.nbytes <= _SMALL_BYTES),
        (state.authors.rows, [author]),
        (state.authors.identities, [author]),
        (_links_of(state, author)[links.FULL], ...),
        (state.readers.rows, followers),
        (state.histories.pasts, followers),
        *timelines.next_entries(state.timelines, state.readers.rows, followers),
        (state.posts.keys.key, post),
        (state.posts.rows, post),
        (state.posts.sketches, post),
    ]


@contextmanager
def delivering(shard: Shard, author: int, draft: Annotated) -> Iterator[tuple[Scored, Audience]]:
    """The scores of a draft by the author in a slot, and the state with the draft in it until the block ends."""
    places = _written_by_a_tweet(shard.state, author)
    before = [_as_bytes(array)[index].copy() for array, index in places]
    try:
        shard.state.tally["next_sweep"], shard.state.tally["unweighed"] = np.inf, 0
        trial = _TrialShard(shard)
        yield trial.step(draft), trial.state
    finally:
        for (array, index), values in zip(places, before, strict=True):
            _as_bytes(array)[index] = values
