"""report.html: the dashboard's views of a finished run, in one file that needs no server."""

from datetime import UTC, datetime
from html import escape
from pathlib import Path

import msgspec

from ..agents.views import Health, Snapshot
from .api import document
from .page import page


def _entry(time: float, headline: str, user: str, text: str) -> str:
    when = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return f"<li><b>{escape(headline)}</b>, {when}<p><bdi>{escape(user)}</bdi>: <bdi>{escape(text)}</bdi></p></li>"


def _outline(snapshot: Snapshot) -> str:
    """The findings alone, for mail programs that preview an attachment without running it."""
    moments = [_entry(each.time, ", ".join(each.words), each.user, each.text) for each in snapshot.moments]
    tweets = [_entry(each.time, f"{each.retweets:,} retweets", each.user, each.text) for each in snapshot.went_viral]
    return (
        f"<h1>{escape(snapshot.health.source)}</h1>"
        f"<p>{snapshot.counts.tweets:,} tweets and {snapshot.counts.retweets:,} retweets. "
        "Open this file in a browser for the charts and the rest.</p>"
        f"<h2>Moments</h2><ul>{''.join(moments) or '<li>None</li>'}</ul>"
        f"<h2>Went viral</h2><ul>{''.join(tweets) or '<li>None</li>'}</ul>"
    )


def write_report(path: str | Path, snapshot: Snapshot) -> None:
    """The same stream gives the same bytes: all that came from the wall clock is left out."""
    seen = snapshot.health
    lasting = "source", "finished", "stopped", "rejected", "missed", "gaps"
    health = Health(**{name: getattr(seen, name) for name in lasting})
    state = "stopped" if seen.stopped else "finished" if seen.finished else "live"
    snapshot = msgspec.structs.replace(snapshot, health=health)
    data = msgspec.json.encode(document(snapshot, state)).decode()
    Path(path).write_bytes(page(data, _outline(snapshot)).encode())
