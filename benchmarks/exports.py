"""The CPU time of writing as many rows as the standard load gives, beside Arrow's own CSV writer."""

import tempfile
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from pyarrow import csv
from wowcast.agents.messages import Counts, Results
from wowcast.outputs.exports import Exports

BATCHES, TWEETS, FORECASTS = 100, 4_000, 11_000


def made_up() -> Results:
    random = np.random.default_rng(0)

    def rows(count: int, floats: str, **others: object) -> pa.RecordBatch:
        ids = pa.array(random.integers(10**17, 10**18, count)).cast(pa.string())
        numbers = {name: random.lognormal(-1, 2, count).astype(np.float32) for name in floats.split()}
        return pa.record_batch({"tweet_id": ids, **others, **numbers})

    users = [f"user{n}" for n in random.integers(0, 10**6, TWEETS)]
    texts = [" ".join(f"word{n}" for n in random.integers(0, 999, 12)) for _ in range(TWEETS)]
    times = 1.4e9 + random.random(TWEETS) * 3600
    tweets = rows(TWEETS, "surprise stream_surprise expected_retweets", time=times, user=users, text=texts)
    counts = random.integers(0, 300, FORECASTS)
    forecasts = rows(FORECASTS, "forecast low high p_viral", age=counts, retweets=counts)
    return Results(tweets, forecasts, None, [], [], [], Counts())


def report(name: str, write: Callable[[], object]) -> None:
    write()
    started = time.process_time()
    for _ in range(BATCHES):
        write()
    print(f"{name:<28}{time.process_time() - started:5.2f} s of CPU")


if __name__ == "__main__":
    results = made_up()
    print(f"{BATCHES * TWEETS:,} tweet rows and {BATCHES * FORECASTS:,} forecast rows")
    with tempfile.TemporaryDirectory() as folder:
        exports = Exports(folder)
        report("wowcast, to files", lambda: exports.write(results))
    report("pyarrow.csv, to nowhere", lambda: [csv.write_csv(rows, pa.MockOutputStream()) for rows in results[:2]])
