"""deploy/'s monitoring files, against real Prometheus and Alertmanager on loopback."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml
from snapshots import NOW
from wowcast.web.api import BEHIND, STALLED

DEPLOY = Path(__file__).parents[1] / "deploy"
RULES = yaml.safe_load((DEPLOY / "prometheus-rules.yml").read_text())
RULES = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
GRAFANA = json.loads((DEPLOY / "grafana/wowcast.json").read_text())

HIT_TIME = NOW + 4000
HIT_ID = str(int((HIT_TIME - 1288834974.657) * 1000) << 22)
HIT_TEXT = 'Recount <b>ordered</b> in "Eastport" {{ .x }} \\ 🎉 مرحبا'


@pytest.fixture(scope="module")
def program(unavailable):
    def find(name):
        return shutil.which(name) or shutil.which(f"prometheus-{name}") or unavailable(f"{name} is not on PATH")

    return find


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_promtool_passes_the_config_and_a_unit_test_of_every_rule(program):
    check(program("promtool"), "check", "config", DEPLOY / "prometheus.yml")
    check(program("promtool"), "test", "rules", DEPLOY / "prometheus-rules.test.yml")
    tests = yaml.safe_load((DEPLOY / "prometheus-rules.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    for fires in (True, False):
        assert {case["alertname"] for case in cases if ("exp_alerts" in case) == fires} == RULES.keys()


def test_the_pager_and_the_dashboard_agree_on_what_is_unhealthy():
    assert f"> {STALLED}\n" in RULES["FeedStalled"]["expr"]
    assert f"> {BEHIND} " in RULES["FallingBehind"]["expr"]


@pytest.mark.parametrize("name", RULES)
def test_news_goes_to_the_newsroom_and_faults_to_operations(program, name):
    labels = f"severity={RULES[name]['labels']['severity']}"
    receiver = check(program("amtool"), "config", "routes", "test", f"--config.file={DEPLOY}/alertmanager.yml", labels)
    assert receiver.strip() == (
        "newsroom" if name in ("ViralTweet", "Moment", "Story", "PileOn", "Coordination") else "operations"
    )


def test_grafana_needs_no_plug_in_and_uses_the_provisioned_source():
    (source,) = yaml.safe_load((DEPLOY / "grafana/datasource.yml").read_text())["datasources"]
    assert {panel["type"] for panel in GRAFANA["panels"]} <= {"stat", "table", "timeseries"}
    assert {panel["datasource"]["uid"] for panel in GRAFANA["panels"]} == {source["uid"]}


def test_compose_mounts_the_files_and_prometheus_scrapes_every_worker():
    services = yaml.safe_load((DEPLOY.parent / "docker-compose.yml").read_text())["services"]
    for name in ("prometheus", "alertmanager", "grafana"):
        sources = [volume.partition(":")[0] for volume in services[name]["volumes"] if volume.startswith("./")]
        assert sources
        assert all((DEPLOY.parent / source).is_file() for source in sources)
        assert all(port.startswith("127.0.0.1:") for port in services[name]["ports"])
    workers = {name: service["ports"][0] for name, service in services.items() if name.startswith("worker")}
    (job,) = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"{name}:{port.split(':')[-1]}" for name, port in workers.items()]}]


def evening():
    """Three hours of chatter with a few retweets each, and one tweet that takes off."""
    subjects = ["queue at the school", "rain on the count", "turnout in the north", "boxes by ferry", "tea for clerks"]
    for number in range(1000):
        posted = NOW + 11 * number
        hit = number == 363
        tweet = {"id": HIT_ID if hit else f"t{number}", "user": "harbour_news" if hit else f"user{number % 30}"}
        yield {**tweet, "time": posted, "text": HIT_TEXT if hit else subjects[number % 5]}
        for turn in range(120 if hit else number % 7):
            reader = f"user{(number + 7 * turn + 1) % (200 if hit else 30)}"
            yield {"id": f"r{number}-{turn}", "time": posted + 5 * turn + 5, "user": reader, "retweet_of": tweet}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def fetch(address, path):
    with build_opener(ProxyHandler({})).open(f"http://{address}{path}", timeout=30) as response:
        return response.read().decode()


def eventually(what, probe):
    for _ in range(800):
        with suppress(OSError):
            if found := probe():
                return found
        time.sleep(0.25)
    pytest.fail(f"gave up waiting for {what}")


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.alerts += [{**alert, "path": self.path} for alert in message["alerts"]]
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.alerts = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def start():
    with ExitStack() as running:

        def launch(*command):
            running.callback(running.enter_context(subprocess.Popen(command)).kill)

        yield launch


def configure(folder, wowcast, alertmanager, webhook_port):
    """The shipped files with only their addresses changed, and their intervals shortened."""
    shutil.copy(DEPLOY / "prometheus-rules.yml", folder)
    shutil.copytree(DEPLOY / "tokens", folder / "tokens")
    config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    config["global"] = dict.fromkeys(config["global"], "1s")
    (job,), (manager,) = config["scrape_configs"], config["alerting"]["alertmanagers"]
    # One process under two names stands for two workers, which serve the same snapshot.
    job["static_configs"] = [{"targets": [wowcast], "labels": {"instance": name}} for name in ("one", "two")]
    manager["static_configs"] = [{"targets": [alertmanager]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    routing = yaml.safe_load((DEPLOY / "alertmanager.yml").read_text())
    routing["route"]["routes"][0]["group_interval"] = "1s"
    for receiver in routing["receivers"]:
        (hook,) = receiver["webhook_configs"]
        hook["url"] = f"http://127.0.0.1:{webhook_port}/{receiver['name']}"
    (folder / "alertmanager.yml").write_text(yaml.safe_dump(routing))


def test_slack_gets_a_title_a_body_and_a_link_and_no_ping(program, start, tmp_path):
    class Slack(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["attachments"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

    posted, address = [], free_address()
    with ThreadingHTTPServer(("127.0.0.1", 0), Slack) as slack:
        routing = yaml.safe_load((DEPLOY / "alertmanager.yml").read_text())
        routing["receivers"][0] = {
            "name": "newsroom",
            "slack_configs": [{"api_url": f"http://127.0.0.1:{slack.server_port}"}],
        }
        (tmp_path / "alertmanager.yml").write_text(yaml.safe_dump(routing))
        shutil.copy(DEPLOY / "alertmanager.tmpl", tmp_path)
        flags = f"--config.file={tmp_path}/alertmanager.yml", f"--storage.path={tmp_path}", "--cluster.listen-address="
        start(program("alertmanager"), *flags, f"--web.listen-address={address}")
        eventually("Alertmanager", lambda: fetch(address, "/-/ready"))
        notes = "summary=Taking off: @a_b: <!here> *Recount*", "description=14 retweets.", "link=https://example.org/1"
        add = "alert", "add", "ViralTweet", "severity=news", "watchlist=Eastport", *(f"--annotation={n}" for n in notes)
        check(program("amtool"), f"--alertmanager.url=http://{address}", *add)
        slack.timeout = 60
        slack.handle_request()
        (message,) = eventually("the message", lambda: posted)
    assert message["title"] == message["fallback"] == "Taking off: @\u200ba_b: ‹!here› ∗Recount∗"
    assert message["text"] == "14 retweets.\nWatchlist: Eastport\nhttps://example.org/1\n"
    assert message["title_link"] == "https://example.org/1"


def test_a_fast_replay_pages_once_then_resolves_and_fills_every_panel(program, start, webhook, tmp_path):
    wowcast, prometheus, alertmanager = free_address(), free_address(), free_address()
    configure(tmp_path, wowcast, alertmanager, webhook.server_port)
    (tmp_path / "evening.jsonl").write_text("\n".join(map(json.dumps, evening())))

    def query(expression):
        expression = expression.replace("$job", "wowcast").replace("$__rate_interval", "1m")
        rows = json.loads(fetch(prometheus, "/api/v1/query?" + urlencode({"query": expression})))["data"]["result"]
        return [row for row in rows if row["value"][1] != "NaN"]

    def viral(status):
        wanted = {"alertname": "ViralTweet", "tweet_id": HIT_ID}.items()
        return [alert for alert in webhook.alerts if alert["status"] == status and wanted <= alert["labels"].items()]

    for name, address, *flags in (
        ("alertmanager", alertmanager, f"--storage.path={tmp_path}/silences", "--cluster.listen-address="),
        ("prometheus", prometheus, f"--storage.tsdb.path={tmp_path}/samples"),
    ):
        start(program(name), f"--config.file={tmp_path}/{name}.yml", f"--web.listen-address={address}", *flags)
    eventually("Prometheus to begin scraping", lambda: query("up"))
    replay = ["replay", tmp_path / "evening.jsonl", "--out", tmp_path / "out", "--state", tmp_path / "state"]
    start(sys.executable, "-m", "wowcast.cli", *replay, "--viral", "50", "--speed", "3000", "--listen", wowcast)

    (firing,) = eventually("the alert", lambda: viral("firing"))
    assert firing["path"] == "/newsroom"
    assert firing["annotations"]["summary"] == f"Taking off: @harbour_news: {HIT_TEXT}"
    assert firing["annotations"]["link"] == f"https://x.com/i/status/{HIT_ID}"

    eventually("the replay's end", lambda: query("min(wowcast_finished) == 1"))
    check(program("promtool"), "check", "metrics", input=fetch(wowcast, "/metrics"))
    has_precision = json.loads(fetch(wowcast, "/api/accuracy"))["precision"] is not None  # late alerts give none
    for panel in GRAFANA["panels"]:
        for target in panel["targets"]:
            expected = has_precision or "wowcast_alert_precision_ratio" not in target["expr"]
            eventually(target["expr"], lambda: bool(query(target["expr"])) == expected)  # noqa: B023
    (counted,) = [panel for panel in GRAFANA["panels"] if panel["title"] == "Alerts so far"]
    totals = {row["metric"]["kind"]: int(row["value"][1]) for row in query(counted["targets"][0]["expr"])}
    assert totals["viral"] == json.loads(fetch(wowcast, "/api/counts"))["viral_alerts"]

    (resolved,) = eventually("its resolution", lambda: viral("resolved"))
    assert resolved["fingerprint"] == firing["fingerprint"]
    assert len(viral("firing")) == 1
