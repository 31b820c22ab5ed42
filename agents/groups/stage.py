"""The stage object: runs the kernel, keeps each group's examples, and raises and resolves its alerts."""

import re
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.lib.recfunctions import repack_fields

from ...kernels.compiler import Row
from ...kernels.hashing import utf8
from ...models.groups import clients, copies
from ...state import groups as state
from ...state.containers import hash_table, strings
from ...state.groups import GROUPS, ItemKind
from ...streams.events import Kind
from ..examples import Example, Removals, example_at
from ..messages import Alert, Annotated
from ..settings import Settings
from ..views import Group
from .evidence import describe
from .outbox import Written, empty_out, new_outbox
from .rounds import QUIET
from .search import new_workspace
from .tracker import Batch, follow_actions

LISTED = 50  # groups in a snapshot
_EXAMPLES, _LINKS = 4, 3
_FEWEST_LISTED = 2
_ADDRESS = re.compile(r"https?://\S+")
_KINDS = [kind.name.lower() for kind in ItemKind]


class Grouped(NamedTuple):
    # A record for each tweet or retweet once it is known to be `coordinated` or `automated`: 1, or -1 if it is taken
    # back. `row` is the event that made it known, which may be a much later one; `tweet` and `user` are keys.
    marks: np.ndarray
    automated: np.ndarray  # for each event, whether its client is
    copy_of: np.ndarray  # for each event that brings a near copy of an earlier text, a key for that text; otherwise 0
    members: pa.RecordBatch  # the rows of groups.csv
    counts: pa.RecordBatch  # for each mark: tweet_id, and that tweet's coordinated and automated counts so far
    alerts: list[Alert]
    changes: np.ndarray  # `outbox.CHANGED`: a marked tweet's two shares, each time that they change


class Shown(msgspec.Struct):
    """What is kept of a group beside its row."""

    reference: int
    examples: list[Example] = []  # the latest first
    alerted_with: Example = Example()  # an alert never changes its tweet, so that it can be seen to have lost it
    alerted_at: float | None = None
    resolved_at: float | None = None


class Notes(msgspec.Struct):
    shown: dict[int, Shown] = {}  # by slot


class GroupFinder:
    def __init__(self, settings: Settings) -> None:
        self.state, self.notes = state.new_memory(settings.max_tweets), Notes()
        self._work, self._outbox = new_workspace(self.state), new_outbox()

    def step(self, annotated: Annotated) -> Grouped:
        batch, rows, cursor = _batch(annotated), annotated.rows, self._outbox.cursor[0]
        written, alerts, done = [], [], 0
        while True:
            first = done
            done = follow_actions(self.state, self._work, self._outbox, batch, first)
            self._redact(Removals(rows[first:done]))
            news, alert = int(cursor["news"]), int(cursor["alert"])
            cursor["news"] = cursor["alert"] = 0
            for reference in dict.fromkeys(filter(None, (news, alert))):
                self._add_example(reference, example_at(annotated, done - 1))
            if alert:
                alerts.append(self._fire(alert % GROUPS, float(rows["clock"][done - 1])))
            if done < len(rows) and rows["clock"][done] >= self.state.tally["next_quiet"][0]:
                alerts += self._resolve(float(rows["clock"][done]))
            elif done == len(rows) or not (news or alert):
                written.append(empty_out(self._outbox))
                if done == len(rows):
                    return self._grouped(batch, written, alerts)

    def groups(self) -> list[Group]:
        """The largest, and all that are firing."""
        rows = self.state.groups
        order = np.lexsort((rows["number"], -rows["accounts"]))
        order = order[rows["accounts"][order] >= _FEWEST_LISTED]
        listed = order[np.sort(np.argsort(~rows["firing"][order], kind="stable")[:LISTED])]
        return [self._view(slot) for slot in listed.tolist()]

    def total(self) -> int:
        return int(self.state.tally["groups"][0])

    def latest_alerts(self) -> list[Alert]:
        """Each group's latest, oldest first."""
        alerts = [self._alert(slot) for slot in np.flatnonzero(self.state.groups["alerts"]).tolist()]
        return sorted(alerts, key=lambda alert: alert.time)

    def _shown(self, slot: int) -> Shown:
        reference, shown = int(self.state.groups["reference"][slot]), self.notes.shown.get(slot)
        return shown if shown and shown.reference == reference else Shown(reference)

    def _add_example(self, reference: int, example: Example) -> None:
        shown = self.notes.shown[reference % GROUPS] = self._shown(reference % GROUPS)
        others = [other for other in shown.examples if other.tweet != example.tweet]
        shown.examples = [example, *others][:_EXAMPLES]

    def _redact(self, removals: Removals) -> None:
        if removals:
            for shown in self.notes.shown.values():
                shown.examples = [example for example in shown.examples if not removals.cover(example)]
                if removals.cover(shown.alerted_with):
                    shown.alerted_with = Example()

    def _fire(self, slot: int, clock: float) -> Alert:
        group, tally, shown = self.state.groups[slot], self.state.tally[0], self._shown(slot)
        group["firing"], group["due"] = True, False
        group["alerts"] += 1
        shown.alerted_at, shown.resolved_at = clock, None
        shown.alerted_with = _best(shown.examples)
        tally["next_quiet"] = min(tally["next_quiet"], clock + QUIET)
        return self._alert(slot)

    def _resolve(self, clock: float) -> list[Alert]:
        groups, alerts, next_quiet = self.state.groups, [], np.inf
        for slot in np.flatnonzero(groups["firing"]).tolist():
            shown = self._shown(slot)
            quiet = max(float(groups["end"][slot]), shown.alerted_at or 0.0) + QUIET
            if quiet <= clock:
                groups["firing"][slot], shown.resolved_at = False, quiet
                alerts.append(self._alert(slot))
            else:
                next_quiet = min(next_quiet, quiet)
        self.state.tally["next_quiet"] = next_quiet
        return sorted(alerts, key=lambda alert: alert.time)

    def _alert(self, slot: int) -> Alert:
        group, shown = self.state.groups[slot], self._shown(slot)
        example = shown.alerted_with
        status: Literal["firing", "resolved"] = "firing" if shown.resolved_at is None else "resolved"
        return Alert(
            id=_name(int(group["number"])) + (f".{group['alerts']}" if group["alerts"] > 1 else ""),
            kind="coordination",
            status=status,
            time=shown.resolved_at or shown.alerted_at or 0.0,
            tweet_id=example.id,
            user=example.user,
            user_id=example.user_id,
            text=example.text,
            outcome=None if status == "firing" else "over",
            evidence=_evidence(group),
            accounts=int(group["accounts"]),
            coordinated=1.0,
            automated=_automated(group),
        )

    def _view(self, slot: int) -> Group:
        group, examples = self.state.groups[slot], self._shown(slot).examples
        example = _best(examples)
        links = dict.fromkeys(link for each in examples for link in each.links or _ADDRESS.findall(each.text))
        return Group(
            id=_name(int(group["number"])),
            kind=_KINDS[group["kind"]],
            time=float(group["time"]),
            end=float(group["end"]),
            accounts=int(group["accounts"]),
            items=int(group["rounds"][group["kind"]]),
            seconds=_seconds(group),
            evidence=_evidence(group),
            users=self._names(group),
            tweet_id=example.id,
            user=example.user,
            text=example.text,
            tweet_ids=self._tweet_ids(group),
            links=list(links)[:_LINKS] if group["kind"] != ItemKind.RETWEETS else [],
            automated=_automated(group),
            alerted=bool(group["alerts"]),
        )

    def _names(self, group: Row) -> list[str]:
        accounts = self.state.accounts.rows[list(dict.fromkeys(group["members"][: group["joined"]].tolist()))]
        accounts = accounts[(accounts["groups"] == group["reference"]).any(axis=1)]
        return self._strings(np.where(accounts["handle"], accounts["handle"], accounts["id"]))

    def _tweet_ids(self, group: Row) -> list[str]:
        slots = [hash_table.find(self.state.items.keys, key) for key in dict.fromkeys(group["tweets"].tolist()) if key]
        return self._strings(self.state.items.rows["id"][[slot for slot in slots if slot != hash_table.ABSENT]])

    def _strings(self, wanted: np.ndarray) -> list[str]:
        return strings.to_arrow(self.state.strings, wanted[wanted != 0]).to_pylist()

    def _grouped(self, batch: Batch, parts: list[Written], alerts: list[Alert]) -> Grouped:
        marks, marked_ids, joins, joined_ids, joined_names, changes = (
            np.concatenate(each) if isinstance(each[0], np.ndarray) else pa.concat_arrays(each)
            for each in zip(*parts, strict=True)
        )
        members = {
            "group": pa.array(map(_name, joins["group"].tolist()), pa.string()),
            "kind": pa.array(_KINDS).take(joins["kind"]),
            "user": joined_names,
            "user_id": joined_ids,
            "time": joins["time"],
        }
        counts = {
            "tweet_id": marked_ids,
            "coordinated": marks["coordinated_count"],
            "automated": marks["automated_count"],
        }
        return Grouped(
            marks=repack_fields(marks[["row", "tweet", "user", "coordinated", "automated"]]),
            automated=batch.automated,
            copy_of=batch.copy_of,
            members=_having(pa.record_batch(members), "user_id"),
            counts=_having(pa.record_batch(counts), "tweet_id"),
            alerts=alerts,
            changes=changes,
        )


def _batch(annotated: Annotated) -> Batch:
    events = annotated.events
    link_offsets = events["links"].offsets.to_numpy()
    return Batch(
        rows=annotated.rows,
        terms=annotated.terms,
        times=events["time"].to_numpy(),
        automated=clients.automated(events["client"]) & (annotated.rows["kind"] <= Kind.RETWEET),
        ids=utf8(events["id"]),
        ref_ids=utf8(events["ref_id"]),
        users=utf8(events["user"]),
        handles=utf8(events["handle"]),
        texts=utf8(events["text"]),
        links=utf8(events["links"].flatten()),
        link_offsets=link_offsets - link_offsets[0],
        fingerprint=np.zeros(1, copies.FINGERPRINT),
        copy_of=np.zeros(len(events), np.int64),
    )


def _having(rows: pa.RecordBatch, column: str) -> pa.RecordBatch:
    return rows.filter(np.diff(utf8(rows[column]).offsets) > 0)


def _name(number: int) -> str:
    return f"group:{number}"


def _best(examples: list[Example]) -> Example:
    return max(examples, key=lambda example: bool(example.text), default=Example())


def _seconds(group: Row) -> float:
    return round(float(group["seconds"]) / max(int(group["rounds"][group["kind"]]), 1), 1)


def _automated(group: Row) -> float:
    return round(int(group["automated"]) / max(int(group["actions"]), 1), 3)


def _evidence(group: Row) -> str:
    kind = ItemKind(group["kind"])
    return describe(kind, int(group["accounts"]), int(group["rounds"][kind]), _seconds(group), _automated(group))
