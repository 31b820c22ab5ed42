"""What a request can read and change with no token, with each token, and from another origin."""

import gzip
import http.client
import json
import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from aiohttp import web
from snapshots import snapshot
from wowcast.streams.errors import UserError
from wowcast.web import server as server_module
from wowcast.web.server import Server
from wowcast.web.tokens import FULL, READ_ONLY, find_tokens

ROOT = Path(__file__).parents[1]
SECRET = "full-access-0123456789"
READER = "read-only-0123456789"
CHANGING = "POST", "PUT", "PATCH", "DELETE"


def fetch(address, path, method="GET", headers=None):
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
    finally:
        connection.close()
    return response


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def serve(monkeypatch):
    """Starts the real server, with one more route that notes each change that gets through."""

    class Site(Server):
        def fetch(self, *request, **options):
            return fetch(urlsplit(self.url).netloc, *request, **options)

    def start(public=False, **variables):
        async def change(request):
            site.changes.append(request.method)
            return web.json_response({})

        def runner(app, real=web.AppRunner, **options):
            app.router.add_route("*", "/change", change)
            site.paths = {re.sub(r"\{.*\}", "counts", route.canonical) for route in app.router.resources()}
            return real(app, **options)

        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            if public:  # the socket stays on loopback
                patch.setattr(server_module, "is_loopback", lambda host: False)
            patch.setattr(web, "AppRunner", runner)
            site = Site(("127.0.0.1", 0), snapshot)
            site.changes = []
            stack.enter_context(site).fetch("/healthz")
        return site

    with ExitStack() as stack:
        yield start


@pytest.fixture
def site(serve):
    return serve(public=True, **{FULL: SECRET, READ_ONLY: READER})


def test_without_a_token_every_route_but_the_probes_is_shut(site):
    wrong = [{}, bearer(""), bearer(SECRET[:-1]), bearer(SECRET + "0"), bearer("é"), {"Cookie": f"wowcast={SECRET}"}]
    shut = site.paths - {"/healthz", "/readyz"}
    assert {"/", "/metrics", "/report.html", "/api/search", "/api/snapshot"} <= shut
    for path in *shut, "/missing", "/healthz/../metrics", f"/api/snapshot?token={SECRET}":
        for headers in wrong:
            response = site.fetch(path, headers=headers)
            assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path
            assert len(response.body) < 1000 and b"token" in response.body
        assert {site.fetch(path, method).status for method in (*CHANGING, "HEAD", "OPTIONS")} == {401}
    assert site.changes == []
    assert site.fetch("/healthz").status == 200
    assert json.loads(site.fetch("/readyz").body).keys() == {"ready", "state", "problem"}


def test_the_read_only_token_reads_everything_and_changes_nothing(site):
    for path in "/", "/metrics", "/api/snapshot":
        assert [site.fetch(path, headers=bearer(token)).status for token in (READER, SECRET)] == [200, 200]
    for method in CHANGING:
        assert {site.fetch(path, method, bearer(READER)).status for path in site.paths - {"/api/drafts"}} == {403}
        assert site.fetch("/change", method, bearer(SECRET)).status == 200
    assert site.changes == list(CHANGING)


@pytest.mark.parametrize(("token", "status"), [(SECRET, 200), (READER, 403)])
def test_a_token_in_the_address_is_traded_for_a_cookie_with_the_same_rights(site, token, status):
    response = site.fetch(f"/?token={token}")
    assert (response.status, response.headers["Location"]) == (303, "./")
    cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and "Secure" not in cookie and token not in cookie
    headers = {"Cookie": cookie.partition(";")[0]}
    assert site.fetch("/api/snapshot", headers=headers).status == 200
    assert site.fetch("/change", "POST", headers | {"Origin": site.url}).status == status
    assert "Secure" in site.fetch(f"/?token={token}", headers={"X-Forwarded-Proto": "https"}).headers["Set-Cookie"]
    refused = site.fetch("/?token=%3Cscript%3E%ff")
    assert refused.status == 401 and "Set-Cookie" not in refused.headers and b"<script" not in refused.body


@pytest.mark.parametrize("public", [False, True])
def test_a_change_from_another_origin_is_refused_on_loopback_too(serve, public):
    site = serve(public, **{FULL: SECRET} if public else {})
    others = [{"Origin": origin} for origin in ("https://other.example", "http://127.0.0.1:1", "null", "")]
    others += [{"Sec-Fetch-Site": kind, "Origin": site.url} for kind in ("cross-site", "same-site")]
    for headers in others:
        for method in *CHANGING, "OPTIONS":
            response = site.fetch("/change", method, headers | bearer(SECRET))
            assert response.status == 403 and "Access-Control-Allow-Origin" not in response.headers
    assert site.changes == []
    through_a_proxy = {"Sec-Fetch-Site": "same-origin", "Origin": "https://news.example"}
    for headers in {}, {"Origin": site.url}, through_a_proxy:
        assert site.fetch("/change", "POST", headers | bearer(SECRET)).status == 200


def test_off_loopback_tokens_are_made_and_printed_and_any_name_is_answered(serve):
    site = serve(public=True)
    full, read_only = (line.partition("?token=")[2] for line in site.directions)
    assert [site.fetch("/change", "POST", bearer(token)).status for token in (full, read_only, "")] == [200, 403, 401]
    headers = bearer(read_only) | {"Host": "news.example", "Accept-Encoding": "gzip"}
    assert gzip.decompress(site.fetch("/api/viral", headers=headers).body) == b"100"
    assert serve(public=True).fetch("/metrics", headers=bearer(full)).status == 401


def test_on_loopback_a_token_is_needed_only_if_one_is_given_and_it_is_not_printed(serve):
    assert serve().directions == []
    site = serve(**{FULL: SECRET})
    assert site.fetch("/metrics").status == 401
    assert SECRET not in str(site.directions) and FULL in site.directions[0]


def test_workers_that_share_a_missing_file_agree_on_a_token_and_one_prints_it(tmp_path, monkeypatch):
    monkeypatch.setenv(f"{FULL}_FILE", str(tmp_path / "token"))
    with ThreadPoolExecutor(8) as pool:
        tokens = [found.full for found in pool.map(find_tokens, [False] * 8)]
    assert {token.secret for token in tokens} == {(tmp_path / "token").read_text().strip()}
    assert [token.origin for token in tokens].count("") == 1
    assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o600]


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({FULL: "hunter2"}, "16 to 512"),
        ({FULL: SECRET, READ_ONLY: SECRET}, "must differ"),
        ({FULL: SECRET, f"{FULL}_FILE": "token"}, "not both"),
        ({f"{FULL}_FILE": "empty"}, "16 to 512"),
        ({f"{READ_ONLY}_FILE": "missing/token"}, "cannot use the token file"),
    ],
)
def test_a_token_that_will_not_do_stops_the_start_and_is_not_quoted(serve, variables, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").touch()
    with pytest.raises(UserError, match=reason) as error:
        serve(**variables)
    assert "hunter2" not in str(error.value) and SECRET not in str(error.value)


def test_prometheus_scrapes_with_the_token_that_the_compose_files_workers_make(serve, unavailable, tmp_path):
    program = shutil.which("prometheus") or unavailable("prometheus is not on PATH")
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert "tokens:/tokens" in services["worker-1"]["volumes"] and "tokens:/tokens" in services["worker-2"]["volumes"]
    assert "tokens:/etc/prometheus/tokens:ro" in services["prometheus"]["volumes"]
    (tmp_path / "tokens").mkdir()
    variables = services["worker-1"]["environment"].items()
    site = serve(public=True, **{name: f"{tmp_path}{path}" for name, path in variables if "TOKEN" in name})
    (job,) = yaml.safe_load((ROOT / "deploy/prometheus.yml").read_text())["scrape_configs"]
    job |= {"static_configs": [{"targets": [urlsplit(site.url).netloc]}], "scrape_interval": "1s"}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    flags = f"--config.file={tmp_path}/prometheus.yml", f"--web.listen-address={address}"
    with subprocess.Popen([program, *flags], cwd=tmp_path) as prometheus:
        try:
            health = "unknown"
            deadline = time.monotonic() + 120
            while health == "unknown" and time.monotonic() < deadline:
                time.sleep(0.25)
                with suppress(OSError, ValueError, LookupError):
                    health = json.loads(fetch(address, "/api/v1/targets").body)["data"]["activeTargets"][0]["health"]
        finally:
            prometheus.kill()
    assert health == "up"
