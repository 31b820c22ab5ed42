"""A run that goes on from --state keeps what that state wrote, and says what its results are of."""

import json
import shutil
from importlib.metadata import version

import live_servers as fake
import pytest
import xxhash
from live_servers import TOKEN, x_post
from made_up_results import rows_of
from released import NoRelease, run_release
from wowcast.agents.local.saving import Progress
from wowcast.agents.messages import Counts
from wowcast.cli.main import main
from wowcast.cli.resuming import resumed
from wowcast.streams.archive import Archive

START = 1_400_000_000


def archive(folder, name, *seconds, others=()):
    records = [{"id": f"t{n}", "time": START + n, "user": "ana", "text": "Polls close"} for n in seconds]
    (folder / name).write_text("".join(json.dumps(record) + "\n" for record in (*records, *others)))
    return folder / name


def replay(folder, *arguments, out="out"):
    places = ("--state", folder / "state", *(("--out", folder / out) if out else ()))
    return main(["replay", *map(str, (*arguments, *places))])


def ids(path):
    return [row["tweet_id"] for row in rows_of(path)]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_watch_goes_on_with_other_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("WOWCAST_X_TOKEN", TOKEN)
    settings = ["--viral", 10, "--deliveries"], ["--viral", 20], ["--alert-probability", 0.9]
    for run, flags in enumerate(settings, 1):
        with fake.X([[x_post(run), "idle"]]).running() as url:
            places = "--out", tmp_path / "out", "--state", tmp_path / "state", "--max-posts", run
            assert main(["watch", "x", "--url", url, "--no-listen", *map(str, (*places, *flags))]) == 0
        assert len(ids(tmp_path / "out/tweets.csv")) == summary(tmp_path / "out")["tweets"] == run
    assert (tmp_path / "out/deliveries.csv").exists()
    assert [run["settings"]["viral"] for run in summary(tmp_path / "out")["earlier_runs"]] == [10, 20]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_later_archives_add_to_the_folder_and_the_report_names_them_all(tmp_path, format):
    first, second = archive(tmp_path, "a.jsonl", 1, 2), archive(tmp_path, "b.jsonl", 3)
    assert replay(tmp_path, first, "--format", format) == 0
    assert replay(tmp_path, second, "--format", format) == 0
    assert ids(tmp_path / f"out/tweets.{format}") == ["t1", "t2", "t3"]
    assert summary(tmp_path / "out")["tweets"] == 3
    assert '"source":"a.jsonl, then b.jsonl"' in (tmp_path / "out/report.html").read_text()


def test_a_live_run_without_state_keeps_the_results_of_the_last(tmp_path, monkeypatch):
    monkeypatch.setenv("WOWCAST_X_TOKEN", TOKEN)
    for number in 1, 2:
        with fake.X([[x_post(number), "idle"]]).running() as url:
            assert main(["watch", "x", "--url", url, "--no-listen", "--max-posts", "1", "--out", str(tmp_path)]) == 0
    assert len({*ids(tmp_path / "earlier-1/tweets.csv"), *ids(tmp_path / "tweets.csv")}) == 2


def test_a_file_that_the_state_has_had_does_not_count_again_once_its_events_are_forgotten(tmp_path):
    old, new = archive(tmp_path, "old", *range(1000)), archive(tmp_path, "new", 1000)
    for files in [old], [old, new], [old]:
        assert replay(tmp_path, *files, "--max-tweets", 64) == 0
    assert len(ids(tmp_path / "out/tweets.csv")) == summary(tmp_path / "out")["tweets"] == 1001


def test_the_summary_records_the_version_inputs_and_settings(tmp_path):
    (follows := tmp_path / "follows.csv").write_text("follower,followee\nbo,ana\n")
    source = archive(tmp_path, "a.jsonl", 1)
    for _ in range(2):
        assert replay(tmp_path, source, "--follows", follows, "--viral", 12) == 0
    found = summary(tmp_path / "out")
    assert (found["version"], found["settings"]["viral"], found["earlier_runs"]) == (version("wowcast"), 12, [])
    assert found["inputs"] == [
        {"kind": kind, "name": path.name, "xxh128": xxhash.xxh3_128_hexdigest(path.read_bytes())}
        for kind, path in (("archive", source), ("follows", follows))
    ]


def test_finished_input_is_not_passed_off_as_scored_with_other_settings(tmp_path, capsys):
    source = archive(tmp_path, "a.jsonl", 1)
    assert replay(tmp_path, source) == 0
    for flags, words in (("--viral", 5), "with other settings"), (("--format", "parquet"), "use --format csv"):
        assert replay(tmp_path, source, *flags) == 1
        assert words in capsys.readouterr().err
    assert ids(tmp_path / "out/tweets.csv") == ["t1"] and summary(tmp_path / "out")["tweets"] == 1


def test_a_folder_goes_on_after_it_is_moved_or_left_out_or_loses_a_file(tmp_path):
    assert replay(tmp_path, archive(tmp_path, "a", 1)) == 0
    assert replay(tmp_path, archive(tmp_path, "b", 2), out=None) == 0
    (tmp_path / "out").rename(tmp_path / "moved")
    (tmp_path / "moved/forecasts.csv").unlink()
    assert replay(tmp_path, archive(tmp_path, "c", 3), out="moved") == 0
    assert ids(tmp_path / "moved/tweets.csv") == ["t1", "t3"]
    assert ids(tmp_path / "moved/forecasts.csv") == ["t3"]
    shutil.rmtree(tmp_path / "moved")
    assert replay(tmp_path, archive(tmp_path, "d", 4), out="moved") == 0
    assert ids(tmp_path / "moved/tweets.csv") == ["t4"] and summary(tmp_path / "moved")["tweets"] == 1


def test_going_back_to_an_earlier_folder_sets_its_results_aside(tmp_path):
    for second, out in enumerate(["one", "two", "one"]):
        assert replay(tmp_path, archive(tmp_path, "in", second), out=out) == 0
    assert [ids(tmp_path / name / "tweets.csv") for name in ("one/earlier-1", "two", "one")] == [["t0"], ["t1"], ["t2"]]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_folder_that_the_release_began_goes_on(tmp_path, format, unavailable):
    erasure = {"type": "erase", "time": START + 2, "user": "ana"}
    flags = "--format", format, "--deliveries"
    first = archive(
        tmp_path, "a.jsonl", 1, others=[erasure, {"id": "b", "time": START + 3, "user": "bo", "text": "Hi"}]
    )
    first.write_text(first.read_text() + "{broken\n")
    try:
        run_release("replay", first, "--out", tmp_path / "out", "--state", tmp_path / "state", *flags)
    except NoRelease as error:
        unavailable(str(error))
    before = rows_of(tmp_path / f"out/tweets.{format}")
    assert replay(tmp_path, first, *flags) == 0
    assert replay(tmp_path, archive(tmp_path, "b.jsonl", 4), *flags) == 0
    after = rows_of(tmp_path / f"out/tweets.{format}")
    assert [row["tweet_id"] for row in after] == ["", "b", "t4"]
    assert all(old.items() <= new.items() for old, new in zip(before, after, strict=False))
    assert len(rows_of(tmp_path / f"out/rejected.{format}")) == 1
    assert summary(tmp_path / "out").items() >= {"tweets": 3, "rejected": 1}.items()
    assert not (tmp_path / "out/earlier-1").exists()


def test_the_releases_place_in_an_archive_skips_nothing_though_fewer_records_are_rejected(tmp_path):
    source = Archive([archive(tmp_path, "a.jsonl", 1, 2, 3)])
    after_its_rejects = Progress(source.identity, cursor="1", rejected=1)
    progress = resumed(after_its_rejects, Counts(), source.identity, None)
    assert sum(len(chunk.events) for chunk in source.read(progress.cursor)) == 3


@pytest.mark.parametrize("service", ["bluesky", "x"])
def test_an_archive_between_two_live_runs_does_not_lose_the_live_place(service):
    between = resumed(Progress(service, cursor="1234"), Counts(), "a file of deletes", None)
    assert between.cursor == "" and resumed(between, Counts(), service, None).cursor == "1234"
