"""Who tweets what, and when: chatter that ebbs and flows, and reactions that come as late as people's streams do."""

import bisect
import functools
import random
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .crowd import CLUBS, PRESS, THEMES, WITS, Crowd
from .story import END, FULL_TIME, HALF_TIME, KICKOFF, PHRASES, SECOND_HALF, START, TEAMS, Incident, minute

_CHOICE = re.compile(r"\[([^][]*)\]")
_STYLE = PHRASES["style"]
_HASHTAGS = "#HARVEL", "#HARVEL", "#CoastCupFinal"
_FACES = {"for": "🔥🙌⚽😍👏🎉", "against": "😡😭🙄😩💔🤦", "tense": "👀😬😱😳", "idle": "👀😬😂😅🤔🙏"}
_AFTERTHOUGHTS = 0.25  # of an incident's tweets
_SPAM_FLOODS = 2


class Post(NamedTuple):
    time: float
    author: int
    theme: int
    text: str
    pull: float  # how many strangers each early retweet brings in
    mention: str = ""


@functools.cache
def _sides_of(choice: str) -> list[str]:
    return choice.split("|")


def _stage(time: float) -> str:
    if time < KICKOFF:
        return "before"
    return "after" if time > FULL_TIME else "interval" if HALF_TIME < time < SECOND_HALF else ""


class Talk:
    def __init__(self, rng: random.Random, crowd: Crowd, incidents: list[Incident]) -> None:
        self._rng, self._crowd, self._incidents = rng, crowd, incidents
        self._times = [incident.time for incident in incidents]
        self._activity = crowd.activity.cumsum().tolist()
        self._interests = crowd.interests.cumsum(axis=1).tolist()
        self._told: set[str] = set()

    def posts(self, size: int) -> list[Post]:
        """About `size` tweets, in time order."""
        per_minute = size / ((END - START) / 60 + sum(incident.stir for incident in self._incidents))
        posts = [self._chat(time) for time in self._chatter_times(round(per_minute * (END - START) / 60))]
        for incident in self._incidents:
            posts += self._reactions(incident, round(per_minute * incident.stir))
            posts += self._reports(incident)
        posts += self._jokes()
        posts += self._spam(round(per_minute / 2))
        return sorted(post for post in posts if post.time < END)

    def _chatter_times(self, count: int) -> list[float]:
        """The rate wanders by about a quarter, and climbs as the match goes on."""
        steps, drift, rates = range(int(START), int(END), 10), 0.0, []
        for time in steps:
            drift = 0.93 * drift + self._rng.gauss(0, 0.09)
            rates.append(np.exp(drift) * np.interp(time, [START, KICKOFF, FULL_TIME, END], [0.6, 0.9, 1.3, 0.7]))
        starts = self._rng.choices(steps, cum_weights=list(accumulate(rates)), k=count)
        return [start + 10 * self._rng.random() for start in starts]

    def _fan(self) -> int:
        return bisect.bisect(self._activity, self._rng.random() * self._activity[-1])

    def _pull(self, typical: float) -> float:
        return min(typical * self._rng.lognormvariate(0, 0.7), 1.7)

    def _expand(self, phrase: str) -> str:
        while "[" in phrase:
            phrase = _CHOICE.sub(lambda found: self._rng.choice(_sides_of(found[1])), phrase)
        return phrase

    def _say(self, phrases: list[str], time: float, author: int, incident: Incident | None = None) -> str:
        rng, side = self._rng, self._crowd.sides[author]
        us, them = TEAMS[side], TEAMS[1 - side]
        past = self._incidents[: bisect.bisect(self._times, time)]
        home, away = (incident or past[-1]).score if past else (0, 0)
        gone = [each.player for each in past if each.kind == "red_card"]
        ours, ours2 = rng.sample([player for player in us["players"][1:] if player not in gone], 2)
        slots = {
            "us": us["name"],
            "them": them["name"],
            "nickname": us["nickname"],
            "manager": us["manager"],
            "ours": ours,
            "ours2": ours2,
            "theirs": rng.choice([player for player in them["players"][1:] if player not in gone]),
            "sub": rng.choice(us["bench"]),
            "minute": minute(time),
            "score": f"{home}-{away}",
            "scoreline": f"{TEAMS[0]['name']} {home}-{away} {TEAMS[1]['name']}",
        }
        text = self._expand(rng.choice(phrases)).format_map(slots | incident.details if incident else slots)
        return text.replace(" ,", ",")

    def _casual(self, text: str, author: int, mood: str = "idle") -> str:
        """A fan's own way of typing."""
        rng, team = self._rng, TEAMS[self._crowd.sides[author]]
        if mood == "idle" and text[-1].isalpha() and rng.random() < 0.12:
            text = f"{text} {self._expand(_STYLE['closers'])}"
        elif mood == "idle" and rng.random() < 0.12:
            text = f"{self._expand(_STYLE['openers'])} {text.lower()}"
        if author % 5 == 0:
            text = text.lower()
        elif mood == "for" and rng.random() < 0.25:
            text = text.upper()
        if rng.random() < (0.15 if mood == "idle" else 0.4):
            text += " " + rng.choice(_FACES[mood] + team["colour"]) * rng.choice([1, 1, 2, 3])
        return f"{text} {rng.choice([*_HASHTAGS, team['tag']])}" if rng.random() < 0.55 else text

    def _chat(self, time: float) -> Post:
        rng, stage = self._rng, _stage(time)
        author = rng.choice(PRESS) if rng.random() < 0.02 else self._fan()
        theme = rng.choices(range(len(THEMES)), cum_weights=self._interests[author])[0]
        phrases = PHRASES["themes"][THEMES[theme]]
        if author in PRESS:
            if stage and THEMES[theme] in ("action", "tactics", "referee"):
                return self._chat(time)
            return Post(time, author, theme, f"{self._say(phrases['press'], time, author)} #HARVEL", self._pull(0.15))
        if rng.random() < 0.08:
            friend = self._crowd.names[rng.choice([*self._crowd.followers[author][:3], rng.choice(PRESS)])]
            return Post(time, author, theme, f"@{friend} {self._say(_STYLE['replies'], time, author)}", 0, friend)
        off_pitch = stage and (THEMES[theme] == "action" or (stage != "interval" and theme < THEMES.index("banter")))
        text = self._say(PHRASES["stages"][stage] if off_pitch else phrases["fans"], time, author)
        return Post(time, author, 0 if off_pitch else theme, self._casual(text, author), self._pull(0.25))

    def _reactions(self, incident: Incident, count: int) -> Iterator[Post]:
        rng, phrases = self._rng, PHRASES["incidents"][incident.kind]
        good_news = incident.kind in ("goal", "full_time")
        for _ in range(count):
            author = self._fan()
            if good_news and self._crowd.sides[author] != incident.team:
                author = self._fan()  # the losing side goes quiet
            view = "for" if self._crowd.sides[author] == incident.team or "against" not in phrases else "against"
            delay = 4 + rng.lognormvariate(3.5, 0.8)
            if "later" in phrases and rng.random() < _AFTERTHOUGHTS:
                view, delay = "later", 60 + rng.lognormvariate(5.5, 1)
            text = self._say(phrases[view], incident.time + delay, author, incident)
            text = self._casual(text, author, "idle" if view == "later" else view if good_news else "tense")
            yield Post(incident.time + delay, author, _theme_of(incident), text, self._pull(0.3))

    def _reports(self, incident: Incident) -> Iterator[Post]:
        rng, phrases = self._rng, PHRASES["incidents"][incident.kind]
        voices = [(author, "press") for author in rng.sample(PRESS, 3 if incident.major else 1)]
        for author, voice in (*voices, (CLUBS[incident.team], "club"), (rng.choice(WITS), "wit")):
            lines = [line for line in phrases.get(voice, []) if line not in self._told]
            if not lines:
                continue
            line, time = rng.choice(lines), incident.time + rng.uniform(12, 70) * (3 if voice == "wit" else 1)
            if voice == "wit":
                self._told.add(line)
            text = self._say([line], time, author, incident)
            text += {"press": " #HARVEL", "club": f" {TEAMS[incident.team]['tag']}", "wit": ""}[voice]
            pull = 0.8 if voice == "wit" else min(incident.stir / (5 if voice == "club" else 12), 1)
            yield Post(time, author, _theme_of(incident), text, self._pull(pull))

    def _jokes(self) -> Iterator[Post]:
        """Now and then a fan with few followers has the line of the night."""
        for theme, name in enumerate(THEMES):
            for line in PHRASES["themes"][name]["wit"]:
                time = self._rng.uniform(KICKOFF if theme < THEMES.index("transfers") else START, FULL_TIME)
                author = self._rng.choice(WITS) if self._rng.random() < 0.7 else self._fan()
                yield Post(time, author, theme, self._say([line], time, author), self._pull(0.9))

    def _spam(self, count: int) -> Iterator[Post]:
        for line in self._rng.sample(PHRASES["spam"]["lines"], _SPAM_FLOODS):
            start, bots = self._rng.uniform(KICKOFF, FULL_TIME), [self._fan(), self._fan()]
            for _ in range(count):
                text = f"{self._expand(line)} #HARVEL"
                yield Post(start + self._rng.uniform(0, 30), self._rng.choice(bots), THEMES.index("offtopic"), text, 0)


def _theme_of(incident: Incident) -> int:
    return THEMES.index("referee" if incident.kind in ("red_card", "yellow_card", "disallowed") else "action")
