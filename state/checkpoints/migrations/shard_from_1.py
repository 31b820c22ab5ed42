"""The shard's part of the migration from format 1: wider counters, rankings' evidence, layouts, retired features."""

import numpy as np

from ..stored import StoredArray, StoredStage

_EVIDENCE = np.dtype([("retweets", np.int64), ("accounts", np.int64), ("squares", np.float64)])
_COUNT = np.dtype([("retweets", np.uint32), ("topic", np.uint32)])
_PLACE = np.dtype([("start", np.uint32), ("topics", np.int32)])
_FEW = 4  # entries of a timeline that are kept apart
_CLASSES = 128  # of blocks in an arena
_RETIRED = "familiarity", "unread", "usual_gap", "author_reads", "since_retweeted", "since_retweeting"


def migrate(shard: StoredStage) -> None:
    shard.rename("blend.primer", "blend.cold_start_weights")
    shard.rename("untold.lessons", "untold.updates")
    shard.rename("untold", "unshared")
    shard.rename_field("posts.rows", "lesson", None)  # without it, a post's next update is only listed apart
    _estimate_evidence(shard)
    _retire_features(shard)
    _give_rings(shard)
    shard.retype_fields("posts.rows", retweets=np.uint32, reads=np.uint32)
    shard.retype_fields("posts.sketches", previous=np.uint32)
    shard.retype_fields("readers.rows", reads=np.uint32)
    shard.retype_fields("histories.pasts", hits=np.int64, retweets=np.int64, prior_squares=np.int32)
    shard.retype_fields("authors.rows", reads=np.int64, hits=np.int64, tweets=np.int64, retweeted=np.int64)
    _make_links_full(shard)
    for side in "readers", "authors":
        _list_topic_counts(shard, side)


def _new(rows: np.ndarray, length: int | None) -> StoredArray:
    return StoredArray(rows.dtype, (length,), 0, lambda: iter(())).holding(rows)


def _make_links_full(shard: StoredStage) -> None:
    """Format 1 had no plain links, so each author's second block is empty."""
    shard.rename("links", "links.full")
    old = shard.arrays["authors.rows"].load()
    names, paired = old.dtype.names or (), ("links", "linked", "links_class")
    rows = np.zeros(len(old), [(name, old.dtype[name], (2,) * (name in paired)) for name in names])
    for name in names:
        (rows[name][:, 0] if name in paired else rows[name])[:] = old[name]
    shard.arrays["authors.rows"] = shard.arrays["authors.rows"].holding(rows)


def _list_topic_counts(shard: StoredStage, side: str) -> None:
    """Format 1 had a count for every topic."""
    stored = shard.arrays.pop(f"{side}.profiles.retweets")
    dense, classes = stored.load(), np.arange(_CLASSES)
    profiles, topics = np.nonzero(dense)
    places = np.zeros(len(dense), _PLACE)
    places["topics"] = held = np.bincount(profiles, minlength=len(dense))
    block_sizes = (4 + classes % 4) << classes // 4
    sizes = block_sizes[np.searchsorted(block_sizes, held)] * (held > 0)
    places["start"] = (sizes.cumsum() - sizes) * (held > 0)
    at = places["start"][profiles] + np.arange(len(profiles)) - (held.cumsum() - held)[profiles]
    cells = np.zeros(sizes.sum(), _COUNT)
    cells["retweets"][at], cells["topic"][at] = dense[profiles, topics], topics
    shard.arrays[f"{side}.retweets.places"] = _new(places, stored.shape[0])
    shard.arrays[f"{side}.retweets.blocks.cells"] = _new(cells, None)
    shard.arrays[f"{side}.retweets.blocks.used"] = _new(np.pad([len(cells)], (0, _CLASSES)), 1 + _CLASSES)


def _give_rings(shard: StoredStage) -> None:
    """Format 1 had a whole timeline at each reader's slot."""
    timelines = shard.arrays.pop("histories.timelines")
    for name, entries in zip(("beginnings", "rings"), np.hsplit(timelines.load(), [_FEW]), strict=True):
        shard.arrays[f"timelines.{name}.entries"] = timelines.holding(np.ascontiguousarray(entries))
    shard.rename_field("readers.rows", "named_in", "ring")
    readers, live = shard.arrays["readers.rows"].load(), shard.arrays["readers.keys.key"].load() & 1 == 1
    readers["ring"] = live * np.arange(1, len(readers) + 1)
    shard.arrays["readers.rows"] = shard.arrays["readers.rows"].holding(readers)
    spare, used = np.flatnonzero(~live).astype(np.int32), np.array([len(live), np.count_nonzero(~live)])
    shard.arrays["timelines.rings.spare"] = shard.arrays["readers.keys.key"].holding(spare)
    shard.arrays["timelines.rings.used"] = _new(used, len(used))


def _retire_features(shard: StoredStage) -> None:
    """The constant takes over what each added on average, so that scores keep their level."""
    names, examples = shard.names["blend"], shard.arrays["blend.batch.features"].load()
    retired, constant = [names.index(name) for name in _RETIRED], names.index("constant")
    means = examples[:, retired].sum(axis=0) / max(examples[:, constant].sum(), 1)
    for path, axis in ("blend.weights", 1), ("blend.cold_start_weights", 0):
        weights = shard.arrays[path].load()
        by_feature = np.moveaxis(weights, axis, -1)
        by_feature[..., constant] += by_feature[..., retired] @ means
        shard.arrays[path] = shard.arrays[path].holding(weights)
    for group, members in shard.names.items():
        shard.names[group] = ["" if name in _RETIRED else name for name in members]
    for field in "usual_gap", "last_retweet", "last_retweeted":
        shard.rename_field("authors.rows", field, None)


def _estimate_evidence(shard: StoredStage) -> None:
    """Format 1 did not keep which of a link's retweets were observed. Take as many as its deliveries allow."""
    old = shard.arrays["links.cells"].load()
    names = list(old.dtype.names or ())
    links = np.zeros(len(old), [*((name, old.dtype[name]) for name in names), ("hits", np.uint32)])
    links[names] = old
    links["hits"] = np.minimum(links["retweets"], links["deliveries"])
    shard.arrays["links.cells"] = shard.arrays["links.cells"].holding(links)

    cells = np.flatnonzero(links["hits"])
    hits = links["hits"][cells].astype(np.float64)
    authors = shard.arrays["authors.rows"].load()
    authors = np.sort(authors[authors["linked"] > 0], order="links")  # by where each one's block starts
    profiles = {
        "authors": authors["profile"][np.searchsorted(authors["links"], cells, "right") - 1],
        "readers": shard.arrays["readers.rows"].load()["profile"][links["reader"][cells] - 1],
    }
    for side, owners in profiles.items():
        spare = shard.arrays[f"{side}.profiles.spare"]
        evidence = np.zeros(spare.rows, _EVIDENCE)
        for name, weights in ("retweets", hits), ("accounts", None), ("squares", hits**2):
            evidence[name][1:] = np.bincount(owners, weights, len(evidence))[1:]  # profile 0 is nobody's
        shard.arrays[f"{side}.profiles.evidence"] = spare.holding(evidence)
