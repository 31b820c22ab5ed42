"""The history at size: how fast it answers with ten million tweets, and whether a week of live running stays level.

    python benchmarks/history.py search ARCHIVE... [--tweets 10000000] [--folder DIR]
    python benchmarks/history.py week ARCHIVE...

The archives are scored once. Their results are then written to the history again and again, with new ids, accounts
and times, so the text and the shapes of the cascades are real, and the rest is simulated.
"""

import argparse
import random
import re
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.messages import Results
from wowcast.kernels.hashing import id_keys, user_keys
from wowcast.outputs.history.reader import History
from wowcast.outputs.history.search import SORTS
from wowcast.outputs.history.writer import HistoryWriter
from wowcast.streams.archive import Archive
from wowcast.streams.events import Kind

DAY = 86400
CROWDS = 10  # an account comes back in every tenth copy
QUERIES = 100


def scored(paths: list[Path]) -> list[Results]:
    runs = (Pipeline().run(chunk.events for chunk in Archive([path], None, None).read()) for path in paths)
    return [results for run in runs for results in run if results.events is not None]


def _renamed(rows: pa.RecordBatch, names: Iterable[str], suffix: str) -> dict[str, pa.Array]:
    return {n: pc.if_else(pc.equal(rows[n], ""), "", pc.binary_join_element_wise(rows[n], suffix, "")) for n in names}


def _with(rows: pa.RecordBatch, columns: dict[str, object]) -> pa.RecordBatch:
    return pa.record_batch({name: columns.get(name, rows[name]) for name in rows.schema.names})


def copies(originals: list[Results], rate: float) -> Iterator[Results]:
    """Without end, at `rate` events a second."""
    now = 1.6e9
    for copy in range(10**9):
        for results in originals:
            events = results.events
            times = now + np.arange(len(events)) / rate
            now += len(events) / rate
            new = _renamed(events, ("id", "ref_id", "reply_to", "quote_of"), f"x{copy}")
            new |= _renamed(events, ("user", "handle", "ref_user", "ref_handle"), f"x{copy % CROWDS}")
            own = events["kind"].to_numpy() == Kind.TWEET
            new |= {
                "time": times,
                "clock": times,
                "tweet_time": times - (events["time"].to_numpy() - events["tweet_time"].to_numpy()).clip(0, 3600),
                "tweet_key": np.where(own, id_keys(new["id"]), id_keys(new["ref_id"])),
                "user_key": user_keys(new["user"]),
            }

            def renamed(rows: pa.RecordBatch, copy: int = copy) -> pa.RecordBatch:
                stories = {name: pc.add(rows[name], copy << 32) for name in {"story", "into"} & set(rows.schema.names)}
                return _with(rows, stories | _renamed(rows, {"tweet_id"} & set(rows.schema.names), f"x{copy}"))

            stories = results.stories._replace(
                members=renamed(results.stories.members), merges=renamed(results.stories.merges)
            )
            others = {"forecasts": renamed(results.forecasts), "shares": renamed(results.shares), "stories": stories}
            yield results._replace(events=_with(events, new), alerts=[], **others)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("[0-9]*")) / 1e6


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def timed(name: str, calls: list[Callable[[], object]]) -> None:
    wall = []
    cpu = []
    for call in calls:
        began = time.perf_counter(), time.process_time()
        call()
        wall.append(time.perf_counter() - began[0])
        cpu.append(time.process_time() - began[1])
    figures = (f"{np.median(each) * 1000:.0f} ms, and {np.quantile(each, 0.95) * 1000:.0f}" for each in (wall, cpu))
    print("{}: median and 95th percentile {} by the clock, {} of CPU".format(name, *figures), flush=True)


def random_query(texts: list[str], users: list[str], draw: random.Random) -> str:
    """Words are drawn as often as they are used, so "the" is the likeliest."""
    while len(words := re.findall(r"\w+", draw.choice(texts).lower())) < 3:
        pass
    at = draw.randrange(len(words) - 2)
    a, b, c = words[at : at + 3]
    shapes = a, a, f"{a} {c}", f'"{a} {b}"', f"{a} OR {c}", f"{a} -{c}", f"{a} min_retweets:5", ""
    return draw.choice([*shapes, f'from:"{draw.choice(users)}"'])


def measure_search(paths: list[Path], tweets: int, folder: Path) -> None:
    if not folder.exists():
        writer = HistoryWriter(folder)
        written = 0
        for results in copies(scored(paths), 100):
            writer.add(results)
            if (written := written + len(results.tweets)) >= tweets:
                break
        writer.close()
    draw = random.Random(0)
    with History(folder) as history:
        span = history.span()
        print(f"{span['tweets']:,} tweets and {span['retweets']:,} retweets in {megabytes(folder):,.0f} MB")
        sample = history.search(limit=QUERIES // 2)["tweets"]  # the most retweeted, and some from all over
        for until in np.linspace(span["first"], span["last"], 11)[1:]:
            sample += history.search(until=float(until), sort="latest", limit=QUERIES // 20)["tweets"]
        texts, users = ([tweet[name] for tweet in sample if tweet[name]] for name in ("text", "user"))
        queries = [(random_query(texts, users, draw), draw.choice(SORTS)) for _ in range(QUERIES)]
        timed("search", [lambda q=q, sort=sort: history.search(q, sort=sort) for q, sort in queries])
        timed("tweet", [lambda tweet=tweet: history.tweet(tweet["id"]) for tweet in sample])
        timed("account", [lambda user=user: history.account(user) for user in users])
        timed("cascade", [lambda tweet=tweet: history.cascade(tweet["id"]) for tweet in sample[::10]])
        timed("chart", [lambda q=q: history.volume(q) for q, _ in queries[::10]])
        timed("links", [lambda q=q: history.links(q) for q, _ in queries[::10]])
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB of memory at most")


def measure_week(paths: list[Path], rate: float, folder: Path) -> None:
    writer = HistoryWriter(folder, retention=3 * DAY)
    with History(folder, writer.freshen) as history:
        events = 0
        days = 0
        for results in copies(scored(paths), rate):
            writer.add(results)
            if (events := events + len(results.events)) >= (days + 1) * DAY * rate:
                days += 1
                found = history.search("the")["total"]
                print(
                    f"day {days}: {resident_megabytes():,.0f} MB of memory, {megabytes(folder):,.0f} MB on disk, "
                    f"{found:,} tweets found",
                    flush=True,
                )
            if days == 7:
                break
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["search", "week"])
    parser.add_argument("archives", nargs="+", type=Path)
    parser.add_argument("--tweets", type=int, default=10_000_000)
    parser.add_argument("--rate", type=float, default=20, help="events a second, for the week")
    parser.add_argument("--folder", type=Path, help="keep the history here, and use it again next time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.folder or Path(temporary, "history")
        if args.what == "search":
            measure_search(args.archives, args.tweets, folder)
        else:
            measure_week(args.archives, args.rate, folder)


if __name__ == "__main__":
    main()
