"""The V2S paper's filters (sections 3.1 and 5.1), which leave the observations that its factors can be fitted to."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..models.text.topics import MOST_TOPICS
from .history import History
from .metrics import Unsupported

ABOUT = 0.05  # a tweet is about the topics that hold this much of it
ENOUGH = 30  # retweets, for a fit to say something


class Filters(NamedTuple):
    tweets: int = 5  # on a topic, that an author must have written, or a reader read
    focus: float = 0.95  # the share of a tweet that its top three topics must hold


class Cells(NamedTuple):
    """The (user, topic) pairs whose factor can be measured, sorted: the paper's V_k, or its S_k."""

    users: np.ndarray
    topics: np.ndarray


class Dataset(NamedTuple):
    observations: np.ndarray
    authors: Cells
    readers: Cells
    # For each observation, and each of its tweet's topics. A topic that was filtered out has no weight.
    topics: np.ndarray
    weights: np.ndarray
    author_cells: np.ndarray
    reader_cells: np.ndarray

    def part(self, rows: np.ndarray) -> "Dataset":
        by_observation = "observations", "topics", "weights", "author_cells", "reader_cells"
        return self._replace(**{name: getattr(self, name)[rows] for name in by_observation})


def _cells(codes: np.ndarray, alive: np.ndarray) -> tuple[Cells, np.ndarray]:
    distinct, inverse = np.unique(codes[alive], return_inverse=True)
    cells = np.zeros(codes.shape, np.uint32)
    cells[alive] = inverse
    return Cells(*np.divmod(distinct, MOST_TOPICS)), cells


def _prune(tweets: np.ndarray, author_codes: np.ndarray, reader_codes: np.ndarray, least: int) -> np.ndarray:
    """Which entries are left once every author and reader has `least` tweets in each topic that they keep."""
    authors, readers = (np.unique(codes, return_inverse=True)[1] for codes in (author_codes, reader_codes))
    _, first, postings = np.unique(tweets << 32 | authors, return_index=True, return_inverse=True)
    left = np.arange(len(tweets))
    while True:
        written = np.bincount(authors[first], np.bincount(postings[left], minlength=len(first)) > 0)
        enough = (written[authors[left]] >= least) & (np.bincount(readers[left])[readers[left]] >= least)
        if enough.all():
            return left
        left = left[enough]


def filtered(history: History, filters: Filters) -> Dataset:
    least, focus = filters
    tweets, retweets = history.tweets, history.retweets
    involved = np.zeros(len(history.users), bool)
    involved[retweets["reader"]] = involved[tweets["author"][retweets["tweet"]]] = True
    usable = involved[tweets["author"]] & (tweets["topic_focus"] >= focus) & (tweets["terms"] > 0)
    observations = history.observations[usable[history.observations["tweet"]]]
    rows = observations["tweet"]
    topics, weights = tweets["topics"][rows], tweets["topic_weights"][rows]
    author_codes = tweets["author"][rows, None] * MOST_TOPICS + topics
    reader_codes = observations["reader"][:, None] * MOST_TOPICS + topics
    entries = np.flatnonzero(weights >= ABOUT)
    left = _prune(rows[entries // topics.shape[1]], author_codes.flat[entries], reader_codes.flat[entries], least)
    alive = np.zeros(topics.shape, bool)
    alive.flat[entries[left]] = True
    kept = np.flatnonzero(alive.any(1))
    if not observations["retweeted"][kept].any():
        raise Unsupported(
            f"V2S cannot be fitted: of {len(history.observations):,} observations, its filters leave {len(kept):,},"
            f" with no retweet among them. An author must have written {least} tweets on a topic, and a reader must"
            f" have read {least}; a lower --min-tweets or --min-focus may help."
        )
    (authors, author_cells), (readers, reader_cells) = _cells(author_codes, alive), _cells(reader_codes, alive)
    weights = weights * alive / np.maximum((weights * alive).sum(1, keepdims=True), ABOUT)
    return Dataset(observations, authors, readers, topics, weights, author_cells, reader_cells).part(kept)


def strictest(history: History, choices: list[Filters]) -> tuple[Filters, Dataset]:
    """The first that leaves ENOUGH retweets, or else the last, which must be the loosest."""
    for filters in choices[:-1]:
        with suppress(Unsupported):
            data = filtered(history, filters)
            if data.observations["retweeted"].sum() >= ENOUGH:
                return filters, data
    return choices[-1], filtered(history, choices[-1])
