"""The CPU time that a hundred watchlists add to the pipeline, on some archives' real text."""

import argparse
import random
import re
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
from wowcast.agents.settings import Settings
from wowcast.agents.stages import AGENTS, make_stages, run_agent
from wowcast.agents.watchlists.stage import Watcher
from wowcast.agents.watchlists.watchlist import Watchlist
from wowcast.streams.archive import Archive
from wowcast.streams.match import Match


def hundred(events: pa.RecordBatch) -> list[Watchlist]:
    """Of words that are common in these events, so that every one has work to do."""
    words = Counter(word for text in events["text"][:5000].to_pylist() for word in re.findall(r"\w{4,}", text.lower()))
    common = [word for word, _ in words.most_common(500)]
    pick = random.Random(0)
    queries = ['({} OR {} OR "{} {}") -{}'.format(*pick.sample(common, 5)) for _ in range(100)]
    return [Watchlist(name=f"w{n}", query=query, without_accounts=(f"spam{n}",)) for n, query in enumerate(queries)]


def measure(batches: list[pa.RecordBatch]) -> tuple[float, float]:
    """Seconds of all the stages with the default watchlist, and of a second watchlists stage with a hundred."""
    stages, watcher = make_stages(Settings()), Watcher()
    watcher.change(hundred(batches[0]))
    whole = added = 0.0
    for events in batches:
        began = time.thread_time()
        outputs = {"events": events}
        for agent in AGENTS:
            outputs = run_agent(agent, stages, outputs)
        middle = time.thread_time()
        watcher.step(outputs["annotate"], outputs["stories"])
        whole += middle - began
        added += time.thread_time() - middle
    return whole, added


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="+", type=Path)
    paths = parser.parse_args().archives
    measure([Match(size=300).events])  # loads the kernels
    events = reading = scoring = added = 0
    for path in paths:
        began = time.process_time()
        batches = [chunk.events for chunk in Archive([path]).read()]
        reading += time.process_time() - began
        seconds = measure(batches)
        events += sum(map(len, batches))
        scoring += seconds[0]
        added += seconds[1]
    print(
        f"{events:,} events: {reading:.1f} s to read, {scoring:.1f} s in the stages, {added:.2f} s for the watchlists,"
        f" which adds {added / (reading + scoring):.1%} ({added / scoring:.1%} of the stages alone)"
    )
