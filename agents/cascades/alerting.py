"""Decides when a tweet is viral and when it alerts, and ranks it for the lists."""

import numpy as np

from ...kernels.compiler import Array, Row, inline, subroutine
from ...models.forecast import threshold
from ...models.forecast.features import UNDER_WAY
from ...state import cascades
from ...state.cascades import CHANCES, INTEREST, RISING, TOTAL, VIRAL
from . import first_sight, outbox
from .state import Tracker


@subroutine
def update_ranks(ranks: Array, slot: int, cascade: Row, levels: Row) -> None:
    """Also keeps the tweet's place among those from which the threshold is estimated."""
    if not (cascade["finished"] or cascade["surged"]):
        cascade["level"] = threshold.move(levels, cascade["level"], cascade["forecast"])
    if not cascade["deleted"]:
        ranks[slot, RISING] = 0 if cascade["finished"] else cascade["forecast"] - cascade["retweets"]
        ranks[slot, VIRAL] = 0 if np.isnan(cascade["viral_at"]) else max(cascade["total"], 0.5)
        ranks[slot, TOTAL] = cascade["total"]
        ranks[slot, INTEREST] = first_sight.interest(cascade)


@inline
def check_viral(cascade: Row, levels: Row, time: float) -> None:
    """A tweet keeps the threshold that it is first judged by for the rest of its hour."""
    if not cascade["viral"] and threshold.is_set(levels):
        cascade["viral"] = threshold.viral_count(levels)
    if 0 < cascade["viral"] <= cascade["retweets"] and np.isnan(cascade["viral_at"]):
        cascade["viral_at"] = time


@inline
def _raise_peak(cascade: Row, chance: float, time: float) -> None:
    for i in range(len(CHANCES)):
        if cascade["peak"] < CHANCES[i] <= chance:
            cascade["chance_ages"][i] = time - cascade["start"]
    cascade["peak"] = chance


@inline
def check_alert(state: Tracker, slot: int, row: Row, time: float, alert_probability: float) -> None:
    """After an event in a tweet's hour. A tweet that has had a false alert gets another only by going viral."""
    table = state.cascades.table
    cascade = table.rows[slot]
    check_viral(cascade, state.learner.threshold[0], time)
    only_its_author = cascade["retweets"] <= 1 and row["user"] == row["author"]
    if not cascade["viral"] or cascade["retweets"] < UNDER_WAY * cascade["viral"] or only_its_author:
        return
    viral = not np.isnan(cascade["viral_at"])
    if not viral and cascade["p_viral"] > cascade["peak"]:
        _raise_peak(cascade, cascade["p_viral"], time)
    likely = cascade["p_viral"] >= alert_probability and not cascade["alerts"]
    if (viral or likely) and np.isnan(cascade["alerted_at"]) and not cascade["deleted"]:
        cascade["alerted_at"] = time
        cascade["alerts"] += 1
        cascade["firing"] = True
        cascades.silence(state.cascades.silenced, table.keys.key[slot])
        outbox.notify(state.scratch, cascade, table.authors[slot], time, outbox.FIRED)
