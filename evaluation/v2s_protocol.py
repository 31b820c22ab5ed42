"""The V2S paper's experiment (Hoang and Lim, section 5): a stratified random 80/20 split of the filtered observations.

Five splits hold out each fifth in turn. A held-out retweet is hidden from every model, popularities included.
"""

from collections.abc import Iterator

import msgspec
import numpy as np

from . import batch, rates
from .ctr import Ctr
from .filters import Dataset, Filters, filtered
from .history import END, History, pairs, table_of
from .metrics import Unsupported, has_both, steps
from .readers import require_observations
from .topic_baselines import topic_baselines

FOLDS = 5


class Spread(msgspec.Struct):
    """Of average precision, over the splits."""

    mean: float
    deviation: float


class Ranking(msgspec.Struct):
    whole: Spread  # the paper's figure 2a
    retweeters: Spread | None  # 2b: only readers with a retweet among the training observations
    precision: list[float]  # of the first split, at recall 0.01, 0.02, ... 1


class Size(msgspec.Struct):
    """The paper's table 2."""

    unfiltered: int
    observations: int
    positives: int
    tweets: int
    authors: int
    readers: int


class V2sProtocol(msgspec.Struct):
    size: Size
    splits: int
    models: dict[str, Ranking]


def size_of(history: History, data: Dataset) -> Size:
    seen = data.observations
    distinct = (len(np.unique(column)) for column in (seen["tweet"], data.authors.users, data.readers.users))
    return Size(len(history.observations), len(seen), int(seen["retweeted"].sum()), *distinct)


def folds(truth: np.ndarray) -> np.ndarray:
    """Deal the shuffled positives, then the shuffled negatives, into equal heaps. The shuffle is always the same."""
    order = np.random.default_rng(0).permutation(len(truth))
    heaps = np.empty(len(truth), int)
    heaps[order[np.argsort(~truth[order], kind="stable")]] = np.arange(len(truth)) % FOLDS
    return heaps


def _smoothed_rates(history: History, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    def keyed(dtype: np.dtype, rows: np.ndarray) -> np.ndarray:
        author = history.tweets["author"][rows["tweet"]]
        return table_of(dtype, rows, author=history.users[author], reader=history.users[rows["reader"]])

    questions = keyed(rates.QUESTION, test)
    questions["row"] = 1
    return rates.answer(rates.new_rates(len(history.users)), keyed(rates.OBSERVATION, train), questions)


def split_scores(history: History, train: Dataset, test: Dataset) -> dict[str, np.ndarray]:
    known = history.retweets[~np.isin(pairs(history.retweets), pairs(test.observations))]
    return {
        "v2s": batch.predict(batch.fit(history, known, train).factors, test),
        **topic_baselines(history, known, test.observations, np.full(len(history.tweets), END)),
        "ctr": Ctr(history, known[np.isin(known["reader"], train.readers.users)]).scores(test.observations),
        "smoothed_rates": _smoothed_rates(history, train.observations, test.observations),
    }


def _splits(history: History, data: Dataset, count: int) -> Iterator[tuple[np.ndarray, np.ndarray, dict]]:
    heaps = folds(data.observations["retweeted"])
    for fold in range(count):
        train, test = data.part(heaps != fold), data.part(heaps == fold)
        retweeters = train.observations["reader"][train.observations["retweeted"]]
        held_out = test.observations
        yield held_out["retweeted"], np.isin(held_out["reader"], retweeters), split_scores(history, train, test)


def _spread(trials: list[tuple[np.ndarray, np.ndarray]]) -> Spread:
    values = [steps(truth, score).average_precision() for truth, score in trials]
    return Spread(float(np.mean(values)), float(np.std(values, ddof=len(values) > 1)))


def v2s_protocol(history: History, filters: Filters, count: int = FOLDS) -> V2sProtocol:
    require_observations(history, "The V2S paper's test cannot be run")
    data = filtered(history, filters)
    size = size_of(history, data)
    if min(size.positives, size.observations - size.positives) < FOLDS:
        raise Unsupported(
            f"The V2S paper's test cannot be run: its filters leave {size.observations:,} observations,"
            f" {size.positives:,} of them retweets, which is too few to split."
        )
    splits, models = list(_splits(history, data, count)), {}
    for name in splits[0][2]:
        whole = [(truth, scores[name]) for truth, _, scores in splits]
        subsets = [(truth[rows], scores[name][rows]) for truth, rows, scores in splits if has_both(truth[rows])]
        models[name] = Ranking(_spread(whole), _spread(subsets) if subsets else None, steps(*whole[0]).curve())
    return V2sProtocol(size, count, models)
