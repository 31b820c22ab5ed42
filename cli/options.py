"""What the commands' flags share: types of value, the model settings, and groups that arrive as one argument."""

import functools
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
import cloup
import msgspec

from ..agents.settings import Settings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Checked(click.ParamType):
    """A value made by a function, which raises ValueError with the reason if the text will not do."""

    name = "text"
    envvar_list_splitter = ","  # between the values in the variable of a flag that may be repeated

    def __init__(self, parse: Callable[[str], Any]) -> None:
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def address(text: str) -> tuple[str, int]:
    """HOST:PORT, or a port alone, on loopback."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT")
    return host.strip("[]") or "127.0.0.1", int(port)


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(f"{text!r} is not a number above zero")
    return float(text)


ADDRESS = Checked(address)
POSITIVE = Checked(_positive)
PATH = click.Path(path_type=Path, readable=False)  # whatever opens it says what is wrong with it


def bundle(name: str, make: Callable[..., Any], fields: Iterable[str], *flags: Decorator) -> Decorator:
    """Adds `flags` to a command. The values named in `fields` reach it as one argument, `name`, built by `make`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**values: Any) -> Any:
            own = {field: values.pop(field) for field in fields if field in values}
            return command(**values, **{name: make(**own)})

        return functools.reduce(lambda function, flag: flag(function), reversed(flags), gathered)

    return decorate


def _setting_flag(field: msgspec.structs.FieldInfo, default: Any) -> Decorator:
    kind = field.type.__origin__
    purpose = field.type.__metadata__[0].description
    flag = "--" + field.name.replace("_", "-")
    if kind is bool:
        return cloup.option(flag, is_flag=True, help=purpose)
    metavar = {int: "N", float: "P", str: "CODE"}[kind]
    return cloup.option(flag, type=kind, default=default, show_default=True, metavar=metavar, help=purpose)


def with_settings(**defaults: Any) -> Decorator:
    """Gives a command `settings`, with a flag for each field of `Settings`."""
    fields = msgspec.structs.fields(Settings)
    flags = [_setting_flag(field, defaults.get(field.name, field.default)) for field in fields]
    return bundle("settings", Settings, Settings.__struct_fields__, cloup.option_group("Model settings", *flags))
