"""Runs the pipeline's stages over a stream, and keeps what they saw and said as a History."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ..agents.local.pipeline import Pipeline
from ..agents.messages import Annotated, Results, Scored
from ..agents.settings import Settings
from ..agents.shard.stage import Shard
from ..agents.stages import ANNOTATE, MONITOR, SHARD, run_agent
from ..kernels.hashing import id_keys, user_keys
from ..models.text.terms import TERM
from ..state.containers.memory import record
from ..streams.events import Kind
from . import rates
from .history import (
    ALERT,
    FORECAST,
    MENTION,
    OBSERVATION,
    RETWEET,
    TWEET,
    History,
    compute,
    pairs,
    rows_of,
    table_of,
    terms_of,
)

MODELS = "p_retweet", "without_surprise", "v2s", "smoothed_rates"
_DELIVERY = record(tweet=np.int64, reader=np.int64, scores=(np.float32, len(MODELS)))


def _pair_keys(table: np.ndarray) -> np.ndarray:
    return table["tweet"] - 3 * table["reader"]  # keys are random, so this is as good as a hash


class Recorder:
    """With `judge` it keeps every score as of arrival; with `terms`, every tweet's terms and mentions.

    Past `limit` deliveries, or observations if it does not judge, it keeps those of half as many readers, as often as
    need be. The pipeline and the smoothed rates still learn from all.
    """

    def __init__(self, settings: Settings, limit: int, judge: bool = False, terms: bool = False) -> None:
        self.pipeline = Pipeline(settings)
        scoring = msgspec.structs.replace(settings, deliveries=judge)
        del self.pipeline.stages["shard"]  # first, as a limited address space has no room for both
        self.pipeline.stages["shard"] = Shard(scoring, record=True, copies=1 + judge)
        self._plain = Shard(scoring, use_surprise=False, copies=2) if judge else None
        self._beside, self._behind = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._keeping: Future[None] = self._behind.submit(lambda: None)
        self._rates = rates.new_rates(settings.max_users)
        self._limit, self._keep_terms = limit, terms
        self._parts: dict[str, list[Any]] = defaultdict(list)  # tables by batch, with keys where History has rows
        self._events = self._terms = 0
        self._sample, self._end = 1, -np.inf

    def step(self, events: pa.RecordBatch) -> None:
        """The monitor and the keeping go on behind, while the shards have the next batch."""
        outputs = run_agent(ANNOTATE, self.pipeline.stages, {"events": events})
        plain = self._beside.submit(self._plain.step, outputs["annotate"]) if self._plain else None
        outputs = run_agent(SHARD, self.pipeline.stages, outputs)
        self._keeping.result()
        self._keeping = self._behind.submit(self._keep, outputs, self.pipeline.shard.observations(), plain)

    def _keep(self, outputs: dict[str, Any], observed: np.ndarray, plain: Future[Scored] | None) -> None:
        annotated, (scored,) = outputs["annotate"], outputs["shard"]
        results = run_agent(MONITOR, self.pipeline.stages, outputs)["results"]
        self._keep_events(annotated, scored)
        reads = observed[~observed["correction"] & self._sampled(observed["reader"])]
        self._parts["observations"].append(
            table_of(OBSERVATION, tweet=reads["tweet"], reader=reads["reader"], position=self._events + reads["row"])
        )
        if plain:
            self._keep_scores(annotated, scored.deliveries, plain.result().deliveries, observed)
            self._keep_forecasts(results)
        self._events += len(annotated.rows)
        while sum(map(len, self._parts["deliveries" if self._plain else "observations"])) > self._limit:
            self._sample *= 2
            for parts in self._parts["deliveries"], self._parts["observations"]:
                for i, part in enumerate(parts):
                    parts[i] = part[self._sampled(part["reader"])]

    def _sampled(self, readers: np.ndarray) -> np.ndarray:
        return (readers >> 1) & (self._sample - 1) == 0

    def _keep_events(self, annotated: Annotated, scored: Scored) -> None:
        rows, events = annotated.rows, annotated.events
        at = np.flatnonzero((rows["kind"] == Kind.TWEET) | rows["first_sight"])
        tweets = table_of(TWEET, rows[at], key=rows["tweet"][at], position=self._events + at)
        tweets["arrived"] = rows["kind"][at] == Kind.TWEET
        tweets["audience"][tweets["arrived"]] = scored.tweets["audience"]
        if self._keep_terms:
            naming = np.repeat(rows["tweet"], np.diff(events["mentions"].offsets))
            self._parts["mentions"].append(table_of(MENTION, tweet=naming, reader=annotated.mentions))
            terms, starts = terms_of(tweets, annotated.terms)
            self._parts["terms"].append(terms)
            tweets["first_term"], self._terms = self._terms + starts, self._terms + len(terms)
        self._parts["tweets"].append(tweets)
        at, times = np.flatnonzero(rows["kind"] == Kind.RETWEET), events["time"].to_numpy()
        self._parts["retweets"].append(
            table_of(RETWEET, rows[at], reader=rows["user"][at], time=times[at], position=self._events + at)
        )
        posts = rows["kind"] <= Kind.RETWEET
        self._end = times[posts].max(initial=self._end)
        self._parts["users"].append(rows["user"][posts])
        names = compute.if_else(compute.equal(events["handle"], ""), events["user"], events["handle"])
        self._parts["names"].append(names.filter(posts))
        self._parts["erased"].append(rows["user"][rows["kind"] == Kind.ERASE])

    def _keep_scores(self, annotated: Annotated, deliveries: Any, plain: Any, observed: np.ndarray) -> None:
        readers = user_keys(deliveries["reader"])
        kept = np.flatnonzero(self._sampled(readers))
        tweets, readers = id_keys(deliveries["tweet_id"].take(kept)), readers[kept]
        rows = rows_of(tweets, annotated.rows["tweet"] * (annotated.rows["kind"] == Kind.TWEET))
        questions = table_of(rates.QUESTION, author=annotated.rows["author"][rows], reader=readers, row=rows)
        smoothed = rates.answer(self._rates, table_of(rates.OBSERVATION, observed), questions)
        ours = (column.to_numpy()[kept] for column in (deliveries["p_retweet"], plain["p_retweet"], deliveries["v2s"]))
        scores = np.column_stack([*ours, smoothed])
        self._parts["deliveries"].append(table_of(_DELIVERY, tweet=tweets, reader=readers, scores=scores))

    def _keep_forecasts(self, results: Results) -> None:
        columns = {name: results.forecasts[name].to_numpy() for name in FORECAST.names or () if name != "tweet"}
        self._parts["forecasts"].append(table_of(FORECAST, tweet=id_keys(results.forecasts["tweet_id"]), **columns))
        fired = [alert for alert in results.alerts if alert.kind == "viral" and alert.status == "firing"]
        tweets = id_keys(pa.array([alert.tweet_id for alert in fired], pa.string()))
        self._parts["alerts"].append(table_of(ALERT, tweet=tweets, time=np.array([alert.time for alert in fired])))

    def _whole(self, name: str, dtype: Any) -> np.ndarray:
        return np.concatenate([np.zeros(0, dtype), *self._parts.pop(name, [])], dtype=dtype)

    def _tweets(self) -> np.ndarray:
        """A row for each, in order of arrival. Only the event that first showed its text has its terms' shares."""
        tweets = self._whole("tweets", TWEET)
        first = rows_of(tweets["key"], tweets["key"])
        tweets["first_term"], tweets["terms"] = tweets["first_term"][first], tweets["terms"][first]
        order = np.argsort(~tweets["arrived"], kind="stable")
        return tweets[np.sort(order[np.unique(tweets["key"][order], return_index=True)[1]])]

    def _scores(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        scores, wanted = np.zeros((len(MODELS), len(observations)), np.float32), _pair_keys(observations)
        order = np.argsort(wanted)
        wanted, parts = wanted[order], self._parts["deliveries"]
        while parts and len(wanted):
            keys = _pair_keys(part := parts.pop())
            places = np.searchsorted(wanted[:-1], keys)
            read = wanted[places] == keys
            scores[:, order[places[read]]] = part["scores"][read].T
        return dict(zip(MODELS, scores, strict=True)) if self._plain else {}

    def history(self) -> History:
        """Call it once, at the end. People who were erased are in no observation."""
        self._keeping.result()
        tweets, erased, posters = self._tweets(), self._whole("erased", np.int64), self._whole("users", np.int64)
        users = np.unique(np.r_[posters, tweets["author"]])
        names = pa.concat_arrays([pa.array([""]), *self._parts.pop("names", [])])
        latest = rows_of(users, posters[::-1])

        def numbered(table: np.ndarray) -> np.ndarray:
            table["tweet"] = rows_of(table["tweet"], tweets["key"])
            if "reader" in (table.dtype.names or ()):
                table["reader"] = rows_of(table["reader"], users)
            return table

        observations = self._whole("observations", OBSERVATION)
        scores = self._scores(observations)
        observations = numbered(observations)
        gone = np.isin(users, erased)[observations["reader"]] | np.isin(tweets["author"], erased)[observations["tweet"]]
        kept = np.flatnonzero(~gone)
        kept = kept[np.argsort(observations["tweet"][kept], kind="stable")]
        observations, retweets = observations[kept], numbered(self._whole("retweets", RETWEET))
        retweets = retweets[retweets["tweet"] >= 0]
        observations["retweeted"] = rows_of(pairs(observations), pairs(retweets)) >= 0
        tweets["author"] = rows_of(tweets["author"], users)
        mentions = numbered(self._whole("mentions", MENTION))
        return History(
            users=users,
            names=names.take(np.where(latest < 0, 0, len(posters) - latest)),
            tweets=tweets,
            retweets=retweets,
            observations=observations,
            scores={name: score[kept] for name, score in scores.items()},
            terms=self._whole("terms", TERM),
            forecasts=numbered(self._whole("forecasts", FORECAST)),
            alerts=numbered(self._whole("alerts", ALERT)),
            end=float(self._end),
            reader_sample=self._sample,
            topics=self.pipeline.settings.topics,
            mentions=mentions[(mentions["tweet"] >= 0) & (mentions["reader"] >= 0)],
        )
