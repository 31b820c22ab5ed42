"""The flags that say how to reach Kafka."""

import logging
import os
import re
import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from cloup import option, option_group

from ..agents.provenance import Input
from ..streams.errors import UserError
from ..streams.kafka.broker import Broker
from .options import PATH, Checked, Decorator, address, bundle

if TYPE_CHECKING:
    from ..streams.kafka.topic import Topic


class _Flags(NamedTuple):
    broker: tuple[str, ...] | None
    name: str
    tls: bool
    tls_ca: Path | None
    tls_cert: Path | None
    sasl_user: str
    sasl_password_file: Path | None
    sasl_mechanism: str
    sasl_plaintext: bool


def _addresses(text: str) -> tuple[str, ...]:
    places = [address(part.strip().removeprefix("kafka://")) for part in text.split(",")]
    return tuple(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in places)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", text):
        raise ValueError(f"{text!r} cannot begin a topic's name: use letters, digits, '.', '_' and '-'")
    return text


def with_broker(required: bool = True) -> Decorator:
    """Gives a command `broker`, which is None if it is not required and not given."""
    flags = option_group(
        "Kafka",
        option(
            "--broker",
            type=Checked(_addresses),
            required=required,
            metavar="HOST:PORT",
            help="several may be joined by commas",
        ),
        option(
            "--name",
            type=Checked(_name),
            default="wowcast",
            show_default=True,
            help="the pipeline's name, with which its topics' names begin",
        ),
        option("--tls", is_flag=True, help="encrypt; the other --tls and --sasl flags imply it"),
        option("--tls-ca", type=PATH, metavar="FILE", help="the certificates to trust, in place of the system's (PEM)"),
        option("--tls-cert", type=PATH, metavar="FILE", help="this client's certificate and its unencrypted key (PEM)"),
        option("--sasl-user", default="", metavar="USER", help="its password is in WOWCAST_SASL_PASSWORD, or a file"),
        option("--sasl-password-file", type=PATH, metavar="FILE", help="a file that holds only the password"),
        option(
            "--sasl-mechanism",
            type=click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]),
            default="PLAIN",
            show_default=True,
        ),
        option("--sasl-plaintext", is_flag=True, help="log in without TLS, on a network that you trust"),
    )
    return bundle("broker", _broker, _Flags._fields, flags)


def topic_option() -> Decorator:
    return option("--topic", metavar="NAME", help="read your own topic of JSON tweets")


def own_topic(broker: Broker, name: str) -> tuple["Topic", list[Input]]:
    """The source, which must be closed, and its description."""
    from ..streams.kafka.topic import Topic

    return Topic(broker, name), [Input("live", "kafka", options={"topic": [name]})]


def _tls(flags: _Flags) -> ssl.SSLContext | None:
    if not (flags.tls or flags.tls_ca or flags.tls_cert or (flags.sasl_user and not flags.sasl_plaintext)):
        return None
    file = flags.tls_ca
    try:
        context = ssl.create_default_context(cafile=file)
        if file := flags.tls_cert:
            context.load_cert_chain(file, password="")
    except OSError as error:
        raise UserError(f"cannot use the certificates in {file}: {error.strerror}") from None
    return context


def _broker(**values: Any) -> Broker | None:
    flags = _Flags(**values)
    if not flags.broker:
        return None
    file = flags.sasl_password_file
    password = file.read_text("utf-8-sig").rstrip("\r\n") if file else os.environ.get("WOWCAST_SASL_PASSWORD", "")
    if bool(password) != bool(flags.sasl_user):
        raise UserError("SASL needs both --sasl-user and a password, in WOWCAST_SASL_PASSWORD or --sasl-password-file")
    logging.getLogger("kafka").propagate = False  # it logs each retry; what matters comes as an exception
    return Broker(flags.broker, flags.name, _tls(flags), flags.sasl_mechanism, flags.sasl_user, password)
