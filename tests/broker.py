"""Real Apache Kafka for tests and benchmarks: one KRaft node on loopback, run from Maven's jars.

    with running_broker() as broker:
        print(broker.address)

It needs Java 17 and Maven, unless WOWCAST_TEST_BROKER names a broker to use instead.
`python tests/broker.py` runs one until it is interrupted.
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

VERSION = "4.1.1"
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion><groupId>wowcast</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>"""
QUIET = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
# A small heap and only the quick compiler leave the cores to what is being tested.
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", QUIET]
ONE_NODE = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "auto.create.topics.enable": "false",
    "log.cleaner.dedupe.buffer.size": 1 << 24,
}


class NoBroker(Exception):
    """Kafka cannot be had on this machine."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def jars():
    """The folder of Kafka's jars, which are fetched on first use."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wowcast" / f"kafka-{VERSION}"
    if not shutil.which("java") or not (folder.is_dir() or shutil.which("mvn")):
        raise NoBroker("Kafka needs Java 17 and Maven, or a broker named in WOWCAST_TEST_BROKER")
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            Path(work, "pom.xml").write_text(POM)
            command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            fetch = subprocess.run(command, cwd=work, capture_output=True, text=True)
            if fetch.returncode:
                raise NoBroker(f"Maven could not fetch Kafka {VERSION}: {fetch.stdout[-1000:]}")
            if not folder.is_dir():
                Path(work, "jars").rename(folder)
    return folder


class Broker:
    """`settings` are all of server.properties, with a plain listener on `port`. `scram` describes a user."""

    def __init__(self, folder, settings, port, scram=None):
        self.folder, self.port, self.process = Path(folder), port, None
        self.address = f"127.0.0.1:{port}"
        self.properties = self.folder / "server.properties"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self.java = [*JAVA, "-cp", f"{jars()}/*"]
        storage = ["kafka.tools.StorageTool", "format", "-t", "wowcastTestCluster000A", "-c", self.properties]
        subprocess.run(
            [*self.java, *storage, *(["--add-scram", scram] if scram else [])], check=True, capture_output=True
        )

    def launch(self):
        with (self.folder / "broker.log").open("a") as out:
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", self.properties], stdout=out, stderr=out)

    def start(self):
        log = self.folder / "broker.log"
        if not self.process:
            self.launch()
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            # The port opens early, but a request is answered only once the broker is up. This one is ApiVersions.
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as connection:
                connection.sendall(bytes.fromhex("0000000a 0012 0000 00000001 ffff"))
                if connection.recv(4):
                    return
            time.sleep(0.2)
        self.stop()
        raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")

    def stop(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            self.process.wait()
            self.process = None


class NamedBroker:
    """Someone else's broker, which cannot be stopped."""

    def __init__(self, address):
        self.address = address


class Brokers:
    def __init__(self, nodes):
        self.nodes, self.address = nodes, ",".join(node.address for node in nodes)


@contextlib.contextmanager
def _started(count, settings, secure_port=None, scram=None):
    controllers = {number: f"127.0.0.1:{free_port()}" for number in range(1, count + 1)}
    with tempfile.TemporaryDirectory(prefix="wowcast-kafka-") as folder, contextlib.ExitStack() as stack:
        nodes = []
        for number, controller in controllers.items():
            port, home = free_port(), Path(folder, str(number))
            public = f"PLAINTEXT://127.0.0.1:{port}" + (f",SECURE://127.0.0.1:{secure_port}" if secure_port else "")
            places = {
                "node.id": number,
                "listeners": f"{public},CONTROLLER://{controller}",
                "advertised.listeners": public,
                "controller.quorum.voters": ",".join(f"{n}@{address}" for n, address in controllers.items()),
                "log.dirs": home / "data",
            }
            nodes.append(Broker(home, ONE_NODE | places | settings, port, scram))
            stack.callback(nodes[-1].stop)
            nodes[-1].launch()
        for node in nodes:
            node.start()
        yield nodes


@contextlib.contextmanager
def own_broker(settings=None, secure_port=None, scram=None):
    """A new broker, which the caller may stop and start. `secure_port` is for a SASL_SSL listener named SECURE."""
    with _started(1, settings or {}, secure_port, scram) as (broker,):
        yield broker


@contextlib.contextmanager
def three_brokers():
    """Every topic has three replicas, of which two must have a message before it is acknowledged."""
    replicated = "default.replication.factor", "offsets.topic.replication.factor"
    with _started(3, dict.fromkeys(replicated, 3) | {"min.insync.replicas": 2}) as nodes:
        yield Brokers(nodes)


def running_broker():
    address = os.environ.get("WOWCAST_TEST_BROKER")
    return contextlib.nullcontext(NamedBroker(address)) if address else own_broker()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), own_broker() as broker:
        print(broker.address, flush=True)
        signal.pause()
