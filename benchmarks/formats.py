"""How fast each format is read and sorted, and the memory that a large archive in reverse order takes.

    python benchmarks/formats.py [--samples ../shared/formats] [--events 50000]
    python benchmarks/formats.py --reverse 5 --load DIR [--read-only]

The first repeats real samples, or made-up records where there is no sample, up to so many events. The second
writes the standard load in DIR backwards, over and over, to make so many GB, and replays it.
"""

import argparse
import csv
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from wowcast.streams.archive import Archive
from wowcast.streams.formats import times

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import archives as made

Repeat = Callable[[bytes, int], bytes]


def as_lines(content: bytes, copies: int) -> bytes:
    return (content.rstrip() + b"\n") * copies


def as_array(content: bytes, copies: int) -> bytes:
    start, end = content.index(b"[") + 1, content.rindex(b"]")
    return content[:start] + b",".join([content[start:end]] * copies) + b"]"


def as_table(content: bytes, copies: int) -> bytes:
    header, rows = content.split(b"\n", 1)
    return header + b"\n" + as_lines(rows, copies)


def as_parquet(content: bytes, copies: int) -> bytes:
    return made.parquet([json.loads(line) for line in content.splitlines()] * copies)


def as_utf16(content: bytes, copies: int) -> bytes:
    return as_table(content, copies).decode().encode("utf-16")


def as_zip(content: bytes, copies: int) -> bytes:
    return made.zipped({"tweets.csv": as_table(content, copies)})


def as_workbook(content: bytes, copies: int) -> bytes:
    return made.workbook(tweets=list(csv.reader(as_table(content, copies).decode().splitlines())))


def as_data_frame(content: bytes, copies: int) -> bytes:
    columns = json.loads(content).items()
    return json.dumps({name: dict(enumerate([*column.values()] * copies)) for name, column in columns}).encode()


SAMPLES: dict[str, tuple[str, Repeat]] = {
    "Twitter v1.1": ("twitter_v1/lines.json", as_lines),
    "account archive": ("account_archive/tweet.js", as_array),
    "X v2 pages": ("twitter_v2_pages/brexit.jsonl", as_lines),
    "X v2 flattened": ("twitter_v2_flat/flat.jsonl", as_lines),
    "X v2 stream": ("twitter_v2_stream/streaming_output_with_error.jsonl", as_lines),
    "twarc-csv": ("twarc_csv/brexit.csv", as_table),
    "rtweet": ("rtweet_csv/tweets.csv", as_table),
    "TAGS": ("tags_csv/sample-data.csv", as_table),
    "gazouilloire": ("gazouilloire_csv/tweet-export.csv", as_table),
    "snscrape": ("snscrape/text-query-tweets.json", as_lines),
    "Tweets of Congress": ("congresstweets_json/2020-11-14.json", as_array),
    "Jetstream v1": ("bluesky_jetstream/expected_v1.jsonl", as_lines),
    "Mastodon": ("mastodon/account_statuses_with_reblogs.json", as_array),
}


MADE_UP: dict[str, tuple[str, Repeat]] = {
    "table with no ids": ("no-id-column.csv", as_table),
    "table with no header": ("sentiment140-no-header.csv", as_lines),
    "table in local time": ("twint-ist.csv", as_table),
    "quotes not doubled": ("getoldtweets-quotes.csv", as_table),
    "b'...' texts": ("python-bytes-text.csv", as_table),
    "twarc 1": ("twarc1-json2csv.csv", as_table),
    "Windows-1252": ("windows-1252.csv", as_table),
    "UTF-16": ("twarc1-json2csv.csv", as_utf16),
    "workbook": ("twarc1-json2csv.csv", as_workbook),
    "zip": ("twarc1-json2csv.csv", as_zip),
    "dicts in cells": ("pandas-csv-of-v1.csv", as_table),
    "printed dicts": ("python-repr-lines.txt", as_lines),
    "data frame as JSON": ("pandas-to-json-default.json", as_data_frame),
    "MongoDB": ("mongoexport.jsonl", as_lines),
    "academictwitteR": ("academictwitter-data.json", as_array),
    "Zeeschuimer": ("zeeschuimer.ndjson", as_lines),
    "GNIP": ("gnip-activity-streams.jsonl", as_lines),
    "Bluesky AppView": ("bluesky-authorfeed.json", as_lines),
    "2012 account archive": ("classic-account-grailbird.js", as_array),
}


def inputs(samples: Path) -> Iterator[tuple[str, bytes, Repeat]]:
    native = made.lines(made.NATIVE, made.NATIVE_RETWEET | {"time": made.SHARED})
    teams = {f"is_T{number:02}": False for number in range(34)}
    yield "native (made up)", native, as_lines
    yield "Parquet (made up)", native, as_parquet
    yield "World Cup (made up)", made.lines(*(record | teams for record in made.WORLD_CUP)), as_lines
    yield (
        "Jetstream v2 (made up)",
        made.lines(made.jetstream("feed.post", "p", {"text": made.TEXT}, version=2)),
        as_lines,
    )
    yield from ((name, (made.REPORTED / file).read_bytes(), repeat) for name, (file, repeat) in MADE_UP.items())
    if samples.is_dir():
        v1 = (samples / SAMPLES["Twitter v1.1"][0]).read_bytes()
        yield "Twitter v1.1 array", b"[" + b",".join(v1.splitlines()) + b"]", as_array
        yield from ((name, (samples / path).read_bytes(), repeat) for name, (path, repeat) in SAMPLES.items())


def read(path: Path) -> int:
    return sum(len(chunk.events) for chunk in Archive([path]).read())


def cpu_seconds() -> float:
    """With that of the process which reads a workbook."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def rates(samples: Path, events: int, folder: Path) -> None:
    times._spelled = times._spelled.__wrapped__  # repeats would make its cache look better than it is
    print(f"{'format':<24}{'MB':>6}{'events/s':>11}{'per CPU s':>11}")
    path = folder / "input"
    for name, content, repeat in inputs(samples):
        path.write_bytes(repeat(content, 1))
        size = path.write_bytes(repeat(content, math.ceil(events / read(path))))
        wall, cpu = time.perf_counter(), cpu_seconds()
        count = read(path)
        wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
        print(f"{name:<24}{size / 1e6:>6.0f}{count / wall:>11,.0f}{count / cpu:>11,.0f}", flush=True)


def reverse(load: Path, gigabytes: float, read_only: bool, folder: Path) -> None:
    backwards = b"".join(reversed((load / "events.jsonl").read_bytes().splitlines(True)))
    path, copies = folder / "reversed.jsonl", math.ceil(gigabytes * 1e9 / len(backwards))
    with open(path, "wb") as file:
        for copy in reversed(range(copies)):  # each with ids of its own, and 10,000 s after the one before
            shifted = backwards.replace(b'"time": 140450', b'"time": %d' % (140450 + copy))
            file.write(shifted.replace(b'"id": "485', b'"id": "%d' % (485 + copy)))
    del backwards, shifted  # or the child would be charged for them
    reader = (
        "import sys, wowcast.streams.archive as a; print(sum(len(c.events) for c in a.Archive(sys.argv[1:]).read()))"
    )
    command = ["-c", reader, path] if read_only else ["-m", "wowcast.cli", "replay", path, "--out", folder / "out"]
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{path.stat().st_size / 1e9:.2f} GB: {time.perf_counter() - start:.0f} s,"
        f" {used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 2**20:.2f} GB of memory at most"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=Path, default=Path(__file__).parents[2] / "shared" / "formats")
    parser.add_argument("--events", type=int, default=50_000)
    parser.add_argument("--reverse", type=float, metavar="GB")
    parser.add_argument("--load", type=Path, metavar="DIR")
    parser.add_argument("--read-only", action="store_true", help="read and sort, but do not score")
    args = parser.parse_args()
    if args.reverse and not args.load:
        parser.error("--reverse needs --load")
    with tempfile.TemporaryDirectory() as folder:
        if args.reverse:
            reverse(args.load, args.reverse, args.read_only, Path(folder))
        else:
            rates(args.samples, args.events, Path(folder))


if __name__ == "__main__":
    main()
