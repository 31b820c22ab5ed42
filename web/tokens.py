"""The two access tokens: from a variable, from a file, or made here. No flag takes one, as `ps` would show it."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..streams.errors import UserError

FULL, READ_ONLY = "WOWCAST_ACCESS_TOKEN", "WOWCAST_READ_TOKEN"
_SHAPE = re.compile(r"[!-~]{16,512}")


class Token(NamedTuple):
    secret: str
    origin: str  # the variable or file that gave it, or "" if it has just been made

    def __repr__(self) -> str:
        return "Token(...)"


class Tokens(NamedTuple):
    full: Token
    read_only: Token


def _new() -> Token:
    return Token(secrets.token_hex(24), "")


def _checked(secret: str, origin: str) -> Token:
    if not _SHAPE.fullmatch(secret := secret.strip()):
        raise UserError(f"the token in {origin} must be 16 to 512 ASCII characters, with no spaces")
    return Token(secret, origin)


def _from_file(path: Path, mode: int) -> Token:
    """A file that is missing is made. Of several workers that share it, the first one's token stands."""
    try:
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                token = _new()
                print(token.secret, file=draft, flush=True)
                os.fchmod(draft.fileno(), mode)
                os.fsync(draft.fileno())
                os.link(draft.name, path)
                return token
        with path.open(encoding="ascii", errors="replace") as file:
            return _checked(file.read(4096), str(path))
    except OSError as error:
        raise UserError(f"cannot use the token file {path}: {error.strerror}") from None


def _given(variable: str, mode: int) -> Token | None:
    secret = os.environ.get(variable)
    file = os.environ.get(f"{variable}_FILE")
    if secret and file:
        raise UserError(f"set {variable} or {variable}_FILE, not both")
    if file:
        return _from_file(Path(file), mode)
    return _checked(secret, variable) if secret else None


def find_tokens(needed: bool) -> Tokens | None:
    """None if they are not `needed` and neither is given."""
    full = _given(FULL, 0o600)
    read_only = _given(READ_ONLY, 0o640)  # Prometheus may be in the file's group
    if not (needed or full or read_only):
        return None
    if full and read_only and full.secret == read_only.secret:
        raise UserError("the access token and the read-only token must differ")
    return Tokens(full or _new(), read_only or _new())
