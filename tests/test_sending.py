"""Sending notifications, to real servers on loopback that refuse, stall and recover."""

import doctest
import io
import logging
import re
import subprocess
import sys
import time

import msgspec
import pytest
from broker import free_port
from cluster import until
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from receivers import SECRET, Mail, Webhook
from snapshots import NOW, X_ID, health, snapshot
from wowcast.agents.messages import Notification
from wowcast.cli.main import main
from wowcast.outputs.metrics import Metrics
from wowcast.outputs.sending import message, sender
from wowcast.outputs.sending.destination import open_destinations
from wowcast.outputs.sending.message import compose, inert
from wowcast.outputs.sending.outbox import KEPT_SECONDS, MOST_WAITING, Outbox
from wowcast.outputs.sending.sender import Sender

PINGS = "@everyone <!channel> <@123> <at>Ana</at> <b>x</b> [prize](http://example.org/@here) *b* _i_ `c` ||s|| ~d~"


def note(number, **changes):
    fields = {"title": f"News {number}", "body": "14 retweets", "tweet_ids": [f"t{number}"], "watchlist": "all"}
    fields |= {"user_ids": [f"User{number}"], "alert_ids": [], "time": NOW}
    return Notification(id=f"n{number}", **fields | changes)


def waiting(outbox):
    return [each.notification.id for each in outbox.waiting]


@pytest.fixture
def hook():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture
def mail():
    with Mail() as receiver:
        yield receiver


@pytest.fixture
def logged(caplog):
    """All that reaches the root logger, but for what the test's own mail server says."""
    caplog.set_level(logging.CRITICAL, "mail.log")
    caplog.set_level(logging.DEBUG)
    logging.root.addHandler(handler := logging.StreamHandler(text := io.StringIO()))
    yield text
    logging.root.removeHandler(handler)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(sender, "_LONGEST_PAUSE", 0.1)


def sending(outbox, notifications, *receivers, told=None):
    destinations = open_destinations({"all": [receiver.address for receiver in receivers]})
    made = Sender(destinations, lambda: outbox, ([] if told is None else told).append)
    outbox.add(notifications, made.marks, time.time())
    return made


@pytest.mark.parametrize("mode", ["refuse", "stall"])
def test_what_waits_through_a_fault_and_a_restart_arrives_once_and_no_secret_shows(hook, mail, mode, logged, capfd):
    hook.mode = mail.mode = mode
    outbox, told = Outbox(), []
    with sending(outbox, [note(n) for n in range(3)], hook, mail, told=told) as first:
        until(lambda: len(told) == 2, "both to fail")
        failing = first.health()
        first.stop(30)
    assert [(each.service, each.waiting, bool(each.problem)) for each in failing] == [
        ("JSON", 3, True),
        ("E-Mail", 3, True),
    ]
    assert ("503" in failing[0].problem) == (mode == "refuse")
    metrics = generate_latest(Metrics(snapshot(health=health(destinations=failing)), "live", [])).decode()
    assert 'wowcast_destination_failing{destination="2",service="E-Mail",watchlist="all"} 1.0' in metrics

    saved = msgspec.msgpack.encode(outbox)
    with sending(msgspec.msgpack.decode(saved, type=Outbox), [], hook, mail, told=told) as second:
        until(lambda: len(told) == 4, "both to fail again")
        hook.mode = mail.mode = "accept"
        until(lambda: len(told) == 6 and not second.unsent(), "all to be sent")
        assert [each.problem for each in second.health()] == ["", ""]
    for receiver in hook, mail:
        assert sorted(receiver.ids()) == ["n0", "n1", "n2"]
        assert set(receiver.offered) == set(receiver.accepted)
    assert SECRET not in str([told, failing, metrics, saved, logged.getvalue(), capfd.readouterr()])


def test_neither_a_stalled_destination_nor_a_message_that_is_always_refused_holds_up_the_rest(hook):
    with Webhook() as stalled:
        stalled.mode = "stall"
        stalled.address = stalled.address.replace("rto=2", "rto=60")
        with sending(Outbox(), [note(0, title="poison"), note(1), note(2)], stalled, hook):
            until(lambda: sorted(hook.ids()) == ["n1", "n2"] and len(stalled.offered) == 2, "the others")
        assert not stalled.accepted


def test_a_delete_or_an_erasure_takes_a_waiting_notification_back(hook):
    hook.mode = "refuse"
    with sending(outbox := Outbox(), [note(n) for n in range(3)], hook) as running:
        until(lambda: hook.offered, "an attempt")
        outbox.forget(["t0"], ["uSER2"])
        assert not re.search(b"t0|User2", msgspec.msgpack.encode(outbox))
        until(lambda: hook.offered[-1][0] == "News 1", "the next attempt")
        hook.mode = "accept"
        running.finish(60)
    assert hook.ids() == ["n1"]


def test_the_outbox_is_bounded_for_each_destination_and_counts_what_it_gives_up():
    outbox = Outbox()
    outbox.add([note("x", watchlist="quiet"), note("y", watchlist="nobody")], {"quiet": [7]}, NOW)
    outbox.add([note(n) for n in range(MOST_WAITING + 2)], {"all": [7]}, NOW + 10)
    assert (waiting(outbox)[:2], outbox.given_up) == (["nx", "n2"], 2)
    outbox.add([], {}, NOW + KEPT_SECONDS + 1)
    assert (waiting(outbox)[0], outbox.given_up) == ("n2", 3)


def test_a_message_has_the_text_links_and_id_and_a_tweet_cannot_ping_or_mark_up(hook, mail):
    hostile = note(1, title=f"{PINGS}\r\nBcc: x =?utf-8?q?=40all?=", body=f"@harbour_news: {PINGS}", tweet_ids=[X_ID])
    for destination in open_destinations({"all": [hook.address, mail.address, mail.address + "&format=html"]}):
        assert destination.send(hostile, "https://news.example/wowcast") == ""
    for title, body in *hook.accepted, *mail.accepted:
        assert not re.search(r"@\w|[<>*`|~\[\]]| _", title + body)
        assert "harbour_news" in body and "prize" in title and "\n" not in title
        assert f"https://news.example/wowcast/#?tweet={X_ID}" in body
    assert hook.last["id"] == "n1" and mail.last["Bcc"] is None
    assert set(re.findall(r"<(\w+)", mail.last.get_body(("html",)).get_content())) <= {"br"}


@given(st.lists(st.sampled_from([*"@<>[]()*_~`|#\\ \n\r\u202eax1", "http://", "everyone", "&lt;"])).map("".join))
def test_no_text_keeps_a_mention_or_markup(text):
    assert not re.search(r"@(?!\u200b)|[<>*`|~\[\]\r\u202e]|(?<![^\W_])_|^#+ ", inert(text), re.MULTILINE)


def test_a_long_body_is_cut_before_its_link_and_id():
    made = compose(note(1, body="word " * 900, kind="story", story=7, watchlist="Green"), "http://127.0.0.1:8000", 300)
    assert len(made.body) == 300 and made.body.endswith("…\n\nhttp://127.0.0.1:8000/#?story=7\nid: n1")
    assert made.title == "Green: News 1"
    assert doctest.testmod(message) == (0, 1)


def watchlists(folder, *addresses):
    (folder / "watchlists.toml").write_text(f'[[watchlist]]\nname = "all"\nnotify = {list(addresses)}')
    return ["--watchlists", str(folder / "watchlists.toml")]


def test_the_command_sends_a_test_to_each_destination_and_says_which_failed(hook, mail, tmp_path, capfd):
    closed = f"json://127.0.0.1:{free_port()}/{SECRET}"
    assert main(["notify", *watchlists(tmp_path, hook.address, mail.address)]) == 0
    assert [title for title, _ in hook.accepted + mail.accepted] == ["A test from wowcast"] * 2
    assert main(["notify", *watchlists(tmp_path, closed, hook.address), "all"]) == 1
    assert main(["notify", *watchlists(tmp_path, hook.address), "other"]) == 1
    assert main(["notify", *watchlists(tmp_path, f"nonsense://{SECRET}")]) == 1
    assert main(["notify", *watchlists(tmp_path)]) == 1
    said = "".join(capfd.readouterr())
    for words in "Could not notify destination 1 (JSON)", "called 'other'", "not an address", "nobody to notify":
        assert words in said
    assert SECRET not in said and len(hook.accepted) == 2


def test_apprise_is_imported_only_when_there_is_a_destination():
    code = "import sys, wowcast.cli.sending as s; s.destinations_in(None); sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("now", "places"), [([1, 2], [1, 2]), ([2, 1], [2, 1]), ([2], [None, 1]), ([1, 9], [1, 2]), ([], [None, None])]
)
def test_what_waits_follows_its_address_when_the_list_is_edited(now, places):
    (outbox := Outbox()).add([note(0)], {"all": [1, 2]}, NOW)
    assert [each.place_among(now) for each in outbox.waiting] == places
