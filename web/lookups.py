"""The API's paths that are answered from the history: a request's parameters in, JSON out."""

from collections.abc import Callable, Mapping
from typing import Any

from ..agents.watchlists.edit import NoSuchWatchlist
from ..agents.watchlists.watchlist import Watchlist, check_one
from ..models.forecast.timing import HOUR
from ..models.search.query import QueryError
from ..outputs.history.reader import History, Unreadable
from ..streams.errors import Unavailable, UserError

Parameters = Mapping[str, str]
Lookup = Callable[[History, Parameters], Any]
_RENAMED = {"q": "query", "from": "since", "to": "until"}
_NUMBERS = "limit", "offset", "steps"
_FLAGS = {"1": True, "true": True, "0": False, "false": False}


def whole_number(text: str) -> Any:
    """Any other text is passed on as it is, for whatever takes it to refuse."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else text


def _value(name: str, text: str) -> Any:
    if name == "active" and text not in _FLAGS:
        raise UserError("active must be 1 or 0")
    if name in _NUMBERS:
        return whole_number(text)
    return _FLAGS[text] if name == "active" else text


def _taking(method: Callable[..., Any], *names: str) -> Lookup:
    """Each takes a query and a range too. A parameter that is empty has its default."""

    def lookup(history: History, given: Parameters) -> Any:
        used = (name for name in (*_RENAMED, *names) if given.get(name))
        return method(history, **{_RENAMED.get(name, name): _value(name, given[name]) for name in used})

    return lookup


def tweet(history: History, given: Parameters) -> Any:
    return history.tweet(given["id"])


def _preview(history: History, given: Parameters) -> Any:
    """What a watchlist with this query would have had to choose from. It does not spend a budget."""
    query = given.get("q", "")
    check_one(Watchlist(name="preview", query=query))
    span = history.span()
    seconds = 0.0 if span["first"] is None or span["last"] is None else span["last"] - span["first"]
    totals = {"tweets": history.search(query, limit=0)["total"], "alerts": history.alerts(query, limit=0)["total"]}
    rates = {f"{name}_per_hour": total * HOUR / seconds if seconds else None for name, total in totals.items()}
    return {"seconds": seconds} | totals | rates


ROUTES: dict[str, Lookup] = {
    "/api/history": lambda history, _: history.span(),
    "/api/history/alerts": _taking(History.alerts, "kind", "limit", "offset"),
    "/api/history/stories": _taking(History.stories, "limit", "active"),
    "/api/preview": _preview,
    "/api/search": _taking(History.search, "sort", "limit", "offset", "active"),
    "/api/volume": _taking(History.volume, "steps"),
    "/api/links": _taking(History.links, "limit", "active"),
    "/api/cascades/{id:(?s:.+)}": lambda history, given: history.cascade(given["id"]),
    "/api/accounts/{name:(?s:.+)}": lambda history, given: history.account(given["name"]),
}


def failure(error: UserError) -> tuple[dict[str, Any], int]:
    """The body and the status that report it."""
    if isinstance(error, Unreadable | Unavailable):
        return {"error": str(error)}, 503
    if isinstance(error, NoSuchWatchlist):
        return {"error": str(error)}, 404
    return {"error": str(error)} | ({"position": error.position} if isinstance(error, QueryError) else {}), 400
