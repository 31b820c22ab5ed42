"""V2S (Hoang and Lim, SDM 2013): the chance that a reader retweets a tweet that they have read.

    p = sum over topics k of T_k(tweet) * virality_k(author) * virality_k(topic) * susceptibility_k(reader)

Each factor is `squash(z)`. Online, a user's z is a base that all users share, plus the user's own level, plus an
offset for the topic, so that a new user scores as a typical one. Offsets start with the user's first retweet.
Mini-batches of observations take Adagrad steps on the log loss and the paper's regularisers.

A tweet that is three quarters about a viral topic, by an ordinary author, to a susceptible reader:

>>> author, reader = squash(0.0), squash(1.0)
>>> round(part(0.75, author, 0.8, reader) + part(0.25, author, 0.1, reader), 3)
0.275
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...kernels.intrinsics import prefetch
from ...kernels.maths import f32, i32, sigmoid
from ..text.topics import TWEET_TOPICS

USER_ALPHA = USER_BETA = 1e-4  # the paper's weights for its regularisers,
TOPIC_ALPHA = TOPIC_BETA = 1.0
PAPER_OBSERVATIONS = 138_721  # which it set against this many observations
AUTHOR, TOPIC, READER = range(3)
BASES = -3  # where theirs begin in `Shared.z`, from its end
OFFSET_UNIT = f32(1 / 8192)  # offsets are 16-bit
_START = -0.25  # of every base: p starts near 0.05
_LEVEL_RATE, _OFFSET_RATE, _SHARED_RATE = f32(0.3), f32(0.3), f32(0.1)
_FORGETTING = f32(0.999)  # of Adagrad's sums, so that factors stay free to move


@inline
def squash(z: float) -> float:
    """The paper's h(z) = (tanh z + 1) / 2."""
    return sigmoid(f32(2) * z)


@inline
def part(weight: float, author: float, topic: float, reader: float) -> float:
    """One topic's part of p, from the three factors."""
    return weight * author * topic * reader


@inline
def slope(part: float, factor: float) -> float:
    """The derivative of a part, and so of p, by the z of one of its factors."""
    return f32(2) * part * (f32(1) - factor)


@inline
def regulariser(factors: Array, popularity: Array, alpha: float, beta: float, gradient: Array) -> float:
    """alpha |v - popularity * sum(v)|^2 + beta |v|^2, for one user's or the topics' factors v.

    Its gradient by each factor's z goes into `gradient`.
    """
    total = along = penalty = f32(0)
    for k in range(len(factors)):
        total += factors[k]
    for k in range(len(factors)):
        gap = factors[k] - popularity[k] * total
        along += gap * popularity[k]
        penalty += alpha * gap * gap + beta * factors[k] * factors[k]
    for k in range(len(factors)):
        by_factor = f32(2) * (alpha * (factors[k] - popularity[k] * total - along) + beta * factors[k])
        gradient[k] = by_factor * slope(factors[k], factors[k])
    return penalty


class Profiles(NamedTuple):
    """Users' factors by topic. A user's row has `level`, `squares` and `profile`, which indexes these; 0 is blank."""

    used: Array  # rows ever used, and how many are in `spare`
    offsets: Array
    evidence: Array  # `ranking.EVIDENCE`
    spare: Array  # rows that have been given back


class Shared(NamedTuple):
    z: Array  # each topic's offset, then the bases of AUTHOR, TOPIC and READER
    squares: Array
    retweets: Array  # by topic
    scratch: Array  # factors, popularity and gradient, for the regulariser; then the batch's gradient of z


def new_shared(topics: int) -> Shared:
    z = np.zeros(topics + 3, np.float32)
    z[BASES:] = _START
    return Shared(z, np.zeros_like(z), np.ones(topics, np.float32), np.zeros((4, len(z)), np.float32))


@inline
def user_z(shared: Shared, side: int, profiles: Profiles, user: Row, topic: int) -> float:
    return shared.z[BASES + side] + user["level"] + f32(profiles.offsets[user["profile"], topic]) * OFFSET_UNIT


@inline
def prefetch_offset(profiles: Profiles, user: Row, topic: int) -> None:
    prefetch(profiles.offsets, user["profile"] * profiles.offsets.shape[1] + topic)


@inline
def topic_z(shared: Shared, topic: int) -> float:
    return shared.z[BASES + TOPIC] + shared.z[topic]


@subroutine
def gradients(z: Array, weights: Array, reads: Array, labels: Array, out: Array) -> None:
    """The log loss's gradient by z[factor, topic, observation].

    A correction has reads = 0 and label = 1, which gives the gradient of a positive less that of a negative.
    """
    for side in range(3):
        for j in range(TWEET_TOPICS):
            factors = z[side, j]
            for i in range(len(factors)):
                factors[i] = squash(factors[i])
    errors = weights[TWEET_TOPICS]
    for j in range(TWEET_TOPICS):
        parts, author, topic, reader = weights[j], z[AUTHOR, j], z[TOPIC, j], z[READER, j]
        for i in range(len(parts)):
            parts[i] = part(parts[i], author[i], topic[i], reader[i])
            errors[i] = parts[i] + (errors[i] if j else f32(0))
    for i in range(len(errors)):
        p = min(max(errors[i], f32(1e-9)), f32(0.999))
        errors[i] = (f32(reads[i]) * p - f32(labels[i])) / (p * (f32(1) - p))
    for side in range(3):
        for j in range(TWEET_TOPICS):
            parts, factors, result = weights[j], z[side, j], out[side, j]
            for i in range(len(parts)):
                result[i] = errors[i] * slope(parts[i], factors[i])


@inline
def _moved(offset: int, step: float) -> int:
    return i32(np.rint(min(max(f32(offset) + step * f32(1 / OFFSET_UNIT), f32(-32767)), f32(32767))))


@inline
def step_user(profiles: Profiles, user: Row, topics: Array, gradient: Array) -> None:
    total = f32(0)
    for j in range(TWEET_TOPICS):
        total += gradient[j]
    user["squares"] = user["squares"] * _FORGETTING + total * total
    rate = f32(1) / np.sqrt(user["squares"] + f32(4))
    user["level"] -= _LEVEL_RATE * rate * total
    if user["profile"]:
        offsets = profiles.offsets[user["profile"]]
        for j in range(TWEET_TOPICS):
            offsets[topics[j]] = _moved(offsets[topics[j]], -_OFFSET_RATE * rate * gradient[j])


@inline
def open_profile(profiles: Profiles, user: Row) -> None:
    if user["profile"] == 0 and profiles.used[1]:
        profiles.used[1] -= 1
        user["profile"] = profiles.spare[profiles.used[1]]
    elif user["profile"] == 0:
        user["profile"] = profiles.used[0]
        profiles.used[0] += 1


@subroutine
def _regularise(shared: Shared, retweets: Array, alpha: float, beta: float) -> None:
    """From the z in the scratch's first row, to the gradient in its third."""
    factors, popularity, total = shared.scratch[0, :BASES], shared.scratch[1], f32(1e-9)
    for k in range(len(factors)):
        factors[k] = squash(factors[k])
        total += retweets[k]
    for k in range(len(factors)):
        popularity[k] = retweets[k] / total
    regulariser(factors, popularity, alpha, beta, shared.scratch[2])


@subroutine
def step_popularity(shared: Shared, side: int, profiles: Profiles, user: Row, retweets: Array) -> None:
    """Step on a user's regulariser, whose target has moved. `retweets` has a row for each topic that has any."""
    offsets, level = profiles.offsets[user["profile"]], shared.z[BASES + side] + user["level"]
    counts = shared.scratch[1]
    for k in range(len(offsets)):
        shared.scratch[0, k], counts[k] = level + f32(offsets[k]) * OFFSET_UNIT, 0
    for count in retweets:
        counts[count["topic"]] = count["retweets"]
    _regularise(shared, counts, f32(USER_ALPHA), f32(USER_BETA))
    for k in range(len(offsets)):
        offsets[k] = _moved(offsets[k], -_OFFSET_RATE * shared.scratch[2, k])


@subroutine
def step_shared(shared: Shared, gradients: Array, observations: int) -> None:
    """Step the bases, and the topics, whose gradients are summed in the scratch's last row.

    The batch carries its share of the regulariser, which so counts for more while `observations` so far are few.
    """
    share = f32(gradients.shape[2] / min(observations, PAPER_OBSERVATIONS))
    for side in range(3):
        total = f32(0)
        for j in range(TWEET_TOPICS):
            for i in range(gradients.shape[2]):
                total += gradients[side, j, i]
        shared.scratch[3, BASES + side] = total
    for k in range(len(shared.retweets)):
        shared.scratch[0, k] = topic_z(shared, k)
        shared.retweets[k] = shared.retweets[k] * _FORGETTING + f32(1e-6)
    _regularise(shared, shared.retweets, f32(TOPIC_ALPHA), f32(TOPIC_BETA))
    for k in range(len(shared.z)):
        gradient = shared.scratch[3, k] + shared.scratch[2, k] * share
        shared.squares[k] = shared.squares[k] * _FORGETTING + gradient * gradient
        shared.z[k] -= _SHARED_RATE * gradient / np.sqrt(shared.squares[k] + f32(4))
        shared.scratch[3, k] = 0
