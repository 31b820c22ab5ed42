"""The stages in one process. Each has a thread, so that they can work on neighbouring batches at once."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from ..state.pages import Stateful
from ..streams.events import Kind
from ..streams.handles import Accounts
from .annotate import Annotator
from .messages import Annotated, Factors, Results, Scored
from .monitor import Monitor
from .settings import Settings
from .shard import Shard
from .views import Health, Snapshot

IN_FLIGHT = 8  # batches
_RANKING_SHARE = 0.005  # of the time, at most, goes on ranking words and users for a live snapshot


class Pipeline:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.annotator, self.shard, self.monitor = Annotator(settings), Shard(settings), Monitor(settings)
        self._annotating, self._scoring, self._following = (ThreadPoolExecutor(1, name) for name in self.stages())
        self._rankings: tuple[Future[list[list[str]]], Future[Factors]] | None = None
        self._ranked_at, self._ranking_seconds, self._broken = -math.inf, 0.0, False

    def stages(self) -> dict[str, Stateful]:
        return {"annotate": self.annotator, "shard": self.shard, "monitor": self.monitor}

    def step(self, events: pa.RecordBatch) -> Results:
        """One batch, in this thread."""
        annotated = self.annotator.step(events)
        return self.monitor.step(annotated, [self.shard.step(annotated)])

    def submit(self, events: pa.RecordBatch) -> Future[Results]:
        """Until the results are in, the stages belong to their threads."""
        if Kind.ERASE in events["kind"].to_numpy():
            self._ranked_at = -math.inf  # the rankings may name them
        annotated = self._annotating.submit(self.annotator.step, events)
        scored = self._scoring.submit(lambda: self.shard.step(annotated.result()))
        return self._following.submit(self._follow, annotated, scored)

    def _follow(self, annotated: Future[Annotated], scored: Future[Scored]) -> Results:
        try:
            return self.monitor.step(annotated.result(), [scored.result()])
        except BaseException:
            self._broken = True
            raise

    def is_whole(self) -> bool:
        """Waits for the batches under way. False if a stage ever failed in the middle of one."""
        return self._following.submit(lambda: not self._broken).result()

    def handles(self) -> Accounts:
        return self._scoring.submit(self.shard.handles).result()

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
        if exact or not self._rankings or time.monotonic() - self._ranked_at > self._ranking_seconds / _RANKING_SHARE:
            # The first time, loading the kernels would be taken for the cost of ranking.
            self._ranked_at = time.monotonic() if self._rankings else -math.inf
            self._rankings = self._annotating.submit(self.annotator.topic_words), self._scoring.submit(self._factors)
        words, factors = self._rankings
        return self._following.submit(lambda: self.monitor.snapshot(words.result(), [factors.result()], health))

    def _factors(self) -> Factors:
        began = time.thread_time()
        factors = self.shard.factors()
        self._ranking_seconds = time.thread_time() - began + 0.02  # and about that for the words
        return factors
