"""Names a moment: the words that carry its surprise, and the tweet that tells it best."""

import math
import re
import unicodedata
from collections import Counter

import msgspec
import numpy as np

from ..models.moments import SLOTS, Window
from ..models.terms import BIGRAM

WORDS = 5
_CANDIDATES, _SPELLINGS = 60, 15
_PAIR_BONUS = 1.3  # a pair that holds most of a word's uses says more than the word
_FADING = 1000  # bytes. Where many share one headline, its first words go first
_JOINED = re.compile(r"(?<=\d)[.,:](?=\d)|['’_#-]")


class Said(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A tweet in the window."""

    id: str = ""
    user: str = ""
    text: str = ""
    tweet: int = 0  # keys, by which a delete or an erasure finds it
    author: int = 0


def _reads_well(spelling: str) -> bool:
    """Not an emoji, nor a pair that has punctuation or stop words in the middle."""
    return spelling.count(" ") <= 1 and all(
        letter == " " or unicodedata.category(letter)[0] in "LMN" for letter in _JOINED.sub("", spelling)
    )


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


def name(window: Window, said: dict[int, Said]) -> tuple[list[str], Said]:
    """`said` holds the window's tweets by number."""
    by_slot = {number % SLOTS: tweet for number, tweet in said.items()}
    slots, places = np.nonzero(window.uses["part"])
    uses = window.uses[slots, places]
    terms, which = np.unique(uses["term"], return_inverse=True)
    worth = np.minimum(uses["part"], 1) * np.exp(uses["start"] / -_FADING)
    weights = np.bincount(which, worth) * np.where(terms & BIGRAM, _PAIR_BONUS, 1)
    words: list[str] = []
    tells: Counter[int] = Counter()
    for term in np.argsort(-weights, kind="stable")[:_CANDIDATES]:
        users = slots[which == term].tolist()
        spans = uses[which == term][["start", "end"]][:_SPELLINGS].tolist()
        spellings = [
            by_slot[slot].text.encode()[start:end].decode(errors="ignore")
            for slot, (start, end) in zip(users, spans, strict=False)
        ]
        spellings = list(filter(_reads_well, spellings))
        if spellings and not _repeats(word := _spelling(spellings), words):
            words.append(word)
            tells.update(dict.fromkeys(users, math.sqrt(weights[term])))
        if len(words) == WORDS:
            break
    if not words and len(uses):
        slot, use = int(slots[best := np.argmax(weights[which])]), uses[best]
        return [by_slot[slot].text.encode()[use["start"] : use["end"]].decode(errors="ignore")], by_slot[slot]
    standing = np.log10(np.maximum(window.heard["followers"], 0) + 100)
    slot = max(tells, key=lambda slot: tells[slot] * standing[slot], default=-1)
    return words, by_slot.get(slot, Said())
