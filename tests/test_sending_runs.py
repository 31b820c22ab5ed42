"""Notifications from whole runs, in one process and on Kafka, with the process that sends them killed meanwhile."""

import json
import shutil
import signal

import pytest
from cluster import Cluster, Process, until, write_match
from receivers import SECRET, Mail, Webhook
from wowcast.agents.kafka.receipts import ReceiptTopic
from wowcast.agents.local import saving
from wowcast.cli import sending
from wowcast.cli.main import main
from wowcast.outputs.sending.destination import Destination
from wowcast.state.checkpoints.store import Store

SMALL = "--viral", "20", "--max-users", "20000", "--max-tweets", "20000"


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    write_match(path := tmp_path_factory.mktemp("match") / "match.jsonl", 3000)
    return path


@pytest.fixture
def desk(tmp_path):
    """Both receivers, and the flag that names them."""
    with Webhook() as hook, Mail() as mail:
        path = tmp_path / "watchlists.toml"
        path.write_text(f'[[watchlist]]\nname = "all"\nper_hour = 4\nnotify = {[hook.address, mail.address]}')
        yield hook, mail, ("--watchlists", str(path))


def written(folder):
    return [json.loads(line) for line in (folder / "notifications.jsonl").read_text().splitlines()]


def assert_no_secret_in(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files and not [path for path in files if SECRET.encode() in path.read_bytes()]


def test_a_replay_sends_only_when_asked_and_goes_on_after_a_kill(match, desk, tmp_path):
    hook, mail, watchlists = desk
    assert main(["replay", str(match), *SMALL, *watchlists, "--out", str(tmp_path / "preview")]) == 0
    expected = sorted(each["id"] for each in written(tmp_path / "preview"))
    assert len(expected) >= 3 and not hook.offered and not mail.offered

    hook.mode, mail.mode = "refuse", "stall"
    flags = ["replay", match, *SMALL, *watchlists, "--notify", "--state", tmp_path / "state", "--out", tmp_path / "out"]
    first = Process([*flags, "--speed", 300, "--checkpoint-seconds", 0.5], tmp_path / "first.log")
    try:
        first.says("(JSON)")
        first.says("(E-Mail)")
    finally:
        first.stop()
    assert first.popen.returncode == -signal.SIGKILL and SECRET not in first.log
    hook.mode = mail.mode = "accept"
    for _ in range(2):  # the second has nothing left to send
        assert main(list(map(str, flags))) == 0
        assert sorted(hook.ids()) == sorted(mail.ids()) == expected
    assert_no_secret_in(tmp_path / "state", tmp_path / "out")


def test_a_run_that_goes_back_to_a_checkpoint_sends_nothing_twice(match, desk, tmp_path):
    hook, mail, watchlists = desk
    flags = ["replay", str(match), *SMALL, *watchlists, "--notify", "--state"]
    assert main([*flags, str(tmp_path / "first")]) == 0
    sent = hook.ids()
    (tmp_path / "uncommitted").mkdir()  # as a crash before the first checkpoint leaves it
    shutil.copy(tmp_path / "first/sent", tmp_path / "uncommitted")
    assert main([*flags, str(tmp_path / "uncommitted")]) == 0
    assert len(sent) >= 3 and hook.ids() == sent and sorted(mail.ids()) == sorted(sent)


def test_what_is_unsent_at_the_end_waits_in_the_state_unless_its_author_is_erased(match, desk, tmp_path, monkeypatch):
    hook, _, watchlists = desk
    hook.mode = "refuse"
    monkeypatch.setattr(sending, "_PATIENCE_SECONDS", 0.1)
    state = "--state", str(tmp_path / "state")
    assert main(["replay", str(match), *SMALL, *watchlists, "--notify", *state]) == 0
    with Store(tmp_path / "state") as store:
        unsent = [each.notification for each in saving.load(store)[1].outbox.waiting if each.number == 1]
    author = next(each.user_ids[0] for each in unsent if each.user_ids)
    assert main(["erase", author, *state]) == 0
    hook.mode = "accept"
    monkeypatch.undo()
    assert main(["replay", str(match), *SMALL, *watchlists, "--notify", *state]) == 0
    assert hook.ids() == [each.id for each in unsent if author not in each.user_ids] != []


def test_on_kafka_every_notification_arrives_though_the_worker_that_sends_is_killed(match, desk, tmp_path, server):
    hook, mail, watchlists = desk
    lines = match.read_text().splitlines(keepends=True)
    middle = len(lines) * 68 // 100  # the follows come first, and both parts must have news
    for name, part in ("quiet", lines[:middle]), ("loud", lines[middle:]):
        (tmp_path / f"{name}.jsonl").write_text("".join(part))
    with Cluster(server, tmp_path, *SMALL, *watchlists, "--shards", 1) as cluster:
        for name in "ab":
            cluster.start(name)
        cluster.ready()
        assert cluster.feed(tmp_path / "quiet.jsonl", "--out", tmp_path / "quiet").wait() == 0
        assert written(tmp_path / "quiet") and not hook.offered
        hook.mode, mail.mode = "stall", "refuse"
        feeder = cluster.feed(tmp_path / "loud.jsonl", "--notify", "--speed", 200, "--out", tmp_path / "loud")

        def failing(worker):
            return [bool(each["problem"]) for each in worker.snapshot()["health"]["destinations"]]

        until(lambda: all(failing(worker) == [True] * 2 for worker in cluster.workers.values()), "faults", 0.3)
        victim = cluster.workers.pop(cluster.holder("monitor"))
        (survivor,) = cluster.workers.values()
        assert "Cannot notify" in victim.log and "Cannot notify" not in survivor.log
        victim.says("saved monitor")  # so that some wait in the checkpoint, and the rest are found again
        victim.stop()
        survivor.says("Cannot notify")
        hook.mode = mail.mode = "accept"
        assert feeder.wait() == 0, feeder.log
        expected = sorted(each["id"] for each in written(tmp_path / "loud"))
        until(lambda: set(hook.ids()) & set(mail.ids()) >= set(expected), "every notification", 0.3)
        assert len(expected) >= 3 and sorted(hook.ids()) == sorted(mail.ids()) == expected
        until(lambda: failing(survivor) == [False] * 2, "health to mend", 0.3)
        receipts = ReceiptTopic(cluster.broker)  # as the next owner of the monitor would read them
        marks = [Destination(("all", 1), each.address).mark for each in (hook, mail)]
        wanted = [f"{id}/{number}/{mark}" for id in expected for number, mark in enumerate(marks, 1)]
        until(lambda: all(map(receipts.has, wanted)), "the receipts")
        assert not receipts.has(f"{expected[0]}/3/0")
        assert SECRET not in str([victim.log, survivor.log, survivor.snapshot()])
    assert_no_secret_in(tmp_path / "a", tmp_path / "b", tmp_path / "loud")
