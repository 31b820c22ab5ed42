"""Asks for the memory that the next few events will read, while the shard works on this one."""

from ...kernels.compiler import Array, inline
from ...kernels.intrinsics import prefetch, prefetch_row
from ...state import links, timelines
from ...state.audience import Audience
from ...state.containers import hash_table
from ...streams.events import Kind


@inline
def prefetch_ahead(state: Audience, rows: Array, i: int) -> None:
    """Prefetch in three steps, each of which needs the one before: hash tables, then rows, then blocks."""
    far, near, close = rows[min(i + 8, len(rows) - 1)], rows[min(i + 4, len(rows) - 1)], rows[min(i + 1, len(rows) - 1)]
    hash_table.prefetch_key(state.readers.keys, far["user"])
    hash_table.prefetch_key(state.authors.keys, far["author"])
    reader, author = (
        hash_table.prefetch_slot(state.readers.keys, near["user"]),
        hash_table.prefetch_slot(state.authors.keys, near["author"]),
    )
    prefetch(state.readers.identities, reader)
    prefetch_row(state.authors.rows, author)
    prefetch(state.authors.identities, author)
    if far["kind"] <= Kind.RETWEET:
        hash_table.prefetch_key(state.posts.keys, far["tweet"])
        hash_table.prefetch_key(state.authors.keys, far["user"])
        hash_table.prefetch_key(state.readers.keys, far["author"])
        prefetch(state.histories.pasts, reader)
        prefetch_row(state.readers.rows, reader)
        prefetch(state.posts.rows, hash_table.prefetch_slot(state.posts.keys, near["tweet"]))
        prefetch_row(state.authors.rows, hash_table.prefetch_slot(state.authors.keys, near["user"]))
        hash_table.prefetch_slot(state.readers.keys, near["author"])
    if close["kind"] == Kind.TWEET:
        poster = state.authors.rows[hash_table.prefetch_slot(state.authors.keys, close["author"])]
        for line in range(4):
            prefetch(state.links.full.cells, poster["links"][links.FULL] + 4 * line)
            prefetch(state.links.plain.cells, poster["links"][links.PLAIN] + 16 * line)
        prefetch(state.posts.rows, poster["last_post"] - 1)
        prefetch(state.posts.sketches, poster["last_post"] - 1)
    elif close["kind"] == Kind.RETWEET:
        reader = hash_table.prefetch_slot(state.readers.keys, close["user"])
        for at in range(0, min(state.readers.rows[reader]["delivered"], timelines.TIMELINE) + 3, 4):
            timelines.prefetch_entry(state.timelines, state.readers.rows[reader], reader, at)
        for cell in range(0, 96, 16):
            prefetch(state.priors.cells, state.readers.rows[reader]["prior"] + cell)
        links.prefetch_link(
            state.links, state.authors.rows[hash_table.prefetch_slot(state.authors.keys, close["author"])], reader
        )
        retweeter = state.authors.rows[hash_table.prefetch_slot(state.authors.keys, close["user"])]
        links.prefetch_link(state.links, retweeter, hash_table.prefetch_slot(state.readers.keys, close["author"]))
