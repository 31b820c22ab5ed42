"""Nearly the same text: a tweet's fingerprint, and whether copying it would say anything about the copier.

A fingerprint is made of a tweet's own words and pairs of words, without names, hashtags, emoji or links, which copies
vary freely, and without what it credits to someone else, as after "RT @name". Each term sets one of 256 bits. Two texts
are copies if their Dice coefficient, less what unrelated texts would share, reaches SIMILARITY. Earlier copies are
found by MinHash: the least of the pairs' hashes in each of BANDS classes.

>>> one, other = np.array([0xFF, 0, 0, 0]), np.array([0x3F, 0, 0, 0x3])
>>> round(similarity(one, other), 2)
0.74
"""

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.hashing import i64, u64
from ...kernels.maths import log2
from ..text.terms import is_bigram, term_of

BANDS = 4
NO_BAND = 1 << 30
SIMILARITY = 0.55
PASTED_SIMILARITY = 0.4  # is enough for a text that is already known to be pasted
RESEMBLANCE = 0.3  # less than a copy, but the same phrases
_FEWEST_WORDS = 5  # a shorter text has no fingerprint
_MOST_TERMS = 64
_LONGEST_GAP = 16  # bytes; a longer one may hold a link
_DISTINCTIVE_BITS, _DISTINCTIVE_BYTES = 36.0, 45.0  # a cheer or a stock phrase has less
_HEADLINE_WORDS, _HEADLINE_BYTES = 16, 150  # so has the text that a share button posts with its link

FINGERPRINT = np.dtype(
    [
        ("signature", np.int64, 4),
        ("bands", np.int32, BANDS),
        ("words", np.float32),  # besides stop words
        ("bytes", np.float32),  # of the words, with the short gaps between them, where stop words are
        ("bits", np.float32),  # the words' information, by their shares of the stream
        ("credited", np.bool_),  # it is in quotation marks, or says that it came via some service
    ],
    align=True,
)


@inline
def _ones(word: int) -> int:
    x = u64(word)
    x = x - ((x >> u64(1)) & u64(0x5555555555555555))
    x = (x & u64(0x3333333333333333)) + ((x >> u64(2)) & u64(0x3333333333333333))
    return i64((((x + (x >> u64(4))) & u64(0x0F0F0F0F0F0F0F0F)) * u64(0x0101010101010101)) >> u64(56))


@inline
def similarity(one: np.ndarray, other: np.ndarray) -> float:
    both = first = second = 0
    for i in range(4):
        both += _ones(one[i] & other[i])
        first += _ones(one[i])
        second += _ones(other[i])
    unrelated = first * second / 256
    return (both - unrelated) / max((first + second) / 2 - unrelated, 1.0)


@inline
def _byte(text: np.ndarray, at: int) -> int:
    return text[at] if 0 <= at < len(text) else 32


@inline
def _follows_quotation_mark(text: np.ndarray, at: int) -> bool:
    last, before = _byte(text, at - 1), _byte(text, at - 2)
    return last == 34 or (before == 0x80 and (last == 0x9C or last == 0x9E)) or (before == 0xC2 and last == 0xAB)


@inline
def _word_before(text: np.ndarray, at: int) -> int:
    """The word that ends at or just before a byte, in lower case, as a number with its last letter lowest."""
    at -= 1 + (_byte(text, at - 1) == 32)
    word = 0
    for place in range(5):
        if _byte(text, at - place) < 65:
            break
        word |= (_byte(text, at - place) | 32) << 8 * place
    return word


_RT, _MT, _QT, _ON, _VIA, _VIA_ACCENTED = (
    int.from_bytes(bytes(byte | 32 for byte in word.encode())) for word in ("rt", "mt", "qt", "on", "via", "vía")
)


@inline
def _is_label(text: np.ndarray, at: int) -> bool:
    """Whether the name at a byte has a colon after it, and something before it."""
    end = at + 1
    while _byte(text, end) >= 48 and _byte(text, end) != 58:
        end += 1
    return at > 0 and _byte(text, end) == 58


@inline
def _read_credits(text: np.ndarray) -> tuple[int, bool]:
    """Where the poster's own words end, and whether they are credited to someone else after all."""
    names = 0
    for byte in text:
        names += byte == 64
    credited = _follows_quotation_mark(text, 1) | _follows_quotation_mark(text, 2) | _follows_quotation_mark(text, 3)
    for at in range(len(text) if names else 0):
        if text[at] == 64:
            word = _word_before(text, at)
            if word in (_RT, _MT, _QT) or _follows_quotation_mark(text, at) or _is_label(text, at):
                return at, credited
            credited |= word in (_ON, _VIA, _VIA_ACCENTED)
    return len(text), credited


@subroutine
def take_fingerprint(text: np.ndarray, terms: np.ndarray, into: Row) -> bool:
    """Returns whether the text is long enough to have one."""
    for i in range(4):
        into["signature"][i] = 0
    for band in range(BANDS):
        into["bands"][band] = NO_BAND
    end, into["credited"] = _read_credits(text)
    words = bits = 0.0
    size = reached = 0
    plain = False
    for term in terms[:_MOST_TERMS]:
        if term["end"] > end:
            break
        first, number = _byte(text, term["start"]), term_of(term["code"])
        tagged = first == 35 or first == 64 or first == 0xE2 or first == 0xF0  # a hashtag, a name or an emoji
        if is_bigram(term["code"]):
            if tagged or not plain:
                continue
            band = (number >> 8) % BANDS
            into["bands"][band] = min(into["bands"][band], number)
        else:
            gap = min(max(term["start"] - reached, 0), _LONGEST_GAP)
            length, reached = gap + term["end"] - max(term["start"] + 0, reached), term["end"] + 0
            plain = not tagged
            if tagged:
                continue
            weight = 0.5 if first > 0xE2 else 1.0  # pairs of ideographs or kana overlap
            words += weight
            size += length
            bits -= weight * log2(term["share"])
        into["signature"][(number >> 6) & 3] |= 1 << (number & 63)
    into["words"], into["bytes"], into["bits"] = words, size, bits
    return words >= _FEWEST_WORDS


@inline
def passes_as_own(fingerprint: Row, has_link: bool) -> bool:
    """Whether the text is put forward as the poster's own words, and not as a quotation or a shared headline."""
    headline = has_link and fingerprint["words"] < _HEADLINE_WORDS and fingerprint["bytes"] < _HEADLINE_BYTES
    return not (fingerprint["credited"] or headline)


@inline
def is_distinctive(fingerprint: Row, similarity: float) -> bool:
    """Whether what it shares with an earlier text is more than two people would write by chance."""
    return (
        similarity * fingerprint["bits"] >= _DISTINCTIVE_BITS
        and similarity * fingerprint["bytes"] >= _DISTINCTIVE_BYTES
    )
