"""A list of different, real stories. The page, the report, the terminal and stories.csv all take theirs from here."""

from typing import NamedTuple

import numpy as np

from . import angles, filler, salience


class Listing(NamedTuple):
    """Each array has a place for each story, in the order that they were given."""

    ranks: np.ndarray  # the greater, the earlier in a list
    leads: np.ndarray  # the place of the story that it is an angle of, or its own
    filler: np.ndarray  # why it is filler, or an empty string. An angle is not

    @property
    def listed(self) -> np.ndarray:
        return (self.leads == np.arange(len(self.leads))) & (self.filler == "")


def arrange(stories: np.ndarray, titles: list[str]) -> Listing:
    """Takes summaries, in any order. A story that falls just short of being an angle keeps half of its importance."""
    if not len(stories):
        return Listing(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, str))
    importance = salience.importance(stories)
    order = np.lexsort((stories["story"], -importance))
    stories, importance, places = stories[order], importance[order], np.arange(len(order))
    reasons = filler.reasons(stories, [titles[i] for i in order], importance)
    leads, likeness = angles.fold(stories, importance, may_lead=reasons == "")
    leads = np.where(np.isin(reasons, filler.SPAM), places, leads)
    ranks = importance * (1 - np.minimum(likeness / angles.ANGLE, 1) ** 2 / 2)
    back = np.argsort(order)
    return Listing(ranks[back], order[leads][back], np.where(leads == places, reasons, "")[back])
