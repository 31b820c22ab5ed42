"""The flags that name archives."""

from pathlib import Path
from typing import NamedTuple

from cloup import argument, option, option_group

from ..streams.archive import Archive
from ..streams.errors import UserError
from ..streams.files import is_output
from .options import Checked, Decorator, bundle


class Inputs(NamedTuple):
    files: tuple[str, ...]
    follows: str | None
    column: tuple[tuple[str, str], ...]

    def archive(self, out: Path | None = None) -> Archive:
        """`out` is where the run will write its results."""
        for path in (Path(name).resolve() for name in [*self.files, self.follows] if name):
            if out and path.parent == out.resolve() and is_output(path):
                raise UserError(f"{path} is among the results that this run would replace: choose another --out")
        return Archive(list(self.files), self.follows, dict(self.column))


def _column(text: str) -> tuple[str, str]:
    role, _, column = text.partition("=")
    if not column:
        raise ValueError(f"{text!r} is not ROLE=NAME, as in text=body")
    return role.strip().lower(), column


def with_inputs(required: bool = True) -> Decorator:
    """Gives a command `inputs`."""
    files = argument(
        "files",
        nargs=-1,
        required=required,
        metavar="FILE..." if required else "[FILE]...",
        help="archives in any known format and any order, plain or compressed; folders; - for standard input",
    )
    flags = option_group(
        "Input",
        option("--follows", metavar="FILE", help="who follows whom: CSV with the columns follower,followee"),
        option(
            "--column",
            type=Checked(_column),
            multiple=True,
            metavar="ROLE=NAME",
            help="which of a table's columns holds the id, time, user or text, as in text=body; may be repeated",
        ),
    )
    return bundle("inputs", Inputs, Inputs._fields, files, flags)
