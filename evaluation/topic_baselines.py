"""The V2S paper's baselines B1, B2 and B3, which multiply topic popularities (Hoang and Lim, section 5.2).

    B1 = sum_k T_k(tweet) * popularity_k(author) * retweet popularity_k(reader)
    B2 = sum_k T_k(tweet) * popularity_k(stream) * retweet popularity_k(reader)
    B3 = (B1 + B2) / 2

The paper's formulas take the middle factor from tweets, but its words ("retweetable") take it from retweets. Each
baseline is scored both ways, and keeps the way that suits it better.
"""

import numpy as np

from ..models.text.topics import MOST_TOPICS
from .history import History
from .metrics import steps
from .tallies import Tally


class Popularity:
    """Each topic's share of some tweets or retweets, by whom they belong to."""

    def __init__(self, owners: np.ndarray, positions: np.ndarray, tweets: np.ndarray) -> None:
        self._counts = Tally(owners, positions)
        self._weights = Tally(
            owners[:, None] * MOST_TOPICS + tweets["topics"], positions[:, None], tweets["topic_weights"]
        )

    def until(self, owners: np.ndarray, positions: np.ndarray, topics: np.ndarray) -> np.ndarray:
        weights = self._weights.until(owners[:, None] * MOST_TOPICS + topics, positions[:, None])
        return weights / np.maximum(self._counts.until(owners, positions), 1)[:, None]


def readings(
    history: History, retweets: np.ndarray, tested: np.ndarray, known: np.ndarray
) -> list[dict[str, np.ndarray]]:
    """Scores for the observations `tested`, by the formulas and by the words.

    `known` gives, for each tweet, the last position that its scores may draw on.
    """
    rows, inverse = np.unique(tested["tweet"], return_inverse=True)
    tweets, known = history.tweets[rows], known[rows]
    posted, passed_on = history.tweets[history.tweets["arrived"]], history.tweets[retweets["tweet"]]
    tastes = Popularity(retweets["reader"], retweets["position"], passed_on)
    appeal = tweets["topic_weights"][inverse] * tastes.until(
        tested["reader"], known[inverse], tweets["topics"][inverse]
    )
    result = []
    for source, positions in (posted, posted["position"]), (passed_on, retweets["position"]):
        by_author = Popularity(source["author"], positions, source).until(tweets["author"], known, tweets["topics"])
        overall = Popularity(0 * source["author"], positions, source).until(0 * rows, known, tweets["topics"])
        b1, b2 = ((appeal * popularity[inverse]).sum(1) for popularity in (by_author, overall))
        result.append({"b1": b1, "b2": b2, "b3": (b1 + b2) / 2})
    return result


def topic_baselines(
    history: History, retweets: np.ndarray, tested: np.ndarray, known: np.ndarray
) -> dict[str, np.ndarray]:
    def merit(score: np.ndarray) -> float:
        return steps(tested["retweeted"], score).average_precision()

    printed, described = readings(history, retweets, tested, known)
    return {name: max(printed[name], described[name], key=merit) for name in printed}
