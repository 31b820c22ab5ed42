"""Why the blend gives a delivery its chance: the chance as it is, over the chance with some features made ordinary."""

import numpy as np

from ...kernels.compiler import kernel
from ...kernels.intrinsics import BLOCK, add_products, aligned
from ...kernels.maths import sigmoid
from ...models.retweet import blend
from ...models.retweet.features import FEATURES, NAMES, TWEET_START
from ...state.audience import Audience
from .answers import Reason

_MOST_REASONS = 3  # for a reader
_NOTABLE = 1.1  # times, up or down
_IN_TOUCH, _NAMED = "is in touch with the author", "is named in it"  # the second if `contact` is at its highest

# Features that say one thing, and the words for a reader whose values are above the other followers', and below.
_OF_READER = {
    ("pair_retweets", "pair_rate"): ("retweets this author more than most", "seldom retweets this author"),
    ("pair_gap",): ("has not retweeted this author lately", "retweeted this author lately"),
    ("taste",): ("retweeted the author's similar tweets", "passed over the author's similar tweets"),
    ("contact",): (_IN_TOUCH, "is not in touch with the author"),
    ("affinity", "typicality", "signature"): ("has retweeted these words", "seldom retweets these words"),
    ("surprise",): ("would find it surprising", "would find it familiar"),
    ("v2s",): ("is susceptible to its topics", "is not susceptible to its topics"),
    ("idle",): ("has been quiet", "was active lately"),
    ("pair_unread",): ("is behind on this author's tweets", "is up to date with this author"),
    ("reader_rate", "reader_yield", "from_timeline"): ("retweets much of what they get", "is choosy"),
    ("reader_retweets", "reader_reads"): ("is very active", "is new or seldom seen"),
    ("reader_focus",): ("keeps to few subjects", "retweets on many subjects"),
}
# Features of a tweet that are zero unless it has this form.
_OF_FORM = {
    "link": "has a link",
    "hashtag": "has a hashtag",
    "question": "asks a question",
    "mentions": "names other accounts",
    "reply": "starts with a name, as a reply does",
    "thread": "comes just after the author's last tweet",
}


def _reader_groups() -> list[tuple[list[int], tuple[str, str]]]:
    """A feature that has no words of its own goes by its name."""
    worded = {name for names in _OF_READER for name in names}
    plain = {(name,): (f"high {name}", f"low {name}") for name in NAMES[:TWEET_START] if name not in worded}
    groups = (_OF_READER | plain).items()
    return [([NAMES.index(name) for name in names if name in NAMES], words) for names, words in groups]


_READER_GROUPS = _reader_groups()
_FORMS = {NAMES.index(name): words for name, words in _OF_FORM.items() if name in NAMES}


@kernel
def _score(weights: np.ndarray, floors: np.ndarray, inputs: np.ndarray, units: np.ndarray, out: np.ndarray) -> None:
    """The last row of `units` is zeros."""
    for i in range(0, len(inputs), BLOCK):
        add_products(units[i:], units[len(inputs)], inputs[i:], weights)
    for i in range(len(out)):
        out[i] = sigmoid(blend.logit(weights, floors, units[i]))


def chances(state: Audience, inputs: np.ndarray) -> np.ndarray:
    """`p_retweet` for the features along the last axis."""
    rows = inputs.reshape(-1, FEATURES)
    padded = np.pad(rows, ((0, -len(rows) % BLOCK), (0, 0)))
    units, out = aligned(np.zeros((len(padded) + 1, blend.UNITS))), np.zeros(len(rows), np.float32)
    _score(state.blend.weights[blend.SCORING], state.blend.floors, padded, units, out)
    return out.reshape(inputs.shape[:-1])


def inputs_of(state: Audience, readers: np.ndarray, entries: np.ndarray, posts: np.ndarray) -> np.ndarray:
    """The blend's features of some entries of timelines, given the slots of their readers and their posts."""
    parts = np.hstack(
        [entries["features"], state.readers.rows["features"][readers], state.posts.rows["features"][posts]]
    )
    return np.pad(parts, ((0, 0), (0, FEATURES - parts.shape[1])))


def _wording(group: int, below: bool, inputs: np.ndarray) -> str:
    features, wordings = _READER_GROUPS[group]
    words = wordings[int(below)]
    return _NAMED if words == _IN_TOUCH and inputs[features[0]] == np.iinfo(np.int8).max else words


def reader_reasons(state: Audience, inputs: np.ndarray, audience: np.ndarray) -> list[list[Reason]]:
    """For each row of `inputs`, what lifts its chance above that of a reader with the `audience`'s mean features."""
    usual = np.rint(audience.mean(axis=0)).astype(np.int8)
    varied = np.repeat(inputs[:, None], len(_READER_GROUPS), axis=1)
    for group, (features, _) in enumerate(_READER_GROUPS):
        varied[:, group, features] = usual[features]
    differences = inputs[:, None].astype(int) - varied
    below = differences.sum(axis=2) < 0
    one_way = 2 * abs(differences.sum(axis=2)) >= abs(differences).sum(axis=2)  # or neither wording would be true
    lifts = one_way * chances(state, inputs)[:, None] / chances(state, varied)
    return [
        [
            Reason(_wording(group, below[i, group], inputs[i]), round(float(lifts[i, group]), 2))
            for group in np.argsort(-lifts[i], kind="stable")[:_MOST_REASONS]
            if lifts[i, group] >= _NOTABLE
        ]
        for i in range(len(inputs))
    ]


def without_each_form(state: Audience, audience: np.ndarray) -> dict[str, float]:
    """For each form that a tweet has, its audience's summed chances without it, as a share of those with it."""
    total, shares = chances(state, audience).sum(), {}
    for feature, words in _FORMS.items():
        if audience[0, feature]:
            plain = audience.copy()
            plain[:, feature] = 0
            shares[words] = float(chances(state, plain).sum() / total)
    return shares


def form_reasons(by_shard: list[tuple[float, dict[str, float]]]) -> list[Reason]:
    """From each shard's summed chances, and its `without_each_form`."""
    total = sum(chance for chance, _ in by_shard)
    forms = dict.fromkeys(words for _, shares in by_shard for words in shares)
    lifts = {words: total / sum(chance * shares.get(words, 1) for chance, shares in by_shard) for words in forms}
    notable = sorted(
        (words for words in lifts if max(lifts[words], 1 / lifts[words]) >= _NOTABLE), key=lifts.__getitem__
    )
    return [Reason(words, round(lifts[words], 2)) for words in reversed(notable)]
