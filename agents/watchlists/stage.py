"""The stage object: turns alerts and the tweets that stand out into news, and offers it to the watchlists in order.

News is handled only once the clock has passed its time, as more of the same time may come in the next batch.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from operator import attrgetter

import msgspec
import numpy as np
import pyarrow as pa

from ...kernels.hashing import id_keys, user_keys, utf8
from ...models.search.words import MOST_ROWS
from ...state.containers.hash_table import ABSENT
from ...state.containers.strings import to_arrow
from ...streams.events import Kind
from ..examples import Example, Removals
from ..messages import Alert, Annotated, Notification
from ..settings import Settings
from ..stories.stage import Told
from ..views import WatchlistStatus
from . import tracker
from .budget import NAMED, Budget, Made, keep_latest
from .edit import Edit
from .matcher import Matcher
from .news import News
from .watchlist import MOST_WATCHLISTS, WHOLE_STREAM, Watchlist, check

LATEST = 200  # notifications, for the snapshot
_REVIEW_SECONDS = 30.0
_VIRAL_TWEETS = 1000


class Offer(msgspec.Struct, array_like=True):
    news: News
    ranks: list[tuple[int, float]] | None = None  # of a tweet, by watchlist's bit; None for an alert

    @property
    def order(self) -> tuple[float, bool]:
        return self.news.time, self.ranks is not None


class Shown(msgspec.Struct, array_like=True):
    notification: Notification
    tweets: list[Example]  # only their keys and times


class Notes(msgspec.Struct):
    budgets: list[Budget] = []
    pending: list[Offer] = []
    alerted: dict[int, News] = {}  # the latest viral alerts, by tweet's key
    unalerted: dict[int, Offer] = {}  # tweets that stood out before any alert
    review_at: float = math.inf
    latest: list[Shown] = []
    file: str = ""  # the digest of the watchlists in the last file that was applied
    started_with: dict[str, str] = {}  # the same, of the last file that each command was started with


def _from_alert(alert: Alert, key: int, author: int) -> News:
    posted = math.nan if alert.posted is None else alert.posted
    tweet = Example(alert.tweet_id, alert.user, alert.user_id, alert.text, key, author, posted)
    news = News(
        kind=alert.kind,
        time=alert.time,
        tweet=tweet,
        strength=alert.surprise or 0.0,
        alert=alert.id,
        story=alert.story or 0,
        words=alert.words,
        facts=alert.evidence,
    )
    if alert.kind == "story":
        news.strength = news.story_size = (alert.tweets or 0) + (alert.retweets or 0)
        news.facts = f"{alert.tweets:,} tweets and {alert.retweets:,} retweets so far, by {alert.accounts:,} accounts."
    elif alert.kind == "coordination":
        news.strength = alert.accounts or 0
    elif alert.kind == "pile_on":
        news.strength = (alert.quotes or 0) + (alert.replies or 0)
    elif alert.kind == "viral":
        news.retweets = alert.total or 0
    return news


class Watcher:
    def __init__(self, settings: Settings | None = None) -> None:
        self.notes = Notes()
        self._begin()

    def _begin(self) -> None:
        watchlists = self._in_use()
        self.state = tracker.new_state()
        self.notes = Notes(file=self.notes.file, started_with=self.notes.started_with)
        self.change(watchlists)

    def _in_use(self) -> list[Watchlist]:
        return [budget.watchlist for budget in self.notes.budgets]

    def use_file(self, watchlists: Sequence[Watchlist], starting: str = "") -> None:
        """A command that is `starting` again with the same watchlists does not undo the changes made since."""
        notes = self.notes
        digest = hashlib.sha256(msgspec.json.encode(watchlists)).hexdigest()
        if not starting or digest not in (notes.file, notes.started_with.get(starting)):
            self.change(watchlists)
            notes.file = digest
        if starting:
            notes.started_with[starting] = digest

    def edit(self, edit: Edit) -> None:
        self.change(edit.applied_to(self._in_use()))

    def change(self, watchlists: Sequence[Watchlist]) -> None:
        """One that keeps its name and selects the same tweets keeps its counts. With none, the stream has one."""
        check(watchlists)
        old = {budget.watchlist.name: budget for budget in self.notes.budgets}
        budgets = []
        for watchlist in watchlists or [WHOLE_STREAM]:
            budget = old.get(watchlist.name) or Budget(watchlist, ABSENT)
            if budget.watchlist.selection() != watchlist.selection():
                budget = Budget(watchlist, ABSENT, total=budget.total, sent=budget.sent, paid_until=budget.paid_until)
            budget.watchlist = watchlist
            budget.waiting = [news for news in budget.waiting if news.kind in watchlist.kinds and not watchlist.muted]
            budgets.append(budget)
        kept = {budget.bit for budget in budgets}
        for bit in {budget.bit for budget in old.values()} - kept:
            self.state.tallies[bit] = 0
            self.state.tweets.rows["mask"][: self.state.tweets.keys.used[0], bit >> 3] &= 255 - (1 << (bit & 7))
            for offer in *self.notes.pending, *self.notes.unalerted.values():
                offer.ranks = offer.ranks and [each for each in offer.ranks if each[0] != bit]
        free = (bit for bit in range(MOST_WATCHLISTS) if bit not in kept)
        for budget in budgets:
            budget.bit = next(free) if budget.bit == ABSENT else budget.bit
            self.state.tallies["most_rank"][budget.bit] = NAMED * budget.watchlist.per_hour
        self.notes.budgets = budgets
        self.restored()

    def restored(self) -> None:
        self._by_bit = {budget.bit: budget for budget in self.notes.budgets}
        self._matcher = Matcher({bit: budget.watchlist.selection() for bit, budget in self._by_bit.items()})
        self._whole = set(_bits(self._matcher.whole))

    def step(self, annotated: Annotated, told: Told) -> list[Notification]:
        rows = annotated.rows
        if annotated.restarted:
            self._begin()
        if not len(rows):
            return []
        clock = float(rows["clock"][-1])
        for budget in self.notes.budgets:
            if budget.began == math.inf and clock > -math.inf:
                budget.began = float(rows["clock"][np.isfinite(rows["clock"])][0])
        offers = [*self.notes.pending, *self._alerts(told.alerts)]
        for first in range(0, len(rows), MOST_ROWS):
            part = slice(first, first + MOST_ROWS)
            offers += self._standing_out(annotated.events[part], rows[part], told.of_events[part])
        self.notes.pending = sorted(offers, key=attrgetter("order"))
        sent = []
        for at in self._removals(rows).tolist():
            sent += self._advance(float(rows["clock"][at]))
            self._redact(Removals(rows[at : at + 1]), float(rows["clock"][at]))
        return sent + self._advance(clock)

    def statuses(self, clock: float) -> list[WatchlistStatus]:
        return [
            WatchlistStatus(
                **msgspec.structs.asdict(budget.watchlist),
                since=budget.began if budget.began < math.inf else None,
                tweets=int(self.state.tallies[bit]["tweets"]),
                retweets=int(self.state.tallies[bit]["retweets"]),
                viral=None if bit in self._whole else tracker.own_viral(self.state.tallies[bit]),
                notifications=budget.total,
                last_hour=budget.spent(clock),
            )
            for bit, budget in self._by_bit.items()
        ]

    def latest(self) -> list[Notification]:
        return [shown.notification for shown in self.notes.latest]

    def _alerts(self, alerts: list[Alert]) -> list[Offer]:
        firing = [alert for alert in alerts if alert.status == "firing"]
        if not firing:
            return []
        keys = id_keys(pa.array([alert.tweet_id for alert in firing], pa.string())).tolist()
        authors = user_keys(pa.array([alert.user_id for alert in firing], pa.string())).tolist()
        return [Offer(_from_alert(*each)) for each in zip(firing, keys, authors, strict=True)]

    def _standing_out(self, events: pa.RecordBatch, rows: np.ndarray, stories: np.ndarray) -> Iterator[Offer]:
        state = self.state
        batch = tracker.Batch(
            rows,
            events["time"].to_numpy(),
            stories,
            *self._matcher.match(events, rows),
            whole=self._matcher.whole,
            mask_bytes=max(self._by_bit) // 8 + 1,
            posted=tuple(utf8(events[name]) for name in ("id", "handle", "user", "text")),
            quoted=tuple(utf8(events[name]) for name in ("ref_id", "ref_handle", "ref_user", "text")),
        )
        ranks = state.tallies["rank"]
        done = 0
        while done < len(rows):
            done, slot = tracker.follow(state, batch, done)
            if slot != ABSENT:
                news = self._tweet_news(slot, rows[done - 1], int(stories[done - 1]))
                yield Offer(news, [(bit, float(ranks[bit])) for bit in ranks.nonzero()[0].tolist()])
                ranks[:] = 0

    def _tweet_news(self, slot: int, row: np.void, story: int) -> News:
        state = self.state
        tweet = state.tweets.rows[slot]
        strings = tweet["strings"]
        tweet_id, handle, user, text = to_arrow(state.strings, strings).to_pylist() if strings[0] else [""] * 4
        keys = int(row["tweet"]), int(state.tweets.authors[slot]), float(row["time"])
        return News(
            kind="viral",
            time=float(row["clock"]),
            tweet=Example(tweet_id, handle or user, user, text, *keys),
            strength=float(tweet["recent"]),
            story=story,
            story_size=int(state.stories["size"][story % len(state.stories)]) if story else 0,
            retweets=int(tweet["retweets"]),
        )

    def _held(self) -> Iterator[Example]:
        notes = self.notes
        yield from (offer.news.tweet for offer in (*notes.pending, *notes.unalerted.values()))
        yield from (news.tweet for news in notes.alerted.values())
        yield from (news.tweet for budget in notes.budgets for news in budget.waiting)
        yield from (tweet for shown in notes.latest for tweet in shown.tweets)

    def _removals(self, rows: np.ndarray) -> np.ndarray:
        """The places of the deletes and erasures that may cover a tweet in the notes."""
        deletes = rows["kind"] == Kind.DELETE
        places = np.flatnonzero(deletes | (rows["kind"] == Kind.ERASE))
        if not len(places):
            return places
        held = [key for tweet in self._held() for key in (tweet.tweet, tweet.author)]
        return places[np.isin(np.where(deletes[places], rows["tweet"][places], rows["user"][places]), held)]

    def _redact(self, removals: Removals, clock: float) -> None:
        """A pending moment or group is still news without its tweet."""
        notes = self.notes
        for news in (offer.news for offer in notes.pending if offer.news.time <= clock):
            if removals.cover(news.tweet):
                news.tweet = Example()
        notes.pending = [o for o in notes.pending if o.news.tweet.tweet or o.news.kind in ("moment", "coordination")]
        notes.alerted = {key: news for key, news in notes.alerted.items() if not removals.cover(news.tweet)}
        notes.unalerted = {key: o for key, o in notes.unalerted.items() if not removals.cover(o.news.tweet)}
        notes.latest = [shown for shown in notes.latest if not any(map(removals.cover, shown.tweets))]
        for budget in notes.budgets:
            budget.waiting = [news for news in budget.waiting if not removals.cover(news.tweet)]

    def _advance(self, clock: float) -> list[Notification]:
        """Handle all that is due before this time."""
        notes = self.notes
        due = [offer for offer in notes.pending if offer.news.time < clock]
        notes.pending = notes.pending[len(due) :]
        sent: list[Notification] = []
        for offer in due:
            self._review(offer.news.time, sent)
            for bit, news in self._audience(offer):
                self._note(self._by_bit[bit].offer(news), sent)
                if notes.review_at == math.inf and news.time > -math.inf:
                    notes.review_at = (offer.news.time // _REVIEW_SECONDS + 1) * _REVIEW_SECONDS
        self._review(clock, sent)
        return sent

    def _review(self, before: float, sent: list[Notification]) -> None:
        notes = self.notes
        while notes.review_at < before:
            budgets = [budget for budget in notes.budgets if budget.may_send_later()]
            for budget in budgets:
                self._note(budget.review(notes.review_at), sent)
            notes.review_at += _REVIEW_SECONDS if budgets else math.inf

    def _note(self, made: Made | None, sent: list[Notification]) -> None:
        if made:
            tweets = [Example(tweet=tweet.tweet, author=tweet.author, time=tweet.time) for tweet in made[1]]
            self.notes.latest.append(Shown(made[0], tweets))
            del self.notes.latest[:-LATEST]
            sent.append(made[0])

    def _audience(self, offer: Offer) -> Iterator[tuple[int, News]]:
        """The watchlists that are offered it, each with its own copy."""
        notes = self.notes
        news = offer.news
        key = news.tweet.tweet
        if news.kind != "viral":
            slot = tracker.slot_of(self.state.tweets, key)
            mask = self._matcher.whole | (self.state.tweets.rows["mask"][slot] if slot != ABSENT else 0)
            yield from ((bit, news) for bit in _bits(mask))
            return
        if offer.ranks is None:
            keep_latest(notes.alerted, key, news, _VIRAL_TWEETS)
            if not (earlier := notes.unalerted.pop(key, None)):
                return
            offer = earlier
            news = msgspec.structs.replace(
                earlier.news, time=news.time, retweets=max(earlier.news.retweets, news.retweets)
            )
        ranks = offer.ranks or []
        if alert := notes.alerted.get(key):
            keep_latest(notes.alerted, key, alert, _VIRAL_TWEETS)
            news = msgspec.structs.replace(news, alert=alert.alert, tweet=news.tweet if news.tweet.id else alert.tweet)
        elif whole := [each for each in ranks if each[0] in self._whole]:
            keep_latest(notes.unalerted, key, Offer(news, whole), _VIRAL_TWEETS)
            ranks = [each for each in ranks if each not in whole]
        yield from ((bit, msgspec.structs.replace(news, rank=rank)) for bit, rank in ranks)


def _bits(mask: np.ndarray) -> list[int]:
    return np.flatnonzero(np.unpackbits(mask, bitorder="little")).tolist()
