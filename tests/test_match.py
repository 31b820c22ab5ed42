from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from wowcast.streams.events import SCHEMA, Kind
from wowcast.streams.match import Match


@pytest.fixture(scope="module")
def match():
    return Match(seed=1, size=6000)


def of_kind(match, kind):
    return [event for event in match.events.to_pylist() if event["kind"] == kind]


def test_the_seed_decides_the_match():
    first, again, other = Match(3, size=300), Match(3, size=300), Match(4, size=300)
    assert first.events["text"] == again.events["text"]
    assert first.identity == again.identity != other.identity
    assert first.incidents == Match(3, size=50).incidents != other.incidents


def test_reading_resumes_at_a_cursor(match):
    chunks = list(match.read())
    assert sum(len(chunk.events) for chunk in chunks) == match.total
    rest = pa.Table.from_batches([chunk.events for chunk in match.read(chunks[1].cursor)], SCHEMA)
    assert rest["id"].to_pylist() == match.events["id"].to_pylist()[int(chunks[1].cursor) :]
    assert list(match.read(chunks[-1].cursor)) == []


def test_events_are_in_order_and_nobody_retweets_twice(match):
    assert (np.diff(match.events["time"].to_numpy()) >= 0).all()
    tweets = {event["id"]: event for event in of_kind(match, Kind.TWEET)}
    retweets = of_kind(match, Kind.RETWEET)
    assert len({(event["user"], event["ref_id"]) for event in retweets}) == len(retweets)
    for event in retweets:
        original = tweets[event["ref_id"]]
        assert event["ref_time"] == original["time"] < event["time"]
        assert event["ref_user"] == original["user"] != event["user"]


@pytest.mark.parametrize("seed", range(12))
def test_every_phrase_is_filled_in_and_the_score_adds_up(seed):
    match = Match(seed, size=800)
    assert not set("".join(match.events["text"].to_pylist())) & set("{}[]|")
    goals = Counter(incident.team for incident in match.incidents if incident.kind == "goal")
    last = match.incidents[-1]
    assert (last.kind, last.score) == ("full_time", (goals[0], goals[1]))
    assert goals[last.team] > goals[1 - last.team]


def test_followers_retweet_as_the_planted_factors_say(match):
    crowd = match.crowd
    numbers = {name: number for number, name in enumerate(crowd.names)}
    retweeted = {(event["ref_id"], numbers[event["user"]]) for event in of_kind(match, Kind.RETWEET)}
    chances, outcomes = [], []
    for tweet in of_kind(match, Kind.TWEET):
        author, theme = numbers[tweet["user"]], match.themes[tweet["id"]]
        readers = crowd.followers[author]
        chances += list(
            crowd.virality[author, theme] * crowd.theme_virality[theme] * crowd.susceptibility[readers, theme]
        )
        outcomes += [(tweet["id"], reader) in retweeted for reader in readers]
    chances, outcomes = np.array(chances), np.array(outcomes)
    for part in chances < 0.03, chances >= 0.03:
        assert outcomes[part].sum() == pytest.approx(chances[part].sum(), rel=0.15)
    assert outcomes.sum() < 0.8 * len(retweeted)  # strangers retweet too


def test_a_few_tweets_go_viral(match):
    counts = sorted(Counter(event["ref_id"] for event in of_kind(match, Kind.RETWEET)).values())
    assert counts[-1] > 30 * counts[len(counts) // 2]
