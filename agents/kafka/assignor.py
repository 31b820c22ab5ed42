"""Decides which worker runs which stage. Faust's own assignor can leave a new worker with nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from faust.assignor import PartitionAssignor
from faust.assignor.client_assignment import ClientAssignment

from .topics import LOGS

Seat = tuple[str, int]


def spread(seats: Sequence[Seat], held: Mapping[str, set[Seat]]) -> dict[str, list[Seat]]:
    """Shards evenly, then the other stages evenly, moving few of those that workers hold."""
    given: dict[str, list[Seat]] = {worker: [] for worker in sorted(held)}
    for group in [seat for seat in seats if seat[0] == "shard"], [seat for seat in seats if seat[0] != "shard"]:
        each, extra = divmod(len(group), len(given))
        ranking = sorted(given, key=lambda worker: (len(given[worker]), -len(held[worker].intersection(group))))
        totals = {worker: len(given[worker]) + each + (rank < extra) for rank, worker in enumerate(ranking)}
        for only_held in True, False:
            for worker, total in totals.items():
                taken = [seat for seat in group if seat in held[worker] or not only_held][: total - len(given[worker])]
                given[worker] += taken
                group = [seat for seat in group if seat not in taken]
    return given


class Assignor(PartitionAssignor):
    def _perform_assignment(self, cluster: Any, member_metadata: Any) -> Any:
        app: Any = self.app
        topics = {stage: (app.broker.topic(log), app.broker.topic(f"{stage}-state")) for stage, log in LOGS.items()}
        seats = [(stage, number) for stage in LOGS for number in range(app.plan.partitions(stage))]
        workers = {member: self._get_client_metadata(metadata) for member, metadata in member_metadata.items()}
        self._update_member_urls(workers)
        held = {
            member: {(stage, n) for stage, n in seats if n in worker.assignment.actives.get(topics[stage][0], ())}
            for member, worker in workers.items()
        }
        assignments = {}
        for member, given in spread(seats, held).items():
            actives = {topic: [n for s, n in given if s == stage] for stage, _ in given for topic in topics[stage]}
            assignments[member] = ClientAssignment(actives=actives, standbys={})
        return self._protocol_assignments(assignments, {}, {}, {})
