"""`wowcast inspect`."""

from collections.abc import Iterator
from datetime import timedelta

import cloup
import msgspec

from ..streams.formats.times import iso
from ..streams.survey import Survey, survey
from .inputs import Inputs, with_inputs
from .terminal import plain

_SILENCES_SHOWN = 5


def _span(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _facts(found: Survey) -> Iterator[tuple[str, str]]:
    yield "Format", ", ".join(name + f" ({files:,} files)" * (files > 1) for name, files in found.formats.items())
    for count in "tweets", "retweets", "duplicates", "users":
        yield count.title(), f"{getattr(found, count):,}"
    for count in "likes", "follows", "unfollows", "deletes", "disconnections":
        if getattr(found, count):
            yield count.title(), f"{getattr(found, count):,}"
    if found.missed:
        yield "Missed", f"{found.missed:,} tweets, by the stream's rate-limit notices"
    if found.first is not None and found.last is not None:
        yield "Time span", f"{iso(found.first)} to {iso(found.last)} ({_span(found.last - found.first)})"
    yield "Gaps", f"{len(found.silences):,}"
    for silence in found.silences[:_SILENCES_SHOWN]:
        yield "", f"{_span(silence.seconds)} of silence from {iso(silence.start)}"
    yield "Rejected", f"{found.rejected:,}"
    for rejected in found.reasons:
        first = rejected.first
        yield "", f"{rejected.count:,} like {first.file}, line {first.line}: {first.reason}"


@cloup.command()
@with_inputs()
@cloup.option("--json", is_flag=True, help="print JSON")
def inspect(inputs: Inputs, json: bool) -> None:
    found = survey(inputs.archive())
    if json:
        print(msgspec.json.format(msgspec.json.encode(found).decode()))
        return
    for label, value in _facts(found):
        print(f"{label:<15}{plain(value)}")
    for title, lines in ("Notes", found.notes), ("What this data cannot support", found.limits):
        if lines:
            print(f"\n{title}", *(f"  {plain(line)}" for line in lines), sep="\n")
