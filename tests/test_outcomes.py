"""outcomes.csv and searches of real streams, against counts made from the raw files with none of wowcast's code."""

import csv
import gzip
import html
import json
import re
from collections import Counter, defaultdict
from datetime import datetime

import pytest
from wowcast.api import History
from wowcast.cli.main import main

STREAMS = ["uk-election2015.v1", "keyword2022", "congress2020", "conference2019", "ecology2019", "breaking-news"]
STREAMS += ["weibo", *(f"matches/{name}" for name in ("usa-slovenia", "cameroon-brazil", "mexico-croatia"))]
STREAMS += ["matches/australia-netherlands"]


def native(status):
    """A record of Twitter's v1.1 stream, in the native format's shape."""
    stamp = status.get("timestamp_ms")
    time = int(stamp) / 1000 if stamp else datetime.strptime(status["created_at"], "%a %b %d %X %z %Y").timestamp()
    record = {"id": status["id_str"], "time": time, "user": status["user"]["id_str"], "text": status["text"]}
    if "retweeted_status" in status:
        record["retweet_of"] = native(status["retweeted_status"])
    return record | {"reply_to": status["in_reply_to_status_id_str"]}


def counted(path):
    """Each tweet, and when each account first retweeted it."""
    with gzip.open(path) as lines:
        records = [native(record) if "id_str" in record else record for record in map(json.loads, lines)]
    tweets, retweets = {}, defaultdict(dict)
    for record in sorted(records, key=lambda record: record["time"]):
        if original := record.get("retweet_of"):
            if not tweets.get(original["id"], {}).get("text") and original.get("text"):
                tweets[original["id"]] = original
            tweets.setdefault(original["id"], original)
            retweets[original["id"]].setdefault(record["user"].lower(), record["time"])
        else:
            tweets[record["id"]] = record
    return tweets, retweets


@pytest.mark.parametrize("name", STREAMS)
def test_outcomes_and_searches_agree_with_the_raw_file(shared, tmp_path, name):
    path = shared / "streams" / f"{name}.jsonl.gz"
    assert main(["replay", str(path), "--out", str(tmp_path)]) == 0
    tweets, retweets = counted(path)
    replies = Counter(tweet.get("reply_to") for tweet in tweets.values())
    with (tmp_path / "outcomes.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["tweet_id"] for row in rows) == sorted(tweets)
    for row in rows:
        id = row["tweet_id"]
        assert (int(row["retweets"]), int(row["replies"])) == (len(retweets[id]), replies[id])
        if (posted := tweets[id].get("time")) is not None:
            ages = [time - posted for time in retweets[id].values()]
            expected = sum(age <= 3600 for age in ages), sum(age <= 86400 for age in ages)
            assert (int(row["retweets_1h"]), int(row["retweets_24h"])) == expected

    texts = [html.unescape(tweet.get("text", "")).lower().replace("\N{SOFT HYPHEN}", "") for tweet in tweets.values()]
    with History(tmp_path) as history:
        top = history.search(limit=10)
        assert top["total"] == len(tweets)
        assert [len(retweets[each["id"]]) for each in top["tweets"]] == sorted(map(len, retweets.values()))[:-11:-1]
        # Chinese has no spaces, so its words are found anywhere. An accent is part of its word.
        cut = r"(?=([\u4e00-\u9fff]{2}))" if name == "weibo" else r"(?:[^\W\u3005-\u9fff][\u0300-\u036f]*)+"
        having = Counter(word for text in texts for word in set(re.findall(cut, text)))
        common = [word for word, _ in having.most_common(400) if word.isalpha()][::20]
        assert {word: history.search(word, limit=0)["total"] for word in common} == {w: having[w] for w in common}
