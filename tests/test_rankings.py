"""Users and topics are ranked by a bound that allows for thin evidence, the same way everywhere."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from cluster import rows
from oracle import START, random_stream
from scipy.stats import gamma
from wowcast.agents.annotate.stage import Annotator
from wowcast.agents.settings import Settings
from wowcast.agents.shard.rankings import merged_users
from wowcast.agents.shard.stage import Shard
from wowcast.cli.main import main
from wowcast.kernels.hashing import user_keys
from wowcast.models.retweet import ranking
from wowcast.streams.events import Kind, to_batch

SETTINGS = Settings(max_users=1024, max_tweets=4096)
ROUNDS, FANS = 60, 40


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    """`team` retweets all of `boss`, and nobody else. Fans retweet a quarter of `star`. `absent` is only retweeted."""
    chance, records = np.random.default_rng(0), []
    follows = [("team", "boss"), *((f"fan{n}", "star") for n in range(FANS))]
    records += [{"type": "follow", "time": START, "user": user, "target": target} for user, target in follows]

    for n in range(300):  # topics take shape only once the stream has some variety
        records.append({"id": f"x{n}", "time": START, "user": "x", "text": " ".join(f"q{n}x{i}" for i in range(10))})

    def retweet(user, number, author):
        original = {"id": f"{author}{number}", "user": author}
        records.append({"id": f"r{len(records)}", "time": START + len(records), "user": user, "retweet_of": original})

    for n in range(ROUNDS):
        for author in "boss", "star":
            tweet = {"id": f"{author}{n}", "time": START + len(records), "user": author}
            records.append(tweet | {"text": " ".join(f"w{i}" for i in range(12))})
        retweet("team", n, "boss")
        for fan in range(FANS):
            retweet(f"fan{fan}", n, "star" if chance.random() < 0.25 else "absent")
    path = tmp_path_factory.mktemp("rankings") / "stream.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path, Counter(record["retweet_of"]["user"] for record in records if "retweet_of" in record)


def test_the_bound_is_the_poisson_limit():
    counts = np.array([1, 2, 5, 30, 1000])
    np.testing.assert_allclose(ranking.lower_bound(1, counts), gamma.ppf(0.05, counts) / counts, atol=0.012)
    assert ranking.lower_bound(1, 0) == 0


def test_fit_puts_many_retweeters_before_one_devoted_account(stream, tmp_path):
    assert main(["fit", str(stream[0]), "--out", str(tmp_path)]) == 0
    star, boss = rows(tmp_path, "viral_users.csv")
    assert [(row["user"], row["accounts"]) for row in (star, boss)] == [("star", str(FANS)), ("boss", "1")]
    assert float(boss["virality"]) > float(star["virality"]) > float(star["lower_bound"]) > float(boss["lower_bound"])


def test_replay_ranks_alike_in_every_output_and_lists_all_who_were_retweeted(stream, tmp_path, capsys):
    path, retweets = stream
    assert main(["replay", str(path), "--out", str(tmp_path)]) == 0
    authors = [row for row in rows(tmp_path, "users.csv") if row["role"] == "author"]
    found = [(row["user"], int(row["accounts"]), int(row["all_retweets"]), int(row["all_accounts"])) for row in authors]
    assert found == [
        ("star", FANS, retweets["star"], FANS),
        ("boss", 1, ROUNDS, 1),
        ("absent", 0, retweets["absent"], FANS),
    ]
    assert 255 < retweets["star"] - 128 < int(authors[0]["retweets"]) <= retweets["star"]  # but for the last mini-batch
    assert authors[2]["virality"] == authors[2]["lower_bound"] == ""
    best = max(rows(tmp_path, "topics.csv"), key=lambda row: float(row["lower_bound"]))
    assert best["viral_authors"] == "star boss" and best["accounts"] == str(FANS + 1)
    printed = capsys.readouterr().out.split("Most viral topics")[1].splitlines()[1]
    assert f"at least {float(best['lower_bound']):.2f}, from {FANS + 1} accounts" in printed


def test_the_accounts_are_those_of_the_observed_retweets_on_any_number_of_shards():
    events = [event for event in random_stream(0, 6000, users=60) if event.kind not in (Kind.DELETE, Kind.UNFOLLOW)]
    annotated = Annotator(SETTINGS).step(to_batch(events))
    shards = [Shard(SETTINGS, number, 3, record=True) for number in range(3)]
    hits = []
    for shard in shards:
        shard.step(annotated)
        observed = shard.observations()
        observed = observed[: len(observed) - shard.state.tally["pending"][0]]
        hits += observed[observed["retweeted"]][["author", "reader"]].tolist()
    for sender, update in enumerate([shard.share() for shard in shards]):
        for shard in shards[:sender] + shards[sender + 1 :]:
            shard.absorb(update)
    found = merged_users([shard.users() for shard in shards]).to_pylist()
    pairs = {
        (event.ref_user, event.user) for event in events if event.kind == Kind.RETWEET and event.ref_user != event.user
    }
    assert len({(row["user"], row["role"], row["topic"]) for row in found}) == len(found) > 100
    for row in found:
        side, (key,) = int(row["role"] == "reader"), user_keys(pa.array([row["user_id"]]))
        assert row["accounts"] == sum(pair[side] == key for pair in set(hits))
        assert row["all_accounts"] == sum(pair[side] == row["user"] for pair in pairs)
    assert sum(row["retweets"] for row in found) == 2 * len(hits)
