"""Per reader: who retweets what they read, by the product's scores and the baselines', all as of each delivery."""

import msgspec
import numpy as np

from . import trees
from .ctr import Ctr
from .history import History
from .metrics import Quality, Unsupported, has_both, quality
from .topic_baselines import topic_baselines

REFITS = 10  # of collaborative topic regression, spread evenly over the tested observations
_REFIT_ROUNDS = 3


class Readers(msgspec.Struct):
    observations: int
    positives: int
    models: dict[str, Quality]


def require_observations(history: History, purpose: str) -> None:
    if not len(history.retweets):
        raise Unsupported(f"{purpose}: the stream has no retweets of tweets whose text is known.")
    if not len(history.observations):
        raise Unsupported(
            f"{purpose}: nobody is known to have read a tweet, which takes a follower who retweets something after it."
            " A file of follow links (--follows) may help."
        )


def refitted_ctr(history: History, tested: np.ndarray) -> np.ndarray:
    """Each part is scored by a fit to the retweets from before its first delivery."""
    retweets = history.retweets[np.isin(history.retweets["reader"], history.observations["reader"])]
    scores = []
    for part in np.array_split(tested, min(REFITS, len(tested))):
        past = retweets[retweets["position"] < history.tweets["position"][part["tweet"][0]]]
        scores.append(Ctr(history, past, _REFIT_ROUNDS).scores(part))
    return np.concatenate(scores)


def compare_readers(history: History, with_trees: bool) -> Readers:
    """On the later half of the observations. `with_trees` needs LightGBM, and a history with terms."""
    purpose = "Scores for readers cannot be judged"
    require_observations(history, purpose)
    half = len(history.observations) // 2
    tested = history.observations[half:]
    truth = tested["retweeted"]
    if not has_both(truth):
        raise Unsupported(f"{purpose}: in the later half, {'every' if truth[0] else 'no'} read tweet was retweeted.")
    models = {name: quality(truth, p[half:], probability=True) for name, p in history.scores.items()}
    if with_trees:
        models["boosted_trees"] = quality(truth, trees.boosted_trees(history, half), probability=True)
    ranks = topic_baselines(history, history.retweets, tested, history.tweets["position"])
    ranks["ctr"] = refitted_ctr(history, tested)
    models |= {name: quality(truth, score) for name, score in ranks.items()}
    return Readers(len(tested), int(truth.sum()), models)
