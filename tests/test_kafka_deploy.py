"""Kafka as it is deployed: behind TLS and SASL, and from docker-compose.yml."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from broker import Broker, NoBroker, free_port, jars, own_broker
from cluster import Cluster, Process, Worker, until

ROOT = Path(__file__).parents[1]
PASSWORD = "correct-horse-battery"


@pytest.fixture(scope="module")
def kafka(unavailable):
    try:
        jars()
    except NoBroker as error:
        unavailable(str(error))


@pytest.fixture(scope="module")
def secure(kafka, unavailable, tmp_path_factory):
    """A broker that wants a client certificate and a password; and a folder with the files for them."""
    if not shutil.which("openssl"):
        unavailable("openssl is not installed")
    folder, port = tmp_path_factory.mktemp("secure"), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = "-keyout", folder / "key.pem", "-out", folder / "ca.pem"
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())
    (folder / "password").write_text(PASSWORD + "\n")
    modules = "org.apache.kafka.common.security"
    plain = f'{modules}.plain.PlainLoginModule required user_ana="{PASSWORD}";'
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.secure.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.secure.plain.sasl.jaas.config": plain,
        "listener.name.secure.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
    }
    with own_broker(settings, port, scram=f"SCRAM-SHA-512=[name=ana,password={PASSWORD}]") as server:
        certificates = ["--tls-ca", folder / "ca.pem", "--tls-cert", folder / "both.pem"]
        yield server, ["--broker", f"127.0.0.1:{port}", "--sasl-user", "ana"], certificates, folder / "password"


def test_a_worker_and_a_feeder_work_through_tls_and_sasl(secure, tmp_path, monkeypatch):
    server, login, certificates, password_file = secure
    (tmp_path / "tweet.jsonl").write_text('{"id": "1", "time": 1404502139, "user": "ana", "text": "Goal!"}')
    options = "--shards", 1, "--sasl-password-file", password_file, "--sasl-mechanism", "SCRAM-SHA-512"
    with Cluster(server, tmp_path, *options, connection=login + certificates) as cluster:
        worker = cluster.start("a")
        monkeypatch.setenv("WOWCAST_SASL_PASSWORD", PASSWORD)
        assert cluster.feed(tmp_path / "tweet.jsonl").wait() == 0, cluster.feeder.log
        assert [score["text"] for score in cluster.messages("scores")] == ["Goal!"]
        assert PASSWORD not in worker.log + cluster.feeder.log


@pytest.mark.parametrize("fault", ["password", "certificate"])
def test_a_wrong_password_or_an_untrusted_broker_is_named(secure, tmp_path, monkeypatch, fault):
    server, login, certificates, _ = secure
    monkeypatch.setenv("WOWCAST_SASL_PASSWORD", "wrong-horse")
    with Cluster(server, tmp_path, connection=login + certificates[2 * (fault == "certificate") :]) as cluster:
        worker, feeder = cluster.start("a"), cluster.feed("--demo")
        assert feeder.wait() == 1 and fault in feeder.log
        worker.says(fault)
        assert "wrong-horse" not in worker.log + feeder.log and "Traceback" not in worker.log + feeder.log


def test_compose_accepts_the_file(unavailable):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"], capture_output=True).returncode:
        unavailable("Docker Compose is not installed")
    resolved = subprocess.run([*command, "config"], cwd=ROOT, check=True, capture_output=True, text=True).stdout
    for name, service in yaml.safe_load(resolved)["services"].items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+", service["image"]), name


def test_the_compose_files_own_commands_and_settings_work(kafka, tmp_path):
    """Only what a container would have to itself is changed: host names, ports and folders."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    ports = {port: free_port() for port in ("19092", "9092", "9093")}

    def here(value, service):
        value = re.sub(r"(?:kafka|localhost|[\d.]*):(\d{4,5})", lambda m: f"127.0.0.1:{ports[m[1]]}", str(value))
        value = re.sub(r"^/tokens", str(tmp_path), value)
        return re.sub(r"^(/var/lib/kafka)?/data", str(tmp_path / service), value)

    def start(name, kind, stack):
        service = services[name]
        environment = os.environ | {key: here(value, name) for key, value in service["environment"].items()}
        process = kind([here(word, name) for word in service["command"]], tmp_path / f"{name}.log", env=environment)
        stack.callback(process.stop)
        return process

    environment = services["kafka"]["environment"].items()
    settings = {key.removeprefix("KAFKA_").lower().replace("_", "."): here(v, "kafka") for key, v in environment}
    with contextlib.ExitStack() as stack:
        broker = Broker(tmp_path / "broker", settings, ports["9092"])
        stack.callback(broker.stop)
        broker.start()
        workers, checks = [], []
        for name in "worker-1", "worker-2":
            ports["8000"] = free_port()
            workers.append(start(name, Worker, stack))
            _, _, *arguments = services[name]["healthcheck"]["test"]
            checks.append([sys.executable, *(here(word, name) for word in arguments)])
        for check in checks:
            until(lambda check=check: subprocess.run(check, capture_output=True).returncode == 0, "health", 2)
        feeder = start("demo-feed", Process, stack)
        for worker in workers:
            assert worker.get("/api/snapshot")[0] == 401
            worker.token = (tmp_path / "read-token").read_text().strip()
            until(lambda worker=worker: worker.snapshot()["counts"]["deliveries"] > 100, "the match", 0.5)
            assert worker.snapshot()["health"]["workers"] == 2
        assert feeder.running(), feeder.log
