"""The cascades stage from format 1, in which a tweet was counted only for an hour, to format 2."""

from dataclasses import replace

import numpy as np

from ..stored import StoredStage

_ROWS = "cascades.table.rows"


def migrate(stage: StoredStage) -> None:
    stage.retype_fields("users.rows", last_retweets=np.float64, received=np.float64, retweeted=np.float64)
    for name in "rarity", "rarity_deviation", "described":
        stage.rename_field("stream", name, None)
    _widen_topics(stage)
    rows = _extend_rows(stage)
    _add_total_rank(stage, rows)
    _count_released(stage, rows)
    # A resolved alert with no author was deleted or erased, and which of those is not known.
    for name in "firing", "resolved":
        kept = [(author, alert) for author, alert in stage.notes[name].values() if author or name == "firing"]
        stage.notes[name] = {alert["id"]: (author, alert) for author, alert in kept}


def _widen_topics(stage: StoredStage) -> None:
    """The stream's counts have room for 256 topics, where format 1 had just 100."""
    old = stage.arrays["stream"].load()
    columns = {name: old[name] for name in old.dtype.names or ()}
    columns |= {name: np.pad(old[name], ((0, 0), (0, 156))) for name in columns if name.startswith("topic_")}
    stage.arrays["stream"] = stage.arrays["stream"].holding(_records(columns))


def _records(columns: dict[str, np.ndarray]) -> np.ndarray:
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    rows = np.zeros(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        rows[name] = column
    return rows


def _extend_rows(stage: StoredStage) -> np.ndarray:
    """A tweet's life so far is taken to be its hour."""
    old, began = stage.arrays[_ROWS].load(), stage.arrays["stream"].load()["began"][0]
    old["checked"][old["by_mark"][:, -1] == 0] = 0
    in_use, by_source = old["mark"] > 0, old["retweets"] + old["uncounted"]
    unwatched = old["joined"] | (~old["arrived"] & (old["time"] < began))
    added = {
        "first_seen": np.where(in_use, np.where(unwatched, np.maximum(old["start"], began), np.nan), 0),
        "active_at": old["start"],
        "total": old["seen"],
        "source_total": np.where(by_source > old["seen"], by_source, 0).astype(np.int32),
        "before_first_seen": old["uncounted"],
        "alerts": (in_use & ~np.isnan(old["alerted_at"])).astype(np.uint8),
        "dated": in_use & ~(old["joined"] & (old["time"] == old["start"])),
    }
    rows = _records({name: old[name] for name in old.dtype.names or () if name != "by_mark"} | added)
    stage.arrays[_ROWS] = stage.arrays[_ROWS].holding(rows)
    return rows


def _add_total_rank(stage: StoredStage, rows: np.ndarray) -> None:
    ranks, boards = stage.arrays["cascades.table.ranks"], stage.arrays["cascades.leaderboards"]
    viral, interest, rising = ranks.load().T
    total = np.where(rows["deleted"], 0, rows["total"]).astype(np.float32)
    stage.arrays["cascades.table.ranks"] = ranks.holding(
        np.column_stack([total * (viral > 0), interest, total, rising])
    )
    places = boards.load()
    places = np.concatenate([places, np.zeros_like(places[:1])])
    stage.arrays["cascades.leaderboards"] = replace(boards.holding(places), shape=places.shape)


def _count_released(stage: StoredStage, rows: np.ndarray) -> None:
    """Only the outcomes tell of viral tweets that have left the table."""
    viral = np.count_nonzero(stage.arrays["outcomes.ring"].load()["viral"])
    held = np.count_nonzero(rows["finished"] & ~np.isnan(rows["viral_at"]))
    released = np.array([max(viral - held, 0), 0, 0], np.int64)
    stage.arrays["cascades.released"] = replace(stage.arrays["outcomes.used"].holding(released), shape=released.shape)
