"""What being watched costs a replay, and how fast the API answers meanwhile.

python benchmarks/dashboard.py EVENTS [--follows FILE] [--rounds N]
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

Watcher = Callable[[str], AbstractContextManager[object]]
OPENER = build_opener(ProxyHandler({}))


@contextmanager
def asking(url: str, pause: float, delays: list[float]) -> Iterator[None]:
    stop = threading.Event()

    def ask() -> None:
        while not stop.wait(pause):
            began = time.perf_counter()
            with suppress(OSError), OPENER.open(url) as response:  # refused, or 503, until the replay has begun
                response.read()
                delays.append(time.perf_counter() - began)

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def replay(inputs: list[str], watcher: Watcher | None) -> tuple[float, float]:
    """Seconds until the results are written, and the replay's own CPU seconds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "wowcast.cli", "replay", *inputs, "--out", out]
        began = time.perf_counter()
        process = subprocess.Popen(
            command + ["--listen", address] * bool(watcher), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        with watcher(f"http://{address}") if watcher else nullcontext():
            while not Path(out, "summary.json").exists():
                if os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    sys.exit(f"the replay failed: {' '.join(command)}")
                time.sleep(0.01)
            seconds = time.perf_counter() - began
            os.kill(process.pid, 9)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return seconds, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events")
    parser.add_argument("--follows")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    inputs = [args.events, *(["--follows", args.follows] if args.follows else [])]
    delays: list[float] = []

    with sync_playwright() as playwright:
        offline = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        tab = browser.new_page(viewport={"width": 1440, "height": 900})

        @contextmanager
        def from_elsewhere(url: str) -> Iterator[None]:
            with asking(f"{url}/api/snapshot", 1, []), asking(f"{url}/metrics", 5, []):
                yield

        @contextmanager
        def in_chromium(url: str) -> Iterator[None]:
            with ExitStack() as stack:
                for _ in range(600):
                    with suppress(OSError), OPENER.open(f"{url}/healthz"):
                        break
                    time.sleep(0.1)
                tab.goto(url)
                stack.callback(tab.goto, "about:blank")
                stack.enter_context(asking(f"{url}/metrics", 5, []))
                yield

        watchers: dict[str, Watcher | None] = {
            "without --listen": None,
            "a dashboard's requests, and scraping": from_elsewhere,
            "Chromium on this machine, and scraping": in_chromium,
        }
        replay(inputs, None)  # compiles, and warms the disk cache
        runs = [{name: replay(inputs, watcher) for name, watcher in watchers.items()} for _ in range(args.rounds)]
    replay(inputs, lambda url: asking(f"{url}/api/snapshot", 0.05, delays))

    medians = {name: [statistics.median(run[name][part] for run in runs) for part in (0, 1)] for name in watchers}
    alone = medians["without --listen"][0]
    for name, (seconds, cpu) in medians.items():
        print(f"{name:40} {seconds:7.2f} s  {cpu:7.2f} s of CPU  {1 - alone / seconds:6.1%} of throughput lost")
    cuts = [1000 * cut for cut in statistics.quantiles(delays, n=100, method="inclusive")]
    print(
        f"/api/snapshot, {len(delays)} requests: median {cuts[49]:.1f} ms, p95 {cuts[94]:.1f} ms, p99 {cuts[98]:.1f} ms"
    )


if __name__ == "__main__":
    main()
