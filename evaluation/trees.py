"""The strongest peer that we know of: LightGBM on counts, rates, delays and shared words, as of each delivery.

It takes none of the product's scores or features. It is refitted as the stream goes, on the labels known by then.
"""

from importlib.util import find_spec

import numpy as np

from ..models.text.terms import TERM_BITS, Trait
from .history import END, History, pairs, rows_of, terms_of
from .tallies import Tally

REFITS = 10  # spread evenly over the tested observations
MOST_FITTED = 150_000  # observations; a longer stream's are thinned evenly
SETTINGS = {"num_iterations": 150, "learning_rate": 0.05, "num_leaves": 15, "min_data_in_leaf": 100}
SETTINGS |= {"feature_fraction": 0.6, "lambda_l2": 10}
_FIXED = {"objective": "binary", "verbosity": -1, "num_threads": 1}
_STRENGTH = 5  # reads that the stream's rate counts for, in a user's or a pair's
_CHUNK = 1 << 16  # observations described at a time


def installed() -> bool:
    return find_spec("lightgbm") is not None


def _keys(authors: np.ndarray, readers: np.ndarray) -> tuple[np.ndarray, ...]:
    return authors, readers, authors << 32 | readers


def words_of(history: History, tweets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The single words of some rows of tweets, each with its place among those rows."""
    chosen = history.tweets[tweets]
    terms = terms_of(chosen, history.terms["code"])[0].astype(np.int64) >> 8
    single = terms >> (TERM_BITS - 1) == 0
    return terms[single], np.repeat(np.arange(len(tweets)), chosen["terms"])[single]


def hit_positions(history: History) -> np.ndarray:
    """Where each observation's retweet came, or END."""
    return np.r_[history.retweets["position"], END][rows_of(pairs(history.observations), pairs(history.retweets))]


class Describer:
    """Gives observations their features."""

    def __init__(self, history: History) -> None:
        tweets, read, retweets = history.tweets, history.observations, history.retweets
        self._history, self.hit_at = history, np.maximum(hit_positions(history), read["position"])
        hit, posted = self.hit_at < END, np.flatnonzero(tweets["arrived"])
        by_read = (*_keys(tweets["author"][read["tweet"]], read["reader"]), 0 * read["reader"])
        self._reads = [Tally(keys, read["position"]) for keys in by_read]
        self._hits = [Tally(keys[hit], self.hit_at[hit]) for keys in by_read]
        by_retweet = _keys(tweets["author"][retweets["tweet"]], retweets["reader"])
        self._retweets = [Tally(keys, retweets["position"]) for keys in by_retweet]
        self._posts = Tally(tweets["author"][posted], tweets["position"][posted])
        self._posted = posted
        words, places = words_of(history, posted)
        self._uses = Tally(words, tweets["position"][posted][places])
        retweets = retweets[np.isin(retweets["reader"], read["reader"])]
        words, places = words_of(history, retweets["tweet"])
        self._priors = Tally(retweets["reader"][places] << TERM_BITS | words, retweets["position"][places])

    def _shared_words(self, read: np.ndarray, before: np.ndarray, retweets: np.ndarray) -> list[np.ndarray]:
        """How much more often the reader has retweeted each word than the stream has used it."""
        words, places = words_of(self._history, read["tweet"])
        sizes = np.bincount(places, minlength=len(read)) + 1
        met = self._priors.until(read["reader"][places] << TERM_BITS | words, before[places])
        words, places, met = words[met > 0], places[met > 0], met[met > 0]
        tweets = np.searchsorted(self._history.tweets["position"][self._posted], before + 1, "right")
        shares = self._uses.until(words, before[places] + 1) / tweets[places]
        lifts, highest = np.log1p(met / (retweets[places] + 2) / shares), np.zeros(len(read))
        np.maximum.at(highest, places, lifts)
        return [highest, *(np.bincount(places, weights, len(read)) / sizes for weights in (lifts, None))]

    def _describe(self, read: np.ndarray) -> np.ndarray:
        history, tweets = self._history, self._history.tweets[read["tweet"]]
        keys, before = _keys(tweets["author"], read["reader"]), tweets["position"] - 1
        overall = (self._hits[-1].until(0 * keys[0], before) + 1) / (self._reads[-1].until(0 * keys[0], before) + 20)
        columns = [overall, *(tweets[name] for name in ("audience", "followers", "length", "mentions", "terms"))]
        columns += [tweets["traits"] & trait > 0 for trait in Trait]
        columns.append(rows_of(pairs(read), pairs(history.mentions)) >= 0)
        retweets = [tally.until(key, before) for tally, key in zip(self._retweets, keys, strict=True)]
        for side, key in enumerate(keys):
            reads, hits = self._reads[side].until(key, before), self._hits[side].until(key, before)
            latest = np.r_[history.retweets["time"], np.nan][self._retweets[side].latest(key, before)]
            columns += [(hits + _STRENGTH * overall) / (reads + _STRENGTH), reads, retweets[side]]
            columns += [tweets["time"] - latest] * (side > 0)
        posts = self._posts.until(keys[0], before)
        latest = np.r_[history.tweets["time"][self._posted], np.nan][self._posts.latest(keys[0], before)]
        linked = np.r_[history.retweets["position"], 0][self._retweets[-1].earliest(keys[-1], before)]
        since_linked = posts - self._posts.until(keys[0], linked)
        columns += [posts, tweets["time"] - latest, retweets[0] / (posts + 1), (retweets[2] + 0.3) / (since_linked + 2)]
        return np.array(columns + self._shared_words(read, before, retweets[1]), np.float32).T

    def features(self, rows: np.ndarray) -> np.ndarray:
        read = self._history.observations[rows]
        return np.concatenate([self._describe(read[at : at + _CHUNK]) for at in range(0, len(read), _CHUNK)])


def boosted_trees(history: History, first: int, settings: dict = SETTINGS) -> np.ndarray:
    """The chance of a retweet for each observation from `first` on."""
    import lightgbm

    describer, read = Describer(history), history.observations
    fitted = np.arange(0, len(read), -(-len(read) // MOST_FITTED))
    features, scores = describer.features(fitted), []
    for part in np.array_split(np.arange(first, len(read)), min(REFITS, len(read) - first)):
        now = history.tweets["position"][read["tweet"][part[0]]]
        known = read["position"][fitted] < now
        if not known.any():
            scores.append(np.full(len(part), 0.5))
            continue
        examples = lightgbm.Dataset(features[known], describer.hit_at[fitted[known]] < now)
        scores.append(lightgbm.train(settings | _FIXED, examples).predict(describer.features(part), num_threads=1))
    return np.concatenate(scores)
