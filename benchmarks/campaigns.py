"""Simulated campaigns, and innocent crowds that resemble them, to plant in a real stream."""

import random
from collections.abc import Callable
from functools import partial

from wowcast.streams.events import Event, Kind


class Planter:
    """Half of a campaign's accounts are the stream's own, and its words are drawn from the stream's."""

    def __init__(self, events: list[Event], seed: int) -> None:
        self.chance = random.Random(seed)
        self.added: list[Event] = []
        self._users = sorted({event.user for event in events if event.kind <= Kind.RETWEET})
        self._words = [word for event in events for word in event.text.split() if word.isalpha()]
        self._first, self._span = events[0].time, events[-1].time - events[0].time

    def _name(self) -> str:
        return "".join(self.chance.choices("abcdefghijklmnopqrstuvwxyz", k=10))

    def _sentence(self, length: int) -> str:
        return " ".join(self.chance.choices(self._words, k=length))

    def _accounts(self, size: int) -> list[str]:
        own = self.chance.sample(self._users, min(size // 2, len(self._users) // 20))
        return own + [self._name() for _ in range(size - len(own))]

    def _starts(self, rounds: int) -> list[float]:
        first = self._first + self._span * self.chance.uniform(0.3, 0.7)
        return [first + n * self._span / 100 for n in range(rounds)]

    def _some(self, accounts: list[str], share: float) -> list[str]:
        return self.chance.sample(accounts, round(share * len(accounts)))

    def _post(self, time: float, user: str, text: str) -> Event:
        self.added.append(Event(Kind.TWEET, time // 1, str(self.chance.getrandbits(60)), user, text=text))
        return self.added[-1]

    def _retweet(self, tweet: Event, users: list[str], seconds: float) -> None:
        for user in users:
            event = self._post(tweet.time + self.chance.uniform(2, seconds), user, tweet.text)
            event.kind, event.ref_id, event.ref_user, event.ref_time = Kind.RETWEET, tweet.id, tweet.user, tweet.time

    def ring(self, size: int, rounds: int, seconds: float, turnout: float = 0.9, bystanders: int = 0) -> set[str]:
        accounts, author = self._accounts(size), self._name()
        for start in self._starts(rounds):
            tweet = self._post(start, author, self._sentence(14))
            self._retweet(tweet, self._some(accounts, turnout), seconds)
            self._retweet(tweet, self._accounts(bystanders), 10 * seconds)
        return set(accounts)

    def paste(self, size: int, seconds: float, length: int = 18, edits: float = 0.05, link: bool = False) -> set[str]:
        accounts, (start,), claim = self._accounts(size), self._starts(1), self._sentence(length).split()
        address = f" https://news.example/{self._name()}" * link
        for user in accounts:
            words = [self._sentence(1) if self.chance.random() < edits else word for word in claim]
            ending = self.chance.choice(["", "!", f" #{self._name()}"])
            self._post(start + self.chance.uniform(0, seconds), user, " ".join(words) + ending + address)
        return set(accounts)

    def links(self, size: int, rounds: int, seconds: float, turnout: float = 0.9) -> set[str]:
        accounts = self._accounts(size)
        for start in self._starts(rounds):
            link = f"https://news.example/{self._name()}"
            for user in self._some(accounts, turnout):
                self._post(start + self.chance.uniform(0, seconds), user, f"{self._sentence(9)} {link}")
        return set(accounts)

    def share_button(self, size: int) -> set[str]:
        accounts, (start,), headline = self._accounts(size), self._starts(1), self._sentence(12)
        for user in accounts:
            self._post(start + self.chance.expovariate(1 / 900), user, f"{headline} https://news.example/shared")
        return set(accounts)

    def cheer(self, size: int) -> set[str]:
        accounts, (start,), player = self._accounts(size), self._starts(1), self._name()
        for user in accounts:
            self._post(start + self.chance.uniform(0, 60), user, f"GOAL!!! What a goal by {player}, get in there")
        return set(accounts)


Plant = Callable[[Planter], set[str]]
CAMPAIGNS: dict[str, Plant] = {
    "40 retweet 4 tweets in 2 min": partial(Planter.ring, size=40, rounds=4, seconds=120),
    "8 retweet 10 tweets in 20 s": partial(Planter.ring, size=8, rounds=10, seconds=20),
    "600 retweet 3 tweets in 10 min": partial(Planter.ring, size=600, rounds=3, seconds=600),
    "30 retweet 5 tweets in 2 h": partial(Planter.ring, size=30, rounds=5, seconds=7200),
    "half of 60 retweet 8 tweets in 5 min": partial(Planter.ring, size=60, rounds=8, seconds=300, turnout=0.5),
    "40 retweet 4 tweets among 400 others": partial(Planter.ring, size=40, rounds=4, seconds=120, bystanders=400),
    "120 paste a text in 40 min": partial(Planter.paste, size=120, seconds=2400),
    "15 paste a text in 3 h": partial(Planter.paste, size=15, seconds=10_800),
    "80 paste a text with 15% of words changed": partial(Planter.paste, size=80, seconds=600, edits=0.15),
    "60 paste a long text with a link": partial(Planter.paste, size=60, seconds=1800, length=40, link=True),
    "30 post 3 links in 10 min": partial(Planter.links, size=30, rounds=3, seconds=600),
    "12 post 6 links in 1 h": partial(Planter.links, size=12, rounds=6, seconds=3600),
}
CROWDS: dict[str, Plant] = {
    "300 press a share button": partial(Planter.share_button, size=300),
    "300 cheer in the same words": partial(Planter.cheer, size=300),
    "600 retweet a popular tweet": partial(Planter.ring, size=600, rounds=1, seconds=300),
}
