"""Times the batch fit of V2S on simulated observations of its paper's size (table 2), all three topics in play."""

import time

import numpy as np
import pyarrow as pa
from wowcast.evaluation import batch
from wowcast.evaluation.filters import Filters, filtered
from wowcast.evaluation.history import OBSERVATION, RETWEET, TWEET, History, table_of

OBSERVATIONS, TWEETS, AUTHORS, READERS, TOPICS, RETWEET_RATE = 139_000, 8_173, 266, 1_677, 100, 0.041


def simulated() -> History:
    rng = np.random.default_rng(0)
    tweets = table_of(TWEET, author=rng.integers(AUTHORS, size=TWEETS))
    tweets["topics"] = (tweets["author"][:, None] + rng.random((TWEETS, 20)).argsort()[:, :3]) % TOPICS
    tweets["topic_weights"] = 0.06 + 0.82 * rng.dirichlet([4, 1, 1], TWEETS)
    tweets["topic_focus"] = tweets["terms"] = tweets["arrived"] = 1
    tweet = np.sort(rng.integers(TWEETS, size=OBSERVATIONS))
    author, topics = tweets["author"][tweet], tweets["topics"][tweet]
    reader = (author % TOPICS * 17 + rng.integers(80, size=OBSERVATIONS)) % READERS
    virality, susceptibility = rng.beta(0.7, 1.5, (AUTHORS, TOPICS)), rng.beta(0.7, 1.5, (READERS, TOPICS))
    p = (
        tweets["topic_weights"][tweet] * virality[author[:, None], topics] * susceptibility[reader[:, None], topics]
    ).sum(1)
    retweeted = rng.random(OBSERVATIONS) < p * RETWEET_RATE / p.mean()
    read, none = table_of(OBSERVATION, tweet=tweet, reader=reader, retweeted=retweeted), np.zeros(0)
    retweets = table_of(RETWEET, read[retweeted])
    return History(np.arange(READERS), pa.array([]), tweets, retweets, read, {}, none, none, none, 0)


def main() -> None:
    history = simulated()
    batch.fit(history, history.retweets, filtered(history, Filters(tweets=1)).part(np.arange(100)))  # compiles
    wall, cpu = time.perf_counter(), time.process_time()
    data = filtered(history, Filters(tweets=1))
    fit = batch.fit(history, history.retweets, data)
    print(
        f"{len(data.observations):,} observations, {sum(map(len, fit.factors)):,} factors,"
        f" {len(fit.objective) - 1} rounds: {time.perf_counter() - wall:.1f} s,"
        f" {time.process_time() - cpu:.1f} s of CPU"
    )


if __name__ == "__main__":
    main()
