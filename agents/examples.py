"""A tweet that a stage keeps to show, and the deletes and erasures that take it away again."""

import math

import msgspec
import numpy as np

from ..streams.events import Kind
from .messages import Annotated

_OWN = ["id", "handle", "user", "text"]
_RETWEETED = ["ref_id", "ref_handle", "ref_user", "text"]


class Example(msgspec.Struct, array_like=True, frozen=True, gc=False):
    id: str = ""
    user: str = ""  # the name to show
    user_id: str = ""
    text: str = ""
    tweet: int = 0  # keys, by which a delete or an erasure finds it
    author: int = 0
    time: float = math.nan
    links: tuple[str, ...] = ()


def example_at(annotated: Annotated, index: int) -> Example:
    """The tweet that an event posts or retweets."""
    kind, tweet, author, time = annotated.rows[["kind", "tweet", "author", "time"]][index].tolist()
    names = _OWN if kind == Kind.TWEET else _RETWEETED
    tweet_id, handle, user, text, links = (annotated.events[name][index].as_py() for name in (*names, "links"))
    return Example(tweet_id, handle or user, user, text, tweet, author, time, tuple(links))


def posted_at(annotated: Annotated, indices: np.ndarray) -> list[Example]:
    """The tweets that these events post, without their links."""
    columns = annotated.events.select(_OWN).take(indices).to_pydict().values()
    rows = annotated.rows[["tweet", "author", "time"]][indices].tolist()
    return [
        Example(tweet_id, handle or user, user, text, *keys_and_time)
        for tweet_id, handle, user, text, keys_and_time in zip(*columns, rows, strict=True)
    ]


class Removals:
    """The deletes and erasures among some annotated rows."""

    def __init__(self, rows: np.ndarray) -> None:
        self._deleted: set[int] = set()
        self._erased: dict[int, float] = {}
        if not len(rows) or rows["kind"].max() < Kind.DELETE.value:
            return
        self._deleted.update(rows["tweet"][rows["kind"] == Kind.DELETE].tolist())
        for user, time in rows[["user", "time"]][rows["kind"] == Kind.ERASE].tolist():
            self._erased[user] = max(self._erased.get(user, -math.inf), math.inf if math.isnan(time) else time)

    def __bool__(self) -> bool:
        return bool(self._deleted or self._erased)

    def cover(self, example: Example) -> bool:
        erased = example.author in self._erased and not example.time > self._erased[example.author]
        return erased or example.tweet in self._deleted
