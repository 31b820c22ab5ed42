"""Whether so much of a file is rejected that results from the rest would mislead."""

from collections import Counter

import numpy as np

from .events import Kind
from .formats.fields import NOT_UTF8
from .formats.part import Bad, BadRetweet, Part, kind_of

PATIENCE = 10_000  # rejects, with nothing usable before them, after which a file is given up
# Each limit is a least number of rejects, and the share that they must pass.
_TOO_MANY = (20, 1 / 5), (3, 1 / 2)
_WRONGLY_ENCODED = ((2, 1 / 1000),)  # fewer are damage; more are every row that has an accent


class _Rejects:
    def __init__(self) -> None:
        self._kinds, self._first = Counter[str](), dict[str, Bad]()

    def __len__(self) -> int:
        return self._kinds.total()

    def add(self, reject: Bad) -> None:
        self._kinds[kind := kind_of(reject.reason)] += 1
        self._first.setdefault(kind, reject)

    def example(self) -> str:
        """The first of the commonest kind."""
        reject = self._first[self._kinds.most_common(1)[0][0]]
        return f"Line {reject.line}: {reject.reason}"


class Losses:
    def __init__(self) -> None:
        self.events = self._retweets = 0
        self._all, self._of_retweets, self._not_utf8 = _Rejects(), _Rejects(), _Rejects()

    def add(self, part: Part) -> None:
        self.events += len(part.events)
        self._retweets += int(np.count_nonzero(part.events["kind"].to_numpy() == Kind.RETWEET))
        for reject in part.rejects:
            self._all.add(reject)
            if isinstance(reject, BadRetweet):
                self._of_retweets.add(reject)
            if reject.reason == NOT_UTF8:
                self._not_utf8.add(reject)

    def is_hopeless(self) -> bool:
        return not self.events and len(self._all) >= PATIENCE

    def verdict(self) -> str:
        """Why the file must not be used, if so."""
        if len(self._all) and not self.events:
            return f"nothing in it can be used. {self._all.example()}"
        for rejects, kept, what, limits in (
            (self._not_utf8, self.events, "records", _WRONGLY_ENCODED),
            (self._all, self.events, "records", _TOO_MANY),
            (self._of_retweets, self._retweets, "retweets", _TOO_MANY),
        ):
            lost = len(rejects)
            if any(lost >= fewest and lost > share * (lost + kept) for fewest, share in limits):
                return f"{lost:,} of its {lost + kept:,} {what} cannot be used. {rejects.example()}"
        return ""
