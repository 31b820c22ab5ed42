"""Two made-up hours of an election night, small enough to count by eye."""

import random

from snapshots import NASTY, NOW
from wowcast.streams.events import Event, Kind
from wowcast.streams.formats.native import to_json

START = NOW - 7200
RECOUNT = "Recount ordered in Eastport after a margin of nine votes"
LINK = "https://harbour.example/recount?a=1&b=2"
WORDS = ["queue", "rain", "turnout", "ballot", "pencil", "hall", "tea", "postal", "clerk", "evening", "box", "van"]


def events():
    """`recount` has 80 retweets, a quote and a reply. `old` is from before the stream, and `nasty` holds markup."""
    chance = random.Random(1)
    made = [
        Event(Kind.TWEET, START + 24 * n, f"chat{n}", f"voter{n % 90}", text=" ".join(chance.sample(WORDS, 5)))
        for n in range(301)
    ]
    for n in range(25):
        text = f"Eastport recount: {' '.join(chance.sample(WORDS, 2))} margin of nine votes"
        made.append(Event(Kind.TWEET, START + 1900 + 40 * n, f"about{n}", f"watcher{n}", text=text))
    made += [
        Event(Kind.TWEET, START + 1800, "recount", "harbour_news", text=RECOUNT, followers=9000, links=(LINK,)),
        Event(Kind.TWEET, START + 2000, "quote", "sceptic", text="Here we go again", quote_of="recount"),
        Event(Kind.TWEET, START + 2100, "reply", "agent", text="We asked for it", reply_to="recount"),
        Event(Kind.TWEET, START + 6000, "nasty", "prankster", text=f"prank {NASTY}", links=("javascript:alert(1)",)),
    ]
    for n in range(80):
        followers = 500_000 if n == 20 else 100 + n
        made.append(
            Event(Kind.RETWEET, START + 1810 + 15 * n, f"r{n}", f"fan{n}", followers=followers, ref_id="recount")
        )
    old = {"ref_id": "old", "ref_user": "archive", "ref_time": START - 200 * 86400, "text": "A promise from spring"}
    made += [
        Event(Kind.RETWEET, START + 5000 + 60 * n, f"o{n}", f"fan{n}", ref_count=1300 + n, **old) for n in range(12)
    ]
    return sorted(made, key=lambda event: event.time)


def write_night(path):
    path.write_bytes(b"".join(to_json(event) + b"\n" for event in events()))
    return path
