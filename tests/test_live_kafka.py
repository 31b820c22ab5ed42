"""The compose file's live feed, on real Kafka."""

import json
import signal
import time
from pathlib import Path

import live_servers as fake
import yaml
from cluster import Cluster, until
from live_servers import REPOST, post, reaction
from wowcast.outputs.hiding import NOT_SHOWN


def test_the_feed_follows_the_workers_watchlists_and_their_page_has_handles(server, tmp_path):
    service = yaml.safe_load((Path(__file__).parents[1] / "docker-compose.yml").read_text())["services"]["bluesky-feed"]
    _, *flags = (flag.replace("/data", str(tmp_path)) for flag in service["command"])
    assert service["volumes"] == ["bluesky-feed:/data"]
    (watchlists := tmp_path / "desk.toml").write_text('[[watchlist]]\nname = "Ours"\nquery = "from:ana.example"')
    log = [post("ana", 1, "I concede"), post("shy", 1, "quince")]
    log += [reaction(REPOST, f"fan{n}", "ana", 1) for n in range(30)]
    stream = fake.Jetstream(log, start=time.time() - 600)
    appview = fake.AppView(hidden=["shy"], followers={"ana": ["bo", "cy"]})
    with Cluster(server, tmp_path, "--shards", 1, "--viral", 20) as cluster, stream.running(2) as url:
        worker = cluster.start("a")
        cluster.ready()
        with appview.running() as lookups:
            feeder = cluster.feed(*flags, "--url", url, "--appview", lookups, "--watchlists", watchlists)
            until(lambda: worker.snapshot()["counts"]["follows"] == 2 and worker.snapshot()["firing"], "an alert")
            assert worker.snapshot()["counts"]["tweets"] == 1

            watchlists.write_text('[[watchlist]]\nname = "Fruit"\nquery = "quince"')
            assert cluster.run("change", "--watchlists", watchlists).wait() == 0

            def hidden():
                log.append(post("shy", len(log), "quince"))
                return NOT_SHOWN in json.dumps(worker.snapshot())

            until(hidden, "a hidden post", pause=0.5)
            assert "shy" not in json.dumps(worker.snapshot())
            assert feeder.stop(signal.SIGTERM) == 0, feeder.log
        assert cluster.messages("alerts")[0]["user"] == "ana.example"
    assert (tmp_path / "state/bluesky.sqlite").exists()
