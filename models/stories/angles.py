"""Which stories are another told from a different angle, so that a list does not give one event twice.

Angles stay apart as clusters, each with its own words. A story is like a more important one by

    words * time * (how many times more important) ** 0.3  +  0.36 * time ** 3 * (its lack of words of its own)

`time` is the cosine of their curves, and `words` that of the words that they have more often than the stream. There the
greater story's chief words count most, and words that many stories have, such as a candidate's name, count less.
The second term is for stories that burst together: those who shout "robbed" and "offside" share only the moment.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array, Row, inline, kernel
from .clusters import WORDS
from .salience import BURSTING, STIRRING
from .summaries import STEPS, texts

LEADS = 250  # only so many of the most important stories can have angles
ANGLE = 0.12  # so alike, a story is an angle of the other
_CLEAR = 0.3  # and so alike, beyond doubt
_SECOND_HAND = 0.75  # of its likeness to an angle, what counts towards that angle's story
_MOST_TIMES = 30  # more important; a greater difference counts as no more
_SAME_WORDS = 0.6  # a cosine at which two stories are one, however far apart in time
_BRIEF = 256.0  # seconds a step. Curves as fine as this say more, so a story needs more focus to stand apart
_WIDENINGS = 32  # of a curve's step, each by two


class _Profiles(NamedTuple):
    words: Array  # numbered from 0
    as_angle: Array  # their weights, of unit length
    as_lead: Array


@inline
def _wide_step(story: Row, step: int, widenings: int) -> int:
    return (story["origin"] + step) >> widenings


@kernel
def _measure_curves(stories: Array, norms: Array) -> None:
    """The length of each story's two curves, at its own step and at wider ones."""
    for i in range(len(stories)):
        story = stories[i]
        for widenings in range(norms.shape[1]):
            for kind in range(2):
                squares, count = 1e-9, 0.0
                for step in range(STEPS):
                    count += story["curves"][kind, step]
                    if step == STEPS - 1 or _wide_step(story, step + 1, widenings) > _wide_step(story, step, widenings):
                        squares += count * count
                        count = 0.0
                norms[i, widenings, kind] = np.sqrt(squares)


@inline
def _curve_cosine(stories: Array, levels: Array, norms: Array, one: int, other: int) -> float:
    """Of their tweets, or of their tweets and retweets if that is more."""
    if levels[one] > levels[other]:
        one, other = other, one
    fine, wide, widenings = stories[one], stories[other], min(levels[other] - levels[one], norms.shape[1] - 1)
    first = max((wide["origin"] << widenings) - fine["origin"], 0)
    end = min(((wide["origin"] + STEPS) << widenings) - fine["origin"], STEPS)
    tweets = both = 0
    for step in range(first, end):
        at = _wide_step(fine, step, widenings) - wide["origin"]
        tweets += np.int64(fine["curves"][0, step]) * np.int64(wide["curves"][0, at])
        both += np.int64(fine["curves"][1, step]) * np.int64(wide["curves"][1, at])
    return max(
        tweets / (norms[one, widenings, 0] * norms[other, 0, 0]), both / (norms[one, widenings, 1] * norms[other, 0, 1])
    )


@kernel
def _compare(
    stories: Array, profiles: _Profiles, levels: Array, norms: Array, by_word: Array, words: Array, time: Array
) -> None:
    """Write the cosines of each story with each of the first. `by_word` is zeros, and is left so."""
    for lead in range(words.shape[1]):
        for at in range(WORDS):
            by_word[profiles.words[lead, at]] += profiles.as_lead[lead, at]
        for i in range(len(stories)):
            for at in range(WORDS):
                words[i, lead] += profiles.as_angle[i, at] * by_word[profiles.words[i, at]]
            time[i, lead] = _curve_cosine(stories, levels, norms, i, lead)
        for at in range(WORDS):
            by_word[profiles.words[lead, at]] = 0


def _profiles(stories: np.ndarray) -> _Profiles:
    words = np.unique(stories["cells"], return_inverse=True)[1].reshape(-1, WORDS)
    excess = stories["excess"].astype(np.float32)
    chief = (excess > excess.max(axis=1, keepdims=True) / 10)[:LEADS]
    stories_with = np.bincount(words[:LEADS][chief], minlength=words.max() + 1)
    rarity = np.log1p(LEADS / (stories_with[words] + 1), dtype=np.float32) ** 0.25
    weights = excess**0.75 * rarity, excess**1.5 * rarity
    return _Profiles(words, *(each / (np.linalg.norm(each, axis=1, keepdims=True) + 1e-9) for each in weights))


def _likeness(stories: np.ndarray, importance: np.ndarray) -> np.ndarray:
    """Of each story to each of the first LEADS."""
    leads, profiles = stories[:LEADS], _profiles(stories)
    levels = np.log2(stories["step"]).round().astype(np.int64)
    norms = np.zeros((len(stories), min(np.ptp(levels) + 1, _WIDENINGS), 2))
    words, time = np.zeros((2, len(stories), len(leads)), np.float32)
    _measure_curves(stories, norms)
    _compare(stories, profiles, levels, norms, np.zeros(profiles.words.size, np.float32), words, time)
    times = np.clip(importance[:LEADS] / importance[:, None], 1, _MOST_TIMES)
    brief = np.maximum.outer(stories["step"], leads["step"]) <= _BRIEF
    wordless = np.clip((np.where(brief, 10, 6) - stories["focus"][:, None]) / 4, 0, 1)
    together = np.outer((stories["burst"] >= STIRRING) & (texts(stories) >= 6), leads["burst"] >= BURSTING)
    return np.maximum(words * time * times**0.3 + 0.36 * time**3 * wordless * together, words * ANGLE / _SAME_WORDS)


def fold(stories: np.ndarray, importance: np.ndarray, may_lead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Given the most important first: the place of the story that each is an angle of, or its own; and its likeness."""
    likeness = _likeness(stories, importance) * may_lead[:LEADS]
    leads, most = np.arange(len(stories)), np.zeros(len(stories))
    trust = np.ones(likeness.shape[1])
    for i in range(1, len(stories)):
        alike = likeness[i, :i] * trust[:i]
        nearest = alike.argmax()
        most[i] = alike[nearest]
        if most[i] >= ANGLE:
            leads[i] = leads[nearest]
            trust[i : i + 1] = _SECOND_HAND
    # What ties a story to a greater one may be a lesser angle, if that is not much less, and clearly the other's.
    for i in np.flatnonzero(trust == 1):
        ties = (leads < i) & (most >= _CLEAR) & (importance >= importance[i] / 4)
        alike = likeness[i] * trust * ties[:LEADS]
        if alike.max() >= ANGLE:
            leads[leads == i] = leads[alike.argmax()]
    return leads, most
