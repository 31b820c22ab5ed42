"""Fits the blend's cold-start model to some streams, and shows what it is worth on a stream that it was not fitted to.

    python benchmarks/cold_start.py STREAM STREAM...

`evaluate` judges the later half of a stream's observations, so the fit uses only the events before that half's first
delivery, with labels as they stood then. Streams count alike, unless they have few retweets.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.optimize import minimize
from scipy.special import entr, expit
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.evaluation.history import History
from wowcast.evaluation.metrics import quality
from wowcast.evaluation.recorder import Recorder
from wowcast.models.retweet import blend
from wowcast.models.retweet.features import COLD_START_WEIGHTS, NAMES, OF_TWEET, ONE
from wowcast.streams.archive import Archive

# A tweet's own features are held back more, as there are fewer tweets than observations.
_PENALTIES = np.array([0 if name == "constant" else 0.2 if name in OF_TWEET else 0.03 for name in NAMES])
_FEW = 100  # positives; a stream with so many counts for half
_FITTED = np.array(["surprise" not in name for name in NAMES])


class Examples(NamedTuple):
    features: np.ndarray
    labels: np.ndarray


def replayed(batches: list[pa.RecordBatch], weights: np.ndarray) -> History:
    recorder = Recorder(Settings(), limit=sys.maxsize, judge=True)
    shard = recorder.pipeline.shard
    shard.state = shard.state._replace(blend=blend.new_blend(weights))
    for batch in batches:
        recorder.step(batch)
    return recorder.history()


def before_the_judged_half(batches: list[pa.RecordBatch]) -> Examples:
    history, pipeline = replayed(batches, COLD_START_WEIGHTS), Pipeline()
    judged = history.tweets["time"][history.observations["tweet"][len(history.observations) // 2]]
    for batch in batches:
        pipeline.step(batch.filter(~(batch["time"].to_numpy() >= judged)))
    learner = pipeline.shard.state.blend
    kept = slice(learner.counts[1])
    return Examples(learner.memory.features[kept] / ONE * _FITTED, learner.memory.labels[kept].astype(float))


def fit(streams: list[Examples]) -> np.ndarray:
    """Each stream's log loss is taken as a share of its base rate's."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = _PENALTIES @ weights**2 / 2, _PENALTIES * weights
        for features, labels in streams:
            logits, guessing = features @ weights, len(labels) * entr([labels.mean(), 1 - labels.mean()]).sum()
            guessing *= 1 + _FEW / labels.sum()
            total += (np.logaddexp(0, logits) - labels * logits).sum() / guessing
            gradient = gradient + (expit(logits) - labels) @ features / guessing
        return total, gradient

    return minimize(loss, np.zeros(len(NAMES)), jac=True).x.round(2)


def main() -> None:
    paths = [Path(name) for name in sys.argv[1:]]
    if len(paths) < 2:
        sys.exit(__doc__)
    streams = [[chunk.events for chunk in Archive([path]).read()] for path in paths]
    examples = [before_the_judged_half(batches) for batches in streams]
    print({name: weight for name, weight in zip(NAMES, fit(examples).tolist(), strict=True) if weight})
    for i, (path, batches) in enumerate(zip(paths, streams, strict=True)):
        history = replayed(batches, fit(examples[:i] + examples[i + 1 :]))
        half = len(history.observations) // 2
        left_out = quality(
            history.observations["retweeted"][half:], history.scores["p_retweet"][half:], probability=True
        )
        print(f"{path.name}, left out: average precision {left_out.ap:.3f}, log loss saved {left_out.rce:.1f}%")


if __name__ == "__main__":
    main()
