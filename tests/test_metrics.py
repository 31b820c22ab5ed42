import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from snapshots import NASTY, NOW, X_ID, alert, health, snapshot
from wowcast.outputs.metrics import HOLD_SECONDS, MAX_ALERTS, AlertSeries, Metrics


def scrape(shown):
    series = AlertSeries()
    series.update(shown, 0)
    text = generate_latest(Metrics(shown, "live", series.labels())).decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(shown):
    return {(sample.name, *sample.labels.values()): sample.value for sample in scrape(shown)}


def with_alerts(*alerts, **changes):
    return snapshot(alerts=list(alerts), firing=[each for each in alerts if each.status == "firing"], **changes)


@pytest.fixture
def shown_after():
    """Gives a process that began with no alerts a snapshot at a time, and returns what Prometheus would see."""
    series = AlertSeries()
    series.update(with_alerts(), 0)

    def show(now, *alerts, **changes):
        series.update(with_alerts(*alerts, **changes), now)
        return series.labels()

    return show


def test_the_snapshot_is_what_is_exported():
    exported = values(snapshot())
    assert exported["wowcast_events_total", "retweet"] == 9000
    assert exported["wowcast_alerts_total", "viral"] == 10
    assert exported[("wowcast_rejects_total",)] == 2
    assert [exported["wowcast_latency_seconds_bucket", bound] for bound in ("0.1", "1.0", "+Inf")] == [7, 9, 10]
    assert exported[("wowcast_latency_seconds_count",)] == 10


def test_what_is_not_known_has_no_sample():
    exported = values(snapshot(time=None, series=[], health=health(last_event_at=None, latency={})))
    assert ("wowcast_last_event_timestamp_seconds",) not in exported
    assert ("wowcast_stream_timestamp_seconds",) not in exported
    assert exported[("wowcast_latency_seconds_count",)] == 0


def test_an_alert_names_and_links_its_tweet():
    (firing,) = [sample for sample in scrape(with_alerts(alert(X_ID))) if sample.name == "wowcast_alert_firing"]
    assert firing.labels == {
        "kind": "viral",
        "id": f"viral:{X_ID}",
        "tweet_id": X_ID,
        "user": "harbour_news",
        "text": "Recount ordered",
        "detail": "14 retweets so far, 1,200 forecast in its first hour",
        "url": f"https://x.com/i/status/{X_ID}",
    }


def test_ids_are_only_on_the_firing_alerts_and_a_burst_of_fifty_loses_none():
    samples = scrape(with_alerts(*(alert(f"t{number}", time=NOW + number) for number in range(50))))
    named = [sample for sample in samples if sample.labels.keys() - {"kind", "le", "outcome"}]
    assert {sample.name for sample in named} == {"wowcast_alert_firing"}
    assert [sample.labels["tweet_id"] for sample in named] == [f"t{number}" for number in range(50)]


@given(st.text() | st.just(NASTY) | st.just('"} 1\nwowcast_forged 1\n#\\'))
def test_any_text_stays_one_short_label(text):
    samples = scrape(with_alerts(alert(user=text, text=text)))
    assert [sample.name for sample in samples] == [sample.name for sample in scrape(with_alerts(alert()))]
    (label,) = [sample.labels["text"] for sample in samples if sample.labels.get("id")]
    assert len(label) <= 100
    assert not set(label) & set("\n\r\x1b\x00\u202e")


def test_an_alert_that_came_and_went_between_snapshots_is_held_for_a_scrape(shown_after):
    over = alert(status="resolved", outcome="viral")
    assert [labels.id for labels in shown_after(1, over)] == ["viral:t1"]
    assert shown_after(HOLD_SECONDS, over)
    assert not shown_after(HOLD_SECONDS + 1, over)
    assert not shown_after(HOLD_SECONDS + 2, over)


def test_labels_stay_the_same_from_firing_to_resolving(shown_after):
    first = shown_after(1, alert())
    assert shown_after(5, alert(status="resolved", retweets=99)) == first


def test_a_long_alert_lasts_until_it_resolves_or_the_replay_ends(shown_after):
    shown_after(1, alert("a"), alert("b"))
    assert [labels.tweet_id for labels in shown_after(900, alert("a"), alert("b", status="resolved"))] == ["a"]
    assert not shown_after(901, alert("a"), health=health(finished=True))


def test_an_alert_that_was_crowded_out_does_not_page_again(shown_after):
    oldest = alert("oldest", time=0)
    shown_after(1, oldest)
    crowd = [alert(str(number)) for number in range(MAX_ALERTS)]
    assert "oldest" not in [labels.tweet_id for labels in shown_after(2, oldest, *crowd)]
    assert not shown_after(900, oldest)


def test_a_restart_does_not_send_old_news():
    series = AlertSeries()
    series.update(with_alerts(alert("old", status="resolved"), alert("current")), 0)
    assert [labels.tweet_id for labels in series.labels()] == ["current"]


@pytest.mark.parametrize("removed", ["text", "user"])
def test_a_deleted_tweet_or_erased_author_is_not_held(shown_after, removed):
    assert shown_after(1, alert())
    assert not shown_after(2, alert(status="resolved", outcome="deleted", **{removed: ""}))
