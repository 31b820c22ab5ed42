"""The flags that name archives."""

import argparse
from pathlib import Path

from ..streams.archive import Archive
from ..streams.errors import UserError
from ..streams.files import is_output


def _column(text: str) -> tuple[str, str]:
    role, _, column = text.partition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"{text!r} is not ROLE=NAME, as in text=body")
    return role.strip().lower(), column


def add_inputs(parser: argparse.ArgumentParser, required: bool = True) -> None:
    group = parser.add_argument_group("input")
    group.add_argument(
        "files",
        nargs="+" if required else "*",
        metavar="FILE",
        help="archives in any known format and any order, plain or compressed; folders; - for standard input",
    )
    group.add_argument("--follows", metavar="FILE", help="who follows whom: CSV with the columns follower,followee")
    group.add_argument(
        "--column",
        type=_column,
        action="append",
        metavar="ROLE=NAME",
        help="which of a table's columns holds the id, time, user or text, as in text=body; may be repeated",
    )


def archive_from(args: argparse.Namespace) -> Archive:
    if out := getattr(args, "out", None):
        for path in (Path(name).resolve() for name in [*args.files, args.follows] if name):
            if path.parent == out.resolve() and is_output(path):
                raise UserError(f"{path} is among the results that this run would replace: choose another --out")
    return Archive(args.files, args.follows, dict(args.column or ()))
