"""Which stories are filler: they have the size of a story, but tell of nothing that happened.

Each rule gives its name as the reason. `burst` and `focus` are as in `centroids`.
"""

import re

import numpy as np

from .salience import BURSTING, NEWS, STIRRING, clarity
from .summaries import FULL, texts

SPAM = "bait", "copies"  # these are not even another story's angles
_PRIZE = re.compile(r"\bgive ?away\b|^(?=.*\bfollow\b).*\b(?:rt|retweet|win|enter|please)\b", re.IGNORECASE)
_PLEA = re.compile(r"\b(?:rt|retweet) (?:if|for)\b", re.IGNORECASE)
# A word that is no hashtag or name. In a script without spaces, two characters make one.
_WORD = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{1,2}|(?<![#@\w])[^\W\d]\w*")
_FEWEST_WORDS = 4
_DOMINANT = 0.3  # of a story's tweets and retweets, so that its title's tweet speaks for it
_LEAST_CLARITY = 4.5
_GREATEST = 5  # stories, which set the scale for the rest
_USUAL = 100  # stories, the most important, which show what is usual in the stream
_NEAR = 7200.0  # seconds


def _is_bait(stories: np.ndarray, titles: list[str]) -> np.ndarray:
    """It offers a prize or begs for a follow, or it is mostly one tweet that asks to be retweeted."""
    prize, plea = (np.array([bool(pattern.search(title)) for title in titles]) for pattern in (_PRIZE, _PLEA))
    return (prize & (stories["burst"] < NEWS)) | ((prize | plea) & (stories["title_share"] > _DOMINANT))


def _is_copies(stories: np.ndarray) -> np.ndarray:
    """Many accounts post nearly the same text, and few pass it on."""
    sameness = np.sort(stories["excess"])[:, -6:].mean(axis=1) / FULL
    same = (sameness >= 0.75) | (stories["copies"] >= 0.7 * stories["tweets"])
    return same & (stories["tweets"] >= 20) & (stories["retweets"] < stories["tweets"])


def _is_caption(stories: np.ndarray, titles: list[str], greatest: np.ndarray) -> np.ndarray:
    """It is mostly one tweet of a few words, as under a picture. The greatest stories may be as terse."""
    suspect = (stories["title_share"] > _DOMINANT) & (stories["burst"] < BURSTING)
    suspect[greatest] = False
    counts = (len(_WORD.findall(title)) if is_suspect else 0 for title, is_suspect in zip(titles, suspect, strict=True))
    return np.array([0 < count < _FEWEST_WORDS for count in counts])


def _is_vague(stories: np.ndarray) -> np.ndarray:
    """Its tweets share a word or a phrase, and little else. One much retweeted tweet needs no others."""
    one_word = (stories["focus"] < 1) & (stories["burst"] < NEWS + 1) & (texts(stories) >= 6)
    lone = (stories["title_share"] > _DOMINANT) & (texts(stories) < 6)
    return one_word | ((clarity(stories) < _LEAST_CLARITY) & ~lone)


def _is_ignored(stories: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Many write it with no burst, and it is retweeted far less than the `usual` stories are."""
    usual = usual[usual["tweets"] >= 20]
    rate = np.median(usual["retweets"] / usual["tweets"]) if len(usual) else 0
    unheeded = stories["retweets"] < stories["tweets"] * rate / 3
    return unheeded & (stories["tweets"] >= 100) & (stories["burst"] < STIRRING)


def _is_background(stories: np.ndarray, importance: np.ndarray, greatest: np.ndarray) -> np.ndarray:
    """Where the greatest stories are bursts of news, it is small and steady, or is tiny beside one of them.

    A short capture may have no bursts at all, and then has no background.
    """
    if len(greatest) < _GREATEST or np.median(stories["burst"][greatest]) < NEWS:
        return np.zeros(len(stories), bool)
    curves, peaks, scale = stories["curves"][:, 1].astype(float), stories["peak_time"], np.median(importance[greatest])
    lasted = curves.sum(axis=1) ** 2 / (curves**2).sum(axis=1) * stories["step"]
    steady = lasted > 0.08 * np.ptp(peaks[:_USUAL])
    beside = (abs(peaks[:, None] - peaks[greatest]) < _NEAR).any(axis=1)
    return (steady & (stories["burst"] < BURSTING) & (importance < scale / 4)) | (beside & (importance < scale / 20))


def reasons(stories: np.ndarray, titles: list[str], importance: np.ndarray) -> np.ndarray:
    """Given the most important first: why each is filler, or an empty string."""
    bait, copies = _is_bait(stories, titles), _is_copies(stories)
    greatest = np.flatnonzero(~bait & ~copies)[:_GREATEST]
    rules = {
        "bait": bait,
        "copies": copies,
        "caption": _is_caption(stories, titles, greatest),
        "vague": _is_vague(stories),
        "chatter": _is_ignored(stories, stories[:_USUAL]) | _is_background(stories, importance, greatest),
    }
    return np.select(list(rules.values()), list(rules), "")
