"""report.html: the dashboard's views of a run, in one file that needs no server."""

from collections.abc import Iterable
from datetime import UTC, datetime
from heapq import nlargest
from html import escape
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from ..agents.results.naming import with_lists
from ..agents.views import Health, Snapshot
from ..outputs import hiding
from ..outputs.history.reader import History
from .api import document
from .page import page

# How much of the history a report holds. Each answer is a query at the end of every run, so few have their own.
_TWEETS = 100
_TWEETS_IN_DETAIL = 3
_STORIES = 6
_STORY_TWEETS = 10
_TOPICS = 4
_TOPIC_TWEETS = 2
_ALERTS = 200
_LINKS = 50
_OUTLINED = 10


def _answers(snapshot: Snapshot, history: History) -> dict[str, Any]:
    """The answers that static/scripts/past.js gives in the place of a server's. A search is under its sort or query."""
    searches = {sort: history.search(sort=sort, limit=_TWEETS) for sort in ("total", "first_hour")}
    queries = {f"story:{story.id}": _STORY_TWEETS for story in snapshot.stories[:_STORIES]}
    for order in "popularity", "lower_bound":
        leading = nlargest(_TOPICS, snapshot.topics, key=attrgetter(order))
        queries |= {f"topic:{topic.number}": _TOPIC_TWEETS for topic in leading}
    searches |= {query: history.search(query, limit=limit) for query, limit in queries.items()}
    top = [tweet["id"] for tweet in searches["total"]["tweets"][:_TWEETS_IN_DETAIL]]
    return {
        "span": history.span(),
        "searches": searches,
        "tweets": {tweet_id: history.tweet(tweet_id) for tweet_id in top},
        "cascades": {tweet_id: history.cascade(tweet_id) for tweet_id in top},
        "alerts": {kind: history.alerts(kind=kind, limit=_ALERTS) for kind in ("viral", "moment", "pile_on")},
        "links": history.links(limit=_LINKS),
    }


def _entry(time: float | None, headline: str, user: str, text: str) -> str:
    when = "" if time is None else datetime.fromtimestamp(time, UTC).strftime(", %Y-%m-%d %H:%M:%S UTC")
    said = ": ".join(f"<bdi>{escape(part)}</bdi>" for part in (user, text) if part)
    return f"<li><b>{escape(headline)}</b>{when}<p>{said}</p></li>"


def _section(title: str, entries: Iterable[str], total: int) -> str:
    shown = list(entries)[:_OUTLINED]
    cut = f" ({len(shown)} of {total:,})" if len(shown) < total else ""
    return f"<h2>{title}{cut}</h2><ol>{''.join(shown)}</ol>" if shown else f"<h2>{title}</h2><p>None</p>"


def _outline(snapshot: Snapshot, answers: dict[str, Any]) -> str:
    """The findings alone, for mail programs that preview an attachment without running it."""
    counts, health = snapshot.counts, snapshot.health
    stories = (_entry(each.first_time, f"{each.accounts:,} accounts", "", each.title) for each in snapshot.stories)
    moments = (
        _entry(each.time, ", ".join(each.words), each.user, each.text)
        for each in sorted(snapshot.moments, key=attrgetter("surprise"), reverse=True)
    )
    if "searches" in answers:
        found = answers["searches"]["total"]
        top = [(row["time"], row["retweets"], row["user"], row["text"]) for row in found["tweets"]]
        total = found["total"]
    else:
        top = [(each.time, each.total, each.user, each.text) for each in snapshot.most_retweeted]
        total = snapshot.list_totals.get("most_retweeted", 0)
    tweets = (_entry(time, f"{retweets:,} retweets seen", user, text) for time, retweets, user, text in top)
    extent = " before the run was stopped" if health.stopped else "" if health.finished else " so far"
    return (
        f"<h1>{escape(health.source)}</h1>"
        f"<p>{counts.tweets:,} tweets and {counts.retweets:,} retweets{extent}. "
        "Open this file in a browser for the charts and the rest.</p>"
        + _section("Stories", stories, snapshot.stories_total)
        + _section("Biggest moments", moments, counts.moments)
        + _section("Most retweeted", tweets, total)
    )


def report(snapshot: Snapshot, history: History | None = None) -> str:
    """The same stream gives the same text: all that came from the wall clock is left out."""
    seen = snapshot.health
    lasting = "source", "finished", "stopped", "rejected", "missed", "gaps"
    health = Health(**{name: getattr(seen, name) for name in lasting})
    state = "stopped" if seen.stopped else "finished" if seen.finished else "live"
    snapshot = msgspec.structs.replace(snapshot, health=health, firing=[], alerts=[])  # the page shows neither list
    data = {"snapshot": document(snapshot, state), **(_answers(snapshot, history) if history else {})}
    if hiding.has_profiles(snapshot, history):
        data = msgspec.json.decode(msgspec.json.encode(data))
        profiles = hiding.profiles_in(data, snapshot.profiles, history)
        data = hiding.shown(data, profiles, hiding.looks_up(snapshot, history))
        snapshot = with_lists(snapshot, data["snapshot"], "stories", "moments", "most_retweeted")
    return page(msgspec.json.encode(data).decode(), _outline(snapshot, data))


def write_report(path: str | Path, snapshot: Snapshot, history: History | None = None) -> None:
    Path(path).write_bytes(report(snapshot, history).encode())
