"""From text to terms, in any script.

A kernel splits text into tokens: words, #hashtags, @names, emoji, and pairs of characters in scripts that have no
spaces. Links are skipped. Python folds, stops and stems each distinct token once, and a memo serves it after that.

>>> text, tokens = "The Reds are winning 2-1! #LFC https://t.co/x 進球了".encode(), new_tokens()
>>> count, traits = tokenize(np.frombuffer(text, np.uint8), tokens)
>>> stem = Normaliser("en").stem
>>> [stem(text[start:end].decode()) for start, end in tokens.found[["start", "end"]][:count]]
['', 'red', '', 'win', '2-1', '#lfc', '進球', '球了']
>>> traits == Trait.LINK | Trait.HASHTAG
True
"""

import functools
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import Stemmer
import stopwords

from ...kernels.compiler import Array, inline, subroutine
from ...kernels.hashing import id_keys, key_of, mix, u64
from .terms import BIGRAM, MAX_TERMS, Trait, count_of, term_of

SPACE, LETTER, UNSPACED, EMOJI = range(4)
STOP = 0  # the term number of a token that is left out
MAX_TOKENS = MAX_TERMS // 2
_MAX_BYTES = 65_000  # spans are 16-bit
_CODE_POINTS = 0x20000  # beyond these lie only rare ideographs
# Thai and Lao, Myanmar, Khmer, kana, ideographs
_UNSPACED_RANGES = (0x0E00, 0x0F00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000)
_EMOJI_RANGES = (0x2600, 0x27C0), (0x1F300, 0x1F3FB), (0x1F400, 0x1FB00)  # without skin tones

TOKEN = np.dtype([("key", np.int64), ("term", np.int32), ("start", np.uint16), ("end", np.uint16)])


class Tokens(NamedTuple):
    """Working space for one text."""

    classes: Array  # of each code point
    found: Array  # TOKEN
    places: Array  # a small hash table of the terms so far, to count repeats


@functools.cache
def _character_classes() -> Array:
    major = np.array([unicodedata.category(chr(point))[0] for point in range(_CODE_POINTS)])
    classes = np.isin(major, ["L", "M", "N"]).astype(np.uint8) * LETTER
    for first, last in _UNSPACED_RANGES:
        classes[first:last] *= UNSPACED
    for first, last in _EMOJI_RANGES:
        classes[first:last] = EMOJI
    classes[ord("_")] = LETTER
    classes[0xFE00:0xFE10] = classes[0x20E3] = SPACE  # marks that only style an emoji
    return classes


def new_tokens() -> Tokens:
    return Tokens(_character_classes(), np.zeros(MAX_TOKENS, TOKEN), np.zeros(2 * MAX_TERMS, np.int16))


@inline
def _character(text: Array, at: int, classes: Array) -> tuple[int, int]:
    """The class of the character at a byte, and where the next one starts."""
    if at >= len(text):
        return SPACE, at + 1
    byte = text[u64(at)]
    if byte < 0x80:
        return classes[byte] + 0, at + 1
    width = 2 + (byte >= 0xE0) + (byte >= 0xF0)
    point = byte & (0x7F >> width)
    for i in range(at + 1, min(at + width, len(text))):
        point = point << 6 | (text[i] & 0x3F)
    return (classes[point] + 0 if point < _CODE_POINTS else UNSPACED * (point < 0x40000)), at + width


@inline
def _is_digit(text: Array, at: int) -> bool:
    return at < len(text) and 48 <= text[at] <= 57


@inline
def _joiner(text: Array, at: int) -> int:
    """The bytes of an apostrophe, as in "don't", or of a sign between digits, as in "2-1"; otherwise 0."""
    if text[at] == 39 or (
        (44 <= text[at] <= 46 or text[at] == 58) and _is_digit(text, at - 1) & _is_digit(text, at + 1)
    ):
        return 1
    return 3 * (text[at] == 0xE2 and at + 2 < len(text) and text[at + 1] == 0x80 and text[at + 2] == 0x99)


@inline
def _word_end(text: Array, at: int, classes: Array, highest: int) -> int:
    while at < len(text):
        kind, after = _character(text, at, classes)
        if not LETTER <= kind <= highest:
            after = at + _joiner(text, at)
            if after == at or _character(text, after, classes)[0] != LETTER:
                break
        at = after
    return min(at, len(text))


@inline
def _starts_link(text: Array, start: int, end: int) -> bool:
    return end + 2 < len(text) and text[end] == 58 and text[end + 1] == 47 and text[start] | 32 == 104


@inline
def _cut(text: Array) -> int:
    """The end of the last whole character that fits in _MAX_BYTES."""
    end = min(len(text), _MAX_BYTES)
    while 0 < end < len(text) and text[end] & 0xC0 == 0x80:
        end -= 1
    return end


@subroutine
def tokenize(whole: Array, tokens: Tokens) -> tuple[int, int]:
    """Fill `tokens.found` with keys and spans. Returns how many there are, and the text's traits."""
    text = whole[: _cut(whole)]
    count = traits = at = paired = 0
    while at < len(text) and count < MAX_TOKENS:
        start, byte = at, text[at]
        kind, at = _character(text, start, tokens.classes)
        end = at
        if kind == LETTER:
            at = end = _word_end(text, at, tokens.classes, LETTER)
            if _starts_link(text, start, end):
                while at < len(text) and 32 < text[at] < 128:
                    at += 1
                traits |= Trait.LINK.value
                continue
        elif kind == UNSPACED:
            following, after = _character(text, at, tokens.classes)
            if following == UNSPACED:
                end = paired = after
            elif paired == at:
                continue
        elif (byte == 35 or byte == 64) and LETTER <= _character(text, at, tokens.classes)[0] <= UNSPACED:
            at = end = _word_end(text, at, tokens.classes, UNSPACED)
            traits |= Trait.HASHTAG.value if byte == 35 else Trait.REPLY.value * (start == 0)
        elif kind == SPACE:
            traits |= Trait.QUESTION.value * (byte == 63)
            continue
        token = tokens.found[count]
        token["start"], token["end"] = start, min(end, len(text))
        token["key"] = key_of(text, start, min(end, len(text)), True)
        count += 1
    return count, traits


@inline
def _add_term(tokens: Tokens, terms: Array, count: int, term: int, start: int, end: int) -> int:
    place = term % (2 * MAX_TERMS)
    while tokens.places[place]:
        seen = terms[tokens.places[place] - 1]
        if term_of(seen["code"]) == term:
            seen["code"] += count_of(seen["code"]) < 255
            return count
        place = (place + 1) % (2 * MAX_TERMS)
    tokens.places[place] = count + 1
    terms[count]["code"], terms[count]["start"], terms[count]["end"] = term << 8 | 1, start, end
    return count + 1


@subroutine
def collect_terms(tokens: Tokens, found: int, terms: Array) -> int:
    """Turn tokens whose `term` is known into distinct unigrams, and bigrams of neighbours once stop words are out."""
    count = previous = previous_start = 0
    for token in tokens.found[:found]:
        if token["term"] != STOP:
            count = _add_term(tokens, terms, count, token["term"], token["start"], token["end"])
            if previous:
                bigram = mix(previous << 32 | token["term"]) & (BIGRAM - 1) | BIGRAM
                count = _add_term(tokens, terms, count, bigram, previous_start, token["end"])
            previous, previous_start = token["term"], token["start"]
    for place in range(2 * MAX_TERMS):
        tokens.places[place] = 0
    return count


LANGUAGES = sorted(stopwords.LANGUAGE_MAPPING)


class Normaliser:
    """Case folding, stop words and Snowball stemming for one language. Hashtags and names are only folded."""

    def __init__(self, language: str) -> None:
        self._stop = {*stopwords.get_stopwords(language), "rt", "amp", "via"}
        name = stopwords.LANGUAGE_MAPPING[language]
        self._stem = Stemmer.Stemmer(name, 0).stemWord if name in Stemmer.algorithms() else str

    def stem(self, token: str) -> str:
        """The empty string for a token that is left out."""
        word = token.lower() if token.isascii() else unicodedata.normalize("NFKC", token).casefold().replace("’", "'")
        if word in self._stop or (len(word) <= 1 and word.isascii()):
            return ""
        return word if word[0] in "#@" else self._stem(word)

    def terms(self, tokens: list[str]) -> Array:
        keys = id_keys(pa.array([self.stem(token) for token in tokens], pa.string()))
        return np.where(keys, (keys >> 1) % (BIGRAM - 1) + 1, STOP)
