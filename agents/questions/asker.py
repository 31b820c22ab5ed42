"""The questions as users put them. It checks what they give, whether that comes from Python or over HTTP."""

import numbers
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from ...models.text.topics import MOST_TOPICS
from ...state.containers.limits import out_of_memory
from ...streams.errors import Unavailable, UserError
from ...streams.formats import fields
from ..views import Profile
from . import drafts, leaders, timelines
from .answers import Leaders, Prediction, Reader, TimelineTweet
from .consulting import Consult
from .profiles import name_accounts

T = TypeVar("T")
LISTED, MOST_LISTED = 10, 1000
MOST_WORDINGS = 10
LONGEST_DRAFT = 10_000  # characters


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise UserError(f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def _valid(text: str) -> str:
    """Half of an emoji cannot be encoded."""
    return text.encode(errors="replace").decode()


def checked_user(name: Any) -> str:
    if isinstance(name, bool) or not isinstance(name, str | numbers.Integral):
        raise UserError("a user is a handle or an account id")
    try:
        return fields.name(_valid(str(name)), "user")
    except fields.Unreadable as error:
        raise UserError(error.reason) from None


def _wordings(texts: Any) -> list[str]:
    texts = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else []
    if not 0 < len(texts) <= MOST_WORDINGS:
        raise UserError(f"give a list of 1 to {MOST_WORDINGS} wordings")
    if not all(isinstance(text, str) and len(text) <= LONGEST_DRAFT for text in texts):
        raise UserError(f"a draft is a string of at most {LONGEST_DRAFT:,} characters")
    return [_valid(text) for text in texts]


def _limit(limit: Any) -> int:
    return _whole("limit", limit, 0, MOST_LISTED)


def checked_drafts(user: Any, texts: Any, followers: Any, limit: Any) -> tuple[str, list[str], int | None, int]:
    followers = None if followers is None else _whole("followers", followers, 0, fields.MAX_COUNT)
    return checked_user(user), _wordings(texts), followers, _limit(limit)


class Questions(ABC):
    """None of these changes the state. A user is given by handle or by account id."""

    def predict(self, user: str, text: str, followers: int | None = None, limit: int = LISTED) -> Prediction:
        """What a tweet would get if it were posted at the stream's clock, with its `limit` likeliest readers."""
        return self.compare(user, [text], followers, limit)[0]

    @abstractmethod
    def compare(
        self, user: str, texts: Iterable[str], followers: int | None = None, limit: int = LISTED
    ) -> list[Prediction]:
        """The same for several wordings, each as if it alone were posted."""

    @abstractmethod
    def reader(self, user: str, limit: int = LISTED) -> Reader | None:
        """Their timeline, and the `limit` topics that they are most susceptible to. None if they are unknown."""

    def timeline(self, reader: str) -> list[TimelineTweet]:
        """The last 50 tweets that they were delivered, the newest first."""
        return found.timeline if (found := self.reader(reader, limit=0)) else []

    @abstractmethod
    def topic(self, number: int, limit: int = LISTED) -> Leaders | None:
        """Its most viral authors and most susceptible readers."""

    @abstractmethod
    def story(self, number: int, limit: int = LISTED) -> Leaders | None:
        """The same for a story. None if the state holds none of its tweets."""


class Asker(Questions):
    """Asks the stages. A `turn`, if given, is held meanwhile. `history` labels tweets by their keys."""

    def __init__(
        self,
        consult: Consult,
        history: Callable[[list[int]], timelines.Labels] | None = None,
        turn: AbstractContextManager[Any] | None = None,
    ) -> None:
        self._consult, self._history, self._turn = consult, history, turn or nullcontext()
        self.profiles: list[Profile] = []  # of the accounts in the last answer

    def compare(
        self, user: str, texts: Iterable[str], followers: int | None = None, limit: int = LISTED
    ) -> list[Prediction]:
        return self._put(drafts.predict, *checked_drafts(user, texts, followers, limit), time.time())

    def reader(self, user: str, limit: int = LISTED) -> Reader | None:
        found = self._put(timelines.find, checked_user(user), _limit(limit))
        return timelines.labelled(found, self._history) if found else None

    def topic(self, number: int, limit: int = LISTED) -> Leaders:
        return self._put(leaders.of_topic, _whole("a topic", number, 0, MOST_TOPICS - 1), _limit(limit))

    def story(self, number: int, limit: int = LISTED) -> Leaders | None:
        return self._put(leaders.of_story, _whole("a story", number, 0, 2**31 - 1), _limit(limit))

    def _put(self, question: Callable[..., T], *arguments: Any) -> T:
        try:
            with self._turn:
                answer = question(self._consult, *arguments)
                self.profiles = name_accounts(self._consult, answer)
                return answer
        except MemoryError:
            raise Unavailable(out_of_memory()) from None
