"""The output folder, with a list of the files in it that are wowcast's to replace or remove."""

import fcntl
import itertools
from collections.abc import Iterable
from pathlib import Path

from ..streams.errors import UserError
from ..streams.files import LISTING, append, draft_of, outputs_in


class Folder:
    def __init__(self, path: Path, names: Iterable[str]) -> None:
        """`names` are the files about to be written. Nothing is changed unless all of them are free or ours."""
        if path.exists() and not path.is_dir():
            raise UserError(f"{path} is a file; --out takes a folder")
        self.path = path
        self._ours = outputs_in(path)
        self._aside: Path | None = None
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

    def _has(self, name: str) -> bool:
        return (name in self._ours or name.startswith(".")) and (self.path / name).exists()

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
            if name not in kept and self._has(name) and not (self.path / name).is_dir():
                (self.path / name).unlink()
        if not kept:
            left = [name for name in self._ours if (self.path / name).exists()]
            self._listing.truncate(0)
            self._listing.write("".join(f"{name}\n" for name in left).encode())
            self._ours = left

    def set_aside(self, names: Iterable[str]) -> Path | None:
        """Move those of ours that exist into a new subfolder, and return it."""
        present = [name for name in dict.fromkeys(names) if self._has(name)]
        if not present:
            return None
        if not self._aside or any((self._aside / name).exists() for name in present):
            free = (self.path / f"earlier-{number}" for number in itertools.count(1))
            self._aside = next(path for path in free if not path.exists())
        self._aside.mkdir(exist_ok=True)
        append(self._aside / LISTING, "".join(f"{name}\n" for name in present).encode())  # so none is taken for input
        for name in present:
            (self.path / name).rename(self._aside / name)
        return self._aside

    def close(self) -> None:
        self._listing.close()
