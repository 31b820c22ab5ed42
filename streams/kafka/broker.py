"""How to reach a Kafka cluster, and kafka-python's clients for it."""

import contextlib
import logging
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.structs import TopicPartition

from ..errors import UserError

PATIENCE = 6.0  # seconds of silence after which a broker counts as unreachable
MESSAGE_BYTES = 900_000  # leaves room under Kafka's default limit of 1 MiB
_PATIENCE_MS = int(PATIENCE * 1000)
_FOREVER_MS = 2**31 - 1


class Unreachable(UserError):
    """Trying again may help."""


@dataclass(frozen=True)
class Broker:
    addresses: tuple[str, ...]
    name: str = "wowcast"  # of this pipeline: its consumer group, and how its topics' names begin
    tls: ssl.SSLContext | None = None
    mechanism: str = "PLAIN"
    user: str = ""
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        return ",".join(self.addresses)

    def topic(self, purpose: str) -> str:
        return f"{self.name}.{purpose}"

    def partition(self, purpose: str, number: int = 0) -> TopicPartition:
        return TopicPartition(self.topic(purpose), number)

    def producer(self, may_repeat: bool = False) -> KafkaProducer:
        """It keeps order, and outlasts any outage. One that `may_repeat` needs no id, which a broker would forget."""
        return self._connect(
            KafkaProducer,
            enable_idempotence=not may_repeat,
            acks="all",
            delivery_timeout_ms=_FOREVER_MS,
            max_in_flight_requests_per_connection=1,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    def send(self, purpose: str, value: bytes) -> int:
        """One record, on a connection of its own. Returns its offset."""
        with self.explained():
            producer = self.producer()
            try:
                return producer.send(self.topic(purpose), value).get(5 * PATIENCE).offset
            finally:
                producer.close(0)

    def consumer(self, **settings: Any) -> KafkaConsumer:
        """It belongs to no group: assign it partitions."""
        return self._connect(
            KafkaConsumer,
            enable_auto_commit=False,
            fetch_max_wait_ms=200,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            **settings,
        )

    @contextlib.contextmanager
    def admin(self) -> Iterator[Any]:
        """Clients are `Any` where the type checker's own stubs, of an older kafka-python, would be wrong."""
        with self.explained(), contextlib.closing(self._connect(KafkaAdminClient)) as client:
            yield client

    def reader(self, purpose: str) -> KafkaConsumer:
        """A consumer of one of the pipeline's topics, for the caller to close."""
        consumer = self.consumer(auto_offset_reset="earliest")
        consumer.assign([self.partition(purpose)])
        return consumer

    @contextlib.contextmanager
    def reading(self, purpose: str) -> Iterator[KafkaConsumer]:
        with self.explained(), contextlib.closing(self.reader(purpose)) as consumer:
            yield consumer

    def span(self, consumer: Any, purpose: str) -> range:
        """The offsets that a topic holds now."""
        partition = self.partition(purpose)
        with self.explained():
            first = consumer.beginning_offsets([partition], _PATIENCE_MS)[partition]
            return range(first, consumer.end_offsets([partition], _PATIENCE_MS)[partition])

    def record_at(self, purpose: str, index: int) -> Any:
        """A topic's first record for 0, or its last for -1. None if it is empty."""
        with self.reading(purpose) as consumer:
            if not (offsets := self.span(consumer, purpose)):
                return None
            consumer.seek(self.partition(purpose), offsets[index])
            for records in consumer.poll(_PATIENCE_MS, max_records=1).values():
                return records[0]
            raise errors.KafkaTimeoutError

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the client's errors into messages."""
        try:
            yield
        except errors.KafkaError as error:
            passing = isinstance(error, errors.KafkaTimeoutError | errors.KafkaConnectionError) or error.retriable
            raise self.explain(error, passing) from error

    def explain(self, error: Exception, passing: bool) -> UserError:
        if not passing:
            return UserError(f"Kafka at {self} refused a request: {error}")
        secured = ", and the TLS settings" * bool(self.tls) + ", and the user and password" * bool(self.user)
        return Unreachable(f"cannot reach Kafka at {self}: check that it is running{secured}")

    @contextlib.contextmanager
    def _refusals(self) -> Iterator[None]:
        """kafka-python takes a failed login for no answer, and gives the cause only to its log."""
        log, causes = logging.getLogger("kafka.net.manager"), []

        def overhear(record: logging.LogRecord) -> bool:
            causes.extend(str(cause) for cause in record.args or () if isinstance(cause, Exception))
            return False

        log.setLevel(logging.WARNING)
        log.filters.insert(0, overhear)
        try:
            yield
        except errors.KafkaError:
            if any("SaslAuthenticationFailed" in cause for cause in causes):
                raise UserError(f"Kafka at {self} refused the user {self.user!r} or its password") from None
            if any("CERTIFICATE_VERIFY_FAILED" in cause for cause in causes):
                raise UserError(f"the certificate of Kafka at {self} is not trusted: see --tls-ca") from None
            if self.user and any("disconnected" in cause for cause in causes):
                # The broker's refusal is usually lost as it hangs up. A proxy with no broker behind it looks the same.
                problem = f"Kafka at {self} hangs up on the user {self.user!r}: check the password and the TLS settings"
                raise Unreachable(problem) from None
            raise
        finally:
            log.removeFilter(overhear)

    def connection(self) -> dict[str, Any]:
        """The arguments that kafka-python's clients and aiokafka's have in common."""
        sasl = {"sasl_mechanism": self.mechanism, "sasl_plain_username": self.user}
        return {
            "bootstrap_servers": list(self.addresses),
            "client_id": self.name,
            "security_protocol": ("SASL_" if self.user else "") + ("SSL" if self.tls else "PLAINTEXT"),
            "ssl_context": self.tls,
            **(sasl | {"sasl_plain_password": self.password} if self.user else {}),
        }

    def _connect(self, kind: type, **settings: Any) -> Any:
        with self.explained(), self._refusals():
            return kind(
                **self.connection(), bootstrap_timeout_ms=_PATIENCE_MS, reconnect_backoff_max_ms=1000, **settings
            )
