"""How far one story is another told from a different angle, so that a list does not lead with one event twice.

Angles stay apart as clusters, each with its own words. Two stories are alike by

    (cosine of their curves) * (cosine of their profiles)

where a profile gives each word (how many more of the story's tweets had it than the stream's would) ** 0.75. The
power lets a story's lesser words count, as one angle's chief word is often a lesser word of another.
"""

import numpy as np

from ...kernels.compiler import Array, Row, inline, kernel
from .clusters import WORDS

_ANGLE = 0.12  # so alike, a story is an angle of the more important one,
_KEPT = 0.15  # and keeps this share of its own importance. One that is less alike keeps half or more


@inline
def _profile_cosine(one: Row, other: Row) -> float:
    dot = ones = others = np.float32(0)
    for i in range(WORDS):
        ones += one["excess"][i] * one["excess"][i]
        others += other["excess"][i] * other["excess"][i]
        for j in range(WORDS):
            dot += one["excess"][i] * other["excess"][j] * np.float32(one["cells"][i] == other["cells"][j])
    return dot / np.sqrt(ones * others + 1e-9)


@inline
def _coarsen(story: Row, step: float, out: Array) -> int:
    """Write a story's curve in wider steps, scaled to unit length. Returns the number of its first step."""
    ratio = int(step / story["step"])
    out[:] = 0
    for i in range(len(out)):
        out[(story["origin"] + i) // ratio - story["origin"] // ratio] += story["curve"][i, 0] + story["curve"][i, 1]
    squares = 1e-9
    for count in out:
        squares += count * count
    for i in range(len(out)):
        out[i] /= np.sqrt(squares)
    return story["origin"] // ratio


@inline
def _curve_cosine(one: Row, other: Row, scratch: Array) -> float:
    step = max(one["step"], other["step"])
    shift = _coarsen(one, step, scratch[0]) - _coarsen(other, step, scratch[1])
    dot = 0.0
    for i in range(max(-shift, 0), scratch.shape[1] - max(shift, 0)):
        dot += scratch[0, i] * scratch[1, i + shift]
    return dot


@kernel
def _compare(stories: Array, scratch: Array, likeness: Array, leads: Array) -> None:
    for i in range(len(stories)):
        for j in range(i):
            words = _profile_cosine(stories[i], stories[j])
            if words > 0:
                alike = words * _curve_cosine(stories[i], stories[j], scratch)
                if alike > likeness[i]:
                    likeness[i] = alike
                    leads[i] = j


def compare(stories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Given the most important first: the share of its importance that each keeps, and whose angle it is, or 0."""
    likeness, leads = np.zeros(len(stories)), np.zeros(len(stories), np.int64)
    stories = stories.copy()
    stories["excess"] **= 0.75
    _compare(stories, np.zeros((2, stories["curve"].shape[1])), likeness, leads)
    is_angle = likeness >= _ANGLE
    return np.where(is_angle, _KEPT, 1 - (likeness / _ANGLE) ** 2 / 2), stories["id"][leads] * is_angle
