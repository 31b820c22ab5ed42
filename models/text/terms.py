"""A tweet's terms: its distinct unigrams (words, hashtags and names) and bigrams.

A term's code holds its number, and how often the tweet uses it:

>>> code = (BIGRAM | 7) << 8 | 2
>>> term_of(code) - BIGRAM, count_of(code), is_bigram(code)
(7, 2, 1)
"""

from enum import IntEnum

import numpy as np

from ...kernels.compiler import inline

TERM_BITS = 24
BIGRAM = 1 << (TERM_BITS - 1)  # this bit of a term's number is set in bigrams
MAX_TERMS = 512  # of one tweet; later words are ignored

TERM = np.dtype(
    [
        ("code", np.uint32),  # the term's number, a hash, above 8 bits that count it in this tweet
        ("share", np.float32),  # its share of the stream's unigrams, or bigrams, before this tweet
        ("start", np.uint16),  # its first place in the text, in bytes. These three are set at first sight only
        ("end", np.uint16),
    ],
    align=True,
)


class Trait(IntEnum):
    REPLY = 1  # starts with a name
    LINK = 2
    HASHTAG = 4
    QUESTION = 8


@inline
def term_of(code: int) -> int:
    return code >> 8


@inline
def count_of(code: int) -> int:
    return code & 255


@inline
def is_bigram(code: int) -> int:
    return code >> (TERM_BITS + 7)
