"""How long the questions take: `python benchmarks/questions.py [FOLLOWERS [READERS]]`.

The stream is simulated. One author's followers are spread evenly among all the readers, and every follower has
retweeted, so each has a prior. It exits with 1 if a draft to 10,000 followers or fewer takes 50 ms.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator

from wowcast.api import Scorer

START = 1_500_000_000
TARGET_MS = 50
WORDS = [f"word{n}" for n in range(5000)]


def text(draw: random.Random) -> str:
    return " ".join(WORDS[int(len(WORDS) ** draw.random()) - 1] for _ in range(25))


def stream(followers: int, readers: int) -> Iterator[dict]:
    draw, every = random.Random(0), readers // followers
    for n in range(readers):
        is_follower = n % every == 0 and n // every < followers
        yield {"type": "follow", "user": f"r{n}", "target": "star" if is_follower else f"a{n % 1000}"}
    for n in range(3 * followers):
        now, tweet = START + n, n // 500
        if n % 500 == 0:
            yield {"id": f"t{tweet}", "time": now, "user": "star", "text": text(draw)}
        original = {"id": f"t{tweet}", "user": "star"}
        yield {"id": f"rt{n}", "time": now, "user": f"r{n % followers * every}", "retweet_of": original}


def timed(name: str, ask: Callable[[], object]) -> float:
    """Returns the median, in milliseconds by the wall clock."""
    ask()
    wall, cpu = [], time.process_time()
    for _ in range(30):
        began = time.perf_counter()
        ask()
        wall.append(1000 * (time.perf_counter() - began))
    cpu = 1000 * (time.process_time() - cpu) / len(wall)
    print(f"{name:32} median {statistics.median(wall):6.1f} ms, longest {max(wall):6.1f} ms, CPU {cpu:6.1f} ms")
    return statistics.median(wall)


def main(followers: int = 10_000, readers: int = 200_000) -> int:
    scorer, draw = Scorer(), random.Random(1)
    scorer.score(stream(followers, max(readers, followers)))
    answer = scorer.predict("star", text(draw))
    assert answer.audience == followers
    draft = timed(f"A draft to {followers:,} followers", lambda: scorer.predict("star", text(draw)))
    timed("Three wordings", lambda: scorer.compare("star", [text(draw) for _ in range(3)]))
    timed("A reader", lambda: scorer.reader("r0"))
    timed("A topic", lambda: scorer.topic(answer.topic))
    timed("A story", lambda: scorer.story(1))
    return int(followers <= 10_000 and draft >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
