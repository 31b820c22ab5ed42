"""The tweets that were followed for their whole first hour, or day, with the retweets of that time."""

from typing import NamedTuple

import numpy as np

from ..models.forecast.timing import HOUR
from .history import History, rows_of


class Cascades(NamedTuple):
    """Baselines are fitted on the earlier half of the tweets, and everything is tested on the later half."""

    tweets: np.ndarray  # rows of the history's tweets, in order of arrival
    times: np.ndarray
    authors_followers: np.ndarray
    # One of each per retweet, sorted by cascade and then by delay:
    cascade: np.ndarray
    delays: np.ndarray
    followers: np.ndarray

    @property
    def fitted(self) -> slice:
        return slice(len(self.tweets) // 2)

    @property
    def tested(self) -> slice:
        return slice(len(self.tweets) // 2, None)

    def counts(self, age: float = np.inf) -> np.ndarray:
        """At age 0 none is known, even where a coarse clock gives a retweet its tweet's time."""
        return np.bincount(self.cascade[(self.delays <= age) & (age > 0)], minlength=len(self.tweets))

    def time_of(self, nth: np.ndarray) -> np.ndarray:
        """When each tweet got its n-th retweet, counting from 1; NaN if not in that time."""
        counts = self.counts()
        places = np.where(counts >= nth, counts.cumsum() - counts + nth - 1, -1)
        return self.times + np.r_[self.delays, np.nan][places]


def cascades_of(history: History, horizon: float = HOUR) -> Cascades:
    tweets, retweets = history.tweets, history.retweets
    rows = np.flatnonzero(tweets["arrived"] & (tweets["time"] <= history.end - horizon))
    cascade = rows_of(retweets["tweet"], rows)
    delays = retweets["time"] - tweets["time"][retweets["tweet"]]
    kept = np.flatnonzero((cascade >= 0) & (delays <= horizon))
    kept = kept[np.lexsort((delays[kept], cascade[kept]))]
    authors = tweets["time"][rows], tweets["followers"][rows]
    return Cascades(rows, *authors, cascade[kept], delays[kept], retweets["followers"][kept])


def szabo_huberman(cascades: Cascades, age: float) -> np.ndarray:
    """log(1 + final count) as a line in log(1 + count so far) (Szabo and Huberman, CACM 2010)."""
    counts, fitted = cascades.counts(age), cascades.fitted
    design = np.c_[np.ones(len(counts)), np.log1p(counts)]
    line = np.linalg.lstsq(design[fitted], np.log1p(cascades.counts()[fitted]))[0]
    return np.maximum(np.expm1(design @ line), counts)
