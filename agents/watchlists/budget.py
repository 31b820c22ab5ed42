"""Spending one watchlist's notifications, of which no hour ever has more than `per_hour`.

A moment cannot wait, so it is sent at once or never. Other news waits for its turn, is spread over the hour, and
leaves some of the budget for moments. Every notification fills its three places with the strongest waiting tweets.
"""

import math
from collections import Counter
from operator import attrgetter
from typing import Any
from zlib import crc32

import msgspec

from ...models.forecast.timing import HOUR
from ..examples import Example
from ..messages import Notification
from .news import News, notification
from .tracker import FADING
from .watchlist import Watchlist

NAMED = 3  # tweets in a notification
MANYFOLD = 4  # how much a story must grow to be told again
_RETELLING = 3600.0  # seconds in which only its own alert, or one tweet of that size, can bring that about
_SETTLING = 600.0  # seconds, or two turns if that is shorter, in which a stream's first stories form
_UNMISTAKABLE = 50  # retweets, with which a tweet does not wait for them
_PATIENCE = 900.0  # seconds that news waits, or two turns if that is longer
_ECHO = 300.0  # seconds in which a story that shares a word with a notification is the same news
_RESERVE = 1 / 3  # of the budget, for moments, in a stream that has them
_LEADING = 1 / 2  # times the budget: the worst rank in an hour at which a tweet is worth a notification
_OUTSTANDING = 1 / 4  # the same, to spend half of the reserve
_WORTH_ADDING = 5  # retweets, for a tweet to be named beside other news
_WAITING = 12  # of each kind
_REMEMBERED = 500  # tweets, and stories, that have been told
_MOMENTS = 20  # that a new one is compared with
_RANK = attrgetter("rank")
_TURN_ORDER = "story", "pile_on", "viral", "coordination"
Made = tuple[Notification, list[Example]]  # with the tweets that it names


class Sent(msgspec.Struct, array_like=True):
    time: float
    kind: str
    words: list[int]  # hashed


def _hashed(words: list[str]) -> list[int]:
    return sorted({crc32(word.casefold().lstrip("#@").encode()) for phrase in words for word in phrase.split()})


def keep_latest(memory: dict[int, Any], key: int, value: object, most: int = _REMEMBERED) -> None:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > most:
        del memory[next(iter(memory))]


class Budget(msgspec.Struct):
    watchlist: Watchlist
    bit: int  # its place in the kernel's masks and tallies
    began: float = math.inf  # when it saw its first event
    total: int = 0  # notifications ever
    sent: list[Sent] = []  # in the last hour
    paid_until: float = -math.inf  # when an even pace would have caught up with what was sent
    waiting: list[News] = []
    moments: list[tuple[float, float]] = []  # the time and strength of the latest, sent or not
    tweets: dict[int, int] = {}  # that have been named, with their retweets then
    stories: dict[int, tuple[int, float]] = {}  # that have been told, with their sizes and the time

    @property
    def _turn(self) -> float:
        return HOUR / self.watchlist.per_hour

    def offer(self, news: News) -> Made | None:
        if self.watchlist.muted or news.kind not in self.watchlist.kinds:
            return None
        if news.kind == "moment":
            return self._offer_moment(news)
        if news.tweet.tweet in self.tweets and news.story and news.story not in self.stories:
            # The tweet was named before it had a story, or before its story merged into this one.
            keep_latest(self.stories, news.story, (news.story_size, news.time))
        if not self._is_new(news):
            return None
        kind = [each for each in self.waiting if each.kind == news.kind]
        if news.kind == "viral":
            kind = [each for each in kind if each.tweet.tweet != news.tweet.tweet]
        kind = sorted([*kind, news], key=_priority, reverse=True)[:_WAITING]
        self.waiting = [each for each in self.waiting if each.kind != news.kind] + kind
        return self.review(news.time)

    def review(self, now: float) -> Made | None:
        """Send the best that is waiting, if it is time to."""
        if now < self.paid_until:
            return None
        self._expire(now)
        per_hour = self.watchlist.per_hour
        has_moments = bool(self.moments) and self.moments[-1][0] > now - HOUR
        reserve = int(per_hour * _RESERVE / (1 if has_moments else 2))
        hours = -math.expm1((self.began - now) / HOUR)  # that a rank is out of
        if self._left() > reserve:
            ready = [news for news in self.waiting if news.rank <= 1 + per_hour * hours * _LEADING]
        elif self._left() > reserve // 2:
            ready = [news for news in self.waiting if 0 < news.rank <= per_hour * hours * _OUTSTANDING]
        else:
            return None
        if not self.watchlist.query and now < self.began + min(_SETTLING, 2 * self._turn):
            ready = [news for news in ready if news.kind != "viral" or news.retweets >= _UNMISTAKABLE]
        if not ready:
            return None
        told = Counter(each.kind for each in self.sent)
        lead = min(ready, key=lambda news: (told[news.kind], _TURN_ORDER.index(news.kind)))
        return self._send(now, lead)

    def may_send_later(self) -> bool:
        """Whether time alone could bring a notification."""
        return bool(self.waiting) and min(map(_RANK, self.waiting)) <= 1 + self.watchlist.per_hour * _LEADING

    def spent(self, now: float) -> int:
        return sum(each.time > now - HOUR for each in self.sent)

    def _left(self) -> int:
        return self.watchlist.per_hour - len(self.sent)

    def _expire(self, now: float) -> None:
        self.sent = [each for each in self.sent if each.time > now - HOUR]
        self.waiting = [news for news in self.waiting if news.time > now - max(_PATIENCE, 2 * self._turn)]

    def _is_new(self, news: News) -> bool:
        if news.kind in ("coordination", "pile_on"):
            return True
        size, told_at = self.stories.get(news.story, (0, -math.inf))
        early = news.kind == "viral" and news.time < told_at + _RETELLING
        if (news.retweets if early else news.story_size) < MANYFOLD * size:
            return False
        if news.kind == "viral":
            return news.tweet.tweet not in self.tweets
        words = set(_hashed(news.words))
        return not any(each.time > news.time - _ECHO and words.intersection(each.words) for each in self.sent)

    def _offer_moment(self, moment: News) -> Made | None:
        """As the reserve runs out, a moment must beat more and more of the earlier ones."""
        self._expire(moment.time)
        stronger = sum(strength > moment.strength for _, strength in self.moments) / (len(self.moments) + 1)
        self.moments = [*self.moments, (moment.time, moment.strength)][-_MOMENTS:]
        if stronger >= self._left() / max(self.watchlist.per_hour * _RESERVE, 2):
            return None
        return self._send(moment.time, moment)

    def _send(self, now: float, lead: News) -> Made:
        tweets = [news for news in self.waiting if news.kind == "viral" and news.tweet.tweet != lead.tweet.tweet]
        related = [news for news in tweets if lead.story and news.story == lead.story][: NAMED - 1]
        others = [news for news in tweets if news not in related and lead.kind != "coordination"]
        others = [news for news in others if news.retweets >= _WORTH_ADDING][: NAMED - 1 - len(related)]
        for news in lead, *related, *others:
            if news.kind == "viral":
                keep_latest(self.tweets, news.tweet.tweet, news.retweets)
            if news.story and news.story_size:
                keep_latest(self.stories, news.story, (news.story_size, now))
        self.sent.append(Sent(now, lead.kind, _hashed(lead.words)))
        self.total += 1
        self.paid_until = max(self.paid_until, now) + self._turn
        self.waiting = [news for news in self.waiting if news is not lead and self._is_new(news)]
        made = notification(self.watchlist.name, now, lead, related, others)
        return made, [news.tweet for news in (lead, *related, *others)]


def _priority(news: News) -> float:
    """Its strength, faded to a time that is the same for all."""
    return math.log(max(news.strength, 1)) + news.time / FADING
