"""The API's paths that ask the running pipeline, and change nothing: a request in, an answer out, or None for 404."""

from collections.abc import Callable
from typing import Any

import msgspec

from ..agents.questions.asker import LISTED, Asker
from ..streams.errors import UserError
from .lookups import Parameters, whole_number

Question = Callable[[Asker, Parameters, bytes], Any]
DRAFTS = "/api/drafts"  # a POST, so that no proxy's log or browser's history gets the text


class _Drafts(msgspec.Struct, forbid_unknown_fields=True):
    user: str | int
    texts: list[str]
    followers: int | None = None
    limit: int = LISTED


def _drafts(asker: Asker, _: Parameters, body: bytes) -> Any:
    try:
        asked = msgspec.json.decode(body, type=_Drafts)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UserError(f'the body must be JSON such as {{"user": "ana", "texts": ["Hello"]}}: {error}') from None
    return asker.compare(str(asked.user), asked.texts, asked.followers, asked.limit)


def _limit(given: Parameters) -> Any:
    return whole_number(given["limit"]) if given.get("limit") else LISTED


ROUTES: list[tuple[str, str, Question]] = [
    ("POST", DRAFTS, _drafts),
    ("GET", "/api/readers/{name:(?s:.+)}", lambda asker, given, _: asker.reader(given["name"], _limit(given))),
    ("GET", "/api/topics/{id}", lambda asker, given, _: asker.topic(whole_number(given["id"]), _limit(given))),
    ("GET", "/api/stories/{id}", lambda asker, given, _: asker.story(whole_number(given["id"]), _limit(given))),
]
