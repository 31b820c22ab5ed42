"""Counts, alerts and accuracy in words, for the terminal and for notifications."""

import math

from ..messages import Alert
from ..views import Accuracy, Snapshot, Tweet

_DAY = 86400


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (42, 90, 700, 10_000, 188 * 86400)]
    ['42 s', '1 min 30 s', '11 min', '3 h', '188 days']
    """
    if seconds >= 2 * _DAY:
        return f"{seconds / _DAY:,.0f} days"
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.0f} h"
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{rest} s" if not minutes else f"{minutes} min" if minutes >= 10 or not rest else f"{minutes} min {rest} s"


def _retweets(count: int) -> str:
    return f"{count:,} retweet{'' if count == 1 else 's'}"


def count_in_hour(alert: Alert) -> str:
    """The count that an alert is about."""
    count = _retweets(alert.retweets or 0)
    if alert.joined_at is None:
        return f"{count} so far"
    return f"{count} in {duration(max(alert.time - alert.joined_at, 1))}"


def background(alert: Alert) -> str:
    """What else is known of the tweet's age and totals. It is empty if the count in its hour says it all."""
    facts = []
    if alert.joined_at is not None or alert.first_seen is not None:
        facts.append("age unknown" if alert.posted is None else f"posted {duration(alert.time - alert.posted)} ago")
    if alert.reported is not None:
        facts.append(f"the source reports {alert.reported:,} in all")
    if alert.total is not None and alert.first_seen is not None:
        since = alert.time - alert.first_seen
        facts.append(f"{alert.total:,} seen here in the last {duration(since)}" if since > 0 else "first seen now")
    elif alert.total is not None and alert.reported is not None:
        facts.append(f"{alert.total:,} seen here")
    elif alert.total is not None and alert.total != alert.retweets:
        facts.append(f"{alert.total:,} in all")
    return ", ".join(facts)


def summary(alert: Alert) -> str:
    """A viral alert's figures in one sentence."""
    hour = "its first hour" if alert.joined_at is None else "that hour"
    forecast = f", {alert.forecast or 0:,.0f} forecast in {hour}" if alert.status == "firing" else ""
    return "; ".join(filter(None, (count_in_hour(alert) + forecast, background(alert))))


def pile_on(alert: Alert, seconds: float) -> str:
    """
    >>> pile_on(Alert(id="", kind="pile_on", status="firing", time=0, tweet_id="", quotes=30, replies=1), 90)
    '30 accounts quoted it and 1 replied within 1 min 30 s, against 0 retweets'
    """
    deeds = [(count, deed) for count, deed in ((alert.quotes, "quoted it"), (alert.replies, "replied")) if count]
    said = " and ".join(f"{count:,} {deed}" for count, deed in deeds)
    said = said.replace(" ", " account " if deeds[0][0] == 1 else " accounts ", 1)
    return f"{said} within {duration(max(seconds, 1))}, against {_retweets(alert.total or 0)}"


def total(tweet: Tweet, since: str) -> str:
    """A tweet's retweets in its whole life. `since` is its `first_seen` in words."""
    if tweet.first_seen is None and tweet.reported is None:
        return _retweets(tweet.total)
    seen = f"{_retweets(tweet.total)} seen" + ("" if tweet.first_seen is None else f" since {since}")
    return seen + ("" if tweet.reported is None else f" (the source reports {tweet.reported:,})")


def warning(tweet: Tweet) -> str:
    """How a viral tweet's alert did."""
    if tweet.already_viral:
        return "already viral when first seen"
    if tweet.alerted_at is None or tweet.viral_at is None:
        return "no alert"
    lead = tweet.viral_at - tweet.alerted_at
    return f"alerted {duration(lead)} before it went viral" if lead > 0 else "alerted only once it was viral"


def viral_rule(snapshot: Snapshot) -> str:
    least, most = snapshot.viral_range or (snapshot.viral, snapshot.viral)
    if least == most:
        return f"{_retweets(most)} or more within an hour"
    return f"{_retweets(snapshot.viral)} or more within an hour now; it has been from {least:,} to {most:,}"


def alert_record(accuracy: Accuracy) -> str:
    """How the alerts whose hour is over turned out. It is empty if there are none, and no tweet was missed."""
    if not accuracy.viral + accuracy.false:
        return ""
    record = f"{accuracy.early:,} early, {accuracy.late:,} late, {accuracy.false:,} false; {accuracy.missed:,} missed"
    return record + ("" if accuracy.median_lead is None else f"; median warning {duration(accuracy.median_lead)}")
