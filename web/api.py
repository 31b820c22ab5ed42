"""The JSON that the API serves and the page draws: a snapshot, with links and a verdict on the feed."""

from typing import Any, Literal

import msgspec

from ..agents.views import Snapshot
from ..outputs.links import link

TWEET_LISTS = ("rising", "went_viral", "most_retweeted", "surprising")

# In seconds. The rules in deploy/prometheus-rules.yml page at the same STALLED and BEHIND.
FROZEN = 30
QUIET = 60
STALLED = 300
BEHIND = 30

State = Literal[
    "starting", "stopped", "finished", "frozen", "problem", "stalled", "late", "behind", "quiet", "waiting", "live"
]
NOT_READY: tuple[State, ...] = ("starting", "frozen", "problem")


def feed_state(snapshot: Snapshot | None, now: float) -> State:
    """The one word that matters most about the feed. `now` is by the wall clock."""
    if snapshot is None:
        return "starting"
    health = snapshot.health
    silence = 0 if health.last_event_at is None else now - health.last_event_at
    states: dict[State, bool] = {
        "stopped": health.stopped,
        "finished": health.finished,
        "frozen": health.last_event_at is not None and now - health.taken_at > FROZEN,
        "problem": not health.ready or bool(health.problem),
        "stalled": silence > STALLED,
        "late": snapshot.late,
        "behind": health.lag > BEHIND,
        "quiet": silence > QUIET,
        "waiting": snapshot.time is None or health.last_event_at is None,
    }
    holding: list[State] = [state for state, holds in states.items() if holds]
    return holding[0] if holding else "live"


def document(snapshot: Snapshot, state: State) -> dict[str, Any]:
    parts = msgspec.to_builtins(snapshot, str_keys=True)
    del parts["profiles"], parts["looks_up"]  # they are for `showing`
    for name in TWEET_LISTS:
        for tweet in parts[name]:
            tweet["url"] = link(tweet["id"], tweet["time"])
    for name in ("moments", "firing", "alerts"):
        for news in parts[name]:
            news["url"] = link(news["tweet_id"], news["time"])
    return {"state": state, **parts}
