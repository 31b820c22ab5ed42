"""An audience shard: owns its readers' links, timelines, priors and susceptibility, and scores their deliveries."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import Row, kernel
from ...kernels.hashing import NO_KEY, user_keys, utf8
from ...models.retweet import blend, v2s
from ...state import eviction, owners
from ...state.audience import AUTHOR_UPDATE, NAMED_AXES, new_audience
from ...state.checkpoints.layout import conformed
from ...state.checkpoints.pages import NoNotes
from ...state.containers import hash_table, strings
from ...state.users import Users, note_retweets
from ...streams.events import Kind
from ...streams.handles import Accounts
from ..messages import AUDIENCE, Annotated, Delivered, Factors, Scored, delivery_keys
from ..settings import Settings
from .deliver import DELIVERY, MAX_MENTIONS, new_group
from .dispatch import CONTROL, Pause, ShardInput, apply_events
from .factors import Values, plant
from .observe import OBSERVATION, new_step_workspace
from .rankings import leaders, user_table

_ROOM = 1 << 16  # rows in the buffers of deliveries and observations
_PER_BATCH = ["observations", "positives", "steps", "loss"]


class ShardUpdate(NamedTuple):
    """What a shard tells the others about the factors that they share."""

    authors: np.ndarray  # AUTHOR_UPDATE
    topics: np.ndarray
    blend: np.ndarray
    weight_names: tuple[str, ...] = ()  # of the rows of `blend`, as the sender may be of an earlier version


@kernel
def _learn_authors(authors: Users, shared: v2s.Shared, updates: np.ndarray) -> None:
    for update in updates:
        slot = hash_table.find(authors.keys, update["author"]) if update["author"] != NO_KEY else hash_table.ABSENT
        if slot != hash_table.ABSENT:
            author = authors.rows[slot]
            author["reads"] += update["reads"]
            author["hits"] += update["hits"]
            if update["hits"]:
                note_retweets(shared, v2s.AUTHOR, authors, author, update["topics"][0], update["hits"])
                evidence = authors.profiles.evidence[author["profile"]]
                evidence["retweets"] += update["hits"]
                evidence["accounts"] += update["accounts"]
                evidence["squares"] += max(update["squares"], update["hits"])  # an earlier version sends none
            v2s.step_user(authors.profiles, author, update["topics"], update["gradient"])


class Shard:
    """Shard `number` of `of`. Every shard takes the same batches, and picks out its own readers.

    `record` keeps observations for `observations()`, and `use_surprise=False` hides surprise from the blend. Both
    are for evaluation, which runs two `copies` of a shard in one address space.

    A batch can have any number of deliveries. So that they need not all be held at once, `sink` may be set to take
    them in pieces as they are made, and `step` then returns none.
    """

    named_axes = NAMED_AXES

    def __init__(
        self,
        settings: Settings,
        number: int = 0,
        of: int = 1,
        *,
        record: bool = False,
        use_surprise: bool = True,
        copies: int = 1,
    ) -> None:
        self.state = new_audience(settings.max_users, settings.max_tweets, settings.topics, of * copies)
        self.notes = NoNotes()
        self.sink: Callable[[Delivered], object] | None = None
        self._rules = number, of, settings.link_retweets, settings.link_mentions, use_surprise
        self._shards, self._idle_days, self._max_users = of, settings.idle_days, settings.max_users
        self._group, self._workspace = new_group(), new_step_workspace()
        self._deliveries = np.zeros(_ROOM * settings.deliveries, DELIVERY)
        self._observations = np.zeros(_ROOM * (record or settings.deliveries), OBSERVATION)
        self._record = record
        self._recorded = [self._observations[:0]]

    def step(self, annotated: Annotated) -> Scored:
        kept: list[Any] = []
        for output in self.steps(annotated):
            if self.sink and isinstance(output, Delivered):
                self.sink(output)
            else:
                kept.append(output)
        scored: Scored = kept.pop()
        if not kept:
            return scored
        rows, reads = zip(*kept, strict=True)
        return scored._replace(deliveries=pa.concat_batches(rows), reads=np.concatenate(reads))

    def steps(self, annotated: Annotated) -> Iterator[Delivered | Scored]:
        """The deliveries in pieces, if they are asked for, and last the scores without them."""
        events, rows = annotated.events, annotated.rows
        control = np.array([(*self._rules, 0, 0, 0, 0, 0)], CONTROL)
        names = map(
            utf8, (*events.select(["user", "handle", "ref_user", "ref_handle"]).columns, events["mentions"].flatten())
        )
        totals = np.zeros(np.count_nonzero(rows["kind"] == Kind.TWEET), AUDIENCE)
        inputs: list = [control, rows, annotated.terms, annotated.mentions, *names, totals]
        while True:
            pause = apply_events(
                self.state,
                ShardInput._make([*inputs, self._room_for(control[0]["wanted"]), self._observations]),
                self._group,
                self._workspace,
            )
            yield from self._drain(events, control[0])  # first, while the readers' names are still there
            if pause == Pause.DONE:
                break
            row: Row = rows[control[0]["row"]]
            if pause == Pause.SWEEP:
                eviction.sweep(self.state, row["clock"], self._idle_days, MAX_MENTIONS + 1)
            elif pause == Pause.WEIGH:
                eviction.weigh(self.state, self._max_users)
            elif pause == Pause.ERASE:
                if row["user"] != NO_KEY:
                    eviction.erase(self.state, row["user"])
                control["row"] += 1
        counts = self.state.tally[_PER_BATCH].item()
        self.state.tally[_PER_BATCH] = 0
        yield Scored(totals, None, *counts)

    def _room_for(self, wanted: int) -> np.ndarray:
        """Not the whole of a buffer that has grown, so that a batch is cut into the same pieces after a restart."""
        if wanted > len(self._deliveries):
            self._deliveries = np.zeros(2 * wanted, DELIVERY)
        return self._deliveries[: max(wanted, _ROOM)]

    def _drain(self, events: pa.RecordBatch, control: np.void) -> Iterator[Delivered]:
        """Empty both buffers."""
        observed = self._observations[: control["observations"]]
        if self._record and len(observed):
            self._recorded.append(observed.copy())
        if len(self._deliveries):
            reads = delivery_keys(observed["tweet"], observed["reader"]) + observed["retweeted"]
            rows = self._deliveries[: control["deliveries"]]
            yield Delivered(self._delivery_rows(events, rows[:_ROOM]), reads)
            for first in range(_ROOM, len(rows), _ROOM):
                yield Delivered(self._delivery_rows(events, rows[first : first + _ROOM]), reads[:0])
        control["deliveries"] = control["observations"] = 0

    def _delivery_rows(self, events: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
        names = {
            "tweet_id": events["id"].take(rows["row"]),
            "reader": strings.to_arrow(self.state.names, rows["reader"]),
        }
        scores = {name: rows[name].copy() for name in ("surprise", "surprised", "v2s", "p_retweet")}
        return pa.record_batch(names | scores)

    def restored(self) -> None:
        owners.restored(self.state)

    def observations(self) -> np.ndarray:
        """Each OBSERVATION since the last call."""
        recorded, self._recorded = self._recorded, [self._observations[:0]]
        return np.concatenate(recorded, dtype=OBSERVATION)

    def share(self) -> ShardUpdate:
        unshared = self.state.unshared.updates[: self.state.unshared.used[0]]
        weights = self.state.blend.weights.copy()
        updates = ShardUpdate(unshared.copy(), self.state.factors.z.copy(), weights, blend.WEIGHT_NAMES)
        unshared[:] = self.state.unshared.used[0] = 0
        return updates

    def absorb(self, updates: ShardUpdate) -> None:
        """Authors take the other shard's gradients. Topics and the blend move towards its values.

        A weight that the update does not name stays as it is.
        """
        authors = np.require(conformed(updates.authors, AUTHOR_UPDATE), requirements=["A", "W"])
        _learn_authors(self.state.authors, self.state.factors, authors)
        self.state.factors.z[:] += (updates.topics - self.state.factors.z) / self._shards
        for row, name in enumerate(updates.weight_names):
            if name and name in blend.WEIGHT_NAMES:
                ours = self.state.blend.weights[:, blend.WEIGHT_NAMES.index(name)]
                ours += (updates.blend[:, row] - ours) / self._shards

    def factors(self) -> Factors:
        return leaders(self.state)

    def users(self) -> pa.Table:
        return user_table(self.state)

    def accounts(self, names: list[str]) -> list[tuple[str, str]]:
        """Each name, with the id of every user who has it as their id or handle."""
        found, wanted = [], user_keys(pa.array(names, pa.string()))
        for users in self.state.readers, self.state.authors:
            identities, ids = users.identities[: users.keys.used[0]], users.keys.key[: users.keys.used[0]]
            handles = user_keys(strings.to_arrow(self.state.names, identities["handle"]))
            for name, key in zip(names, wanted, strict=True):
                theirs = strings.to_arrow(self.state.names, identities["id"][(ids == key) | (handles == key)])
                found += [(name, account) for account in theirs.to_pylist()]
        return found

    def handles(self) -> Accounts:
        """Users who have one, the most lately active first."""
        sides = self.state.readers, self.state.authors
        named = np.concatenate([users.identities[: users.keys.used[0]] for users in sides])
        named = named[named["handle"] != 0]
        named = named[np.argsort(-named["active"], kind="stable")]
        return Accounts(*(strings.to_arrow(self.state.names, named[field]) for field in ("id", "handle")))

    def plant(self, topic_virality: np.ndarray, authors: Values, readers: Values) -> None:
        plant(self.state, topic_virality, authors, readers)
