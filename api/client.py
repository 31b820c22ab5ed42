"""Asking a run that is going on in another process, through its HTTP API."""

import contextlib
from collections.abc import Iterable
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import msgspec

from ..agents.questions.answers import Leaders, Prediction, Reader
from ..agents.questions.asker import LISTED, Questions, checked_drafts, checked_user
from ..streams.errors import Unavailable, UserError

T = TypeVar("T")
_TIMEOUT = 60  # seconds


class Client(Questions):
    """`url` is the run's dashboard, or any Kafka worker's. Either of its tokens will do."""

    def __init__(self, url: str = "http://127.0.0.1:8000", token: str | None = None) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise UserError("give the address of a run's dashboard, such as http://127.0.0.1:8000")
        if token and not (token.isascii() and token.isprintable()):
            raise UserError("a token is one line of ASCII characters")
        self._url, self._token = url.rstrip("/"), token
        self._opener = build_opener(ProxyHandler({}))  # a proxy would see the token and the drafts

    def compare(
        self, user: str, texts: Iterable[str], followers: int | None = None, limit: int = LISTED
    ) -> list[Prediction]:
        asked = zip(("user", "texts", "followers", "limit"), checked_drafts(user, texts, followers, limit), strict=True)
        return self._ask(list[Prediction], "drafts", msgspec.json.encode(dict(asked)))

    def reader(self, user: str, limit: int = LISTED) -> Reader | None:
        return self._look_up(Reader, "readers", checked_user(user), limit)

    def topic(self, number: int, limit: int = LISTED) -> Leaders | None:
        return self._look_up(Leaders, "topics", number, limit)

    def story(self, number: int, limit: int = LISTED) -> Leaders | None:
        return self._look_up(Leaders, "stories", number, limit)

    def _look_up(self, kind: type[T], path: str, name: Any, limit: int) -> T | None:
        try:
            return self._ask(kind, f"{path}/{quote(str(name), safe='')}?limit={quote(str(limit))}")
        except _NotFound:
            return None

    def _ask(self, kind: type[T], path: str, body: bytes | None = None) -> T:
        request = Request(f"{self._url}/api/{path}", body, {"Content-Type": "application/json"})
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with self._opener.open(request, timeout=_TIMEOUT) as response:
                return msgspec.json.decode(response.read(), type=kind)
        except HTTPError as refusal:
            raise self._explained(refusal) from None
        except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
            raise Unavailable(f"no wowcast answers at {self._url}: {getattr(error, 'reason', error)}") from None

    def _explained(self, refusal: HTTPError) -> UserError:
        with refusal, contextlib.suppress(msgspec.DecodeError, KeyError):
            reason = msgspec.json.decode(refusal.read(), type=dict[str, str])["error"]
            return {404: _NotFound, 503: Unavailable}.get(refusal.code, UserError)(reason)
        return UserError(f"{self._url} answered {refusal.code}, and not as wowcast does")


class _NotFound(UserError):
    pass
