"""Who retweets what they read: `p_retweet` beside LightGBM and Vowpal Wabbit at several settings each, and its level.

    pip install -e '.[bench]' && python benchmarks/peers.py STREAM...

All are judged as `evaluate` judges, on the later half of the same observations. A peer's best setting is picked for
each stream afterwards, which favours the peer.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from vowpalwabbit import Workspace
from wowcast.agents.settings import Settings
from wowcast.evaluation import trees
from wowcast.evaluation.history import END, History
from wowcast.evaluation.metrics import log_loss_saved, steps
from wowcast.evaluation.recorder import Recorder
from wowcast.streams.archive import Archive

TREES = {}, {"num_leaves": 7, "min_data_in_leaf": 20}, {"num_leaves": 31, "min_data_in_leaf": 50, "extra_trees": True}
VOWPAL = [f"-l {rate} -q ar {words}" for rate in (0.2, 0.5, 1) for words in ("-q rw", "--ignore w")]
EARLY = 0, 0.05, 0.1, 0.2, 0.35, 0.5  # the stretches of the observations in which the level is judged


def recorded(path: Path) -> History:
    recorder = Recorder(Settings(), sys.maxsize, judge=True, terms=True)
    for chunk in Archive([path]).read():
        recorder.step(chunk.events)
    return recorder.history()


def examples(history: History) -> list[str]:
    """Each observation's author, reader and words, in Vowpal Wabbit's format."""
    read, texts = history.observations, {}
    for tweet in np.unique(read["tweet"]).tolist():
        texts[tweet] = " ".join(f"w{word}" for word in trees.words_of(history, np.array([tweet]))[0].tolist())
    rows = zip(history.tweets["author"][read["tweet"]].tolist(), read[["reader", "tweet"]].tolist(), strict=True)
    return [f"|a a{author} |r r{reader} |w:0.2 {texts[tweet]}" for author, (reader, tweet) in rows]


def vowpal_wabbit(history: History, lines: list[str], first: int, options: str) -> np.ndarray:
    """It learns each label as it comes. A later retweet of a tweet that was read is one more example."""
    read, hit_at = history.observations, trees.hit_positions(history)
    delivered = history.tweets["position"][read["tweet"]]
    turns = [(delivered[i], i, 0) for i in range(first, len(read))]
    turns += [(read["position"][i], i, -1) for i in np.flatnonzero(hit_at > read["position"])]
    turns += [(hit_at[i], i, 1) for i in np.flatnonzero(hit_at < END)]
    model, scores = Workspace(f"--quiet -b 24 --loss_function logistic --link logistic {options}"), np.zeros(len(read))
    for _, i, label in sorted(turns):
        if label:
            model.learn(f"{label} {lines[i]}")
        else:
            scores[i] = model.predict(lines[i])
    model.finish()
    return scores[first:]


def report(path: Path) -> None:
    history = recorded(path)
    truth, ours, half = history.observations["retweeted"], history.scores["p_retweet"], len(history.observations) // 2
    peers, lines = {"smoothed rates": history.scores["smoothed_rates"][half:]}, examples(history)
    peers |= {f"LightGBM {each or ''}": trees.boosted_trees(history, half, trees.SETTINGS | each) for each in TREES}
    peers |= {f"Vowpal Wabbit {options}": vowpal_wabbit(history, lines, half, options) for options in VOWPAL}
    precision = {name: steps(truth[half:], scores).average_precision() for name, scores in peers.items()}
    own = steps(truth[half:], ours[half:]).average_precision()
    print(f"{path.name}\n  {own:.3f}  p_retweet: {own / max(precision.values()):.3f} times the best peer's")
    print(*(f"  {value:.3f}  {name}" for name, value in precision.items()), sep="\n")
    stretches = [slice(int(start * len(truth)), int(end * len(truth))) for start, end in pairwise(EARLY)]
    levels = np.array([ours[part].sum() / max(truth[part].sum(), 1) for part in stretches])
    earlier, later = (log_loss_saved(truth[part], ours[part]) for part in (slice(half), slice(half, None)))
    print(f"  p_retweet saves {earlier:.0f}% of the log loss in the earlier half, and {later:.0f}% in the later.")
    print(f"  Earlier, it foresees {ours[:half].sum() / truth[:half].sum():.2f} of the retweets: {levels.round(2)}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[1:]:
        report(Path(name))
