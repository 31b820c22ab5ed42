"""Surprise that allows for length and language.

The paper's surprise grows with every word, and is highest for a language that the stream seldom uses. This one asks
how much rarer a tweet's n plain words are, on average, than those of recent tweets in the same language:

    excess = (mean of ln(1 / share) - its usual value in that language) * n ** (1 / 3)

and gives that in standard deviations. It is 0 for what is not a sentence (a string of hashtags, names or numbers, or
mostly words that nobody else has used), and until the language has been seen often enough to judge by.

>>> from .terms import TERM
>>> norms, text = new_norms(), np.frombuffer(b"words", np.uint8)
>>> def tweet(share, words, language=0):
...     return adjust(norms, np.array([(1, share, 0, 5)] * words, TERM), text, language)
>>> usual = [tweet(share, 8) for share in [0.01, 0.002] * 30]
>>> tweet(0.0005, 6) > 2, abs(tweet(0.0045, 30)) < 1, tweet(0.0005, 6, language=7)
(True, True, 0.0)
"""

import numpy as np

from ...kernels.compiler import Array, inline, subroutine
from ...kernels.maths import ln
from ...state.containers.memory import record
from .languages import HOME
from .terms import is_bigram

_LAST_SYMBOL = ord("@")  # a term that starts with a later byte starts with a letter
_FAMILIAR = 1e-4  # a word's share of the stream
_SENTENCE = 5  # words, not counting stop words
_WARM_UP = 30  # tweets in a language
_LEAST_PULL = 0.005
_LANGUAGES = 64  # then come the scripts

_NORM = record(tweets=np.float64, rarity=np.float64, variance=np.float64)


def new_norms() -> Array:
    return np.zeros(2 * _LANGUAGES, _NORM)


@inline
def _is_word(text: Array, at: int) -> bool:
    return text[at] > _LAST_SYMBOL and text[at] != 0xE2 and text[at] != 0xF0  # these two begin emoji


@subroutine
def adjust(norms: Array, terms: Array, text: Array, language: int) -> float:
    """Returns a tweet's adjusted surprise, and counts it into its language's norm."""
    unigrams = words = familiar = foreign = script = 0
    rarity = 0.0
    for term in terms:
        if not is_bigram(term["code"]):
            unigrams += 1
            if _is_word(text, term["start"]):
                words += 1
                familiar += term["share"] > _FAMILIAR
                rarity -= ln(term["share"])
                if text[term["start"]] >= 0xCE:  # not Latin. The first byte of a letter tells scripts apart
                    foreign += 1
                    script = max(script, np.int64(text[term["start"]]) >> 2)
    if words < _SENTENCE or 3 * words < 2 * unigrams or 5 * familiar < 2 * words:
        return 0.0
    norm = norms[_LANGUAGES + script if language == HOME and 2 * foreign > words else language]
    difference = rarity / words - norm["rarity"]
    excess = difference * words ** (1 / 3)
    adjusted = excess / np.sqrt(norm["variance"] + 0.01) if norm["tweets"] >= _WARM_UP else 0.0
    norm["tweets"] += 1
    pull = max(1 / np.sqrt(norm["tweets"]), _LEAST_PULL)  # early on, the usual value drifts fast
    norm["rarity"] += pull * difference
    if norm["tweets"] > 1:
        norm["variance"] += max(1 / (norm["tweets"] - 1), _LEAST_PULL) * (excess * excess - norm["variance"])
    return adjusted
