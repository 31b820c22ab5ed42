"""Training examples that wait for their outcome: a ring in which each tweet's are chained, and the right to add one.

Learning from every tweet of a fast stream would cost too much, so each kind of example has a token bucket.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...models.forecast import hurdle
from ...state.checkpoints.layout import NamedAxis
from ...state.containers.memory import record, reserve

ALLOWANCE = record(spent=np.float64, at=np.float64)
LARGE = 8  # retweets, from which a cascade's examples have a bucket of their own


class Examples(NamedTuple):
    used: Array  # how many were ever taken, from 1
    ring: Array


def new_examples(capacity: int) -> Examples:
    return Examples(np.ones(1, np.int64), reserve(capacity, hurdle.EXAMPLE))


def named_axes(group: str, learner: str, phases: Sequence[dict]) -> Iterator[NamedAxis]:
    """Of the learner at that path in the state. Each phase has its own features, and so its own names for weights."""
    for phase, starts in enumerate(phases):
        axis = functools.partial(NamedAxis, f"{group}-{phase}", tuple(starts), rows=functools.partial(_of_phase, phase))
        yield axis(f"{learner}.forecaster.regressions", "weights")
        yield axis(f"{learner}.forecaster.regressions", "doubts", keep_start=True)
        yield axis(f"{learner}.forecaster.regressions", "covariance", keep_start=True, square=True)
        yield axis(f"{learner}.examples.ring", "features")


def _of_phase(phase: int, rows: np.ndarray) -> np.ndarray:
    """Which of the examples, or of the regressions, belong to a phase."""
    return (rows["phase"] if "phase" in (rows.dtype.names or ()) else np.arange(len(rows)) // 3) == phase


@inline
def spend(allowance: Row, now: float, rate: float, burst: float) -> bool:
    """Take a token, if there is one. They come back at `rate` a second."""
    now = max(now, allowance["at"])
    allowance["spent"], allowance["at"] = max(allowance["spent"] - rate * (now - allowance["at"]), 0.0), now
    granted = allowance["spent"] < burst
    allowance["spent"] += granted
    return granted


@subroutine
def keep(examples: Examples, example: Row, previous: int, weight: float) -> int:
    """Returns its number. `previous` is that of the same tweet's last example, or 0."""
    number = examples.used[0]
    example["previous"], example["weight"] = previous, weight
    for i in range(example["cue_count"], hurdle.MAX_CUES):
        example["cues"][i] = 0  # the draft still has those of an earlier tweet
    examples.ring[number % len(examples.ring)] = example
    examples.used[0] += 1
    return number


@inline
def is_held(examples: Examples, number: int) -> bool:
    return number > 0 and number >= examples.used[0] - len(examples.ring)


@inline
def numbered(examples: Examples, number: int) -> Row:
    return examples.ring[number % len(examples.ring)]
