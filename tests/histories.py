"""Made-up histories, for the parts of the evaluation that need no pipeline."""

import numpy as np
import pyarrow as pa
from wowcast.evaluation.history import ALERT, FORECAST, OBSERVATION, RETWEET, TWEET, History, table_of
from wowcast.models.text.terms import TERM


def history_of(tweets, retweets, observations=None, users=1000, **others):
    fields = {
        "users": 2 * np.arange(users) + 1,
        "names": pa.array([f"user{i}" for i in range(users)]),
        "observations": np.zeros(0, OBSERVATION) if observations is None else observations,
        "scores": {},
        "terms": np.zeros(0, TERM),
        "forecasts": np.zeros(0, FORECAST),
        "alerts": np.zeros(0, ALERT),
        "end": 1e9,
    }
    return History(tweets=tweets, retweets=retweets, **fields | others)


def planted(seed=0, tweets=600, authors=8, readers=30, topics=6, audience=20):
    """Retweets drawn from V2S itself. Returns the history, and the topics', authors' and readers' true factors."""
    rng = np.random.default_rng(seed)
    virality = rng.uniform(0.3, 1, topics)
    by_author, by_reader = rng.beta(0.8, 1, (authors, topics)), rng.beta(0.8, 1, (readers, topics))
    table = table_of(TWEET, key=2 * np.arange(tweets) + 1, author=rng.integers(authors, size=tweets))
    table["position"], table["time"] = 10 * np.arange(tweets), 60.0 * np.arange(tweets)
    table["topics"] = rng.random((tweets, topics)).argsort()[:, :3]
    table["topic_weights"] = rng.dirichlet([3, 0.6, 0.3], tweets)
    table["topic_focus"], table["terms"], table["arrived"] = 1, 1, True
    tweet = np.repeat(np.arange(tweets), audience)
    reader = rng.random((tweets, readers)).argsort()[:, :audience].ravel()
    k, author = table["topics"][tweet], table["author"][tweet]
    p = (
        table["topic_weights"][tweet] * virality[k] * by_author[author[:, None], k] * by_reader[reader[:, None], k]
    ).sum(1)
    observations = table_of(OBSERVATION, tweet=tweet, reader=reader, position=10 * tweet + 5)
    observations["retweeted"] = rng.random(len(p)) < p
    retweets = table_of(RETWEET, observations[observations["retweeted"]])
    retweets["time"] = table["time"][retweets["tweet"]] + 30
    return history_of(table, retweets, observations, max(authors, readers)), (virality, by_author, by_reader)


def dense_mixes(tweets):
    mixes = np.zeros((len(tweets), 100))
    np.put_along_axis(mixes, tweets["topics"].astype(int), tweets["topic_weights"], 1)
    return mixes
