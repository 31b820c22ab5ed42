"""What the V2S paper reads off its fitted factors (sections 3.2 and 6): rankings, and rank correlations."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from scipy.stats import rankdata

from ..models.retweet import ranking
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
    topics: pa.RecordBatch  # each best first, by the lower bound on its factor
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


def _within_users(owners: np.ndarray, offered: tuple, taken: tuple, topics: int) -> float | None:
    """Among the topics that a user wrote, or read, whether the retweeted ones are simply the frequent ones."""
    before, after = shares_by(owners, *offered, topics=topics), shares_by(owners, *taken, topics=topics)
    return rank_correlation(np.where(before > 1e-4, before, np.nan), after.round(4))


class Evidence(NamedTuple):
    """The observed retweets behind each of some factors."""

    retweets: np.ndarray
    accounts: np.ndarray
    effective: np.ndarray


def _evidence(factors: np.ndarray, accounts: np.ndarray, data: Dataset, count: int) -> Evidence:
    """`factors` says which factor each of an observation's topics bears on, and `accounts` who is at its other end."""
    rows, places = np.nonzero((data.weights > 0) & data.observations["retweeted"][:, None])
    pairs, retweets = np.unique(factors[rows, places].astype(np.int64) << 32 | accounts[rows], return_counts=True)
    total, distinct, squares = (np.bincount(pairs >> 32, each, count) for each in (retweets, None, retweets**2))
    return Evidence(total.astype(np.int64), distinct, ranking.effective_accounts(total, squares))


def _users(
    history: History, cells: Cells, name: str, values: np.ndarray, seen: np.ndarray, others: np.ndarray, data: Dataset
) -> pa.RecordBatch:
    evidence = _evidence(seen, others, data, len(values))
    bounds = ranking.lower_bound(values, evidence.effective)
    columns = {
        "user": history.names.take(cells.users),
        "topic": cells.topics,
        name: values,
        "observations": np.bincount(seen[data.weights > 0], minlength=len(values)),
        "retweets": evidence.retweets,
        "lower_bound": bounds,
        "accounts": evidence.accounts,
    }
    return pa.record_batch(columns).take(np.lexsort((-values, -bounds)))


def _topics(
    measures: dict[str, np.ndarray], words: list[list[str]], by_authors: Evidence, by_readers: Evidence
) -> pa.RecordBatch:
    bounds = ranking.lower_bound(measures["virality"], np.minimum(by_authors.effective, by_readers.effective))
    columns: dict[str, object] = {"topic": np.arange(len(words)), "words": [" ".join(some) for some in words]}
    for name, values in measures.items():
        ranks = rankdata(-(bounds if name == "virality" else values), "min", nan_policy="omit")
        columns[name] = pa.array(values, from_pandas=True)
        columns[f"{name}_rank"] = pa.array(ranks, from_pandas=True)
    columns["lower_bound"] = pa.array(bounds, from_pandas=True)
    columns["accounts"] = by_readers.accounts
    return pa.record_batch(columns).take(np.argsort(-bounds, kind="stable"))


def rankings(history: History, data: Dataset, factors: Factors, words: list[list[str]]) -> Rankings:
    tweets, retweets, read = history.tweets, history.retweets, history.observations
    posted, passed_on = tweets[tweets["arrived"]], tweets[retweets["tweet"]]
    popularity, retweet_popularity = (
        shares_by(np.zeros(1, int), 0 * t["author"], t, len(words))[0] for t in (posted, passed_on)
    )
    # With no observation, a topic's virality would be the regulariser's doing alone.
    virality = np.where(np.isin(np.arange(len(words)), data.authors.topics), factors.topics, np.nan)
    authors, readers = np.unique(data.authors.users), np.unique(data.readers.users)
    both = np.intersect1d(authors, readers)
    correlations = Correlations(
        rank_correlation(np.where(popularity > 1e-6, popularity, np.nan), retweet_popularity),
        rank_correlation(popularity, virality),
        rank_correlation(retweet_popularity, virality),
        _within_users(authors, (posted["author"], posted), (passed_on["author"], passed_on), len(words)),
        _within_users(readers, (read["reader"], tweets[read["tweet"]]), (retweets["reader"], passed_on), len(words)),
        rank_correlation(
            _by_user(both, data.authors, factors.authors, len(words)),
            _by_user(both, data.readers, factors.readers, len(words)),
            SHARED_TOPICS,
        ),
    )
    measures = {"popularity": popularity, "retweet_popularity": retweet_popularity, "virality": virality}
    writers, retweeters = tweets["author"][data.observations["tweet"]], data.observations["reader"]
    return Rankings(
        _topics(measures, words, *(_evidence(data.topics, side, data, len(words)) for side in (writers, retweeters))),
        _users(history, data.authors, "virality", factors.authors, data.author_cells, retweeters, data),
        _users(history, data.readers, "susceptibility", factors.readers, data.reader_cells, writers, data),
        correlations,
    )
