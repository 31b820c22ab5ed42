"""Tells when a tweet is not in the stream's language, by other languages' stop words.

The stream's own stop words never become terms, so a tweet in its language has few stop words left, and gets HOME.

>>> from .tokenizer import Normaliser
>>> normaliser = Normaliser("en")
>>> def language(text):
...     terms = np.array([(term << 8, 0, 0, 0) for term in normaliser.terms(text.split()) if term], TERM)
...     return (["home", *LANGUAGES])[language_of(new_stop_words("en"), terms)]
>>> language("the war is over"), language("das ist nicht der Krieg")
('home', 'de')
"""

import functools

import numpy as np
import stopwords

from ...kernels.compiler import inline, subroutine
from .terms import TERM, is_bigram, term_of  # noqa: F401 (TERM is for the example)
from .tokenizer import LANGUAGES, STOP, Normaliser

HOME = 0  # other languages are numbered from 1, in the order of LANGUAGES
_CELLS = 1 << 15
_CELL = np.dtype([("term", np.int64), ("languages", np.int64)])  # a bit for each language that stops the term
_FEWEST = 2  # stop words, and
_ONE_IN = 10  # at least one in so many words


@functools.cache
def new_stop_words(home: str) -> np.ndarray:
    """A hash table, by linear probing, of every other language's stop words."""
    normaliser = Normaliser(home)
    languages: dict[int, int] = {}
    for number, language in enumerate(LANGUAGES, 1):
        if language != home:
            for term in normaliser.terms([word for word in stopwords.get_stopwords(language) if word]).tolist():
                languages[term] = languages.get(term, 0) | 1 << number
    languages.pop(STOP, None)
    cells = [(0, 0)] * _CELLS
    for term, bits in languages.items():
        at = term % _CELLS
        while cells[at][0]:
            at = (at + 1) % _CELLS
        cells[at] = term, bits
    return np.array(cells, _CELL)


@inline
def _languages(stop_words: np.ndarray, code: int) -> int:
    at = term_of(code) & (_CELLS - 1)
    while stop_words[at]["term"] and stop_words[at]["term"] != term_of(code):
        at = (at + 1) & (_CELLS - 1)
    return stop_words[at]["languages"]


@inline
def is_stop_word(stop_words: np.ndarray, code: int, language: int) -> bool:
    return language != HOME and _languages(stop_words, code) >> language & 1 == 1


@subroutine
def language_of(stop_words: np.ndarray, terms: np.ndarray) -> int:
    """The language that stops most of a tweet's words, if it stops enough of them."""
    words = once = twice = 0
    for term in terms:
        if not is_bigram(term["code"]):
            bits = _languages(stop_words, term["code"])
            twice |= once & bits
            once |= bits
            words += 1
    best, most = HOME, max(_FEWEST, -(-words // _ONE_IN)) - 1
    language = 1
    while twice >> language:
        if twice >> language & 1:
            votes = 0
            for term in terms:
                votes += is_stop_word(stop_words, term["code"], language)
            if votes > most:
                best, most = language, votes
        language += 1
    return best
