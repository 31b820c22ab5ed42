"""How recent forecasts and alerts turned out, and how the alerts would have at other values of --alert-probability.

An alert is *early* if its tweet went viral after it, *late* if the tweet already had, and *false* if it did not within
its hour. A viral tweet with no alert is *missed*.
"""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, subroutine
from ...kernels.maths import ln
from ...state.cascades import CHANCES
from ...state.containers.memory import Default, record, reserve
from ..views import Accuracy, Threshold

_OUTCOMES = 1 << 14

OUTCOME = record(
    earlier=np.int64,  # tweets finished before it, whether in the ring or not
    peak=np.float32,  # these two are as in CASCADE
    earlier_peak=np.float32,
    lead=np.float32,  # seconds from its alert to going viral, or NaN
    leads=Default((np.float32, len(CHANCES)), np.nan),  # the same at each of CHANCES: 0 if late, and NaN if unknown
    error=np.float32,  # of the five-minute forecast, as a log ratio; NaN if it had no retweet by then
    in_range=np.bool_,
    alerted=np.bool_,
    viral=np.bool_,
)


class Outcomes(NamedTuple):
    """A ring of the latest hours that had early retweets or some chance of going viral."""

    used: np.ndarray  # how many ever entered the ring, and how many tweets have finished
    ring: np.ndarray


def new_outcomes() -> Outcomes:
    return Outcomes(np.zeros(2, np.int64), reserve(_OUTCOMES, OUTCOME))


@subroutine
def record_outcome(outcomes: Outcomes, cascade: Row) -> None:
    """At the end of a tweet's hour."""
    if cascade["deleted"]:
        return
    final, checked = cascade["retweets"], cascade["checked"][0] > 0
    alerted, viral = not np.isnan(cascade["alerted_at"]), not np.isnan(cascade["viral_at"])
    if checked or alerted or viral or cascade["peak"] >= CHANCES[0]:
        outcome = outcomes.ring[outcomes.used[0] % _OUTCOMES]
        outcomes.used[0] += 1
        outcome["earlier"] = outcomes.used[1]
        outcome["peak"] = cascade["peak"]
        outcome["earlier_peak"] = cascade["earlier_peak"]
        outcome["alerted"] = alerted
        outcome["viral"] = viral
        outcome["lead"] = cascade["viral_at"] - cascade["alerted_at"]
        viral_age = np.float32(cascade["viral_at"] - cascade["start"])
        for i in range(len(CHANCES)):
            warned = cascade["earlier_peak"] < CHANCES[i] <= cascade["peak"]
            outcome["leads"][i] = viral_age - cascade["chance_ages"][i] if warned else 0.0
        outcome["error"] = ln((1 + final) / (1 + cascade["checked"][0])) if checked else np.nan
        outcome["in_range"] = cascade["checked"][1] <= final <= cascade["checked"][2]
    outcomes.used[1] += not cascade["surged"]


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _threshold(chance: float, recent: np.ndarray, warned: np.ndarray, leads: np.ndarray) -> Threshold:
    """`warned` tells which hours had an alert before they were viral. Late alerts count as no warning in the median."""
    viral = recent["viral"]
    right = viral & (warned | recent["alerted"])
    early = int(np.count_nonzero(viral & warned & ~(leads <= 0)))
    false = int(np.count_nonzero(warned & ~viral))
    known = np.maximum(leads[right & ~np.isnan(leads)], 0)
    return Threshold(
        p_viral=chance,
        alerts=int(right.sum()) + false,
        right=int(right.sum()),
        early=early,
        late=int(right.sum()) - early,
        false=false,
        missed=int(np.count_nonzero(viral & ~right)),
        median_lead=float(np.median(known)) if len(known) else None,
    )


def _thresholds(recent: np.ndarray) -> list[Threshold]:
    peak, earlier_peak = recent["peak"].astype(float), recent["earlier_peak"].astype(float)
    return [
        _threshold(chance, recent, (earlier_peak < chance) & (chance <= peak), recent["leads"][:, i])
        for i, chance in enumerate(CHANCES.tolist())
    ]


def accuracy(outcomes: Outcomes, alert_probability: float) -> Accuracy:
    entered, finished = outcomes.used.tolist()
    recent = outcomes.ring[:entered]
    checked = ~np.isnan(recent["error"])
    errors = np.abs(recent["error"][checked])
    notable = recent[recent["viral"] | recent["alerted"] | (recent["peak"] >= CHANCES[0])]
    sent = _threshold(alert_probability, notable, notable["alerted"], notable["lead"])
    thresholds = {row.p_viral: row for row in (sent, *_thresholds(notable))}
    viral = sent.right + sent.missed
    return Accuracy(
        tweets=finished - (int(recent["earlier"].min()) if entered > len(recent) else 0),
        viral=viral,
        typical_error=math.exp(np.median(errors)) if len(errors) else None,
        in_range=_ratio(int(recent["in_range"][checked].sum()), len(errors)),
        precision=_ratio(sent.early, sent.early + sent.false),
        recall=_ratio(sent.early, viral),
        median_lead=sent.median_lead,
        thresholds=[thresholds[chance] for chance in sorted(thresholds)],
        early=sent.early,
        late=sent.late,
        false=sent.false,
        missed=sent.missed,
    )
