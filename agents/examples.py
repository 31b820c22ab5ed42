"""A tweet that a stage keeps to show, and the deletes and erasures that take it away again."""

import math

import msgspec
import numpy as np

from ..streams.events import Kind
from .messages import Annotated

_COLUMNS = ["id", "handle", "user", "ref_id", "ref_handle", "ref_user", "text", "links"]


class Example(msgspec.Struct, array_like=True, frozen=True, gc=False):
    id: str = ""
    user: str = ""  # the name to show
    user_id: str = ""
    text: str = ""
    tweet: int = 0  # keys, by which a delete or an erasure finds it
    author: int = 0
    time: float = math.nan
    links: tuple[str, ...] = ()


def examples_at(annotated: Annotated, indices: list[int] | np.ndarray) -> list[Example]:
    """The tweets that these events post or retweet."""
    columns = annotated.events.select(_COLUMNS).take(indices).to_pydict().values()
    rows = annotated.rows[indices][["kind", "tweet", "author", "time"]].tolist()
    examples = []
    for (kind, *keys_and_time), *names, text, links in zip(rows, *columns, strict=True):
        tweet_id, handle, user = names[:3] if kind == Kind.TWEET else names[3:]
        examples.append(Example(tweet_id, handle or user, user, text, *keys_and_time, tuple(links)))
    return examples


class Removals:
    """The deletes and erasures among some annotated rows."""

    def __init__(self, rows: np.ndarray) -> None:
        self._deleted = set(rows["tweet"][rows["kind"] == Kind.DELETE].tolist())
        self._erased: dict[int, float] = {}
        for user, time in rows[["user", "time"]][rows["kind"] == Kind.ERASE].tolist():
            self._erased[user] = max(self._erased.get(user, -math.inf), math.inf if math.isnan(time) else time)

    def __bool__(self) -> bool:
        return bool(self._deleted or self._erased)

    def cover(self, example: Example) -> bool:
        erased = example.author in self._erased and not example.time > self._erased[example.author]
        return erased or example.tweet in self._deleted
