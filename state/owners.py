"""Where in a shard each user appears, so that erasing one does not take a search of everything.

The two indexes are not saved: they are rebuilt after a restore. They may list more than is still true, so each entry
is checked when it is used.
"""

from ..kernels.compiler import Array, Row, inline, kernel, subroutine
from . import links
from .audience import GONE, Audience, Posts
from .containers import multimap
from .containers.allocator import Arena


@inline
def open_link(state: Audience, author: int, reader: int) -> Row:
    """The link between two slots, made if need be."""
    row = state.authors.rows[author]
    before = row["linked"]
    cell = links.open_link(state.links, row, reader)
    if row["linked"] > before:
        multimap.add(state.scratch.authors_by_reader, reader, author)
    return state.links.cells[cell]


@inline
def note_post(state: Audience, slot: int) -> None:
    """The index has room for twice the ring, so rebuilding it costs each post little."""
    if multimap.is_full(state.scratch.posts_by_author):
        index_posts(state.scratch.posts_by_author, state.posts, state.authors.keys.used[0])
    else:
        multimap.add(state.scratch.posts_by_author, state.posts.rows[slot]["author"], slot)


@subroutine
def index_posts(index: multimap.Multimap, posts: Posts, authors: int) -> None:
    multimap.clear(index, authors)
    for slot in range(posts.keys.used[0]):
        if posts.rows[slot]["author"] != GONE:
            multimap.add(index, posts.rows[slot]["author"], slot)


@kernel
def index_links(index: multimap.Multimap, blocks: Arena, authors: Array, readers: int) -> None:
    multimap.clear(index, readers)
    for slot in range(len(authors)):
        for link in blocks.cells[links.block_of(authors[slot])]:
            if link["reader"]:
                multimap.add(index, link["reader"] - 1, slot)


def reindex(state: Audience) -> None:
    readers = state.readers.keys.used[0]
    authors = state.authors.keys.used[0]
    index_links(state.scratch.authors_by_reader, state.links, state.authors.rows[:authors], readers)
    index_posts(state.scratch.posts_by_author, state.posts, authors)
