"""The flags that say how to reach Kafka."""

import argparse
import logging
import os
import re
import ssl
from pathlib import Path

from ..streams.errors import UserError
from ..streams.kafka.broker import Broker
from .options import address


def _addresses(text: str) -> tuple[str, ...]:
    places = [address(part.strip().removeprefix("kafka://")) for part in text.split(",")]
    return tuple(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in places)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", text):
        raise argparse.ArgumentTypeError(f"{text!r} cannot begin a topic's name: use letters, digits, '.', '_' and '-'")
    return text


def add_broker(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add = parser.add_argument_group("Kafka").add_argument
    add("--broker", type=_addresses, required=required, metavar="HOST:PORT", help="several may be joined by commas")
    add("--name", type=_name, default="wowcast", help="the pipeline's, which begins its topics' (default: wowcast)")
    add("--tls", action="store_true", help="encrypt; the other --tls and --sasl flags imply it")
    add("--tls-ca", type=Path, metavar="FILE", help="the certificates to trust, in place of the system's (PEM)")
    add("--tls-cert", type=Path, metavar="FILE", help="this client's certificate and its unencrypted key (PEM)")
    add("--sasl-user", default="", metavar="USER", help="its password comes from WOWCAST_SASL_PASSWORD, or a file")
    add("--sasl-password-file", type=Path, metavar="FILE", help="a file that holds only the password")
    add("--sasl-mechanism", choices=("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"), default="PLAIN", help="default: PLAIN")
    add("--sasl-plaintext", action="store_true", help="log in without TLS, on a network that you trust")


def _tls(args: argparse.Namespace) -> ssl.SSLContext | None:
    if not (args.tls or args.tls_ca or args.tls_cert or (args.sasl_user and not args.sasl_plaintext)):
        return None
    file = args.tls_ca
    try:
        context = ssl.create_default_context(cafile=file)
        if file := args.tls_cert:
            context.load_cert_chain(file, password="")
    except OSError as error:
        raise UserError(f"cannot use the certificates in {file}: {error.strerror}") from None
    return context


def broker_from(args: argparse.Namespace) -> Broker:
    file = args.sasl_password_file
    password = file.read_text("utf-8-sig").rstrip("\r\n") if file else os.environ.get("WOWCAST_SASL_PASSWORD", "")
    if bool(password) != bool(args.sasl_user):
        raise UserError("SASL needs both --sasl-user and a password, in WOWCAST_SASL_PASSWORD or --sasl-password-file")
    logging.getLogger("kafka").propagate = False  # it logs each retry; what matters comes as an exception
    return Broker(args.broker, args.name, _tls(args), args.sasl_mechanism, args.sasl_user, password)
