"""The stages in one process. Each agent has a thread, so that they can work on neighbouring batches at once."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa

from ...streams.errors import Unavailable
from ...streams.events import Kind
from ...streams.handles import Accounts
from ..annotate.stage import Annotator
from ..messages import Factors, Results
from ..questions.consulting import CALLS, Held
from ..results.snapshot import take_snapshot
from ..settings import Settings
from ..shard.rankings import merged_users
from ..shard.stage import Shard
from ..stages import AGENTS, ANNOTATE, MONITOR, SHARD, Agent, make_stages, run_agent, use_thresholds
from ..views import Health, Snapshot
from ..watchlists.edit import Edit
from ..watchlists.watchlist import Watchlist
from .handover import Handover
from .shards import ShardSet

T = TypeVar("T")
IN_FLIGHT = 8  # batches
_RANKING_SHARE = 0.005  # of the time, at most, goes on ranking words and users for a live snapshot


class Pipeline:
    def __init__(self, settings: Settings | None = None, shards: int = 1) -> None:
        self.settings = settings or Settings()
        self.thresholds: dict[str, Any] = {}  # those that have changed since it was given its settings
        self.stages = make_stages(self.settings, of=shards)
        self._shard_names = ["shard", *(f"shard-{number}" for number in range(1, shards))]
        for number, name in enumerate(self._shard_names[1:], 1):
            self.stages[name] = Shard(self.settings, number, shards)
        if shards > 1:
            self.stages["shards"] = ShardSet(self.shards, in_turn=self.settings.deliveries)
        self._threads = {agent: ThreadPoolExecutor(1, agent.name) for agent in AGENTS}
        self._rankings: tuple[Future[list[list[str]]], Future[list[Factors]]] | None = None
        self._ranked_at = -math.inf
        self._ranking_seconds: dict[Agent, float] = {}
        self.snapshot_seconds = 0.0  # of CPU, that the last one took
        self._broken = False

    @property
    def annotator(self) -> Annotator:
        return self.stages["annotate"]

    @property
    def shard(self) -> Shard:
        """The first, and usually the only one."""
        return self.stages["shard"]

    @property
    def shards(self) -> list[Shard]:
        return [self.stages[name] for name in self._shard_names]

    def step(self, events: pa.RecordBatch) -> Results:
        """One batch, in this thread."""
        outputs: dict[str, Any] = {"events": events}
        for agent in AGENTS:
            outputs = self._step(agent, outputs)
        return outputs["results"]

    def _step(self, agent: Agent, outputs: dict[str, Any]) -> dict[str, Any]:
        if agent == SHARD and "shards" in self.stages:
            return outputs | {"shard": self.stages["shards"].step(outputs["annotate"])}
        return run_agent(agent, self.stages, outputs)

    def submit(self, events: pa.RecordBatch, handover: Handover | None = None) -> Future[Results]:
        """Until the results are in, the stages belong to their threads. A `handover` gets the deliveries instead."""
        if Kind.ERASE in events["kind"].to_numpy():
            self._ranked_at = -math.inf  # the rankings may name them
        outputs: Future[dict[str, Any]] = Future()
        outputs.set_result({"events": events})
        for agent, thread in self._threads.items():
            if agent == SHARD and handover:
                outputs = thread.submit(self._run_shard, outputs, handover)
            else:
                outputs = thread.submit(self._run_agent, agent, outputs)
        return self._threads[MONITOR].submit(lambda: outputs.result()["results"])

    def _run_agent(self, agent: Agent, earlier: Future[dict[str, Any]]) -> dict[str, Any]:
        try:
            return self._step(agent, earlier.result())
        except BaseException:
            self._broken = True
            raise

    def _run_shard(self, earlier: Future[dict[str, Any]], handover: Handover) -> dict[str, Any]:
        for shard in self.shards:
            shard.sink = handover.put
        try:
            return self._run_agent(SHARD, earlier)
        finally:
            for shard in self.shards:
                shard.sink = None
            handover.end()

    def change_watchlists(self, watchlists: Sequence[Watchlist], starting: str = "") -> None:
        """Like the next two, it takes effect after the batches submitted so far, and is saved with the state."""
        self._threads[MONITOR].submit(self.stages["watchlists"].use_file, watchlists, starting).result()

    def edit_watchlist(self, edit: Edit) -> None:
        self._threads[MONITOR].submit(self.stages["watchlists"].edit, edit).result()

    def change_thresholds(self, thresholds: dict[str, Any]) -> None:
        settings = self.settings.with_thresholds(self.thresholds | thresholds)
        self._threads[MONITOR].submit(use_thresholds, self.stages, settings).result()
        self.thresholds |= thresholds

    def is_whole(self) -> bool:
        """Waits for the batches and questions under way. False if a stage ever failed in the middle of a batch."""
        return all([thread.submit(lambda: not self._broken).result() for thread in self._threads.values()])

    def consult(self, function: Callable[..., T], /, *arguments: Any) -> list[T]:
        """For questions: see `Consult`. The call comes after the batches submitted so far."""
        agent = CALLS[function.__name__][0]

        def call() -> list[T]:
            if self._broken:
                raise Unavailable("a failure has left the state half updated, so it cannot be asked")
            copies = [{"shard": shard} for shard in self.shards] if agent == SHARD else [self.stages]
            return [function(Held(stages, self.settings), *arguments) for stages in copies]

        return self._threads[agent].submit(call).result()

    def handles(self) -> Accounts:
        each = self._threads[SHARD].submit(lambda: [shard.handles() for shard in self.shards]).result()
        return Accounts(*map(pa.concat_arrays, zip(*each, strict=True)))

    def users(self) -> pa.Table:
        """The rows of users.csv."""
        return merged_users(self._threads[SHARD].submit(lambda: [shard.users() for shard in self.shards]).result())

    def accounts(self, names: list[str]) -> list[tuple[str, str]]:
        return [account for shard in self.shards for account in shard.accounts(names)]

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Results]:
        """Results for each batch, in order. It reads a few batches ahead."""
        waiting: deque[Future[Results]] = deque()
        for events in batches:
            waiting.append(self.submit(events))
            if len(waiting) > IN_FLIGHT:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def snapshot(self, health: Health | None = None) -> Snapshot:
        return self.submit_snapshot(health or Health()).result()

    def submit_snapshot(self, health: Health, exact: bool = True) -> Future[Snapshot]:
        """As of the batches submitted so far. Unless `exact`, the topics' words and users may be seconds old."""
        fresh_for = sum(list(self._ranking_seconds.values())) / _RANKING_SHARE
        if exact or not self._rankings or time.monotonic() - self._ranked_at > fresh_for:
            # The first time, loading the kernels would be taken for the cost of ranking.
            self._ranked_at = time.monotonic() if self._rankings else -math.inf
            self._rankings = (
                self._threads[ANNOTATE].submit(self._rank, ANNOTATE, self.annotator.topic_words),
                self._threads[SHARD].submit(self._rank, SHARD, lambda: [shard.factors() for shard in self.shards]),
            )
        return self._threads[MONITOR].submit(self._snapshot, *self._rankings, health)

    def _rank(self, agent: Agent, rank: Callable[[], T]) -> T:
        began = time.thread_time()
        ranked = rank()
        self._ranking_seconds[agent] = time.thread_time() - began
        return ranked

    def _snapshot(self, words: Future[list[list[str]]], factors: Future[list[Factors]], health: Health) -> Snapshot:
        began = time.thread_time()
        snapshot = take_snapshot(self.stages, words.result(), factors.result(), health)
        self.snapshot_seconds = time.thread_time() - began
        return snapshot
