"""What a run says in the terminal: progress, alerts as they fire, and a closing summary."""

import math
import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from time import monotonic
from typing import TextIO

from ..agents.cascades import wording
from ..agents.groups.evidence import describe_shares
from ..agents.messages import Alert, Counts
from ..agents.views import Snapshot, Tweet

_SHOWN = 5
_FEW_ACCOUNTS = 5  # topics are ranked only once one has more behind it
_REDRAW_SECONDS = 0.2
# Control codes, the marks that turn the direction of text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Other people's text as one line that can do nothing to a terminal."""
    return _UNSAFE.sub("", " ".join(text.split()))


def _fit(line: str, columns: int) -> str:
    used = 0
    for i, character in enumerate(line):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used >= columns:
            return line[:i].rstrip() + "…"
    return line


def _when(time: float | None) -> str:
    if time is None or not 0 <= time < 253_402_300_800:
        return ""
    return f"{datetime.fromtimestamp(0, UTC) + timedelta(seconds=time):%Y-%m-%d %H:%M:%S} UTC"


def _count(number: float, noun: str) -> str:
    return f"{round(number):,} {noun}{'' if round(number) == 1 else 's'}"


def _quote(user: str, text: str) -> str:
    name = f"@{plain(user).removeprefix('@')}: " if user else ""
    return name + (plain(text) or "(text deleted, or never seen)")


def _chance(alert: Alert) -> str:
    if not (alert.viral and alert.p_viral):
        return ""
    if (alert.retweets or 0) >= alert.viral:
        return f"already past {alert.viral:,}"
    return f"{min(alert.p_viral, 0.99):.0%} likely to reach {alert.viral:,}"


def _alert_lines(alert: Alert) -> Iterator[str]:
    if alert.kind == "moment":
        yield f"{_when(alert.time)}  MOMENT  {plain(', '.join(alert.words))}"
    elif alert.kind == "story":
        facts = [*alert.words, *describe_shares(alert.coordinated, alert.automated)]
        yield f"{_when(alert.time)}  STORY   {_count(alert.accounts or 0, 'account')} so far: {plain(', '.join(facts))}"
    elif alert.kind == "coordination":
        yield f"{_when(alert.time)}  GROUP   {alert.evidence}"
    elif alert.kind == "pile_on":
        yield f"{_when(alert.time)}  PILE-ON {alert.evidence}"
    else:
        facts = [
            wording.count_in_hour(alert) if alert.retweets is not None else "",
            f"about {alert.forecast:,.0f} expected" if alert.forecast is not None else "",
            _chance(alert),
            *describe_shares(alert.coordinated, alert.automated),
        ]
        yield f"{_when(alert.time)}  VIRAL   {', '.join(filter(None, facts))}"
    if alert.user or alert.text:
        yield "    " + _quote(alert.user, alert.text)
    if alert.kind == "viral" and (background := wording.background(alert)):
        yield f"    ({background})"


def _largest(snapshot: Snapshot, name: str) -> tuple[list[Tweet], str]:
    """The first few of a list, and words that say so if there are more."""
    tweets = getattr(snapshot, name)[:_SHOWN]
    there_are = snapshot.list_totals.get(name, 0)
    return tweets, f": the {len(tweets)} largest of {there_are:,}" if there_are > len(tweets) else ""


def _stories(snapshot: Snapshot) -> Iterator[str]:
    shown = snapshot.stories[: 2 * _SHOWN]
    if shown:
        cut = f" (the first {len(shown)} of {snapshot.stories_total:,})" if snapshot.stories_total > len(shown) else ""
        yield f"Stories{cut}"
    for story in shown:
        facts = [
            _count(story.tweets, "tweet"),
            _count(story.retweets, "retweet"),
            _count(story.accounts, "account"),
            f"busiest at {_when(story.peak_time)}",
            *describe_shares(story.coordinated, story.automated),
        ]
        yield f"  {plain(story.title)}"
        yield f"    story:{story.id}  {', '.join(facts)}" + (
            f": {plain(', '.join(story.words))}" if story.words else ""
        )


def _went_viral(snapshot: Snapshot, counts: Counts) -> Iterator[str]:
    rule, (tweets, cut) = wording.viral_rule(snapshot), _largest(snapshot, "went_viral")
    yield f"Went viral ({rule}){cut}" if tweets else f"No tweet went viral ({rule})."
    for tweet in tweets:
        own = f" (viral at {tweet.viral:,})" if tweet.viral not in (0, snapshot.viral) else ""
        shares = "".join(f", {share}" for share in describe_shares(tweet.coordinated, tweet.automated))
        yield f"  {wording.total(tweet, _when(tweet.first_seen))}, {wording.warning(tweet)}{own}{shares}"
        yield "    " + _quote(tweet.user, tweet.text)
    if counts.viral_alerts:
        yield f"  {_count(counts.viral_alerts, 'alert')} in all."
    if record := wording.alert_record(snapshot.accuracy):
        yield f"  Of those whose hour is over: {record}."


def _most_retweeted(snapshot: Snapshot) -> Iterator[str]:
    """Left out if it would only repeat those that went viral."""
    tweets, cut = _largest(snapshot, "most_retweeted")
    if any(tweet.viral_at is None for tweet in tweets):
        yield f"Most retweeted{cut}"
        for tweet in tweets:
            yield f"  {wording.total(tweet, _when(tweet.first_seen))}"
            yield "    " + _quote(tweet.user, tweet.text)


def _moments(snapshot: Snapshot, counts: Counts) -> Iterator[str]:
    largest = sorted(snapshot.moments, key=lambda moment: -moment.surprise)[:_SHOWN]
    if largest:
        yield "Moments" + (f" (the {len(largest)} largest of {counts.moments:,})" if counts.moments > _SHOWN else "")
    for moment in sorted(largest, key=lambda moment: moment.time):
        yield f"  {_when(moment.time)}  {plain(', '.join(moment.words))}"
        yield "    " + _quote(moment.user, moment.text)


def _pile_ons(snapshot: Snapshot) -> Iterator[str]:
    alerts = {alert.id: alert for alert in (*snapshot.firing, *snapshot.alerts) if alert.kind == "pile_on"}
    shown, total = sorted(alerts.values(), key=lambda alert: alert.time)[-_SHOWN:], snapshot.counts.pile_on_alerts
    if total:
        yield "Pile-ons of quotes and replies" + f" ({len(shown)} of {total:,})" * (total > len(shown))
    for alert in shown:
        yield f"  {alert.evidence}"
        yield "    " + _quote(alert.user, alert.text)


def _groups(snapshot: Snapshot) -> Iterator[str]:
    shown = sorted(snapshot.groups, key=lambda group: not group.alerted)[:_SHOWN]
    if shown:
        cut = f" ({len(shown)} of {snapshot.groups_total:,})" if snapshot.groups_total > len(shown) else ""
        yield f"Accounts that acted together{cut}"
    for group in shown:
        yield f"  {_when(group.time)}  {group.evidence}"
        yield "    " + _quote(group.user, group.text)


def _surprising(snapshot: Snapshot) -> Iterator[str]:
    tweets = [tweet for tweet in snapshot.surprising if tweet.text]
    if tweets:
        yield "Most surprising tweets, allowing for length and language (a wow is one bit of surprise)"
    for tweet in tweets[:_SHOWN]:
        words = plain(", ".join(word.text for word in tweet.words[:4]))
        yield f"  {tweet.surprise:,.1f} wows" + (f", for: {words}" if words else "")
        yield "    " + _quote(tweet.user, tweet.text)


def _viral_topics(snapshot: Snapshot) -> Iterator[str]:
    ranked = sorted((topic for topic in snapshot.topics if topic.words), key=lambda topic: -topic.lower_bound)[:_SHOWN]
    if any(topic.accounts > _FEW_ACCOUNTS for topic in ranked):
        yield "Most viral topics (retweeted most readily by known followers, allowing for thin evidence)"
        for topic in ranked:
            figures = f"virality {topic.virality:.2f}, at least {topic.lower_bound:.2f}"
            yield f"  {figures}, from {_count(topic.accounts, 'account')}: {plain(', '.join(topic.words[:6]))}"


def _totals(snapshot: Snapshot, counts: Counts, rejected: int) -> Iterator[str]:
    yield (
        f"Read {_count(counts.tweets, 'tweet')} and {_count(counts.retweets, 'retweet')}; "
        f"dropped {_count(counts.duplicates, 'duplicate')} and {_count(rejected, 'unreadable record')}."
    )
    others = (counts.likes, "like"), (counts.follows, "follow"), (counts.deletes, "deletion")
    if also := [_count(number, noun) for number, noun in others if number]:
        yield f"Also {', '.join(also)}."
    if counts.late:
        yield (
            f"Too late for forecasts or alerts: {_count(counts.late, 'event')} over an hour behind the stream's clock, "
            f"which is at {_when(snapshot.time)}. Give archives in time order, or use a new --state."
        )
    health = snapshot.health
    if health.gaps or health.missed:
        yield f"The feed had {_count(health.gaps, 'gap')}, and said that it left out {_count(health.missed, 'tweet')}."


class Terminal:
    def __init__(self, out: TextIO | None = None, err: TextIO | None = None) -> None:
        self._out, self._err = out or sys.stdout, err or sys.stderr
        self._began: tuple[float, int] | None = None
        self._drawn_at = -math.inf
        self._showing = False
        self.gone = False  # nobody reads the standard output any more

    def _write(self, text: str, to: TextIO) -> None:
        """A terminal or a pipe that has been closed must not cost the run its results."""
        try:
            to.write(text)
            to.flush()
        except OSError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), to.fileno())
            self.gone |= to is self._out

    def progress(self, done: int, total: int | None, time: float | None) -> None:
        """One line that redraws itself, so only where a person is looking."""
        now = monotonic()
        began_at, done_then = self._began = self._began or (now, done)
        if now - self._drawn_at < _REDRAW_SECONDS or not self._err.isatty():
            return
        rate = (done - done_then) / (now - began_at) if now > began_at else 0
        parts = [
            f"{min(done / total, 1):.0%} of {total:,} events" if total else _count(done, "event"),
            _when(time),
            f"{rate:,.0f}/s" if rate else "",
            f"{wording.duration((total - done) / rate)} left" if total and rate and done < total else "",
        ]
        line = _fit("  ".join(filter(None, parts)), shutil.get_terminal_size().columns - 1)
        self._write("\r\x1b[K" + line, self._err)
        self._drawn_at, self._showing = now, True

    def _print(self, lines: Sequence[str], to: TextIO) -> None:
        if self._showing:
            self._write("\r\x1b[K", self._err)
            self._showing = False
        text = "".join(line + "\n" for line in lines)
        encoding = to.encoding or "utf-8"
        self._write(text.encode(encoding, "replace").decode(encoding), to)

    def _fitted(self, lines: Iterator[str]) -> list[str]:
        columns = max(shutil.get_terminal_size().columns, 80) if self._out.isatty() else 200
        return [_fit(line, columns) for line in lines]

    def notice(self, message: str) -> None:
        """A line about the run itself, such as a lost connection."""
        self._print([plain(message)], self._err)

    def alerts(self, alerts: Sequence[Alert]) -> None:
        if lines := self._fitted(line for alert in alerts if alert.status == "firing" for line in _alert_lines(alert)):
            self._print(lines, self._out)

    def summary(self, snapshot: Snapshot, counts: Counts, rejected: int, out: Path | None) -> None:
        lines = ["", *_totals(snapshot, counts, rejected)]
        for part in (
            _stories(snapshot),
            _went_viral(snapshot, counts),
            _most_retweeted(snapshot),
            _moments(snapshot, counts),
            _pile_ons(snapshot),
            _groups(snapshot),
            _surprising(snapshot),
            _viral_topics(snapshot),
        ):
            if section := self._fitted(part):
                lines += ["", *section]
        if out:
            lines += ["", plain(f"Results are in {out}; open {Path(out, 'report.html')} to explore them.")]
            if rejected:
                lines.append("The table `rejected` there gives each unreadable record's file, line and reason.")
        self._print(lines, self._out)
