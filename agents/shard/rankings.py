"""A shard's users and topics, ranked as `models.retweet.ranking` says: for the snapshot, and for users.csv."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import Array, kernel
from ...models.retweet import ranking, v2s
from ...models.text.topics import MOST_TOPICS
from ...state import links
from ...state.audience import Audience
from ...state.containers import strings
from ...state.containers.allocator import Arena
from ...state.users import Users
from ..messages import Factors, Ranked, TopicEvidence
from ..results.tables import USERS
from .factors import squashed

LEADERS = 5


class Cells(NamedTuple):
    """The pairs of a user and a topic that have an observed retweet, in order of slot."""

    slots: np.ndarray
    topics: np.ndarray
    retweets: np.ndarray
    factors: np.ndarray
    lower_bounds: np.ndarray
    accounts: np.ndarray


def _users(state: Audience, side: int) -> Users:
    return state.authors if side == v2s.AUTHOR else state.readers


@kernel
def _find_cells(rows: Array, retweets: Array, out: Array) -> int:
    """Each as slot * MOST_TOPICS + topic. Returns how many there are."""
    count = 0
    for slot in range(len(rows)):
        by_topic = retweets[rows[slot]["profile"]]
        for topic in range(len(by_topic) if rows[slot]["profile"] else 0):
            out[count] = slot * MOST_TOPICS + topic
            count += by_topic[topic] > 0
    return count


def _cells(state: Audience, side: int) -> Cells:
    users = _users(state, side)
    rows = users.rows[: users.keys.used[0]]
    profiles = users.profiles
    found = np.empty(np.count_nonzero(profiles.retweets[: profiles.used[0]]) + 1, np.int64)
    slots, topics = np.divmod(found[: _find_cells(rows, profiles.retweets, found)], MOST_TOPICS)
    owned = rows["profile"][slots]
    retweets = profiles.retweets[owned, topics].astype(np.int64)
    evidence = profiles.evidence[owned]
    offsets = profiles.offsets[owned, topics] * v2s.OFFSET_UNIT
    factors = squashed(state.factors.z[v2s.BASES + side] + rows["level"][slots] + offsets)
    bounds = ranking.lower_bound(factors, ranking.effective_in_topic(evidence, retweets)).astype(np.float32)
    return Cells(slots, topics, retweets, factors, bounds, evidence["accounts"])


def _names(state: Audience, identities: np.ndarray) -> pa.Array:
    return strings.to_arrow(state.names, np.where(identities["handle"], identities["handle"], identities["id"]))


def _best(state: Audience, side: int, cells: Cells) -> list[list[Ranked]]:
    order, topics = np.argsort(cells.topics.astype(np.uint8), kind="stable"), len(state.factors.retweets)
    groups = np.split(order, np.searchsorted(cells.topics[order], range(1, topics)))
    chosen = np.concatenate([some[np.argsort(-cells.lower_bounds[some], kind="stable")[:LEADERS]] for some in groups])
    names = _names(state, _users(state, side).identities[cells.slots[chosen]]).to_pylist()
    ranked: list[list[Ranked]] = [[] for _ in range(topics)]
    for i, name in zip(chosen, names, strict=True):
        user = Ranked(name, float(cells.factors[i]), float(cells.lower_bounds[i]), int(cells.accounts[i]))
        ranked[cells.topics[i]].append(user)
    return ranked


def _topic_evidence(state: Audience, cells: Cells) -> list[TopicEvidence]:
    weights = cells.retweets, None, np.square(cells.retweets, dtype=float)
    sums = (np.bincount(cells.topics, each, len(state.factors.retweets)).tolist() for each in weights)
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
def _count_accounts(blocks: Arena, authors: Array, of_authors: Array, of_readers: Array) -> None:
    """The readers who have retweeted each author, and the authors whom each reader has retweeted."""
    for slot in range(len(authors)):
        for link in blocks.cells[links.block_of(authors[slot])]:
            if link["retweets"]:
                of_authors[slot] += 1
                of_readers[link["reader"] - 1] += 1


def _user_rows(state: Audience, side: int, all_retweets: np.ndarray, all_accounts: np.ndarray) -> pa.RecordBatch:
    cells = _cells(state, side)
    has_cells = np.bincount(cells.slots, minlength=len(all_retweets)) > 0
    slots = np.concatenate([cells.slots, np.flatnonzero((all_retweets > 0) & ~has_cells)])
    unobserved = len(slots) - len(cells.slots)
    bounds = np.pad(cells.lower_bounds, (0, unobserved), constant_values=-1)
    order = np.lexsort((-all_retweets[slots], -bounds))
    slots = slots[order]
    identities = _users(state, side).identities[slots]

    def column(values: np.ndarray, may_be_null: bool = True) -> pa.Array:
        return pa.array(np.pad(values, (0, unobserved))[order], mask=(bounds[order] < 0) & may_be_null)

    columns = {
        "user": _names(state, identities),
        "user_id": strings.to_arrow(state.names, identities["id"]),
        "role": pa.repeat("author" if side == v2s.AUTHOR else "reader", len(slots)),
        "topic": column(cells.topics),
        "retweets": column(cells.retweets, may_be_null=False),
        "virality" if side == v2s.AUTHOR else "susceptibility": column(cells.factors),
        "lower_bound": column(cells.lower_bounds),
        "accounts": column(cells.accounts, may_be_null=False),
        "all_retweets": all_retweets[slots],
        "all_accounts": all_accounts[slots],
    }
    return USERS.conformed(pa.record_batch(columns))


def user_table(state: Audience) -> pa.Table:
    """Authors and then readers, each best first. A user with only unobserved retweets has one row, with no topic."""
    authors = state.authors.rows[: state.authors.keys.used[0]]
    pasts = state.histories.pasts[: state.readers.keys.used[0]]
    of_authors = np.zeros(len(authors), np.int64)
    of_readers = np.zeros(len(pasts), np.int64)
    _count_accounts(state.links, authors, of_authors, of_readers)
    return pa.Table.from_batches(
        [
            _user_rows(state, v2s.AUTHOR, authors["retweeted"], of_authors),
            _user_rows(state, v2s.READER, pasts["retweets"], of_readers),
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
