"""A tweet's first forecast, from what was known before any retweet."""

from ...kernels.compiler import Row, subroutine
from ...kernels.hashing import NO_KEY
from ...kernels.maths import ln
from ...models.forecast.features import ARRIVAL
from ...models.text.terms import Trait
from . import days, first_sight
from .first_sight import CascadeInput
from .forecasting import reforecast
from .state import Tracker

_AT_ARRIVAL = -1.0  # the age that stands for it


@subroutine
def first_forecast(state: Tracker, batch: CascadeInput, i: int, cascade: Row, author: Row) -> tuple[Row, Row]:
    """Forecast the hour of an event's tweet into `cascade`, and its day into `state.days.scratch.outlook`.

    `cascade` must have its times and no `retweets`. Nothing else is written but scratch, so a row that is not in the
    table can be forecast without changing the state. Returns the examples for the hour and for the day.
    """
    row, learner, audience = batch.rows[i], state.learner, batch.audiences[batch.tweet_numbers[i]]
    example, features = learner.scratch.examples[ARRIVAL], learner.scratch.arrival[0]
    cascade["followers"] = author["followers"] - 1
    cascade["audience"] = audience["audience"]
    cascade["reply"] = batch.answered[i] != NO_KEY or row["traits"] & Trait.REPLY.value != 0
    cascade["lifts"][0] = audience["author_lift"]
    cascade["lifts"][1] = audience["topic_lift"]
    cascade["lifts"][2] = audience["audience_lift"]
    has_text = batch.texts.offsets[i + 1] > batch.texts.offsets[i]
    first_sight.list_cues(row, cascade, batch.texts.data[int(batch.texts.offsets[i])] if has_text else 0, example)
    first_sight.read_author(author, state.stream[0], cascade, features)
    first_sight.read_stream(state.stream[0], audience, features)
    first_sight.read_mentions(state.users, batch.mentions[row["first_mention"] :][: row["mentions"]], features)
    first_sight.read_parent(state.cascades.table, row["author"], batch.answered[i], batch.quoted[i], features)
    first_sight.read_text(learner.forecaster, row, batch.terms[row["first_term"] :][: row["terms"]], example, features)
    reforecast(learner, cascade, _AT_ARRIVAL)
    cascade["first_odds"] = cascade["odds"]
    cascade["first_size"] = cascade["size"]
    cascade["first_forecast"] = ln(1 + cascade["forecast"])
    cascade["record_excess"] = features["record_excess"]
    cascade["luck"] = features["luck"]
    cascade["retweet_ratio"] = features["retweet_ratio"]
    return example, days.forecast_in_hour(state.days, learner, cascade, 0.0)
