"""The batch fit of V2S, and the `fit` and `evaluate` commands."""

import json

import msgspec
import numpy as np
import pytest
from cluster import rows, write_match
from histories import planted
from wowcast.api import Scorer
from wowcast.cli.main import main
from wowcast.evaluation import batch
from wowcast.evaluation.filters import Filters, filtered
from wowcast.evaluation.plots import pictures
from wowcast.evaluation.report import Report
from wowcast.models.text.topics import TOPICS
from wowcast.streams.files import LISTING


def test_the_fit_recovers_planted_chances_and_never_climbs():
    history, (by_topic, by_author, by_reader) = planted(tweets=3000)
    data = filtered(history, Filters(tweets=1))
    fit = batch.fit(history, history.retweets, data)
    author, reader = history.tweets["author"][data.observations["tweet"], None], data.observations["reader"][:, None]
    topics = data.topics % len(by_topic)
    truth = (data.weights * by_topic[topics] * by_author[author, topics] * by_reader[reader, topics]).sum(1)
    assert np.corrcoef(batch.predict(fit.factors, data), truth)[0, 1] > 0.9
    assert np.all(np.diff(fit.objective) < 1e-2)


@pytest.mark.parametrize("half", ["users", "topics"])
def test_the_objectives_gradient_agrees_with_finite_differences(half):
    history, rng = planted(tweets=100)[0], np.random.default_rng(0)
    problem = batch.problem_of(history, history.retweets, filtered(history, Filters(tweets=1)))
    z = rng.normal(0, 0.5, len(problem.free))
    objective, x = (
        (batch.by_users(problem, z), z[TOPICS:]) if half == "users" else (batch.by_topics(problem, z), z[:TOPICS])
    )
    for direction in rng.normal(0, 0.01, (5, len(x))):
        change = (objective(x + direction)[0] - objective(x - direction)[0]) / 2
        assert objective(x)[1] @ direction == pytest.approx(change, rel=0.01, abs=2e-4)


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    write_match(path := tmp_path_factory.mktemp("match") / "match.jsonl", 4000)
    return str(path)


def test_fit_writes_rankings_and_a_state_to_go_on_from(match, tmp_path, capsys):
    command = ["fit", match, "--out", str(tmp_path / "out"), "--state", str(tmp_path / "state")]
    assert main(command) == 0
    assert "The most viral authors" in capsys.readouterr().out
    fitted = {
        int(row["topic"]): float(row["virality"])
        for row in rows(tmp_path / "out", "topic_rankings.csv")
        if row["virality"]
    }
    with Scorer(tmp_path / "state") as scorer:
        stored = {topic.number: topic.virality for topic in scorer.snapshot().topics}
    assert fitted and fitted == pytest.approx({topic: stored[topic] for topic in fitted}, abs=2e-3)
    made_by = json.loads((tmp_path / "out/fit.json").read_text())
    assert made_by["version"] and made_by["inputs"][0]["name"] == "match.jsonl"
    assert made_by["settings"].keys() >= {"language", "min_tweets"}
    assert main(command) == 1 and "already holds a state" in capsys.readouterr().err


def test_evaluate_compares_with_every_baseline(match, tmp_path):
    assert main(["evaluate", match, "--out", str(tmp_path), "--viral", "10"]) == 0
    report = json.loads((tmp_path / "evaluation.json").read_text())
    precision = {name: model["ap"] for name, model in report["readers"]["models"].items()}
    baselines = {"smoothed_rates", "boosted_trees", "b1", "b2", "b3", "ctr"}
    assert precision.keys() == {"p_retweet", "without_surprise", "v2s", *baselines}
    assert precision["p_retweet"] > precision["b1"]
    assert report["tweets"]["ages"][-1]["models"].keys() == {"forecast", "szabo_huberman", "seismic"}
    assert all((tmp_path / name).read_bytes()[1:4] == b"PNG" for name in ("precision_recall.png", "calibration.png"))


def test_plots_in_another_format_replace_the_last_ones(match, tmp_path):
    (tmp_path / "calibration.png").touch()
    (tmp_path / LISTING).write_text("calibration.png\n")
    assert main(["evaluate", match, "--out", str(tmp_path), "--plots", "svg", "--no-trees", "--topics", "20"]) == 0
    plots = {path.name: b"<svg" in path.read_bytes() for path in tmp_path.glob("[cp]*")}
    assert plots == {"calibration.svg": True, "precision_recall.svg": True}
    report = msgspec.json.decode((tmp_path / "evaluation.json").read_bytes(), type=Report)
    assert "boosted_trees" not in report.readers.models
    report.tweets = None
    assert all(picture.startswith(b"%PDF") and b"CreationDate" not in picture for picture in pictures(report, "pdf"))


def test_fit_loosens_the_papers_filters_if_it_must_but_not_a_flag(tmp_path, capsys):
    """No author here writes more than two tweets."""
    events = [{"type": "follow", "time": 1e9, "user": f"r{r}", "target": f"a{a}"} for r in range(20) for a in range(4)]
    for n in range(8):
        tweet = {"id": f"t{n}", "time": 1e9 + 100 * n, "user": f"a{n % 4}", "text": "rain wind hail"}
        retweet = {"time": tweet["time"] + 1, "retweet_of": tweet}
        events += [tweet, *(retweet | {"id": f"{n}-{r}", "user": f"r{r}"} for r in range(n % 3, 20, 3))]
    (path := tmp_path / "few.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert main(["fit", str(path), "--json", "--topics", "3"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert len(summary["topics"]) == 3 and summary["size"]["positives"] >= 30
    assert summary["settings"]["min_tweets"] == 2 and "--min-tweets 2 --min-focus 0" in summary["notes"][-1]
    assert main(["fit", str(path), "--min-tweets", "5"]) == 1 and "cannot be fitted" in capsys.readouterr().err


def test_evaluate_runs_both_papers_protocols(match, capsys):
    assert main(["evaluate", match, "--paper", "--splits", "1", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["v2s_paper"]["models"].keys() >= {"v2s", "b1", "b2", "b3", "ctr"} and report["surprise_paper"]


@pytest.mark.parametrize(("command", "status"), [("evaluate", 0), ("fit", 1)])
def test_a_stream_with_no_retweets_is_explained(tmp_path, capsys, command, status):
    (tmp_path / "one.jsonl").write_text('{"id": "1", "time": 1404502139, "user": "ana", "text": "Goal!"}')
    assert main([command, str(tmp_path / "one.jsonl")]) == status
    assert "no retweets" in "".join(capsys.readouterr())
