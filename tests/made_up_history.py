"""A made-up stream for the history's tests, and ways to write a history and to look inside one."""

import random

import pyarrow.parquet
from wowcast.agents.local.pipeline import Pipeline
from wowcast.agents.settings import Settings
from wowcast.outputs.history.reader import History
from wowcast.outputs.history.writer import HistoryWriter
from wowcast.streams.events import Event, Kind, to_batch

START = 1_600_000_000
WORDS = ["goal", "own", "red", "card", "brazil", "penalty", "save"]
USERS = [f"id{number}" for number in range(30)]
HOSTS = ["bbc.co.uk", "www.bbc.co.uk", "news.bbc.co.uk", "notbbc.co.uk", "example.org"]


def tweet(id, time, user, text, **fields):
    return Event(Kind.TWEET, START + time, id, user, text=text, **fields)


def retweet(of, time, user, **fields):
    original = {"ref_id": of.id, "ref_user": of.user, "ref_handle": of.handle, "ref_time": of.time, "text": of.text}
    described = {name: getattr(of, name) for name in ("links", "lang", "reply_to", "quote_of")}
    own = {"id": f"{time}/{user}", "user": user}
    return Event(Kind.RETWEET, START + time, **own | original | described | fields)


def stream(seed=0, size=1500, gap=120):
    """Returns the events, and every tweet that they show, some of which are seen only inside retweets."""
    draw = random.Random(seed)
    events, tweets, shown, made = [], [], {}, set()
    for number in range(size):
        time, user = number * gap, draw.choice(USERS)
        if not tweets or draw.random() < 0.4:
            words = [draw.choice(["", "", "#"]) + draw.choice([str.lower, str.upper])(w) for w in draw.sample(WORDS, 3)]
            fields = {
                "handle": user.replace("id", "Name"),
                "lang": draw.choice(["en", "pt"]),
                "links": tuple(f"https://{h}/{draw.randrange(3)}" for h in draw.sample(HOSTS, draw.randrange(2))),
                draw.choice(["reply_to", "quote_of"]): draw.choice(tweets).id if tweets and number % 3 == 0 else "",
            }
            tweets.append(tweet(f"t{number}", time, user, draw.choice([" ", ", "]).join(words), **fields))
            if draw.random() < 0.8:
                events.append(shown.setdefault(tweets[-1].id, tweets[-1]))
        elif ((of := draw.choice(draw.choice([tweets, tweets[-3:], tweets[:3]]))).id, user) not in made:
            made.add((of.id, user))
            shown.setdefault(of.id, of)
            events.append(retweet(of, time, user, handle=user.replace("id", "Name"), followers=draw.randrange(1000)))
    return events, list(shown.values())


def scored(events, batch=200):
    pipeline = Pipeline(Settings(viral=5, max_users=2048, max_tweets=4096))
    return [pipeline.step(to_batch(events[at : at + batch])) for at in range(0, len(events), batch)]


def written(folder, results, retention=None, flushing=False):
    writer = HistoryWriter(folder, retention=retention)
    for each in results:
        writer.add(each)
        if flushing:
            writer.position()
    writer.close()
    return History(folder)


def file_bytes(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def table(folder, name):
    """As another program reads it."""
    rows = pyarrow.parquet.read_table(folder / name)
    return (rows.sort_by("number") if "number" in rows.schema.names else rows).to_pylist()


def decoded(folder):
    """All that the files hold, as text."""

    def contents(path):
        if path.suffix == ".arrow":
            return pyarrow.ipc.open_file(path).read_all().to_pydict()
        return pyarrow.parquet.read_table(path).to_pydict() if path.suffix == ".parquet" else path.read_bytes()

    return "\n".join(str(contents(path)) for path in folder.rglob("*") if path.is_file())
