"""What a draft would get if it were posted now: it goes through the trials of three stages, as a tweet would."""

import heapq
import math
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from ...state.audience import Audience, newest_post
from ...state.cascades import as_dicts
from ...state.timelines import recent
from ...streams.events import Event, Kind, to_batch
from ...streams.formats.fields import mentions_in, unescaped
from ..cascades.alert_log import known
from ..cascades.leaderboards import surprising_words
from ..messages import AUDIENCE, Annotated, Scored, total_audiences
from ..results.tables import TWEETS, NewTweets
from ..shard.stage import Shard
from ..stages import ANNOTATE, MONITOR, SHARD
from . import reasons, trials
from .answers import LikelyReader, Prediction
from .consulting import Consult, Held, run_by
from .slots import accounts_called, known_slots, names_of

_COMPARED = 512  # followers, at most, stand for a shard's whole audience in the reasons


class Reception(msgspec.Struct):
    """Of a draft, by one shard's readers."""

    scored: Scored  # without deliveries
    readers: list[LikelyReader] = []
    forms: dict[str, float] = {}  # see `reasons.without_each_form`


@run_by(ANNOTATE)
def annotate_drafts(held: Held, user: str, texts: list[str], followers: int, now: float) -> tuple[str, list[Annotated]]:
    """With the author's name to show. They are dated by the stream's clock, or `now` if that has yet to start."""
    annotator, drafts = held.stages["annotate"], []
    people, clock = annotator.state.people, float(annotator.state.clock[0])
    [(shown, user_id)] = accounts_called(people, [user])
    for text in map(unescaped, texts):
        event = Event(Kind.TWEET, clock if clock > -math.inf else now, "draft", user_id, text=text, followers=followers)
        names = mentions_in(text, handles_are_domains=user_id.startswith("did:"))
        event.mentions = tuple(named for _, named in accounts_called(people, list(names)))
        drafts.append(trials.trial_annotator(annotator, held.settings).step(to_batch([event])))
    return shown, drafts


def _newest_inputs(state: Audience, readers: np.ndarray) -> np.ndarray:
    entries = recent(state.timelines, state.readers.rows, readers)
    return reasons.inputs_of(state, readers, entries, np.full(len(readers), newest_post(state.posts)))


def _reception(shard: Shard, draft: Annotated, limit: int) -> Reception:
    authors = known_slots(shard.state.authors.keys, draft.rows["author"])
    if not shard.state.authors.rows["audience"][authors].any():
        return Reception(Scored(np.zeros(1, AUDIENCE), None, 0, 0, 0, 0.0))
    followers = trials.followers_of(shard.state, authors[0])
    with trials.delivering(shard, authors[0], draft) as (scored, state):
        deliveries: Any = scored.deliveries
        best = np.argsort(-deliveries["p_retweet"].to_numpy(), kind="stable")[:limit]
        audience = _newest_inputs(state, followers[:: -(-len(followers) // _COMPARED)])
        why = reasons.reader_reasons(state, _newest_inputs(state, followers[best]), audience)
    scores = deliveries.select(["p_retweet", "surprise"]).take(best).to_pylist()
    listed = zip(names_of(shard.state, shard.state.readers, followers[best]), scores, why, strict=True)
    return Reception(
        scored._replace(deliveries=None, reads=None),
        [LikelyReader(**names, **score, reasons=theirs) for names, score, theirs in listed],
        reasons.without_each_form(shard.state, audience),
    )


@run_by(SHARD)
def deliver_drafts(held: Held, drafts: list[Annotated], limit: int) -> list[Reception]:
    return [_reception(held.stages["shard"], draft, limit) for draft in drafts]


def _prediction(held: Held, draft: Annotated, scored: list[Scored]) -> Prediction:
    tracker = trials.trial_tracker(held.stages["cascades"], held.settings, draft)
    [forecast] = tracker.step(draft, scored).forecasts.to_pylist()
    [tweet] = TWEETS.computed(NewTweets(draft.events, draft.rows, total_audiences(scored)[:-1])).to_pylist()
    [cascade] = as_dicts(tracker.state.cascades, tracker.state.cascades.table.rows[:1])
    columns = {name: value for name, value in (forecast | tweet).items() if name in Prediction.__struct_fields__}
    return Prediction(
        **columns, usual=known(round(cascade["usual"], 1)), words=surprising_words(cascade), reasons=[], readers=[]
    )


@run_by(MONITOR)
def forecast_drafts(held: Held, drafts: list[Annotated], scores: list[list[Scored]]) -> list[Prediction]:
    """Without readers or reasons."""
    return [_prediction(held, *each) for each in zip(drafts, scores, strict=True)]


def predict(
    consult: Consult, user: str, texts: list[str], followers: int | None, limit: int, now: float
) -> list[Prediction]:
    [(shown, drafts)] = consult(annotate_drafts, user, texts, -1 if followers is None else followers, now)
    by_draft = list(zip(*consult(deliver_drafts, drafts, limit), strict=True))
    [predictions] = consult(forecast_drafts, drafts, [[part.scored for part in parts] for parts in by_draft])
    for prediction, parts in zip(predictions, by_draft, strict=True):
        readers = (reader for part in parts for reader in part.readers)
        prediction.user = shown
        prediction.readers = heapq.nlargest(limit, readers, key=attrgetter("p_retweet"))
        prediction.reasons = reasons.form_reasons([(float(p.scored.tweets["p_retweet"][0]), p.forms) for p in parts])
    return predictions
