"""The API's paths that are answered from the history: a request's parameters in, JSON out."""

from collections.abc import Callable, Mapping
from typing import Any

from ..models.search.query import QueryError
from ..outputs.history.reader import History, Unreadable
from ..streams.errors import UserError

Parameters = Mapping[str, str]
Lookup = Callable[[History, Parameters], Any]
_RENAMED = {"q": "query", "from": "since", "to": "until"}
_NUMBERS = "limit", "offset", "steps"
_FLAGS = {"1": True, "true": True, "0": False, "false": False}


def _value(name: str, text: str) -> Any:
    if name == "active" and text not in _FLAGS:
        raise UserError("active must be 1 or 0")
    if name in _NUMBERS and text.isascii() and text.isdigit() and len(text) < 20:
        return int(text)
    return _FLAGS[text] if name == "active" else text


def _taking(method: Callable[..., Any], *names: str) -> Lookup:
    """Each takes a query and a range too. A parameter that is empty has its default."""

    def lookup(history: History, given: Parameters) -> Any:
        used = (name for name in (*_RENAMED, *names) if given.get(name))
        return method(history, **{_RENAMED.get(name, name): _value(name, given[name]) for name in used})

    return lookup


def tweet(history: History, given: Parameters) -> Any:
    return history.tweet(given["id"])


ROUTES: dict[str, Lookup] = {
    "/api/history": lambda history, _: history.span(),
    "/api/history/alerts": _taking(History.alerts, "kind", "limit", "offset"),
    "/api/history/stories": _taking(History.stories, "limit", "active"),
    "/api/search": _taking(History.search, "sort", "limit", "offset", "active"),
    "/api/volume": _taking(History.volume, "steps"),
    "/api/links": _taking(History.links, "limit", "active"),
    "/api/cascades/{id:(?s:.+)}": lambda history, given: history.cascade(given["id"]),
    "/api/accounts/{name:(?s:.+)}": lambda history, given: history.account(given["name"]),
}


def failure(error: UserError) -> tuple[dict[str, Any], int]:
    """The body and the status that report it."""
    if isinstance(error, Unreadable):
        return {"error": str(error)}, 503
    return {"error": str(error)} | ({"position": error.position} if isinstance(error, QueryError) else {}), 400
