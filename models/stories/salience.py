"""Which stories come first, which are rising, and which are worth an alert.

A story's weight is the sum over its texts of the square root of their appearances, so retweets and copies count
without one tweet deciding. Its heat is the same sum, decayed.

>>> from .summaries import SUMMARY
>>> stories = np.ones(3, SUMMARY)
>>> stories[["weight", "tweets", "retweets", "accounts"]] = 50, 40, 100, 140
>>> stories["copies"], stories["focus"] = (0, 30, 0), (8, 8, 1)
>>> importance(stories).round().tolist()
[70.0, 63.0, 7.0]
"""

import numpy as np

from ...kernels.compiler import Row, inline
from .summaries import texts

STIRRING = 1.7  # a burst at which its words are a little over twice as common as they were,
BURSTING = 2.0  # three times,
NEWS = 2.5  # and about five times
_LEAST_HEAT = 20.0
_LEAST_SHARE = 0.03  # of the stream's heat
_FEWEST_TEXTS = 8
_FOCUSED = 4.0  # bits
_SETTLING = 4  # ticks. Before that every story is new


@inline
def is_taking_off(story: Row, heat: float, stream_heat: float, tick: int) -> bool:
    """Many are writing about it in their own words, and it is news: its words burst, or it is young and clear."""
    large = heat >= max(_LEAST_HEAT, _LEAST_SHARE * stream_heat) and story["tweets"] - story["copies"] >= _FEWEST_TEXTS
    young = heat >= 0.7 * story["weight"] and story["focus"] >= _FOCUSED
    return large and tick >= _SETTLING and (story["burst"] >= NEWS or young)


def is_rising(story: Row, heat: float, peak: float) -> bool:
    """It is about as hot as it has ever been, and half of it is recent."""
    return heat >= max(3, 0.8 * peak, story["weight"] / 2)


def clarity(stories: np.ndarray) -> np.ndarray:
    """How much holds each story together: its focus and its burst. With few texts it has yet to show either."""
    return stories["focus"] + 4 * np.maximum(stories["burst"] - 1.5, 0) + 16 / texts(stories) ** 2


def importance(stories: np.ndarray) -> np.ndarray:
    """Size, without copies or an account's repeats.

    It is less if the tweets share little but a word or a name, or if even the title is a string of hashtags.
    """
    voices = np.minimum(texts(stories) + stories["retweets"], stories["accounts"])
    clear = clarity(stories) ** 2
    return np.sqrt(stories["weight"] * voices) * stories["plainness"] * clear / (clear + 12) + 1e-9
