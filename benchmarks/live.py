"""The CPU that the Bluesky connector takes per frame, from a loopback server in another process.

The frames are made up, in about the real mix: of ten, one post, one repost, one follow and seven likes.
"""

import multiprocessing
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import live_servers as fake
from wowcast.streams.live.bluesky import Jetstream
from wowcast.streams.live.selection import Selection, memory_in
from wowcast.streams.live.source import LiveSource

FRAMES, STEP = 50_000, 0.002


def serve(pipe: Connection) -> None:
    log = []
    for n in range(FRAMES // 10):
        log.append(fake.post(f"author{n}", n, ("a goal " if n % 20 == 0 else "") + "some ordinary words " * 6))
        log.append(fake.commit(f"reader{n}", fake.FOLLOW, n, subject=f"did:plc:author{n // 2}"))
        log += [fake.reaction(fake.LIKE if k else fake.REPOST, f"reader{k}", f"author{n}", n) for k in range(8)]
    with fake.Jetstream(log, step=STEP).running(2) as url:
        pipe.send(url)
        pipe.recv()


def measure(url: str, name: str, match: list[str], record: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "feed.jsonl") if record else None
        source = LiveSource(Jetstream([url]), Selection(match, memory_in(folder)), recording)
        started = time.process_time()
        for chunk in source.read():
            if chunk.events["time"][-1].as_py() > fake.START + (FRAMES - 1.5) * STEP:
                break
        source.close()
        print(f"{name:<24}{FRAMES / (time.process_time() - started):8,.0f} frames a CPU second")


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(theirs,), daemon=True)
    server.start()
    url = ours.recv()
    measure(url, "everything", [], False)
    measure(url, "everything, recorded", [], True)
    measure(url, "--match", ["goal"], False)
    ours.send("stop")
    server.join()
