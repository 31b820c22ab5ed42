"""Which stories come first, which are rising, and which are worth an alert.

A story's weight is the sum over its texts of the square root of their appearances, so retweets and copies count
without one tweet deciding. Its heat is the same sum, decayed.

>>> stories = {"weight": 50, "tweets": 40, "copies": np.array([0, 30, 0]), "retweets": 100, "burst": 1}
>>> importance(stories | {"focus": np.array([8, 8, 1])}, np.full(3, 140), np.ones(3)).round().tolist()
[71.0, 63.0, 8.0]
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...kernels.compiler import Row, inline

FIELDS = "weight", "tweets", "retweets", "copies", "focus", "burst"  # that `importance` reads
_LEAST_HEAT = 20.0
_LEAST_SHARE = 0.03  # of the stream's heat
_FEWEST_TEXTS = 8
_BURSTING = 2.5  # its words are about five times as common as they were
_FOCUSED = 4.0  # bits
_SETTLING = 4  # ticks. Before that every story is new


@inline
def is_taking_off(story: Row, heat: float, stream_heat: float, tick: int) -> bool:
    """Many are writing about it in their own words, and it is news: its words burst, or it is young and clear."""
    large = heat >= max(_LEAST_HEAT, _LEAST_SHARE * stream_heat) and story["tweets"] - story["copies"] >= _FEWEST_TEXTS
    young = heat >= 0.7 * story["weight"] and story["focus"] >= _FOCUSED
    return large and tick >= _SETTLING and (story["burst"] >= _BURSTING or young)


def is_rising(story: Row, heat: float, peak: float) -> bool:
    """It is about as hot as it has ever been, and half of it is recent."""
    return heat >= max(3, 0.8 * peak, story["weight"] / 2)


def importance(stories: Mapping[str, Any], accounts: np.ndarray, plainness: np.ndarray) -> np.ndarray:
    """Size, without copies or an account's repeats.

    It is less if the tweets share little but a word or a name, or if even the title is a string of hashtags.
    """
    texts = stories["tweets"] - stories["copies"]
    size = np.sqrt(stories["weight"] * np.minimum(texts + stories["retweets"], accounts)) * plainness
    clarity = np.maximum(stories["focus"], 4 * (stories["burst"] - 1.5)) + 16 / np.maximum(texts, 1) ** 2
    return size * (clarity + 0.1) ** 2 / ((clarity + 0.1) ** 2 + 12)
