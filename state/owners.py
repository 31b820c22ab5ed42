"""Where in a shard each user appears, so that erasing one does not take a search of everything.

The two indexes are not saved. That of posts is rebuilt after a restore. That of links is larger than the links are, so
it is built only when a reader first has to go. Both may list more than is still true, so each entry is checked when
it is used.
"""

from ..kernels.compiler import Array, Row, inline, kernel, subroutine
from . import links
from .audience import GONE, Audience, Posts
from .containers import multimap


@inline
def _note_link(state: Audience, author: int, reader: int, linked_before: int) -> None:
    if state.scratch.has_links[0] and links.linked(state.authors.rows[author]) > linked_before:
        multimap.add(state.scratch.authors_by_reader, reader, author)


@inline
def open_link(state: Audience, author: int, reader: int) -> Row:
    """The full link between two slots, made if need be."""
    before = links.linked(state.authors.rows[author])
    link = links.open_link(state.links, state.authors.rows[author], reader)
    _note_link(state, author, reader, before)
    return link


@inline
def add_follower(state: Audience, author: int, reader: int, dated: bool) -> None:
    before = links.linked(state.authors.rows[author])
    links.add_follower(state.links, state.authors.rows[author], reader, dated)
    _note_link(state, author, reader, before)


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
def _fill_links(index: multimap.Multimap, blocks: links.Links, authors: Array, readers: int) -> None:
    multimap.clear(index, readers)
    for slot in range(len(authors)):
        for link in blocks.full.cells[links.full_block(authors[slot])]:
            if link["reader"]:
                multimap.add(index, link["reader"] - 1, slot)
        for plain in blocks.plain.cells[links.plain_block(authors[slot])]:
            if plain["reader"]:
                multimap.add(index, plain["reader"] - 1, slot)


def index_links(state: Audience) -> None:
    authors = state.authors.rows[: state.authors.keys.used[0]]
    _fill_links(state.scratch.authors_by_reader, state.links, authors, state.readers.keys.used[0])
    state.scratch.has_links[0] = True


def pop_links(state: Audience, readers: Array) -> tuple[Array, Array]:
    """Pairs of a reader and an author that include all these readers' links, which the caller must then remove."""
    if not state.scratch.has_links[0]:
        index_links(state)
    return multimap.pop(state.scratch.authors_by_reader, readers)


def restored(state: Audience) -> None:
    index_posts(state.scratch.posts_by_author, state.posts, state.authors.keys.used[0])
