"""Running the last release, which is taken from git, beside this checkout, and comparing what they write."""

import atexit
import functools
import io
import itertools
import json
import math
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from cluster import WOWCAST, Cluster, Worker, alerts, rows
from wowcast.kernels.cache import cache_folder
from xopen import xopen

RELEASE = "8f71e4f"
TABLES = "tweets.csv", "forecasts.csv", "deliveries.csv", "topics.csv", "users.csv"


class NoRelease(Exception):
    pass


@functools.cache
def release_environment():
    """The release's source is kept in the cache, so that its kernels are compiled only once."""
    home = cache_folder() / "releases" / RELEASE
    if not home.exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
        if archive.returncode:
            raise NoRelease(f"git does not have the release: {archive.stderr.decode()}")
        home.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=home.parent))
        atexit.register(shutil.rmtree, draft, ignore_errors=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
            source.extractall(draft / "wowcast", filter="data")
        draft.rename(home)
    return os.environ | {"PYTHONPATH": str(home)}


def run_current(*arguments, env=None):
    subprocess.run([*WOWCAST, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, env=env)


def run_release(*arguments):
    run_current(*arguments, env=release_environment())


def halves(path, folder):
    with xopen(path, "rb") as file:
        lines = file.readlines()
    (folder / "first.jsonl").write_bytes(b"".join(lines[: len(lines) // 2]))
    (folder / "second.jsonl").write_bytes(b"".join(lines[len(lines) // 2 :]))
    return folder / "first.jsonl", folder / "second.jsonl"


def without_follows(flags):
    return [flag for before, flag in itertools.pairwise(["", *flags]) if "--follows" not in (before, flag)]


def resumed_in_process(first, second, folder, flags, run_second):
    """The release takes the first file. Returns the results of the second."""
    run_release("replay", first, "--state", folder / "state", *flags)
    run_second("replay", second, "--state", folder / "state", "--out", folder / "out", *without_follows(flags))
    return folder / "out"


def resumed_on_kafka(server, first, second, folder, flags):
    """The release's worker is killed after a checkpoint, so it also leaves messages that have to be read again."""
    settings, release = without_follows(flags), release_environment()
    folder.mkdir()
    with Cluster(server, folder, "--shards", 1, *settings) as cluster:
        own = "--state", folder / "a", "--verbose", "--checkpoint-seconds", 4
        old = cluster.run("worker", *own, *cluster.options, kind=Worker, env=release)
        old.says("running monitor")
        feeder = cluster.run("feed", first, *flags, env=release)
        old.says("saved monitor")
        assert feeder.wait() == 0, feeder.log
        early = cluster.run("feed", second)
        assert early.wait() == 1 and "upgrade its workers first" in early.log, early.log
        cluster.start("b").says("earlier version")
        old.stop()
        cluster.ready()
        assert cluster.feed(second, "--out", folder / "out").wait() == 0, cluster.feeder.log
        again = cluster.run("worker", *cluster.options, env=release)
        assert again.wait() == 1 and "another version" in again.log, again.log
    return folder / "out"


def _same(ours, theirs):
    try:
        return ours == theirs or math.isclose(float(ours), float(theirs), rel_tol=1e-4, abs_tol=1e-6)
    except (TypeError, ValueError):
        return False


def _compared(name, ours, theirs):
    if len(ours) != len(theirs):
        yield f"{name}: {len(ours):,} rows, not {len(theirs):,}"
        return
    for column in dict.fromkeys(itertools.chain.from_iterable(theirs)):
        if wrong := sum(not _same(a.get(column), b.get(column)) for a, b in zip(ours, theirs, strict=True)):
            yield f"{name}: {column} differs in {wrong:,} of {len(theirs):,} rows"


def differences(found, expected, tables=TABLES):
    """A line for each column of the expected results that differs by more than rounding."""
    lines = list(_compared("alerts", alerts(found), alerts(expected)))
    for name in tables:
        if (expected / name).exists():
            ours, theirs = ([row for row in rows(f, name) if row.get("age") != "3600"] for f in (found, expected))
            lines += _compared(name, ours, theirs)  # the release wrote no forecasts at one hour
    ours, theirs = (json.loads((folder / "summary.json").read_text()) for folder in (found, expected))
    return lines + list(_compared("summary.json", [ours], [{k: v for k, v in theirs.items() if k != "accuracy"}]))
