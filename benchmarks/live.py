"""`wowcast watch bluesky` on a simulated firehose, with its dashboard, look-ups, --state and --out.

    python benchmarks/live.py --rate 5000 --seconds 120
    python benchmarks/live.py --rate 0 -- --match goal     # as fast as it will go; other flags are for `watch`

The server is in this process, on loopback, and compresses its frames. Of 100 frames about 72 are likes, 8 posts,
8 reposts and 7 follows; the rest take those back, change handles and close accounts.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import deque
from collections.abc import Iterator
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import live_servers as fake
from aiohttp import web
from backports import zstd

ACCOUNTS, WORDS = 1_000_000, 30_000
STREAM_RATE = 5000  # frames in a second of stream time, where there is no --rate
SAMPLE_SECONDS = 10


def payloads() -> Iterator[str]:
    """Each without its sequence number and time."""
    chance = random.Random(1)
    made = {name: deque([("did:plc:0", 0)], 20_000) for name in (fake.POST, fake.LIKE, fake.REPOST, fake.FOLLOW)}
    popular = deque(made[fake.POST], 500)

    def skewed(size: int) -> int:
        return int(size * chance.random() ** 3)

    def subject() -> str:
        posts = popular if chance.random() < 0.4 else made[fake.POST]
        did, rkey = posts[-1 - skewed(len(posts))]
        return f'{{"uri":"at://{did}/{fake.POST}/{rkey}","cid":"bafyrei{rkey:052x}"}}'

    for n in count(10**12):
        did, roll = f"did:plc:{skewed(ACCOUNTS):024x}", chance.random() * 100
        head = '"$type":"network.bsky.jetstream.subscribeEvents#'
        if roll < 0.01:
            yield f'{head}account","did":"did:plc:{chance.randrange(ACCOUNTS):024x}","account":{{"active":false}}'
            continue
        if roll < 0.1:
            yield f'{head}identity","did":"{did}","identity":{{"handle":"user{n}.example"}}'
            continue
        if roll < 5:
            collection = chance.choices(list(made), (1, 4, 1, 3))[0]
            did, rkey = made[collection][-1 - skewed(len(made[collection]))]
            yield f'{head}commit","did":"{did}","operation":"delete","collection":"{collection}","rkey":"{rkey}"'
            continue
        collection = fake.POST if roll < 13 else fake.REPOST if roll < 21 else fake.FOLLOW if roll < 28 else fake.LIKE
        if collection == fake.POST:
            words = " ".join(f"w{skewed(WORDS)}" for _ in range(chance.randint(4, 30))) + " goal" * (n % 50 == 0)
            answers = f',"reply":{{"parent":{subject()}}}' if roll < 8 else ""
            record = f'"text":"{words}","langs":["en"]{answers}'
            popular.extend([(did, n)] * (chance.random() < 0.01))
        elif collection == fake.FOLLOW:
            record = f'"subject":"did:plc:{skewed(ACCOUNTS):024x}"'
        else:
            record = f'"subject":{subject()}'
        made[collection].append((did, n))
        yield (
            f'{head}commit","did":"{did}","rev":"{n}","operation":"create","collection":"{collection}","rkey":"{n}",'
            f'"record":{{"$type":"{collection}","createdAt":"2093-01-01T00:00:00.000Z",{record}}},"cid":"bafyrei{n:052x}"'
        )


class Firehose:
    def __init__(self, rate: float) -> None:
        self.rate, self.sent, self.start = rate, 0, 0.0

    async def subscribe(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(protocols=["xrpc.v1.json"], compress=False)
        await socket.prepare(request)
        compressor = zstd.ZstdCompressor(1, zstd_dict=fake.dictionary().as_digested_dict)
        began, self.start = time.monotonic(), time.time() - (0 if self.rate else 7200)
        for self.sent, payload in enumerate(payloads(), 1):
            at = fake.iso(self.start + self.sent / (self.rate or STREAM_RATE))
            frame = f'{{"$type":"message","payload":{{"seq":{self.sent},"time":"{at}",{payload}}}}}'
            try:
                await socket.send_bytes(compressor.compress(frame.encode(), compressor.FLUSH_FRAME))
            except ConnectionError:
                break
            if self.rate and (early := began + self.sent / self.rate - time.monotonic()) > 0:
                await asyncio.sleep(early)
        return socket


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds, and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf(
        "SC_PAGE_SIZE"
    ) / 1e6


def scored(page: str, firehose: Firehose) -> float:
    """How many frames have been, by the stream's clock. Those that were sent may still be waiting."""
    with urllib.request.urlopen(f"{page}/api/time") as answer:
        return ((json.load(answer) or firehose.start) - firehose.start) * (firehose.rate or STREAM_RATE)


def measure(process: subprocess.Popen, firehose: Firehose, seconds: float) -> None:
    assert process.stderr
    page = next(line for line in process.stderr if line.startswith("Dashboard")).split()[-1]
    samples = []
    for _ in range(int(seconds / SAMPLE_SECONDS) + 1):
        time.sleep(SAMPLE_SECONDS)
        samples.append((time.monotonic(), scored(page, firehose), *usage(process.pid)))
        _, frames, cpu, memory = samples[-1]
        print(f"{frames:>12,.0f} of {firehose.sent:,} frames {cpu:7.1f} CPU s {memory:7,.0f} MB", flush=True)
    wall, frames, cpu, _ = (last - first for first, last in zip(samples[0], samples[-1], strict=True))
    print(f"{frames / wall:,.0f} frames a second on {cpu / wall:.2f} of a core; {frames / cpu:,.0f} a CPU second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rate", type=float, default=STREAM_RATE)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("flags", nargs="*")
    given = parser.parse_args()
    firehose, appview = Firehose(given.rate), fake.AppView()
    routes = [web.get(fake.PATHS[2], firehose.subscribe), web.get(fake.DICTIONARY, fake.Jetstream([]).give_dictionary)]
    with tempfile.TemporaryDirectory() as folder, fake.serving(routes) as address, appview.running() as lookups:
        command = [sys.executable, "-m", "wowcast.cli", "watch", "bluesky", "--url", f"ws://{address}{fake.PATHS[2]}"]
        command += ["--appview", lookups, "--listen", "127.0.0.1:0", "--state", "state", "--out", "out", *given.flags]
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                measure(process, firehose, given.seconds)
            finally:
                process.send_signal(signal.SIGINT)
                print(process.communicate()[1], end="")
        summary = json.loads(Path(folder, "out/summary.json").read_text())
    print({name: summary[name] for name in ("tweets", "retweets", "likes", "unlikes", "rejected", "gaps")})
    print(f"{len(appview.requests):,} requests to the AppView")


if __name__ == "__main__":
    main()
