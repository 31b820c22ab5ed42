"""What the V2S paper reads off its fitted factors (sections 3.2 and 6): rankings, and rank correlations."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from scipy.stats import rankdata

from .batch import Factors
from .filters import Cells, Dataset
from .history import History, shares_by

SHARED_TOPICS = 5  # in which a user's virality and susceptibility must both be measurable, to be compared


class Correlations(msgspec.Struct):
    """Spearman's, over topics. Those within a user are medians over users."""

    popularity_and_retweet_popularity: float | None
    popularity_and_virality: float | None
    retweet_popularity_and_virality: float | None
    authors_tweets_and_retweets: float | None
    readers_reads_and_retweets: float | None
    users_virality_and_susceptibility: float | None


class Rankings(NamedTuple):
    topics: pa.RecordBatch  # each best first
    authors: pa.RecordBatch
    readers: pa.RecordBatch
    correlations: Correlations


def rank_correlation(a: np.ndarray, b: np.ndarray, least: int = 3) -> float | None:
    """Row by row, where neither is NaN, in rows with `least` such places; then the median."""
    a, b = np.atleast_2d(a + 0 * b, b + 0 * a)
    enough = np.count_nonzero(~np.isnan(a), axis=1) >= least
    if not enough.any():
        return None
    x, y = (rankdata(side[enough], axis=1, nan_policy="omit") for side in (a, b))
    x, y = (np.nan_to_num(ranks - np.nanmean(ranks, 1, keepdims=True)) for ranks in (x, y))
    scale = np.sqrt((x * x).sum(1) * (y * y).sum(1))
    return float(np.median((x * y).sum(1)[scale > 0] / scale[scale > 0])) if scale.any() else None


def _by_user(users: np.ndarray, cells: Cells, values: np.ndarray, topics: int) -> np.ndarray:
    matrix, wanted = np.full((len(users), topics), np.nan), np.isin(cells.users, users)
    matrix[np.searchsorted(users, cells.users[wanted]), cells.topics[wanted]] = values[wanted]
    return matrix


def _within_users(owners: np.ndarray, offered: tuple, taken: tuple) -> float | None:
    """Among the topics that a user wrote, or read, whether the retweeted ones are simply the frequent ones."""
    before, after = shares_by(owners, *offered), shares_by(owners, *taken)
    return rank_correlation(np.where(before > 1e-4, before, np.nan), after.round(4))


def _users(
    history: History, cells: Cells, name: str, values: np.ndarray, seen: np.ndarray, data: Dataset
) -> pa.RecordBatch:
    order, alive = np.argsort(-values, kind="stable"), data.weights > 0
    retweeted = alive & data.observations["retweeted"][:, None]
    columns = {
        "user": history.names.take(cells.users[order]),
        "topic": cells.topics[order],
        name: values[order],
        "observations": np.bincount(seen[alive], minlength=len(values))[order],
        "retweets": np.bincount(seen[retweeted], minlength=len(values))[order],
    }
    return pa.record_batch(columns)


def _topics(measures: dict[str, np.ndarray], words: list[list[str]]) -> pa.RecordBatch:
    columns: dict[str, object] = {"topic": np.arange(len(words)), "words": [" ".join(some) for some in words]}
    for name, values in measures.items():
        columns[name] = pa.array(values, from_pandas=True)
        columns[f"{name}_rank"] = pa.array(rankdata(-values, "min", nan_policy="omit"), from_pandas=True)
    return pa.record_batch(columns).take(np.argsort(-measures["virality"], kind="stable"))


def rankings(history: History, data: Dataset, factors: Factors, words: list[list[str]]) -> Rankings:
    tweets, retweets, read = history.tweets, history.retweets, history.observations
    posted, passed_on = tweets[tweets["arrived"]], tweets[retweets["tweet"]]
    popularity, retweet_popularity = (shares_by(np.zeros(1, int), 0 * t["author"], t)[0] for t in (posted, passed_on))
    # With no observation, a topic's virality would be the regulariser's doing alone.
    virality = np.where(np.isin(np.arange(len(words)), data.authors.topics), factors.topics, np.nan)
    authors, readers = np.unique(data.authors.users), np.unique(data.readers.users)
    both = np.intersect1d(authors, readers)
    correlations = Correlations(
        rank_correlation(np.where(popularity > 1e-6, popularity, np.nan), retweet_popularity),
        rank_correlation(popularity, virality),
        rank_correlation(retweet_popularity, virality),
        _within_users(authors, (posted["author"], posted), (passed_on["author"], passed_on)),
        _within_users(readers, (read["reader"], tweets[read["tweet"]]), (retweets["reader"], passed_on)),
        rank_correlation(
            _by_user(both, data.authors, factors.authors, len(words)),
            _by_user(both, data.readers, factors.readers, len(words)),
            SHARED_TOPICS,
        ),
    )
    return Rankings(
        _topics({"popularity": popularity, "retweet_popularity": retweet_popularity, "virality": virality}, words),
        _users(history, data.authors, "virality", factors.authors, data.author_cells, data),
        _users(history, data.readers, "susceptibility", factors.readers, data.reader_cells, data),
        correlations,
    )
