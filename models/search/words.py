"""Cutting text of any script into the words that a search matches. Tweets and queries go through the same code.

A word is a run of letters, digits, marks and underscores, in any case and any Unicode spelling. In scripts that do not
put spaces between words, each character is a word, so that a longer word is found as a phrase. So is each emoji.
"""

import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import inline, kernel, subroutine
from ...kernels.hashing import Utf8, i64, mix, u64, utf8

_UNKNOWN, _SPACE, _IGNORED, _LETTER, _MARK, _UNSPACED, _SYMBOL, _SIGN = range(8)
_UNSPACED_RANGES = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x31FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xAC00, 0xD7AF),  # Hangul, whose words carry their particles
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),
    (0x20000, 0x3FFFF),
)
_CODES = 0x40000  # above this there are only tags and private characters
_BLOCK = 128
_BASE = 0x9E3779B97F4A7C15
POSITION_BITS = 15  # a text has at most 30,000 characters
LAST_POSITION = (1 << POSITION_BITS) - 1
MOST_ROWS = 1 << 32 - POSITION_BITS


class _Alphabet(NamedTuple):
    """By code point, filled in as blocks are met. A word's hash is a polynomial of its folded characters."""

    classes: np.ndarray
    factors: np.ndarray
    addends: np.ndarray


class Words(NamedTuple):
    """A word that follows # or @ is listed twice at one position: bare, and then with its sign."""

    keys: np.ndarray  # never negative
    places: np.ndarray  # a row, and in the last POSITION_BITS a position in it


_alphabet = _Alphabet(np.zeros(_CODES, np.uint8), np.zeros(_CODES, np.uint64), np.zeros(_CODES, np.uint64))


def _class_of(character: str) -> int:
    code = ord(character)
    category = unicodedata.category(character)
    if 0xFE00 <= code <= 0xFE0F or character == "\N{SOFT HYPHEN}":
        return _IGNORED
    if character in "#@＃＠":
        return _SIGN
    if category in ("Mn", "Mc"):
        return _MARK
    if category[0] in "LN" or character == "_":
        return _UNSPACED if any(first <= code <= last for first, last in _UNSPACED_RANGES) else _LETTER
    # An emoji that is newer than this Python's tables has no category yet.
    return _SYMBOL if category in ("So", "Sc") or 0x1FA70 <= code <= 0x1FAFF else _SPACE


def _folded(character: str) -> str:
    if character == "İ":  # its lower case is i with a second dot, which nobody types
        return "i"
    form = "NFKD" if "\uff00" <= character <= "\uffef" else "NFD"  # full and half widths are the usual letters
    return unicodedata.normalize(form, unicodedata.normalize(form, character).casefold())


def _learn_block(code: int) -> None:
    first = code - code % _BLOCK
    for each in range(first, first + _BLOCK):
        factor = 1
        addend = 0
        for part in _folded(chr(each)):
            factor = factor * _BASE % 2**64
            addend = (addend * _BASE + ord(part)) % 2**64
        _alphabet.factors[each] = factor
        _alphabet.addends[each] = addend
        _alphabet.classes[each] = _class_of(chr(each))


@inline
def _decode(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts at a byte, and where the next starts."""
    code = i64(data[u64(at)])
    if code < 0x80:
        return code, at + 1
    size = 2 + (code >= 0xE0) + (code >= 0xF0)
    code &= 0x7F >> size
    for i in range(1, size):
        code = code << 6 | data[u64(at + i)] & 0x3F
    return (code if code < _CODES else 32), at + size


@inline
def _put(out: Words, count: int, key: int, row: int, position: int) -> int:
    out.keys[u64(count)] = mix(key) & 0x7FFFFFFFFFFFFFFF
    out.places[u64(count)] = row << POSITION_BITS | min(position, LAST_POSITION)
    return count + 1


@subroutine
def _split_row(alphabet: _Alphabet, texts: Utf8, row: int, out: Words, count: int) -> tuple[int, int]:
    """Returns the new count of words, and a code point that must be learned first, or -1."""
    at = i64(texts.offsets[row])
    end = i64(texts.offsets[row + 1])
    current = _SPACE  # the class of the word being read
    previous = _SPACE  # and of the one before
    state = u64(0)
    sign = u64(0)
    position = 0
    while at <= end:
        code, at = _decode(texts.data, at) if at < end else (32, at + 1)
        kind = i64(alphabet.classes[u64(code)])
        if kind == _UNKNOWN:
            return count, code
        if (kind == _LETTER and current == _LETTER) or (kind == _MARK and current != _SPACE):
            state = state * alphabet.factors[u64(code)] + alphabet.addends[u64(code)]
            continue
        if kind == _IGNORED:
            continue
        ended = current
        if ended != _SPACE:
            count = _put(out, count, i64(state), row, position)
            if sign and ended != _SYMBOL:
                count = _put(out, count, mix(i64(state)) + i64(sign), row, position)
            position += 1
            previous = ended
            sign = u64(0)
        if kind in (_LETTER, _UNSPACED, _SYMBOL):
            if kind == _UNSPACED and previous == _UNSPACED and ended == _SPACE:
                position += 1  # so that a word is not found across punctuation
            current = kind
            state = alphabet.addends[u64(code)]
        else:
            current = _SPACE
            sign = alphabet.addends[u64(code)] if kind == _SIGN and ended != _LETTER else u64(0)
    return count, -1


@kernel
def _split(alphabet: _Alphabet, texts: Utf8, first: int, out: Words, count: int) -> tuple[int, int, int]:
    """Returns the row at which it stopped, the count of words, and a code point to be learned, or -1."""
    for row in range(first, len(texts.offsets) - 1):
        if count + texts.offsets[row + 1] - texts.offsets[row] > len(out.keys):
            return row, count, -1
        after, unknown = _split_row(alphabet, texts, row, out, count)
        if unknown >= 0:
            return row, count, unknown
        count = after
    return len(texts.offsets) - 1, count, -1


def split_words(texts: pa.Array) -> Words:
    """Of at most MOST_ROWS texts.

    >>> words = split_words(pa.array(["Own #GOAL!", "goal"]))
    >>> [divmod(place, LAST_POSITION + 1) for place in words.places.tolist()], bool(words.keys[1] == words.keys[3])
    ([(0, 0), (0, 1), (0, 1), (1, 0)], True)
    """
    assert len(texts) <= MOST_ROWS
    column = utf8(texts)
    size = int(column.offsets[-1] - column.offsets[0]) // 4 + 1024
    out = Words(np.empty(size, np.int64), np.empty(size, np.uint32))
    row = 0
    count = 0
    while row < len(texts):
        row, count, unknown = _split(_alphabet, column, row, out, count)
        if unknown >= 0:
            _learn_block(unknown)
        elif row < len(texts):
            out = Words(*(np.resize(array, 2 * len(array)) for array in out))
    return Words(out.keys[:count], out.places[:count])
