"""Results and snapshots made by hand, for the tests of what writes them out."""

import csv

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from wowcast.agents.messages import ANNOTATION, Alert, Annotated, Counts, Results
from wowcast.agents.results.events import kept_events
from wowcast.agents.views import Accuracy, Health, Snapshot
from wowcast.kernels.hashing import id_keys, user_keys
from wowcast.streams.events import Event, Kind, to_batch

USERS = pa.table({"user": ["ana", "=bo"], "topic": [3, 4], "virality": [0.5, None]})


def blank(kind, **fields):
    """A view with every required field empty."""
    empty = {int: 0, float: 0.0, str: "", bool: False}
    required = {
        field.name: [] if getattr(field.type, "__origin__", None) is list else empty.get(field.type)
        for field in msgspec.structs.fields(kind)
        if field.required
    }
    return kind(**required | fields)


def snapshot(**fields):
    return blank(
        Snapshot, **{"viral": 10, "counts": Counts(), "accuracy": blank(Accuracy), "health": Health()} | fields
    )


def alert(tweet_id, user, text, status="firing"):
    facts = {"retweets": 3, "forecast": 41.123456789, "p_viral": 0.8, "viral": 10}
    return Alert(
        id=f"viral:{tweet_id}",
        kind="viral",
        status=status,
        time=1.5e9,
        tweet_id=tweet_id,
        user=user,
        text=text,
        **facts,
    )


def results(*tweets, alerts=(), deleted=(), erased=(), deliveries=True):
    """Each tweet is (id, user, text). Its one reader is `reader`."""
    ids, users, texts = (pa.array([tweet[i] for tweet in tweets], pa.string()) for i in range(3))

    def each(value, kind):
        return pa.array([value] * len(tweets), kind)

    rows = {"tweet_id": ids, "time": each(1.5e9 + 0.25, pa.float64()), "user": users, "user_id": users, "text": texts}
    time = 1.5e9 + 0.25
    events = to_batch(
        [
            *(Event(Kind.TWEET, time, id, user, text=text) for id, user, text in tweets),
            *(Event(Kind.DELETE, time, ref_id=id) for id in deleted),
            *(Event(Kind.ERASE, time, user=user) for user in erased),
        ]
    )
    annotations = np.zeros(len(events), ANNOTATION)
    annotations["kind"], annotations["time"], annotations["clock"] = events["kind"], time, time
    annotations["tweet"] = id_keys(events["id"]) | id_keys(events["ref_id"])
    annotations["user"] = annotations["author"] = user_keys(events["user"])
    annotated = Annotated(events, annotations, None, None, 0)
    return Results(
        tweets=pa.record_batch(rows | {"surprise": each(-1 / 3, pa.float32())}),
        forecasts=pa.record_batch({"tweet_id": ids, "age": each(60, pa.int32()), "p_viral": each(1e-7, pa.float32())}),
        deliveries=pa.record_batch({"tweet_id": ids, "reader": each("reader", pa.string())}) if deliveries else None,
        alerts=list(alerts),
        deleted=list(deleted),
        erased=list(erased),
        counts=Counts(tweets=len(tweets)),
        events=kept_events(annotated),
    )


def rows_of(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
