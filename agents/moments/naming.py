"""Names a moment: the words that carry its surprise, and the tweet that tells it best."""

import math
import re
import unicodedata
from collections import Counter

import numpy as np

from ...models.stories.moments import SLOTS, Window
from ...models.text.terms import BIGRAM
from ..examples import Example

WORDS = 5
_CANDIDATES, _KEPT, _SPELLINGS = 60, 16, 20
_PAIR_BONUS = 1.3  # a pair that holds most of a word's uses says more than the word
_NAME_BONUS = 2.5  # who or where says more than how it felt
_FADING = 1000  # bytes. Of words that are used equally, the earlier in their tweets go first
_JOINED = re.compile(r"(?<=\d)[.,:](?=\d)|['’_-]|^#")
_FILLER = re.compile(r"[A-Z]?[a-z]|[a-z]{2}")  # "oh" and "go", but not "UK"
_LEAST = 0.06  # of the first word's weight, for a word to be shown


def _reads_well(spelling: str) -> bool:
    """Not an emoji, nor a pair that has punctuation or stop words in the middle."""
    letters = _JOINED.sub("", spelling).replace(" ", "", 1)
    return all(unicodedata.category(letter)[0] in "LMN" for letter in letters) and not _FILLER.fullmatch(spelling)


def _spelling(spellings: list[str]) -> str:
    """The commonest, and not in capitals if anyone wrote it otherwise."""
    counts = Counter(spellings)
    return max(counts, key=lambda spelling: (not spelling.isupper(), counts[spelling]))


def _is_name(spellings: list[str], starts: list[int]) -> bool:
    """Whether most who use it after the start of a tweet give it a capital."""
    within = [spelling for spelling, start in zip(spellings, starts, strict=True) if start and not spelling.isupper()]
    return len(within) > 1 and sum(spelling.istitle() for spelling in within) >= 0.75 * len(within)


def _is_variant(one: str, other: str) -> bool:
    """As a plural is, or a hashtag that holds the word."""
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) > 3 and short in long and (len(long) - len(short) <= 3 or long[0] == "#"))


def _repeats(word: str, chosen: list[str]) -> bool:
    theirs = [piece for other in chosen for piece in other.casefold().split()]
    return any(_is_variant(piece, other) for piece in word.casefold().split() for other in theirs)


def weigh_words(window: Window, tweets: dict[int, Example], earlier: dict[str, float]) -> dict[str, float]:
    """The most telling words, each with the most that it has weighed so far. `tweets` is the window's, by number."""
    by_slot = {number % SLOTS: tweet for number, tweet in tweets.items()}
    slots, places = np.nonzero(window.uses["part"])
    uses = window.uses[slots, places]
    terms, which = np.unique(uses["term"], return_inverse=True)
    worth = np.minimum(uses["part"], 1) * np.exp(uses["start"] / -_FADING)
    totals = np.bincount(which, worth)
    weights, found = dict(earlier), 0
    for term in np.argsort(-totals, kind="stable")[:_CANDIDATES].tolist():
        own = np.flatnonzero(which == term)[:_SPELLINGS]
        starts, ends = uses["start"][own].tolist(), uses["end"][own].tolist()
        spellings = [
            by_slot[slot].text.encode()[start:end].decode(errors="ignore")
            for slot, start, end in zip(slots[own].tolist(), starts, ends, strict=True)
        ]
        word = _spelling(spellings)
        if _reads_well(word) or not weights:  # a moment may be made of emoji alone
            bonus = (_PAIR_BONUS if terms[term] & BIGRAM else 1) * (_NAME_BONUS if _is_name(spellings, starts) else 1)
            weights[word] = max(weights.get(word, 0.0), round(float(totals[term]) * bonus, 3))
            if (found := found + 1) == 2 * _KEPT:
                break
    return dict(Counter(weights).most_common(_KEPT))


def choose_words(weights: dict[str, float]) -> list[str]:
    readable = {word: weight for word, weight in weights.items() if _reads_well(word)} or weights
    words: list[str] = []
    for word, weight in readable.items():
        if len(words) < WORDS and weight >= _LEAST * max(readable.values()) and not _repeats(word, words):
            words.append(word)
    return words


def telling(tweet: Example, words: list[str], weights: dict[str, float]) -> float:
    text = tweet.text.casefold()
    return sum(math.sqrt(weights[word]) for word in words if word.casefold() in text)


def choose_tweet(window: Window, tweets: dict[int, Example], words: list[str], weights: dict[str, float]) -> Example:
    """The one with most of the words, and from someone well known."""
    standing = np.log10(np.maximum(window.heard["followers"], 0) + 100).tolist()
    worth = {number: telling(tweet, words, weights) * standing[number % SLOTS] for number, tweet in tweets.items()}
    return tweets[max(worth, key=worth.__getitem__)] if any(worth.values()) else Example()
