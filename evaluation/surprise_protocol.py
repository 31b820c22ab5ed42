"""The surprise paper's experiment (Nakrani, Brahmkstri and Varadarajan), with the negatives that it left out.

For each of the most active readers, the earlier 75% of their retweets make the prior and the threshold. Recall is the
share of the other 25% that pass the threshold. The false-alarm rate is that share among the tweets that the reader
read in the same period and did not retweet.

The paper does not say how it set thresholds. Here it is one standard deviation below the mean surprise of the earlier
retweets, each against a prior made of the others, which gives about the recall that the paper reports.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from ..models.text import surprise, terms
from .divergences import DIVERGENCES, Updates
from .history import History, rows_of, terms_of
from .metrics import Unsupported, steps

READERS = 20
PRIOR_SHARE = 0.75
MIN_RETWEETS = 8
UNIGRAM_WEIGHTS = {"unigrams": 1.0, "bigrams": 0.0, "mix": float(surprise.UNIGRAM_WEIGHT)}


class Detection(msgspec.Struct):
    """Means over readers. The last two are over those with tweets that they read and did not retweet."""

    divergence: str
    terms: str
    recall: float
    false_alarms: float | None
    auc: float | None  # 0.5 is chance; below it, the retweets were the less surprising


class SurpriseProtocol(msgspec.Struct):
    readers: int
    readers_with_negatives: int
    positives: int
    negatives: int
    results: list[Detection]


class Trial(NamedTuple):
    """One reader's tweets, as rows of the history's."""

    earlier: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray


def trials(history: History) -> Iterator[Trial]:
    retweets = history.retweets[history.tweets["terms"][history.retweets["tweet"]] > 0]
    observations = history.observations
    if history.reader_sample > 1:
        retweets = retweets[np.isin(retweets["reader"], observations["reader"])]
    activity = np.bincount(retweets["reader"])
    for reader in np.argsort(-activity, kind="stable")[:READERS]:
        if activity[reader] >= MIN_RETWEETS:
            own = retweets[retweets["reader"] == reader]
            split = int(len(own) * PRIOR_SHARE)
            read = observations[observations["reader"] == reader]
            ignored = read["tweet"][~read["retweeted"] & (read["position"] >= own["position"][split])]
            yield Trial(own["tweet"][:split], own["tweet"][split:], ignored[history.tweets["terms"][ignored] > 0])


def updates_of(history: History, trial: Trial, bigrams: int) -> Updates:
    """The trial's tweets in order, against the earlier ones' terms. An earlier tweet is left out of its own prior."""
    tweets = history.tweets[np.concatenate(trial)]
    tweet, found = np.repeat(np.arange(len(tweets)), tweets["terms"]), terms_of(tweets, history.terms)[0]
    wanted = terms.is_bigram.py_func(found["code"]) == bigrams  # pyright: ignore[reportFunctionMemberAccess]
    tweet, found = tweet[wanted], found[wanted]
    counts = terms.count_of.py_func(found["code"]).astype(np.float64)  # pyright: ignore[reportFunctionMemberAccess]
    numbers = terms.term_of.py_func(found["code"])  # pyright: ignore[reportFunctionMemberAccess]
    taught, first = counts * (tweet < len(trial.earlier)), rows_of(numbers, numbers)
    weights = np.bincount(first, taught)[first] - taught + surprise.STRENGTH * found["share"]
    masses = taught.sum() - np.bincount(tweet, taught, len(tweets)) + float(surprise.STRENGTH)
    return Updates(tweet, weights, counts, masses)


def _detect(trial: Trial, wows: np.ndarray) -> tuple[float, float, float]:
    earlier, tested = np.split(wows, [len(trial.earlier)])
    passed, truth = tested > earlier.mean() - earlier.std(), np.arange(len(tested)) < len(trial.positives)
    if not len(trial.negatives):
        return passed.mean(), np.nan, np.nan
    return passed[truth].mean(), passed[~truth].mean(), steps(truth, tested).auc()


def surprise_protocol(history: History) -> SurpriseProtocol:
    chosen = list(trials(history))
    if not chosen:
        raise Unsupported(f"The surprise paper's test cannot be run: nobody retweeted {MIN_RETWEETS} tweets with text.")
    updates = [[updates_of(history, trial, bigrams) for bigrams in (0, 1)] for trial in chosen]
    contrasted = np.array([len(trial.negatives) > 0 for trial in chosen])
    results = []
    for name, divergence in DIVERGENCES.items():
        wows = [[divergence(update) for update in both] for both in updates]
        for kind, weight in UNIGRAM_WEIGHTS.items():
            mixed = [weight * unigrams + (1 - weight) * bigrams for unigrams, bigrams in wows]
            found = np.array(list(map(_detect, chosen, mixed)))
            false_alarms, auc = found[contrasted, 1:].mean(0).tolist() if contrasted.any() else (None, None)
            results.append(Detection(name, kind, float(found[:, 0].mean()), false_alarms, auc))
    positives, negatives = sum(len(t.positives) for t in chosen), sum(len(t.negatives) for t in chosen)
    return SurpriseProtocol(len(chosen), int(contrasted.sum()), positives, negatives, results)
