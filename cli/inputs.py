"""The flags that name archives."""

import os
from pathlib import Path
from typing import NamedTuple

from cloup import argument, option, option_group

from ..agents.provenance import Input, printable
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

    def described(self, archive: Archive) -> list[Input]:
        """The files, by name and checksum."""
        options = {"column": {role: printable(name) for role, name in self.column}} if self.column else {}
        digests = Archive.digests_in(archive.identity)
        names = [printable(os.path.basename(file.name)) for file in archive.files]
        files = [Input("archive", name, digest, options) for name, digest in zip(names, digests, strict=True)]
        if follows := archive.follows:
            files.append(Input("follows", printable(os.path.basename(follows.name)), follows.digest.hex()))
        return files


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
