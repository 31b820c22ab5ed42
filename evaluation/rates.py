"""Smoothed rates: the author's rate times the reader's over the stream's, each shrunk toward the stream's.

It knows nothing of a tweet's text, so it shows what topics and words add.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import inline, kernel, subroutine
from ..state.containers import hash_table
from ..state.containers.memory import record, reserve

STRENGTH = 20.0  # reads that the stream's rate counts for; the stream's own starts from one retweet in as many
_NEVER = 2**63 - 1  # a row after every other
_COUNTS = record(reads=np.float64, retweets=np.float64)


class Counted(NamedTuple):
    keys: hash_table.HashTable
    counts: np.ndarray


class Rates(NamedTuple):
    stream: np.ndarray
    authors: Counted
    readers: Counted


def _new_counted(users: int) -> Counted:
    keys = hash_table.new_hash_table(users, _COUNTS.itemsize, share=0.01)
    return Counted(keys, reserve(len(keys.key), _COUNTS))


def new_rates(users: int) -> Rates:
    return Rates(np.zeros(1, _COUNTS), _new_counted(users), _new_counted(users))


@inline
def _rate(users: Counted, key: int, overall: float) -> float:
    slot = hash_table.find(users.keys, key)
    if slot == hash_table.ABSENT:
        return overall
    return (users.counts[slot]["retweets"] + STRENGTH * overall) / (users.counts[slot]["reads"] + STRENGTH)


@subroutine
def _count(users: Counted, key: int, read: bool, retweeted: bool) -> None:
    slot = hash_table.find(users.keys, key)
    if slot == hash_table.ABSENT:
        slot = hash_table.push(users.keys, key)
        users.counts[slot]["reads"] = users.counts[slot]["retweets"] = 0
    users.counts[slot]["reads"] += read
    users.counts[slot]["retweets"] += retweeted


OBSERVATION = record(author=np.int64, reader=np.int64, row=np.int64, retweeted=np.bool_, correction=np.bool_)
QUESTION = record(author=np.int64, reader=np.int64, row=np.int64)


@kernel
def _run(rates: Rates, observations: np.ndarray, questions: np.ndarray, answers: np.ndarray) -> None:
    stream, learned = rates.stream[0], 0
    for i in range(len(questions) + 1):
        while learned < len(observations) and (
            i == len(questions) or observations[learned]["row"] < questions[i]["row"]
        ):
            observation = observations[learned]
            read, retweeted = not observation["correction"], observation["retweeted"]
            _count(rates.authors, observation["author"], read, retweeted)
            _count(rates.readers, observation["reader"], read, retweeted)
            stream["reads"] += read
            stream["retweets"] += retweeted
            learned += 1
        if i < len(questions):
            overall = (stream["retweets"] + 1) / (stream["reads"] + STRENGTH)
            author = _rate(rates.authors, questions[i]["author"], overall)
            answers[i] = min(author * _rate(rates.readers, questions[i]["reader"], overall) / overall, 0.99)


def answer(rates: Rates, observations: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """Answer each question from the observations in rows before its own, then learn the rest."""
    order, answers = np.argsort(questions["row"], kind="stable"), np.zeros((2, len(questions)))
    _run(rates, observations[np.argsort(observations["row"], kind="stable")], questions[order], answers[0])
    answers[1, order] = answers[0]
    return answers[1]
