"""Decides which worker runs which task. Faust's own assignor can leave a new worker with nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import faust_internals
from .topics import LOGS

TaskId = tuple[str, int]  # an agent and a partition


def spread(tasks: Sequence[TaskId], held: Mapping[str, set[TaskId]]) -> dict[str, list[TaskId]]:
    """Shards evenly, then the other agents evenly, moving few of those that workers hold."""
    given: dict[str, list[TaskId]] = {worker: [] for worker in sorted(held)}
    for group in [task for task in tasks if task[0] == "shard"], [task for task in tasks if task[0] != "shard"]:
        each, extra = divmod(len(group), len(given))
        ranking = sorted(given, key=lambda worker: (len(given[worker]), -len(held[worker].intersection(group))))
        totals = {worker: len(given[worker]) + each + (rank < extra) for rank, worker in enumerate(ranking)}
        for only_held in True, False:
            for worker, total in totals.items():
                taken = [task for task in group if task in held[worker] or not only_held][: total - len(given[worker])]
                given[worker] += taken
                group = [task for task in group if task not in taken]
    return given


class Assignor(faust_internals.Assignor):
    def choose(self, held: Mapping[str, Mapping[str, list[int]]]) -> dict[str, dict[str, list[int]]]:
        app: Any = self.app
        topics = {agent: (app.broker.topic(log), app.broker.topic(f"{agent}-state")) for agent, log in LOGS.items()}
        tasks = [(agent, number) for agent in LOGS for number in range(app.plan.partitions(agent))]
        running = {
            worker: {(agent, number) for agent, number in tasks if number in partitions.get(topics[agent][0], ())}
            for worker, partitions in held.items()
        }
        return {
            worker: {topic: [n for a, n in given if a == agent] for agent, _ in given for topic in topics[agent]}
            for worker, given in spread(tasks, running).items()
        }
