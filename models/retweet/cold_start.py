"""What the blend believes before a stream has taught it much, and how soon that gives way.

All the readers of a tweet share its luck, so ten thousand observations of twenty tweets teach little, and a model that
learns from them alone is sure of the wrong things. The cold-start model is a logistic model that does not learn,
whose weights are in the tables of `features`. The log odds of `p_retweet` are `trust` times the learned model's, and
the rest the cold-start model's. Trust grows with the effective number of tweets observed, which is Kish's:
(sum of reads) ** 2 / (sum of each tweet's reads ** 2).

>>> evidence = np.zeros(1, EVIDENCE)[0]
>>> for evidence["tweets"] in 0, 120, 1000:
...     print(round(trust(evidence), 2))
0.1
0.55
0.9
"""

from typing import Any

import numpy as np

from ...kernels.compiler import Array, Row, inline
from ...kernels.maths import f32, ln, sigmoid
from .features import ONE

_FIRST_TRUST, _HALFWAY = 0.1, 120  # at so many effective tweets, half of the doubt is gone
_LEEWAY = 0.5  # in log odds; a stream's rate may seem this far from the cold-start model's by luck and by late labels
_SLACK = 4  # retweets, and reads without one, on which the two rates are taken to agree

# `crowding` is the sum of each tweet's reads ** 2, and `tweets` the effective number. `lately` counts reads, `hits` the
# retweets among them, and `expected` the retweets that this model expected. Those three fade, so that an observation
# counts in proportion to its place in the stream.
EVIDENCE = np.dtype([(name, np.float64) for name in ("crowding", "tweets", "lately", "hits", "expected")])


@inline
def count_read(evidence: Row, earlier: int) -> None:
    """Count a read of a tweet that `earlier` readers had read before."""
    evidence["crowding"] += 2 * earlier + 1


@inline
def kept(seen: int, batch: int) -> float:
    """What is left of a fading count after a batch."""
    return 1 - batch / (seen + batch)


@inline
def count_batch(evidence: Row, seen: int, weights: Array, batch: Any) -> None:
    """With this batch, `seen` observations have been made. Compare its outcomes with what this model expected.

    The effective number of tweets never falls, so one tweet with very many readers does not undo the trust.
    """
    features, reads, labels = batch.features, batch.reads, batch.labels
    evidence["tweets"] = max(evidence["tweets"], float(seen) ** 2 / (evidence["crowding"] + 1))
    share = kept(seen, len(labels))
    evidence["lately"] *= share
    evidence["hits"] *= share
    evidence["expected"] *= share
    for i in range(len(labels)):
        logit = f32(0)
        for f in range(len(weights)):
            logit += weights[f] * f32(features[i, f])
        evidence["expected"] += reads[i] * sigmoid(logit * f32(1 / ONE))
        evidence["hits"] += labels[i]
        evidence["lately"] += reads[i]


@inline
def trust(evidence: Row) -> float:
    return f32(1 - (1 - _FIRST_TRUST) * _HALFWAY / (evidence["tweets"] + _HALFWAY))


@inline
def shift(evidence: Row) -> float:
    """Log odds to add to this model's: half its gap from the stream's rate, or all but the leeway of a wide gap."""
    hits, expected, reads = evidence["hits"] + _SLACK, evidence["expected"] + _SLACK, evidence["lately"] + 2 * _SLACK
    gap = ln(hits / expected * (reads - expected) / max(reads - hits, 1.0))
    return f32(gap - min(max(gap / 2, -_LEEWAY), _LEEWAY))
