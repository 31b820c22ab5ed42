"""Online LDA for short texts (Blei, Ng and Jordan; the collapsed, one-pass updates of Foulds et al., KDD 2013).

Topic k gives word w the probability phi_kw = (n_kw + SMOOTHING * q_w) / (n_k + SMOOTHING), where q_w is the word's
share of all topics. A tweet's mix theta comes from a few rounds of r_wk ~ phi_kw * g(theta_k), theta_k = sum_w r_wk,
where g stands for exp(digamma) under a sparse prior. Its top three topics are kept, and only they gain its words.
Counts are only ever added to and halved, so a topic keeps its identity.

>>> from .surprise import new_frequencies
>>> from .terms import TERM
>>> model, stream = new_topics(), new_frequencies()
>>> model.topic_totals[:] = 100  # as if other words had been seen
>>> row = np.zeros(1, [("topics", "u1", 3), ("topic_weights", "f4", 3), ("topic_focus", "f4")])[0]
>>> for turn, text in enumerate([b"rain wind hail", b"goal shot save"] * 5):
...     terms = np.array([(text[at] << 16 | text[at + 1] << 8 | 1, 1e-4, at, at + 4) for at in (0, 5, 10)], TERM)
...     assign(model, stream, terms, np.frombuffer(text, np.uint8), turn, row)
>>> [sorted(words) for words in top_words(model) if words]
[['hail', 'rain', 'wind'], ['goal', 'save', 'shot']]
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, subroutine
from ...kernels.intrinsics import prefetch
from ...kernels.maths import f32
from .surprise import Frequencies, times_seen
from .terms import MAX_TERMS, is_bigram, term_of

TOPICS = 100  # unless the settings say otherwise
MOST_TOPICS = 256  # a topic's number is one byte
TWEET_TOPICS = 3
WORDS = 1 << 15
_WAYS = 8  # a word can live in one of this many rows; it takes the rarest one's place
_LABEL_BYTES = 32
_LABELLED = 1  # this bit of a row's code is set once it has a label
_SMOOTHING = f32(100)
_ROUNDS = 3
_COMMON = f32(0.002)  # words above this share of the stream say little of a tweet's topic, and count for less


class Workspace(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    phi: np.ndarray
    theta: np.ndarray
    pull: np.ndarray


class Topics(NamedTuple):
    codes: np.ndarray  # of the word in each row
    labels: np.ndarray  # its spelling, kept only once a second tweet has used it
    counts: np.ndarray  # n_kw, by row and topic
    word_totals: np.ndarray
    topic_totals: np.ndarray
    scratch: Workspace


def new_topics(count: int = TOPICS) -> Topics:
    def zeros(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.float32)

    space = Workspace(
        np.zeros(MAX_TERMS, np.int64), zeros(MAX_TERMS), zeros(MAX_TERMS, count), zeros(count), zeros(count)
    )
    labels = np.zeros((WORDS, _LABEL_BYTES), np.uint8)
    return Topics(np.zeros(WORDS, np.uint32), labels, zeros(WORDS, count), zeros(WORDS), zeros(count), space)


@subroutine
def _row_of(topics: Topics, frequencies: Frequencies, code: int, spelling: np.ndarray) -> int:
    """The word's row, taken from a rarer word if need be; or -1."""
    first = term_of(code) * _WAYS % WORDS
    for row in range(first, first + _WAYS):
        if term_of(topics.codes[row]) == term_of(code):
            if topics.codes[row] & _LABELLED == 0:
                topics.codes[row] |= _LABELLED
                for i in range(min(len(spelling), _LABEL_BYTES)):
                    topics.labels[row, i] = spelling[i]
            return row
    rarest = first
    for row in range(first, first + _WAYS):
        if (topics.codes[row] > 0, topics.word_totals[row]) < (topics.codes[rarest] > 0, topics.word_totals[rarest]):
            rarest = row
    if topics.codes[rarest] and times_seen(frequencies, code) < 2 * topics.word_totals[rarest] + 2:
        return -1
    topics.codes[rarest], topics.word_totals[rarest] = term_of(code) << 8, 0
    for k in range(len(topics.topic_totals)):
        topics.topic_totals[k] = max(topics.topic_totals[k] - topics.counts[rarest, k], f32(0))
        topics.counts[rarest, k] = 0
    for i in range(_LABEL_BYTES):
        topics.labels[rarest, i] = 0
    return rarest


@subroutine
def _gather(topics: Topics, frequencies: Frequencies, terms: np.ndarray, text: np.ndarray) -> int:
    """Find the rows of a tweet's words. Names are left out: they are people, not subjects."""
    words, count = 0, len(topics.topic_totals)
    for term in terms:
        if not is_bigram(term["code"]) and text[term["start"]] != 64:
            row = _row_of(topics, frequencies, term["code"], text[term["start"] : term["end"]])
            if row >= 0:
                for k in range(0, count + 15, 16):
                    prefetch(topics.counts, row * count + k)
                topics.scratch.rows[words] = row
                topics.scratch.weights[words] = min(f32(1), _COMMON / term["share"]) ** f32(0.5)
                words += 1
    return words


@subroutine
def _infer(topics: Topics, words: int, turn: int) -> None:
    space = topics.scratch
    rows, weights, phi, theta, pull = space.rows, space.weights, space.phi, space.theta, space.pull
    total = f32(1)
    for k in range(len(theta)):
        total += topics.topic_totals[k]
        theta[k] = f32(1) / (topics.topic_totals[k] + _SMOOTHING)
        pull[k] = 1
    for w in range(words):
        counts, likelihood = topics.counts[rows[w]], phi[w]
        smoothing = _SMOOTHING * (topics.word_totals[rows[w]] + f32(1)) / total
        for k in range(len(theta)):
            likelihood[k] = (counts[k] + smoothing) * theta[k]
    pull[turn % len(pull)] = 1.1  # breaks the tie between empty topics
    for _ in range(_ROUNDS):
        for k in range(len(theta)):
            theta[k] = 0
        for w in range(words):
            likelihood, evidence = phi[w], f32(1e-30)
            for k in range(len(theta)):
                evidence += likelihood[k] * pull[k]
            scale = weights[w] / evidence
            for k in range(len(theta)):
                theta[k] += likelihood[k] * pull[k] * scale
        for k in range(len(theta)):
            pull[k] = theta[k] * theta[k] * theta[k] / (theta[k] * theta[k] + f32(0.5)) + f32(1e-12)


@inline
def _keep_top(pull: np.ndarray, row: Row) -> None:
    total = whole = f32(0)
    for k in range(len(pull)):
        whole += pull[k]
    for j in range(TWEET_TOPICS):
        best, highest = 0, pull[0]
        for k in range(len(pull)):
            if pull[k] > highest:
                best, highest = k, pull[k]
        row["topics"][j], row["topic_weights"][j] = best, highest
        total += highest
        pull[best] = -1
    row["topic_focus"] = total / whole
    for j in range(TWEET_TOPICS):
        row["topic_weights"][j] /= total


@subroutine
def assign(topics: Topics, frequencies: Frequencies, terms: np.ndarray, text: np.ndarray, turn: int, row: Row) -> None:
    """Set the row's `topics` and `topic_weights`, then learn from the tweet. `turn` counts tweets."""
    words = _gather(topics, frequencies, terms, text)
    _infer(topics, words, turn)
    rows, weights, phi = topics.scratch.rows, topics.scratch.weights, topics.scratch.phi
    _keep_top(topics.scratch.pull, row)
    for w in range(words):
        evidence = f32(1e-30)
        for j in range(TWEET_TOPICS):
            evidence += phi[w, row["topics"][j]] * row["topic_weights"][j]
        for j in range(TWEET_TOPICS):
            k = row["topics"][j]
            part = weights[w] * phi[w, k] * row["topic_weights"][j] / evidence
            topics.counts[rows[w], k] += part
            topics.topic_totals[k] += part
        topics.word_totals[rows[w]] += weights[w]


def top_words(topics: Topics, count: int = 8) -> list[list[str]]:
    """Each topic's telling words: frequent in it, and more so than elsewhere."""
    rows = np.argsort(-topics.word_totals, kind="stable")[: WORDS // 4]
    counts = topics.counts[rows].T
    score = counts * np.sqrt(counts / (topics.word_totals[rows] + 3))
    words = []
    for k, best in enumerate(np.argpartition(-score, count)[:, :count].tolist()):
        best.sort(key=lambda i: (-score[k, i], i))
        labels = (topics.labels[rows[i]].tobytes() for i in best if counts[k, i] >= 1.5)
        words.append([label.rstrip(b"\0").decode(errors="ignore").lower() for label in labels])
    return words
