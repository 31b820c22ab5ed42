"""A shard's users and topics, ranked as `models.retweet.ranking` says: for the snapshot, and for users.csv."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ...kernels.compiler import Array, kernel
from ...models.retweet import ranking, v2s
from ...state import links, topic_counts
from ...state.audience import Audience, users_of
from ...state.containers import strings
from ...state.containers.memory import record
from ...state.users import Users
from ..messages import Factors, Ranked, TopicEvidence
from ..results.tables import USERS
from .factors import squashed

LEADERS = 5
_PIECE = 1 << 16  # rows that are worked on at once, to bound the memory that it takes

# A user and a topic that have an observed retweet.
CELL = record(slot=np.int32, retweets=np.uint32, factor=np.float32, lower_bound=np.float32, topic=np.uint8)


@kernel
def _fill_cells(shared: v2s.Shared, side: int, users: Users, out: Array) -> None:
    filled = 0
    for slot in range(users.keys.used[0]):
        user = users.rows[slot]
        for count in users.retweets.blocks.cells[topic_counts.block_of(users.retweets, user["profile"])]:
            cell = out[filled]
            cell["slot"], cell["topic"], cell["retweets"] = slot, count["topic"], count["retweets"]
            cell["factor"] = v2s.squash(v2s.user_z(shared, side, users.profiles, user, count["topic"]))
            filled += 1


def _pieces(rows: Array) -> list[Array]:
    return [rows[first : first + _PIECE] for first in range(0, max(len(rows), 1), _PIECE)]


def _evidence(users: Users, slots: Array) -> Array:
    return users.profiles.evidence.take(users.rows["profile"][slots])


def _cells(state: Audience, side: int) -> Array:
    """In order of slot."""
    users = users_of(state, side)
    cells = np.zeros(users.retweets.places["topics"][: users.profiles.used[0]].sum(), CELL)
    _fill_cells(state.factors, side, users, cells)
    for some in _pieces(cells):
        effective = ranking.effective_in_topic(_evidence(users, some["slot"]), some["retweets"].astype(np.int64))
        some["lower_bound"] = ranking.lower_bound(some["factor"], effective)
    return cells


def _names(state: Audience, identities: np.ndarray) -> pa.Array:
    return strings.to_arrow(state.names, np.where(identities["handle"], identities["handle"], identities["id"]))


@kernel
def _find_best(cells: Array, best: Array) -> None:
    """Each topic's row of `best` starts as -1s, and gets the places of its leading cells. Earlier ones win ties."""
    for i in range(len(cells)):
        leading, at = best[cells[i]["topic"]], LEADERS
        while at and (leading[at - 1] < 0 or cells[leading[at - 1]]["lower_bound"] < cells[i]["lower_bound"]):
            at -= 1
            leading[at + 1] = leading[at]
        leading[at] = i


def _best(state: Audience, side: int, cells: Array) -> list[list[Ranked]]:
    users, best = users_of(state, side), np.full((len(state.factors.retweets), LEADERS + 1), -1)
    _find_best(cells, best)
    chosen = cells[best[:, :LEADERS][best[:, :LEADERS] >= 0]]
    names = _names(state, users.identities[chosen["slot"]]).to_pylist()
    ranked: list[list[Ranked]] = [[] for _ in best]
    for cell, name, accounts in zip(chosen, names, _evidence(users, chosen["slot"])["accounts"].tolist(), strict=True):
        ranked[cell["topic"]].append(Ranked(name, float(cell["factor"]), float(cell["lower_bound"]), accounts))
    return ranked


def _topic_evidence(state: Audience, cells: Array) -> list[TopicEvidence]:
    weights = cells["retweets"], None, np.square(cells["retweets"], dtype=float)
    sums = (np.bincount(cells["topic"], each, len(state.factors.retweets)).tolist() for each in weights)
    return [TopicEvidence(*topic) for topic in zip(*sums, strict=True)]


def leaders(state: Audience) -> Factors:
    authors = _cells(state, v2s.AUTHOR)
    readers = _cells(state, v2s.READER)
    return Factors(
        virality=squashed(state.factors.z[v2s.BASES + v2s.TOPIC] + state.factors.z[: v2s.BASES]).tolist(),
        authors=_best(state, v2s.AUTHOR, authors),
        readers=_best(state, v2s.READER, readers),
        from_authors=_topic_evidence(state, authors),
        from_readers=_topic_evidence(state, readers),
    )


@kernel
def _count_accounts(blocks: links.Links, authors: Array, of_authors: Array, of_readers: Array) -> None:
    """The readers who have retweeted each author, and the authors whom each reader has retweeted."""
    for slot in range(len(authors)):
        for link in blocks.full.cells[links.full_block(authors[slot])]:
            if link["retweets"]:
                of_authors[slot] += 1
                of_readers[link["reader"] - 1] += 1


def _ranked_cells(state: Audience, side: int, all_retweets: Array) -> tuple[Array, Array]:
    """With one whose lower bound is -1 for each user who has only unobserved retweets; and their order."""
    cells, unobserved = _cells(state, side), all_retweets > 0
    unobserved[cells["slot"]] = False
    others = np.zeros(np.count_nonzero(unobserved), CELL)
    others["slot"], others["lower_bound"] = np.flatnonzero(unobserved), -1
    cells = np.concatenate([cells, others], dtype=CELL)
    return cells, np.lexsort((-all_retweets[cells["slot"]], -cells["lower_bound"]))


def _user_rows(state: Audience, side: int, all_retweets: Array, all_accounts: Array) -> Iterator[pa.RecordBatch]:
    users, (cells, order) = users_of(state, side), _ranked_cells(state, side, all_retweets)
    for some in map(cells.take, _pieces(order)):
        slots, unobserved = some["slot"], some["lower_bound"] < 0
        identities = users.identities.take(slots)
        ids = strings.to_arrow(state.names, identities["id"])
        columns = {
            "user": _names(state, identities) if identities["handle"].any() else ids,
            "user_id": ids,
            "role": pa.repeat("author" if side == v2s.AUTHOR else "reader", len(slots)),
            "topic": pa.array(some["topic"], mask=unobserved),
            "retweets": some["retweets"],
            "virality" if side == v2s.AUTHOR else "susceptibility": pa.array(some["factor"], mask=unobserved),
            "lower_bound": pa.array(some["lower_bound"], mask=unobserved),
            "accounts": _evidence(users, slots)["accounts"] * ~unobserved,
            "all_retweets": all_retweets[slots],
            "all_accounts": all_accounts[slots],
        }
        yield USERS.conformed(pa.record_batch(columns))


def user_table(state: Audience) -> pa.Table:
    """Authors and then readers, each best first. A user with only unobserved retweets has one row, with no topic."""
    authors = state.authors.rows[: state.authors.keys.used[0]]
    pasts = state.histories.pasts[: state.readers.keys.used[0]]
    of_authors = np.zeros(len(authors), np.int32)
    of_readers = np.zeros(len(pasts), np.int32)
    _count_accounts(state.links, authors, of_authors, of_readers)
    return pa.Table.from_batches(
        [
            *_user_rows(state, v2s.AUTHOR, authors["retweeted"], of_authors),
            *_user_rows(state, v2s.READER, pasts["retweets"], of_readers),
        ]
    )


def _grouped(table: pa.Table, keys: list[str], ways: dict[str, str]) -> pa.Table:
    grouped = table.group_by(keys, use_threads=False).aggregate(list(ways.items()))
    return grouped.rename_columns({f"{name}_{way}": name for name, way in ways.items()})


def merged_users(tables: list[pa.Table]) -> pa.Table:
    """One table from the shards'. A reader is in one shard. An author is in all, each with its own copy of the factors
    and its own part of the retweeters."""
    if len(tables) == 1:
        return tables[0]
    tables = [pa.Table.from_batches(map(USERS.conformed, table.to_batches()), USERS.schema) for table in tables]
    user = ["user_id", "role"]
    parts = pa.concat_tables(_grouped(table, user, {"all_accounts": "max", "topic": "max"}) for table in tables)
    totals = _grouped(parts, user, {"all_accounts": "sum", "topic": "max"}).rename_columns({"topic": "any_topic"})
    ways = {"user": "last"} | dict.fromkeys(("retweets", "accounts", "all_retweets"), "max")
    ways |= dict.fromkeys(("virality", "susceptibility", "lower_bound"), "mean")
    rows: Any = _grouped(pa.concat_tables(tables), [*user, "topic"], ways).join(totals, user, use_threads=False)
    rows = rows.filter(rows["topic"].is_null().to_numpy() == rows["any_topic"].is_null().to_numpy())
    order = ("role", "ascending"), ("lower_bound", "descending"), ("all_retweets", "descending")
    rows = rows.sort_by([*order, ("user_id", "ascending"), ("topic", "ascending")])
    return rows.select(USERS.schema.names).cast(USERS.schema)
