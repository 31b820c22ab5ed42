"""What Jetstream does not carry: decides what to ask the AppView, caches the answers, and puts them into the events.

Nothing here waits for an answer. Without an AppView, it still has the handles and labels that Jetstream tells of.
"""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

import msgspec

from ..events import Event, Kind
from ..formats.bluesky import author_of
from .appview import ACCOUNT, AppView

K = TypeVar("K")
V = TypeVar("V")
_RISING = 2  # recent reposts, quotes and replies of a selected post
_RISING_UNSELECTED = 5  # of a post from before the run, which may prove to match
_RECENT_SECONDS = 600.0
_FRESH_SECONDS = 3600.0  # for which an answer is used without asking again
_ASK_AGAIN_SECONDS = 300.0  # about a name that has had no answer
_UNCLAIMED = 20_000  # posts, held while a watched handle has yet to be found


class Recent(Generic[K, V]):
    """A dict that keeps between half of `most` and all of it: the entries that were last set or kept."""

    def __init__(self, most: int) -> None:
        self._half = most // 2
        self._new: dict[K, V] = {}
        self._old: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        return self._new[key] if key in self._new else self._old.get(key)

    def set(self, key: K, value: V) -> V:
        if len(self._new) >= self._half:
            self.age()
        self._new[key] = value
        return value

    def remove(self, key: K) -> None:
        self._new.pop(key, None)
        self._old.pop(key, None)

    def age(self) -> None:
        self._old, self._new = self._new, {}


class _Account(msgspec.Struct, gc=False):
    handle: str = ""
    followers: int = -1
    hidden: int = -1
    ask_at: float = -math.inf  # by the monotonic clock
    told_at: float = -math.inf  # when the pipeline was last given its profile, by the same


class Lookups:
    def __init__(self, appview: AppView | None = None, tell: Callable[[str], object] = lambda _: None) -> None:
        self.appview, self.tell = appview, tell
        self._accounts = Recent[str, _Account](200_000)
        self._seen = Recent[int, bool](200_000)  # hashes of the posts that have been seen, or asked for
        self._originals = Recent[str, Event](10_000)
        self._responses = Recent[str, int](100_000)
        self._erased = Recent[str, bool](100_000)
        self._aged_at = -math.inf  # stream time
        self._watched: dict[str, str | None] = {}  # each name's account; "" if it has none, and None until we know
        self._followed: frozenset[str] = frozenset()
        self._with_audience: set[str] = set()
        self._unclaimed: OrderedDict[str, Event] = OrderedDict()
        self._watched_at = -math.inf
        # The AppView's own profile comes first. It tells every page that look-ups are made, before any is answered.
        self._untold = [Event(Kind.PROFILE, user=ACCOUNT, followers=0)] if appview else []

    @property
    def finding(self) -> bool:
        """Whether a watched account has yet to be looked up."""
        return None in self._watched.values()

    def watch(self, accounts: frozenset[str], followed: frozenset[str]) -> None:
        """Handles and ids that the selection names. The followers of those that are `followed` are fetched."""
        due = time.monotonic() > self._watched_at + _FRESH_SECONDS
        if not self.appview or (accounts == self._watched.keys() and followed == self._followed and not due):
            return
        self._watched_at, self._followed = time.monotonic(), followed
        self._watched = {name: self._watched.get(name) for name in sorted(accounts)}
        for name in self._watched:
            if not self.appview.profiles.add(name):
                self._not_found(name)

    def show(self, account: str, looked_up: bool) -> None:
        """It is on screen. Unless the screen has it as `looked_up`, the pipeline lacks what we may know."""
        if self.appview and not self._erased.get(account):
            known = self._ask_about(account, urgent=False)
            if not looked_up and known.followers >= 0 and time.monotonic() > known.told_at + _ASK_AGAIN_SECONDS:
                self._untold.append(self._profile(account, known))

    def take_answers(self, answers: Iterable[Event]) -> list[Event]:
        """Returns the events to select from, which have no time yet."""
        events, self._untold = self._untold, []
        for event in answers:
            if self._erased.get(event.user) or self._erased.get(event.ref_user):
                continue
            if event.kind == Kind.PROFILE and not event.user:
                self._not_found(event.handle)
            elif event.kind == Kind.PROFILE:
                events += self._take_profile(event)
            else:
                if event.kind == Kind.TEXT:
                    self._originals.set(event.ref_id, event)
                    event.ref_handle = self._handle_of(event.ref_user)
                events.append(event)
        if self._unclaimed and not self.finding:
            self._unclaimed.clear()
        return events

    def take_frames(self, events: list[Event]) -> None:
        """Before they are selected from. A post gets its author's handle, by which it may match."""
        finding = self.finding
        for event in events:
            if event.kind == Kind.TWEET:
                event.handle = self._handle_of(event.user)
                self._seen.set(hash(event.id), True)
                if finding and not event.handle:
                    self._unclaimed[event.id] = event
            elif event.kind > Kind.UNFOLLOW:
                self._take_change(event)
        while len(self._unclaimed) > _UNCLAIMED:
            self._unclaimed.popitem(last=False)

    def ask_about_rising(self, events: list[Event], is_selected: Callable[[str], bool]) -> None:
        """`events` are all that came, selected or not."""
        if not (events and self.appview):
            return
        if events[-1].time > self._aged_at + _RECENT_SECONDS:
            self._aged_at = events[-1].time
            self._responses.age()
            self._erased.age()
        for post in _responded_to(events):
            count = self._responses.set(post, (self._responses.get(post) or 0) + 1)
            if count < _RISING or self._erased.get(author_of(post)):
                continue
            if selected := is_selected(post):
                self._ask_about(author_of(post), urgent=True)
            if (selected or count >= _RISING_UNSELECTED) and not self._seen.get(hash(post)):
                self.appview.posts.add(post)
            if selected or count >= _RISING_UNSELECTED:
                self._seen.set(hash(post), True)

    def completed(self, events: list[Event]) -> Iterator[Event]:
        """With all that is known by now. An account's profile goes before the first event that shows its handle."""
        now, accounts = time.monotonic(), self._accounts
        for event in events:
            if event.kind <= Kind.RETWEET:
                if known := accounts.get(event.user):
                    yield from self._introduced(event.user, known, now)
                    event.handle, event.followers = known.handle, known.followers
                if event.kind == Kind.RETWEET and (original := self._originals.get(event.ref_id)):
                    for field in "text", "ref_time", "reply_to", "quote_of", "links", "lang":
                        setattr(event, field, getattr(original, field))
            if event.kind in (Kind.RETWEET, Kind.TEXT) and (known := accounts.get(event.ref_user)):
                yield from self._introduced(event.ref_user, known, now)
                event.ref_handle, event.ref_followers = known.handle, known.followers
            yield event

    def _handle_of(self, account: str) -> str:
        return known.handle if (known := self._accounts.get(account)) else ""

    def _ask_about(self, account: str, urgent: bool) -> _Account:
        assert self.appview
        known = self._accounts.set(account, self._accounts.get(account) or _Account())
        if time.monotonic() >= known.ask_at:
            known.ask_at = time.monotonic() + _ASK_AGAIN_SECONDS
            self.appview.profiles.add(account, urgent)
        return known

    def _profile(self, account: str, known: _Account) -> Event:
        known.told_at = time.monotonic()
        return Event(Kind.PROFILE, user=account, handle=known.handle, followers=known.followers, hidden=known.hidden)

    def _introduced(self, account: str, known: _Account, now: float) -> list[Event]:
        worth_telling = known.handle or known.hidden > 0
        return [self._profile(account, known)] if worth_telling and now > known.told_at + _FRESH_SECONDS else []

    def _learn(self, profile: Event) -> _Account:
        known = self._accounts.set(profile.user, self._accounts.get(profile.user) or _Account())
        known.handle = profile.handle or known.handle
        known.followers = known.followers if profile.followers < 0 else profile.followers
        known.hidden = known.hidden if profile.hidden < 0 else profile.hidden
        return known

    def _take_profile(self, profile: Event) -> list[Event]:
        """That of a post's author has no follower count, and is told only if the post is selected."""
        assert self.appview
        known = self._learn(profile)
        if profile.followers < 0:
            known.told_at = -math.inf
        else:
            known.ask_at = time.monotonic() + _FRESH_SECONDS
        events = [self._profile(profile.user, known)] if profile.followers >= 0 else []
        for name in self._watched.keys() & {profile.user, profile.handle.lower()}:
            self._watched[name] = profile.user
            if name in self._followed and profile.user not in self._with_audience:
                self._with_audience.add(profile.user)
                self.appview.want_followers(profile.user)
            for post in [post for post in self._unclaimed.values() if post.user == profile.user]:
                events.append(msgspec.structs.replace(self._unclaimed.pop(post.id), handle=profile.handle))
        return events

    def _not_found(self, name: str) -> None:
        if name in self._watched and self._watched[name] != "":
            self._watched[name] = ""
            self.tell(f"Bluesky has no account {name!r}, which a watchlist names. A handle is like ana.bsky.social")

    def _take_change(self, event: Event) -> None:
        if event.kind == Kind.PROFILE:
            if self._watched.get(event.handle.lower()) not in (None, event.user):
                event.handle = ""  # anyone may claim a handle, and only the AppView checks
                self._watched_at = -math.inf
            self._learn(event).told_at = -math.inf
        elif event.kind == Kind.ERASE:
            self._accounts.remove(event.user)
            self._erased.set(event.user, True)
            self._unclaimed = OrderedDict(each for each in self._unclaimed.items() if each[1].user != event.user)
        elif event.kind in (Kind.DELETE, Kind.TEXT):
            self._originals.remove(event.ref_id)
            self._unclaimed.pop(event.ref_id, None)
            self._seen.set(hash(event.ref_id), True)
            event.ref_handle = self._handle_of(event.ref_user)


def _responded_to(events: list[Event]) -> Iterator[str]:
    for event in events:
        if event.kind == Kind.RETWEET:
            yield event.ref_id
        elif event.kind == Kind.TWEET:
            yield from (post for post in (event.quote_of, event.reply_to) if post and author_of(post) != event.user)
