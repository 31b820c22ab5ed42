"""Names a moment: the words that carry its surprise, and the tweet that tells it best."""

import math
import re
import unicodedata
from collections import Counter

import msgspec
import numpy as np

from ...models.stories.moments import SLOTS, Window
from ...models.text.terms import BIGRAM

WORDS = 5
_CANDIDATES, _SPELLINGS = 60, 30
_PAIR_BONUS = 1.3  # a pair that holds most of a word's uses says more than the word
_FADING = 1000  # bytes. Where many share one headline, its first words go first
_JOINED = re.compile(r"(?<=\d)[.,:](?=\d)|['’_-]|^#")
_FILLER = re.compile(r"[A-Z]?[a-z]|[a-z]{2}")  # "oh" and "go", but not "UK"
_LEAST = 0.15  # of the first word's weight, for a word to be shown


class WindowTweet(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A tweet in the window."""

    id: str = ""
    user: str = ""
    user_id: str = ""
    text: str = ""
    tweet: int = 0  # keys, by which a delete or an erasure finds it
    author: int = 0


def _reads_well(spelling: str) -> bool:
    """Not an emoji, nor a pair that has punctuation or stop words in the middle."""
    letters = _JOINED.sub("", spelling).replace(" ", "", 1)
    return all(unicodedata.category(letter)[0] in "LMN" for letter in letters)


def _spelling(spellings: list[str]) -> str:
    """The commonest, and not in capitals if anyone wrote it otherwise."""
    counts = Counter(spellings)
    return max(counts, key=lambda spelling: (not spelling.isupper(), counts[spelling]))


def _repeats(word: str, chosen: list[str]) -> bool:
    theirs = [piece for other in chosen for piece in other.casefold().split()]
    return any(
        piece == other or (min(len(piece), len(other)) > 3 and (piece in other or other in piece))
        for piece in word.casefold().split()
        for other in theirs
    )


def name(window: Window, tweets: dict[int, WindowTweet]) -> tuple[list[str], WindowTweet]:
    """`tweets` holds the window's tweets by number."""
    by_slot = {number % SLOTS: tweet for number, tweet in tweets.items()}
    slots, places = np.nonzero(window.uses["part"])
    uses = window.uses[slots, places]
    terms, which = np.unique(uses["term"], return_inverse=True)
    worth = np.minimum(uses["part"], 1) * np.exp(uses["start"] / -_FADING)
    weights = np.bincount(which, worth) * np.where(terms & BIGRAM, _PAIR_BONUS, 1)
    words: list[str] = []
    tells: Counter[int] = Counter()
    fallback = None  # for a moment made of emoji alone
    for term in np.argsort(-weights, kind="stable")[:_CANDIDATES]:
        users = slots[which == term].tolist()
        spans = uses[which == term][["start", "end"]][:_SPELLINGS].tolist()
        spellings = [
            by_slot[slot].text.encode()[start:end].decode(errors="ignore")
            for slot, (start, end) in zip(users, spans, strict=False)
        ]
        word = _spelling(spellings)
        fallback = fallback or ([word], by_slot[users[0]])
        if len(words) == WORDS or (words and weights[term] < _LEAST * weights.max()):
            break
        if _reads_well(word) and not _FILLER.fullmatch(word) and not _repeats(word, words):
            words.append(word)
            tells.update(dict.fromkeys(users, math.sqrt(weights[term])))
    if not words:
        return fallback or ([], WindowTweet())
    standing = np.log10(np.maximum(window.heard["followers"], 0) + 100)
    return words, by_slot[max(tells, key=lambda slot: tells[slot] * standing[slot])]
