"""`p_retweet`: a logistic model of the features, plus one small layer of rectified units for their interactions.

It takes an Adam step on each mini-batch of new observations. While observations are few, it also rehearses earlier
ones, with their labels as corrected since. Deliveries are scored with a running average of the weights, mixed with
the cold-start model, and with a level that allows for late labels.

Here a tweet is retweeted just when it has a link, which the cold-start model counts against it:

>>> model = new_blend()
>>> model.batch.labels[::2] = 1
>>> model.batch.features[:, NAMES.index("link")] = ONE * model.batch.labels
>>> model.batch.features[:, NAMES.index("constant")] = CONSTANT
>>> losses = [learn(model) / BATCH for _ in range(500)]
>>> losses[0] > 1, losses[-1] < 0.1
(True, True)
"""

from typing import NamedTuple

import numpy as np

from ...kernels.compiler import inline, subroutine
from ...kernels.hashing import mix, u64
from ...kernels.intrinsics import BLOCK, LANES, add_products, aligned, copy_bytes, rectified_sum
from ...kernels.maths import f32, ln, sigmoid
from . import cold_start, late_labels
from .features import COLD_START_WEIGHTS, CONSTANT, FEATURES, NAMES, ONE, TWEET_START

BATCH = 128
UNITS = LANES  # unit 0 is not rectified: it is the logistic model
MEMORY = 1 << 17  # observations kept for rehearsal
_REHEARSAL_BUDGET = 1 << 19  # after n observations, each batch is followed by (budget / n) squared rehearsals
_MOST_REHEARSALS = 32
_BLUR = 22  # the most that a tweet's feature is moved in a rehearsal
_RATE, _DECAY, _LINEAR_DECAY = f32(0.002), f32(0.08), f32(0.3)
# A correction has its reader's features as they are now, so it need not cancel the negative that it corrects. Its loss
# has a floor at these log odds, or the model would gain without limit by telling the two apart.
_SUREST_CORRECTION = f32(3)
_TINY = f32(1e-12)  # keeps an idle unit's weights from decaying into denormal numbers, which are slow
_OUTPUT = FEATURES  # the last row of the weights joins the units
LEARNING, AVERAGED, SCORING = range(3)
WEIGHT_NAMES = (*NAMES, "output")  # of the rows of the weights
_BIAS = NAMES.index("constant")
_PADDING = [f for f, name in enumerate(NAMES) if not name]
# The features that are the same for all of a tweet's readers, and differ between tweets.
_PER_TWEET = [f for f in range(TWEET_START, FEATURES) if f != _BIAS and f not in _PADDING]


class Examples(NamedTuple):
    features: np.ndarray
    reads: np.ndarray  # 1, or 0 for the correction of a negative that was already counted
    labels: np.ndarray


class Workspace(NamedTuple):
    rehearsal: Examples
    inputs: np.ndarray  # a batch's features, as floats
    units: np.ndarray
    logits: np.ndarray
    gradient: np.ndarray
    noise: np.ndarray
    zeros: np.ndarray


class Blend(NamedTuple):
    weights: np.ndarray  # [LEARNING, AVERAGED, SCORING], feature, unit
    cold_start_weights: np.ndarray
    evidence: np.ndarray  # `cold_start.EVIDENCE`
    delays: np.ndarray  # `late_labels.DELAYS`
    moments: np.ndarray  # Adam's
    floors: np.ndarray  # below which each unit is cut off
    counts: np.ndarray  # steps taken, observations seen
    batch: Examples
    memory: Examples
    tags: np.ndarray  # which observation each row of the memory is
    scratch: Workspace


def _examples(count: int) -> Examples:
    return Examples(np.zeros((count, FEATURES), np.int8), np.ones(count, np.int8), np.zeros(count, np.int8))


def new_blend(start: np.ndarray = COLD_START_WEIGHTS) -> Blend:
    weights = np.random.RandomState(0).normal(0, FEATURES**-0.5, (FEATURES + 1, UNITS)).astype(np.float32)
    weights[_PER_TWEET] *= 0.2
    weights[_PADDING] = 0
    weights[_OUTPUT] = 0.1 * (-1) ** np.arange(UNITS)
    weights[:, 0] = [*start, 1]
    floors = np.zeros(UNITS, np.float32)
    floors[0] = -1e9
    noise = np.random.RandomState(1).randint(-_BLUR, _BLUR + 1, (BATCH * 9, FEATURES)).astype(np.int8)
    noise *= np.isin(range(FEATURES), _PER_TWEET)
    units, logits = aligned(np.zeros((BATCH, UNITS))), np.zeros(BATCH, np.float32)
    inputs = aligned(np.zeros((BATCH, FEATURES)))
    space = Workspace(_examples(BATCH), inputs, units, logits, aligned(0 * weights), noise, aligned(0 * floors))
    scoring = weights.copy()
    scoring[_OUTPUT, 1:] = 0
    return Blend(
        weights=aligned(np.stack([weights, weights, scoring])),
        cold_start_weights=start.astype(np.float32),
        evidence=np.zeros(1, cold_start.EVIDENCE),
        delays=np.zeros(1, late_labels.DELAYS),
        moments=aligned(np.zeros((2, *weights.shape))),
        floors=aligned(floors),
        counts=np.zeros(2, np.int64),
        batch=_examples(BATCH),
        memory=_examples(MEMORY),
        tags=np.zeros(MEMORY, np.int32),
        scratch=space,
    )


@inline
def logit(weights: np.ndarray, floors: np.ndarray, units: np.ndarray) -> float:
    """From the units' inputs, summed over features by `add_products`."""
    return rectified_sum(units, floors, weights[_OUTPUT]) * f32(1 / ONE)


@inline
def widen(features: np.ndarray, rows: int, inputs: np.ndarray) -> None:
    """Copy so many rows of bytes into floats of the same shape."""
    source, target = features.reshape(features.size), inputs.reshape(inputs.size)
    for i in range(rows * features.shape[1]):
        target[u64(i)] = source[u64(i)]


@subroutine
def loss_and_gradient(weights: np.ndarray, floors: np.ndarray, batch: Examples, space: Workspace) -> float:
    """The summed log loss of a batch. Its gradient, times ONE, goes into the workspace."""
    units, errors, gradient = space.units, space.logits, space.gradient
    for h in range(UNITS):
        gradient[_OUTPUT, h] = 0
    widen(batch.features, BATCH, space.inputs)
    for i in range(0, BATCH, BLOCK):
        add_products(units[i:], space.zeros, space.inputs[i:], weights)
    for i in range(len(errors)):
        errors[i] = logit(weights, floors, units[i])
    loss = f32(0)
    for i in range(len(errors)):
        p, reads, label = sigmoid(errors[i]), f32(batch.reads[i]), f32(batch.labels[i])
        capped = batch.reads[i] == 0 and errors[i] > _SUREST_CORRECTION
        loss -= reads * ln(f32(1) - p + f32(1e-7)) + label * (_SUREST_CORRECTION if capped else errors[i])
        errors[i] = f32(0) if capped else reads * p - label
    for i in range(len(errors)):
        _backpropagate(gradient[_OUTPUT], units[i], weights[_OUTPUT], floors, errors[i])
    for f in range(0, FEATURES, BLOCK):
        add_products(gradient[f:], space.zeros, space.inputs.T[f:], units)
    return loss


@inline
def _backpropagate(
    gradient: np.ndarray, units: np.ndarray, output: np.ndarray, floors: np.ndarray, error: float
) -> None:
    """Add to the output row's gradient, and replace the units' inputs with the loss's slope by them."""
    for h in range(len(units)):
        live = error if units[h] > floors[h] else f32(0)
        gradient[h] += live * units[h]
        units[h] = live * output[h]


@subroutine
def _descend(blend: Blend, batch: Examples) -> float:
    loss = loss_and_gradient(blend.weights[LEARNING], blend.floors, batch, blend.scratch)
    blend.counts[0] += 1
    by_age = f32(1 / blend.counts[0])  # in the first steps, each running mean is a plain mean
    momentum, memory, averaging = max(f32(0.1), by_age), max(f32(0.002), by_age), max(f32(0.01), by_age)
    for f in range(FEATURES + 1):
        weights, averages, gradient = blend.weights[LEARNING, f], blend.weights[AVERAGED, f], blend.scratch.gradient[f]
        means, squares, linear = blend.moments[0, f], blend.moments[1, f], weights[0]
        for h in range(len(weights)):
            means[h] += momentum * (gradient[h] + _TINY - means[h])
            squares[h] += memory * (gradient[h] * gradient[h] + f32(1e-2) - squares[h])
        for h in range(len(weights)):
            weights[h] -= _RATE * (means[h] / np.sqrt(squares[h]) + _DECAY * weights[h])
        # The logistic model does not decay, but its readers' features are drawn back to where they started.
        pull = blend.cold_start_weights[f] - linear if f < TWEET_START else f32(0)
        weights[0] += _RATE * (_DECAY * linear + _LINEAR_DECAY * pull)
        for h in range(len(weights)):
            averages[h] += averaging * (weights[h] - averages[h])
    return loss


@inline
def _copy(source: Examples, i: int, target: Examples, j: int) -> None:
    copy_bytes(target.features[j], source.features[i])
    target.labels[j] = source.labels[i]


@inline
def remember(blend: Blend, i: int, tag: int) -> None:
    """Keep example i of the batch for rehearsal, or if it is a correction, put the kept label right."""
    seen = blend.counts[1]
    blend.counts[1] += blend.batch.reads[i]
    if seen >= _REHEARSAL_BUDGET:
        return
    if blend.batch.reads[i]:
        _copy(blend.batch, i, blend.memory, seen % MEMORY)
        blend.tags[seen % MEMORY] = tag
        return
    for earlier in range(seen - 1, max(seen - MEMORY, 0) - 1, -1):
        if blend.tags[earlier & (MEMORY - 1)] == tag:
            blend.memory.labels[earlier & (MEMORY - 1)] = 1
            return


@inline
def _draw_rehearsal(blend: Blend) -> None:
    """Draw a batch from memory. A tweet's features get noise, or the model would overfit to a much read tweet."""
    drawn, kept = blend.scratch.rehearsal, min(blend.counts[1], MEMORY)
    for i in range(BATCH):
        _copy(blend.memory, (mix(blend.counts[0] * BATCH + i) & 0xFFFFFFFF) * kept >> 32, drawn, i)
    noise = blend.scratch.noise[blend.counts[0] * 37 % (len(blend.scratch.noise) - BATCH) :]
    for i in range(BATCH):
        example, blur = drawn.features[i], noise[i]
        for f in range(len(example)):
            example[f] = min(max(example[f] + blur[f], -127), 127)


@inline
def _mix_in_cold_start(blend: Blend) -> None:
    """The cold-start model is linear, so it joins unit 0, and costs a delivery nothing."""
    averaged, scoring, evidence = blend.weights[AVERAGED], blend.weights[SCORING], blend.evidence[0]
    trust = cold_start.trust(evidence)
    for f in range(FEATURES):
        for h in range(UNITS):
            scoring[f, h] = averaged[f, h]
        scoring[f, 0] = trust * averaged[_OUTPUT, 0] * averaged[f, 0] + (f32(1) - trust) * blend.cold_start_weights[f]
    shift = (f32(1) - trust) * cold_start.shift(evidence) + late_labels.shift(blend.delays[0], blend.counts[1])
    scoring[_BIAS, 0] += shift * f32(ONE / CONSTANT)
    for h in range(1, UNITS):
        scoring[_OUTPUT, h] = trust * averaged[_OUTPUT, h]


@subroutine
def learn(blend: Blend) -> float:
    """Step on the full batch, then rehearse. Returns the batch's log loss before the step."""
    loss, seen = _descend(blend, blend.batch), blend.counts[1]
    for _ in range(min(int((_REHEARSAL_BUDGET / (seen + 1)) ** 2), _MOST_REHEARSALS, 4 * seen // BATCH)):
        _draw_rehearsal(blend)
        _descend(blend, blend.scratch.rehearsal)
    cold_start.count_batch(blend.evidence[0], seen, blend.cold_start_weights, blend.batch)
    late_labels.fade(blend.delays[0], cold_start.kept(seen, BATCH))
    _mix_in_cold_start(blend)
    return loss
