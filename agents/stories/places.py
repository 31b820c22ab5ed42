"""Chooses the tweets that a story shows: its first, its most retweeted, the best for a title, and one for each link."""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.hashing import key_of
from ...kernels.maths import log2
from ...models.stories.centroids import value_of
from ...state import story_tweets
from ...state.containers import hash_table
from ...state.containers.hash_table import ABSENT
from ...state.stories import FIRST, LEADING, LINKING, PLACES, TELLING
from ...state.story_tweets import LINK, is_recent, recent_row, recent_span
from .memory import Memory


@inline
def _standing(tweet: Row) -> float:
    return 1 + 0.08 * log2(1 + tweet["retweets"] + tweet["copies"]) + 0.02 * log2(2 + tweet["followers"])


@inline
def title_merit(shown: Row) -> float:
    """A good title has the story's words, is plain prose, and was passed on."""
    return (shown["values"].sum() + 0.01) * shown["plainness"] * shown["standing"]


@subroutine
def _value_keywords(memory: Memory, story: Row, shown: Row) -> None:
    if story["cluster"]:
        for i in range(shown["keywords"]):
            shown["values"][i] = value_of(memory.clusters, story["cluster"] - 1, shown["cells"][i])


@subroutine
def vacate(memory: Memory, story: Row, place: int) -> None:
    if story["places"][place]:
        story_tweets.release(memory.shown, story["places"][place] - 1)
    story["places"][place] = story["merits"][place] = 0
    if place >= LINKING:
        story["link_keys"][place - LINKING] = story["link_tweets"][place - LINKING] = 0


@inline
def _contested(story: Row, first: int, end: int, shown: int) -> int:
    """Of some places, the one that a shown tweet has already, or else an empty one, or else the weakest."""
    weakest, least = first, np.inf
    for place in range(first, end):
        if story["places"][place] and story["places"][place] == shown + 1:
            return place
        merit = story["merits"][place] if story["places"][place] else -np.inf
        weakest = place if merit < least else weakest
        least = min(least, merit)
    return weakest


@subroutine
def _install(memory: Memory, slot: int, place: int, known: int, merit: float) -> None:
    story, tweet = memory.stories.rows[slot], memory.known.rows[known]
    shown = story_tweets.show(memory.shown, memory.recent, memory.known.keys.key[known], tweet, slot)
    vacate(memory, story, place)
    story["places"][place] = shown + 1
    story["merits"][place] = merit
    row = memory.shown.rows[shown]
    row["standing"] = _standing(tweet)
    if row["uses"] == 1:
        _value_keywords(memory, story, row)


@inline
def _wins(story: Row, place: int, merit: float) -> bool:
    return story["places"][place] == 0 or merit > story["merits"][place]


@subroutine
def offer(memory: Memory, slot: int, known: int, for_title: bool) -> None:
    """Give a tweet the places in its story that it now deserves. It must be recent."""
    story, tweet = memory.stories.rows[slot], memory.known.rows[known]
    shown = hash_table.find(memory.shown.keys, memory.known.keys.key[known])
    if shown != ABSENT and memory.shown.rows[shown]["story"] != slot:
        return
    if _wins(story, FIRST, -tweet["time"]):
        _install(memory, slot, FIRST, known, -tweet["time"])
    place = _contested(story, LEADING, TELLING, shown)
    if _wins(story, place, lead_merit(tweet)):
        _install(memory, slot, place, known, lead_merit(tweet))
    if for_title and story["cluster"]:
        row, values = recent_row(memory.recent, tweet["recent"]), 0.01
        for i in range(row["keywords"]):
            values += value_of(memory.clusters, story["cluster"] - 1, row["cells"][i])
        merit = values * row["plainness"] * _standing(tweet)
        place = _contested(story, TELLING, LINKING, shown)
        if _wins(story, place, merit):
            _install(memory, slot, place, known, merit)


@inline
def lead_merit(tweet: Row) -> float:
    return tweet["retweets"] + tweet["followers"] * 1e-10


@subroutine
def recount(memory: Memory, slot: int, known: int) -> bool:
    """After a tweet's retweets have changed. Returns whether it has a new claim to lead, for `offer` to settle."""
    story, tweet = memory.stories.rows[slot], memory.known.rows[known]
    shown = hash_table.find(memory.shown.keys, memory.known.keys.key[known])
    place = _contested(story, LEADING, TELLING, shown)
    if shown != ABSENT:
        memory.shown.rows[shown]["retweets"] = tweet["retweets"]
        memory.shown.rows[shown]["standing"] = _standing(tweet)
        if story["places"][place] == shown + 1:
            story["merits"][place] = lead_merit(tweet)
            return False
    return _wins(story, place, lead_merit(tweet))


@inline
def _link_place(story: Row, key: int, tweets: int) -> int:
    """Count a link in, by Misra and Gries's method. Returns the place that it should now take, or 0."""
    for i in range(PLACES - LINKING):
        if story["link_keys"][i] == key:
            story["link_tweets"][i] += tweets
            story["merits"][LINKING + i] += tweets
            return 0
    place = _contested(story, LINKING, PLACES, ABSENT)
    if story["merits"][place] < tweets:
        return place
    story["merits"][place] -= tweets / 4
    return 0


@subroutine
def count_link(memory: Memory, slot: int, known: int) -> None:
    story, tweet = memory.stories.rows[slot], memory.known.rows[known]
    link = memory.recent.bytes.ring[recent_span(recent_row(memory.recent, tweet["recent"]), LINK)]
    if len(link) and is_recent(memory.recent, tweet):
        key = key_of(link, 0, len(link), False)
        shown = hash_table.find(memory.shown.keys, memory.known.keys.key[known])
        place = _link_place(story, key, 1)
        if place and (shown == ABSENT or memory.shown.rows[shown]["story"] == slot):
            _install(memory, slot, place, known, 1.0)
            story["link_keys"][place - LINKING] = key
            story["link_tweets"][place - LINKING] = 1


@subroutine
def review(memory: Memory, story: Row) -> None:
    """Bring the shown tweets up to date with the centroid."""
    for place in range(PLACES):
        if story["places"][place]:
            shown = memory.shown.rows[story["places"][place] - 1]
            _value_keywords(memory, story, shown)
            if TELLING <= place < LINKING:
                story["merits"][place] = title_merit(shown)


@subroutine
def hand_over(memory: Memory, slot: int, into: int) -> None:
    """When stories merge, the tweets that one shows contest the other's places."""
    theirs, ours = memory.stories.rows[slot], memory.stories.rows[into]
    for place in range(PLACES):
        if theirs["places"][place] == 0:
            continue
        shown, merit = memory.shown.rows[theirs["places"][place] - 1], theirs["merits"][place]
        shown["story"] = into
        _value_keywords(memory, ours, shown)
        if place >= LINKING:
            key, tweets = theirs["link_keys"][place - LINKING], theirs["link_tweets"][place - LINKING]
            to = _link_place(ours, key, tweets)
            wins = to != 0
        else:
            key = tweets = 0
            merit = title_merit(shown) if place >= TELLING else merit
            first, end = (TELLING, LINKING) if place >= TELLING else (LEADING, TELLING) if place else (FIRST, LEADING)
            to = _contested(ours, first, end, ABSENT)
            wins = _wins(ours, to, merit)
        if wins:
            vacate(memory, ours, to)
            shown["uses"] += 1
            ours["places"][to] = theirs["places"][place]
            ours["merits"][to] = merit
            if to >= LINKING:
                ours["link_keys"][to - LINKING] = key
                ours["link_tweets"][to - LINKING] = tweets
        vacate(memory, theirs, place)


@subroutine
def withdraw(memory: Memory, shown: int) -> None:
    """Take a tweet out of every place that it has."""
    story = memory.stories.rows[memory.shown.rows[shown]["story"]]
    story["changed"] = True
    for place in range(PLACES):
        if story["places"][place] == shown + 1:
            vacate(memory, story, place)


@subroutine
def titular(memory: Memory, story: Row) -> int:
    """The shown tweet that gives a story its title, or ABSENT."""
    best, most = ABSENT, -1.0
    for place in range(PLACES):
        shown = story["places"][place] - 1
        if shown != ABSENT and title_merit(memory.shown.rows[shown]) > most:
            best, most = shown, title_merit(memory.shown.rows[shown])
    return best
