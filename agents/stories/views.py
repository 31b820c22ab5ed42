"""Stories as the snapshot and the alerts show them. Nothing here changes the state."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, kernel
from ...models.stories import angles, listing, salience
from ...models.stories.keywords import SHORT_TICKS
from ...models.stories.summaries import SUMMARY
from ...state.containers import hash_table, strings
from ...state.stories import (
    FIRST,
    LEADING,
    LINKING,
    TELLING,
    count_accounts,
    follow_merges,
    shares,
    steps_used,
    story_key,
)
from ...state.story_tweets import ID, TEXT
from ..messages import Alert
from ..views import Story, StoryAngle, StoryLink, StoryPoint, StoryTweet
from . import wording
from .forecasting import outlook
from .memory import Memory
from .places import titular
from .summarising import summarise

LISTED = 60


class _Shown(NamedTuple):
    tweet: StoryTweet
    user_id: str
    link: str
    keywords: list[wording.Keyword]


@kernel
def _describe(memory: Memory, story: int) -> tuple[int, int, int]:
    """The slot of a story, or of what it became; its accounts; and the slot of its title's tweet."""
    slot = hash_table.find(memory.stories.keys, story_key(follow_merges(memory.merges, story, np.inf)))
    if slot == hash_table.ABSENT:
        return slot, 0, slot
    return slot, count_accounts(memory.stories, slot), titular(memory, memory.stories.rows[slot])


def _strings(memory: Memory, rows: np.ndarray) -> list[list[bytes]]:
    """Of shown tweets."""
    packed = strings.to_arrow(memory.shown.strings, rows["strings"]).cast("binary").to_pylist()
    ends = rows["string_ends"].tolist()
    return [[data[start:end] for start, end in pairwise([0, *own])] for data, own in zip(packed, ends, strict=True)]


def _shown(memory: Memory, story: Row) -> dict[int, _Shown]:
    """The tweets in a story's places, by slot."""
    slots = list(dict.fromkeys(place - 1 for place in story["places"].tolist() if place))
    rows = memory.shown.rows[slots]
    fields = (rows[name].tolist() for name in ("time", "retweets", "keywords"))
    spans = zip(*(rows[name].tolist() for name in ("cells", "values", "starts", "ends")), strict=True)
    found = {}
    for slot, own, time, retweets, count, columns in zip(slots, _strings(memory, rows), *fields, spans, strict=True):
        tweet_id, user_id, handle, link, text = own
        keywords = [
            wording.Keyword(cell, value, *(len(text[:at].decode(errors="ignore")) for at in (start, end)))
            for cell, value, start, end in list(zip(*columns, strict=True))[:count]
            if value and end <= len(text)
        ]
        tweet = StoryTweet(tweet_id.decode(), (handle or user_id).decode(), text.decode(), time, retweets)
        found[slot] = _Shown(tweet, user_id.decode(), link.decode(), keywords)
    return found


def _words(shown: dict[int, _Shown]) -> list[str]:
    return wording.words([(each.tweet.text, each.keywords) for each in shown.values()])


def alert(memory: Memory, number: int, time: float, outcome: str | None) -> Alert:
    """A story that has merged is described by the one that it became."""
    slot, accounts, title = _describe(memory, number)
    told = Alert(
        id=f"story:{number}",
        kind="story",
        status="resolved" if outcome else "firing",
        time=time,
        tweet_id="",
        outcome=outcome,
        story=number,
    )
    if slot != hash_table.ABSENT:
        story = memory.stories.rows[slot]
        shown = _shown(memory, story)
        told.story, told.words, told.accounts = int(story["id"]), _words(shown), accounts
        told.tweets, told.retweets = int(story["tweets"]), int(story["retweets"])
        told.coordinated, told.automated = (round(share, 3) for share in shares(story))
        if title in shown:
            tweet = shown[title].tweet
            told.tweet_id, told.user, told.user_id = tweet.id, tweet.user, shown[title].user_id
            told.text = wording.title(tweet.text)
    return told


def latest_alerts(memory: Memory, most: int) -> list[Alert]:
    """Oldest first, each in its latest status: all that are firing, and the latest that are not."""
    slots = hash_table.live_slots(memory.stories.keys)
    ids, fired, resolved = (memory.stories.rows[name][slots] for name in ("id", "alerted_at", "resolved_at"))
    firing = [(fired[i], ids[i], None) for i in np.flatnonzero(~np.isnan(fired) & np.isnan(resolved))]
    over = sorted((resolved[i], ids[i], "over") for i in np.flatnonzero(~np.isnan(resolved)))[-most:]
    return [alert(memory, int(story), float(time), outcome) for time, story, outcome in sorted(firing + over)]


def _story(memory: Memory, number: int, its_angles: list[StoryAngle]) -> Story:
    slot, accounts, title = _describe(memory, number)
    story = memory.stories.rows[slot]
    shown, places = _shown(memory, story), [place - 1 for place in story["places"].tolist()]
    step, origin = float(story["step"]), int(story["origin"])
    steps = story["curve"][: steps_used(story)].tolist()
    leading = sorted(range(LEADING, TELLING), key=lambda place: -story["merits"][place])
    links = zip(places[LINKING:], story["link_tweets"].tolist(), strict=True)
    head = memory.clusters.heads[story["cluster"] - 1]
    coordinated, automated = (round(share, 3) for share in shares(story))
    forecast, low, high = (None if math.isnan(count) else round(count, 1) for count in outlook(story))
    return Story(
        id=number,
        title=wording.title(shown[title].tweet.text),
        tweet_id=shown[title].tweet.id,
        words=_words(shown),
        first_time=float(story["first_time"]),
        peak_time=float(story["peak_time"]),
        last_time=float(story["last_time"]),
        tweets=int(story["tweets"]),
        retweets=int(story["retweets"]),
        accounts=accounts,
        rising=bool(story["cluster"] and salience.is_rising(story, head["heat"], head["peak"])),
        alerted_at=None if math.isnan(story["alerted_at"]) else float(story["alerted_at"]),
        step=step,
        curve=[StoryPoint((origin + i) * step, tweets, retweets) for i, (tweets, retweets) in enumerate(steps)],
        first=shown[places[FIRST]].tweet if places[FIRST] in shown else None,
        leading=[shown[places[place]].tweet for place in leading if places[place] in shown],
        links=sorted(
            (StoryLink(shown[at].link, tweets) for at, tweets in links if at in shown), key=lambda link: -link.tweets
        ),
        coordinated=coordinated,
        automated=automated,
        forecast_24h=forecast,
        low_24h=low,
        high_24h=high,
        angles=its_angles,
    )


@kernel
def _summarise(memory: Memory, slots: np.ndarray, summaries: np.ndarray, titles: np.ndarray) -> None:
    """Also the slot of each story's title."""
    for i in range(len(slots)):
        titles[i] = titular(memory, memory.stories.rows[slots[i]])
        summarise(memory, slots[i], titles[i], summaries[i])


def leading_stories(memory: Memory, whole: bool) -> list[Story]:
    """The most important first. Unless they are for the `whole` stream, those that have gone quiet give way."""
    slots = hash_table.live_slots(memory.stories.keys)
    slots = slots[memory.stories.rows["places"][slots].any(axis=1)]
    summaries, titles = np.zeros(len(slots), SUMMARY), np.zeros(len(slots), np.int64)
    _summarise(memory, slots, summaries, titles)
    halvings = (
        (memory.vocabulary.totals["tick"][0] - memory.stories.rows["last_tick"][slots]) / SHORT_TICKS * (not whole)
    )
    best = np.lexsort((summaries["story"], halvings - np.log2(salience.importance(summaries))))[: angles.LEADS]
    summaries, halvings = summaries[best], halvings[best]
    briefs = [
        StoryAngle(number, wording.title(own[TEXT].decode()), own[ID].decode(), accounts)
        for (number, accounts), own in zip(
            summaries[["story", "accounts"]].tolist(), _strings(memory, memory.shown.rows[titles[best]]), strict=True
        )
    ]
    arranged = listing.arrange(summaries, [brief.text for brief in briefs])
    np.minimum.at(halvings, arranged.leads, halvings.copy())  # a story goes on while any of its angles does
    order = np.lexsort((summaries["story"], halvings - np.log2(arranged.ranks)))
    return [
        _story(memory, briefs[i].id, [briefs[j] for j in order[arranged.leads[order] == i] if j != i])
        for i in order[arranged.listed[order]][:LISTED]
    ]


def total(memory: Memory) -> int:
    return int(memory.tally["stories"][0] - memory.tally["merged"][0])
