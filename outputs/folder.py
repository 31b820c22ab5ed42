"""The output folder, with a list of the files in it that are wowcast's to replace or remove."""

import fcntl
from collections.abc import Iterable
from pathlib import Path

from ..streams.errors import UserError
from ..streams.files import LISTING, draft_of, outputs_in


class Folder:
    def __init__(self, path: Path, names: Iterable[str]) -> None:
        """`names` are the files about to be written. Nothing is changed unless all of them are free or ours."""
        if path.exists() and not path.is_dir():
            raise UserError(f"{path} is a file; --out takes a folder")
        self.path, self._ours = path, outputs_in(path)
        for name in names:
            self._check(name)
        path.mkdir(parents=True, exist_ok=True)
        self._listing = (path / LISTING).open("ab", buffering=0)
        try:
            fcntl.lockf(self._listing, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            self._listing.close()
            raise UserError(f"another wowcast is writing to {path}; choose another --out") from None

    def _check(self, name: str) -> None:
        if name not in self._ours and (self.path / name).exists():
            raise UserError(f"{self.path / name} was not written by wowcast; move it, or choose another --out")

    def claim(self, name: str) -> Path:
        if name not in self._ours:
            self._check(name)
            self._listing.write(f"{name}\n".encode())
            self._ours.append(name)
        return self.path / name

    def clear(self, known: Iterable[str], keep: Iterable[str] = ()) -> None:
        """Remove our files, of those that wowcast can write at all, and any that a crash left half written."""
        kept = set(keep)
        for name in known:
            draft_of(self.path / name).unlink(missing_ok=True)
            if name not in kept and (name in self._ours or name.startswith(".")):
                (self.path / name).unlink(missing_ok=True)
        if not kept:
            self._listing.truncate(0)
            self._ours.clear()

    def close(self) -> None:
        self._listing.close()
