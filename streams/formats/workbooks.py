"""Writes each sheet of a workbook as CSV: `python workbooks.py WORKBOOK FOLDER`.

It is a program of its own because the reader holds a sheet's whole rectangle in memory, and aborts if it cannot.
"""

import contextlib
import csv
import resource
import sys
from pathlib import Path
from typing import Any

MAX_MEMORY = 4 << 30


def _cell(value: Any) -> Any:
    """Past 15 digits a number stays a float, so that a rounded id shows as one."""
    if type(value) is float:
        return f"{value:.14e}" if abs(value) >= 1e15 else int(value) if value.is_integer() else value
    return value


def write_sheets(workbook: Path, folder: Path) -> None:
    from python_calamine import CalamineWorkbook

    with workbook.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name)
        with open(folder / name.replace("/", " ").lstrip("."), "w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows(map(_cell, row) for row in (sheet.iter_rows() if sheet.height else ()))


if __name__ == "__main__":
    with contextlib.suppress(ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    write_sheets(*map(Path, sys.argv[1:]))
