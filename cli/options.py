"""Flags that several commands share."""

import argparse
import math

import msgspec

from ..agents.settings import Settings


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model settings")
    for field in msgspec.structs.fields(Settings):
        kind, meta = field.type.__origin__, field.type.__metadata__[0]
        flag, purpose = "--" + field.name.replace("_", "-"), meta.description.replace("%", "%%")
        if kind is bool:
            group.add_argument(flag, action="store_true", help=purpose)
        else:
            metavar = {int: "N", float: "P", str: "CODE"}[kind]
            purpose += " (default: %(default)s)"
            group.add_argument(flag, type=kind, default=field.default, metavar=metavar, help=purpose)


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings(**{name: getattr(args, name) for name in Settings.__struct_fields__})


def address(text: str) -> tuple[str, int]:
    """HOST:PORT, or a port alone, on loopback."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
    return float(text)
