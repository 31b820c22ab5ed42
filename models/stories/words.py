"""A tweet's words, as stories count them.

Words lose the commonest English endings and are cut to their first six letters. That stems most languages well enough,
and lets the parts of a hashtag in CamelCase meet the same words written out. A score is one word either way round:

>>> import numpy as np
>>> def key(word):
...     return word_key(np.frombuffer(word.encode(), np.uint8), 0, len(word))
>>> key("Negotiations") == key("negotiate"), key("fees") == key("fee"), key("fees") == key("feet")
(True, True, False)
>>> key("tripping") == key("trips"), key("voted") == key("vote"), key("Tories") == key("Tory")
(True, True, True)
>>> key("4-1") == key("1:4"), key("4-1") == key("4.1")
(True, False)
"""

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.hashing import key_of, mix, u64
from ...kernels.intrinsics import prefetch
from ..text.languages import is_stop_word
from ..text.terms import is_bigram, term_of
from .keywords import CELLS, MOST_WORDS, Vocabulary

_PREFIX = 6  # letters
_LONGEST_INFLECTED = 8  # a longer word's ending is past its prefix
_ING, _ED, _IES = (int.from_bytes(ending, "big") for ending in (b"ing", b"ed", b"ies"))
_SHORT_TAG = 8  # a hashtag or name of at most so many letters is taken for a word
_HASHTAG = 0.85  # its weight, where a word's is 1
_PART = 0.5  # of a hashtag
_OPENING = 8  # tweets that begin with so many of the same words are copies
_SHORTEST_COPY = 4  # words


@inline
def _without_ending(letters: int, length: int) -> tuple[int, int]:
    """Of up to eight letters, one to a byte. A stem keeps at least three."""
    cut = 3 * (letters & 0xFFFFFF == _ING and length > 5) + 2 * (letters & 0xFFFF == _ED and length > 4)
    if letters & 0xFFFFFF == _IES and length > 4:
        return letters >> 24 << 8 | ord("y"), length - 2
    if cut:
        letters >>= 8 * cut
        length -= cut
        last = letters & 255
        if last == letters >> 8 & 255 and length > 3 and last != ord("l") and last != ord("s"):
            return letters >> 8, length - 1
        if length == 3 and last < ord("w"):
            return letters << 8 | ord("e"), 4
    elif letters & 255 == ord("s") and letters >> 8 & 255 != ord("s") and length > 3:
        letters >>= 8
        length -= 1
    cut = 1 * (letters & 255 == ord("e") and length > 4)
    return letters >> 8 * cut, length - cut


@inline
def word_key(text: Array, start: int, end: int) -> int:
    """For a word that begins with six letters of ASCII, or has no others; otherwise 0."""
    if end - start == 3 and (text[start + 1] == 45 or text[start + 1] == 58):  # the tokenizer joins only digits so
        return mix(min(text[start], text[start + 2]) << 16 | 45 << 8 | max(text[start], text[start + 2]))
    letters = length = 0
    for at in range(start, min(end, start + _LONGEST_INFLECTED)):
        byte = text[u64(at)]
        if byte == 39 or byte == 0xE2 or (byte >= 0x80 and length >= _PREFIX):  # an apostrophe, straight or curly
            break
        if byte >= 0x80:
            return 0
        letters = letters << 8 | byte | 32
        length += 1
    letters, length = _without_ending(letters, length)
    return mix(letters >> 8 * max(length - _PREFIX, 0)) if letters else 0


@subroutine
def _note(vocabulary: Vocabulary, count: int, key: int, term: Row, place: int, weight: float) -> int:
    if count == MOST_WORDS:
        return count
    word = vocabulary.scratch.words[count]
    word["key"] = key
    word["place"] = place
    word["start"], word["end"] = term["start"], term["end"]
    vocabulary.scratch.weights[count] = weight
    prefetch(vocabulary.cells, key & (CELLS - 1))
    return count + 1


@inline
def _kind(byte: int) -> int:
    """1 for a small letter, 2 for a capital, 3 for a digit, and otherwise 0."""
    return (97 <= byte <= 122) + 2 * (65 <= byte <= 90) + 3 * (48 <= byte <= 57)


@subroutine
def _note_parts(vocabulary: Vocabulary, count: int, text: Array, term: Row, place: int) -> int:
    """Split a hashtag where its case changes: #VPDebate2020 into VP, Debate and 2020."""
    start, end = term["start"] + 1, min(term["end"], len(text))
    for at in range(start + 1, end + 1):
        before = _kind(text[at - 1])
        here = _kind(text[at]) if at < end else -1
        if before == 2 and 1 <= here <= 2:
            boundary = here == 2 and at + 1 < end and _kind(text[at + 1]) == 1
        else:
            boundary = here != before
        if boundary:
            if at - start > 1 and before:
                count = _note(vocabulary, count, word_key(text, start, at), term, place, _PART)
            start = at
    return count


@inline
def _is_sign(text: Array, start: int, end: int) -> bool:
    """An emoji, or a lone accented letter, as text that was decoded wrongly is full of."""
    if end - start == 2:
        return text[start] >= 0xC2
    return start + 1 < end and (text[start] == 0xE2 or (text[start] == 0xF0 and text[start + 1] == 0x9F))


@subroutine
def read(vocabulary: Vocabulary, terms: Array, text: Array, language: int) -> tuple[int, int]:
    """List a tweet's words. Returns how many there are, and a fingerprint that its copies share, or 0."""
    stop_words = vocabulary.scratch.stop_words
    count = plain = fingerprint = place = last_end = 0
    addressing = True  # the names that a reply begins with say who is talking, and not what about
    for term in terms:
        start, end = term["start"] + 0, min(term["end"] + 0, len(text))
        if is_bigram(term["code"]) or start >= end or _is_sign(text, start, end):
            continue
        addressing &= text[start] == 64 and start <= last_end + 1
        place += 1 + (start > last_end + 1)
        last_end = end
        if addressing or is_stop_word(stop_words, term["code"], language):
            continue
        tagged = text[start] == 35 or text[start] == 64
        if tagged and end - start - 1 > _SHORT_TAG:
            key = key_of(text, start + 1, end, True)
        else:
            key = word_key(text, start + tagged, end) or mix(term_of(term["code"]))
        count = _note(vocabulary, count, key, term, place, _HASHTAG if text[start] == 35 else 1.0)
        if text[start] == 35:
            count = _note_parts(vocabulary, count, text, term, place)
        elif not tagged and plain < _OPENING:
            fingerprint = mix(fingerprint + key)
            plain += 1
    return count, (fingerprint | 1) * (plain >= _SHORTEST_COPY)
