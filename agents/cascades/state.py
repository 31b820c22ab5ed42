"""All the arrays of the cascades stage."""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Array
from ...state import activity
from ...state.cascades import Cascades, new_cascades
from ..settings import Settings
from .accuracy import Outcomes, new_outcomes
from .days import Days, new_days
from .forecasting import Learner, new_learner
from .outbox import MAX_PENDING_FREES, Outbox, new_outbox
from .pile_ons import PileOns, new_pile_ons
from .watermark import new_watermark


class Tracker(NamedTuple):
    cascades: Cascades
    users: activity.Users
    stream: Array
    watermark: Array
    learner: Learner
    days: Days
    outcomes: Outcomes
    pile_ons: PileOns
    scratch: Outbox


def new_tracker(settings: Settings) -> Tracker:
    stream = np.zeros(1, activity.STREAM)
    stream["second"] = -np.inf
    return Tracker(
        cascades=new_cascades(settings.max_tweets, MAX_PENDING_FREES),
        users=activity.new_users(settings.max_users),
        stream=stream,
        watermark=new_watermark(),
        learner=new_learner(settings.viral),
        days=new_days(),
        outcomes=new_outcomes(),
        pile_ons=new_pile_ons(),
        scratch=new_outbox(),
    )
