"""The notifications that have yet to reach a destination. It is saved with each checkpoint, and holds no address."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import msgspec

from ...agents.messages import Notification, Results

MOST_WAITING = 1000  # for one destination
KEPT_SECONDS = 86_400
SAVE_SECONDS = 5.0  # between checkpoints while an outbox is changing

Key = tuple[str, int]  # of a destination: its watchlist, and its place in that one's list of addresses, from 1

_changing = threading.Lock()


class Waiting(msgspec.Struct):
    notification: Notification
    number: int  # of the destination
    since: float  # by the wall clock
    marks: list[int]  # of the watchlist's destinations then, in order

    @property
    def key(self) -> Key:
        return self.notification.watchlist, self.number

    @property
    def receipt(self) -> str:
        return f"{self.notification.id}/{self.number}/{self.marks[self.number - 1]}"

    def place_among(self, marks: Sequence[int]) -> int | None:
        """Its destination's number now. Addresses may have been moved or removed, or corrected where they stand."""
        here = marks[self.number - 1] if self.number <= len(marks) else None
        mine = self.marks[self.number - 1]
        if mine == here or (mine not in marks and here is not None and here not in self.marks):
            return self.number
        return marks.index(mine) + 1 if mine in marks else None


class Outbox(msgspec.Struct):
    """`waiting` is replaced and never changed in place, so any thread may read or save it."""

    waiting: list[Waiting] = []  # oldest first
    changes: int = 0
    given_up: int = 0  # those that waited too long, or behind too many

    def take(self, results: Results, destinations: Mapping[str, list[int]]) -> None:
        """Add a batch's notifications, and apply its deletes. `destinations` has each watchlist's marks."""
        if results.notifications or self.waiting:
            self.add(results.notifications, destinations, time.time())
            self.forget(results.deleted, results.erased)

    def add(self, notifications: list[Notification], destinations: Mapping[str, list[int]], now: float) -> None:
        new = [
            Waiting(notification, number + 1, now, destinations[notification.watchlist])
            for notification in notifications
            for number in range(len(destinations.get(notification.watchlist, ())))
        ]
        with _changing:
            if not new and not (self.waiting and now - self.waiting[0].since > KEPT_SECONDS):
                return
            kept = []
            counts: Counter[Key] = Counter()
            for each in reversed(self.waiting + new):
                counts[each.key] += 1
                if counts[each.key] <= MOST_WAITING and now - each.since <= KEPT_SECONDS:
                    kept.append(each)
                else:
                    self.given_up += 1
            self._keep(kept[::-1])

    def forget(self, deleted: Collection[str], erased: Collection[str]) -> None:
        """Drop whatever names one of these tweets or people."""
        if not (deleted or erased):
            return
        tweets = set(deleted)
        people = {name.lower() for name in erased}

        def stays(notification: Notification) -> bool:
            authors = map(str.lower, (*notification.user_ids, *notification.users))
            return tweets.isdisjoint(notification.tweet_ids) and people.isdisjoint(authors)

        with _changing:
            if len(kept := [each for each in self.waiting if stays(each.notification)]) < len(self.waiting):
                self._keep(kept)

    def remove(self, sent: Waiting) -> None:
        with _changing:
            self._keep([each for each in self.waiting if each is not sent])

    def _keep(self, waiting: list[Waiting]) -> None:
        self.waiting = waiting
        self.changes += 1
