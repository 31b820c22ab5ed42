"""What a list of stories is made from: a few hundred bytes for each, with no text."""

import numpy as np

from ...state.containers.memory import record
from .clusters import WORDS

STEPS = 64  # of a curve
FULL = 255  # a share of 1, in a byte

SUMMARY = record(
    story=np.int64,
    tweets=np.int64,
    retweets=np.int64,
    copies=np.int64,
    accounts=np.int64,
    weight=np.float64,
    peak_time=np.float64,
    step=np.float64,
    origin=np.int64,  # step i of a curve begins at (origin + i) * step
    focus=np.float32,
    burst=np.float32,
    plainness=np.float32,  # of its title
    title_share=np.float32,  # of its tweets and retweets, those that are its title's tweet
    cells=(np.int32, WORDS),  # its words,
    excess=(np.uint8, WORDS),  # and the share of its texts that had each, less the stream's
    curves=(np.uint8, (2, STEPS)),  # its tweets, and its tweets and retweets, each as shares of its peak
)


def texts(stories: np.ndarray) -> np.ndarray:
    """How many tweets of each story are not copies."""
    return np.maximum(stories["tweets"] - stories["copies"], 1)
