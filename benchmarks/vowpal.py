"""Scoring and learning, beside Vowpal Wabbit reading the same observations from a file of its own format.

Its model is logistic, on the author, the reader and the words, with the reader's crosses. Writing its file is not
timed, and it reads in a second thread. Our shard has one, and also keeps links, timelines and priors,
and scores the unread deliveries.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from clocks import Line, timed
from vowpalwabbit import Workspace
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.settings import Settings
from wowcast.agents.shard.stage import Shard
from wowcast.streams.archive import Archive
from wowcast.streams.events import Kind


def measure(load: Path, folder: Path) -> Iterator[Line]:
    annotator, shard, ours, texts = Annotator(Settings()), Shard(Settings(), record=True), 0.0, {}
    for chunk in Archive([load / "events.jsonl"], load / "follows.csv").read():
        annotated = annotator.step(chunk.events)
        seconds = timed(lambda annotated=annotated: shard.step(annotated))[0]
        if (own := annotated.rows["kind"] == Kind.TWEET).any():  # not the follows file
            ours += seconds
            words = (
                text.replace(":", " ").replace("|", " ") for text in annotated.events["text"].filter(own).to_pylist()
            )
            texts.update(zip(annotated.rows["tweet"][own].tolist(), words, strict=True))
    observations = shard.observations()[["retweeted", "author", "reader", "tweet"]]
    with (folder / "in.vw").open("w") as file:
        for some in np.array_split(observations, 100):
            lines = (f"{2 * y - 1} |a a{a >> 32} |r r{r >> 32} |w:0.2 {texts[t]}\n" for y, a, r, t in some.tolist())
            file.writelines(lines)
    options = f"-d {folder / 'in.vw'} --quiet -b 24 --loss_function logistic --link logistic -l 0.2 -q ar -q rw"
    theirs, model = timed(lambda: Workspace(options))
    count = len(observations)
    assert model.get_weighted_examples() == count
    yield f"Vowpal Wabbit, {count:,} observations", theirs, f"{count / theirs:,.0f}/s"
    yield "Our shard, the same observations", ours, f"{count / ours:,.0f}/s; {theirs / ours:.1f}× its rate"
