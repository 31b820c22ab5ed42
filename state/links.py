"""Who follows whom, and what has passed between them.

Most links of a follows file are *plain*: the reader follows the author, and nothing more has happened. Such a link is
only the reader's number. All of an author's plain links have had the same deliveries, which the author's row counts.
A link becomes *full* as soon as there is anything else to say of it.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Row, inline, subroutine
from ..models.retweet.similarity import RECALLED
from . import link_blocks
from .containers.allocator import Arena, new_arena
from .containers.memory import record

FULL, PLAIN = range(2)  # index an author's `links`, `linked` and `links_class`
FOLLOWS, MENTION, CONTACT = 1, 2, 32
TICK = 512  # seconds

LINK = record(
    reader=np.int32,  # 1 + the reader's slot; 0 in an empty cell
    last_retweet=np.uint16,  # in TICKs, and so modulo about a year
    history=np.uint16,  # bit n: the reader retweeted the author's nth last tweet, counting from 0
    retweets=np.uint8,  # this and `deliveries` are halved together when either is full
    deliveries=np.uint8,
    ended=np.bool_,  # by an unfollow, which a link with no date must not undo
    # Bit 0 says whether the reader follows the author. The next four count the reader's tweets that named the author,
    # and the last three count the times that the author named or retweeted the reader.
    contact=np.uint8,
    hits=np.uint32,  # the retweets among the observations
)
PLAIN_LINK = record(reader=np.int32)


class Links(NamedTuple):
    full: Arena
    plain: Arena


def new_links(share: float) -> Links:
    return Links(new_arena(2**31, LINK, 0.8 * share), new_arena(2**31, PLAIN_LINK, 0.2 * share))


@inline
def full_block(author: Row) -> slice:
    return link_blocks.block_of(author, FULL)


@inline
def plain_block(author: Row) -> slice:
    return link_blocks.block_of(author, PLAIN)


@inline
def linked(author: Row) -> int:
    return author["linked"][FULL] + author["linked"][PLAIN]


@inline
def prefetch_link(links: Links, author: Row, reader: int) -> None:
    link_blocks.prefetch_cell(links.full, author, FULL, reader)
    link_blocks.prefetch_cell(links.plain, author, PLAIN, reader)


@inline
def _remove_plain(links: Links, author: Row, cell: int) -> None:
    link_blocks.remove(links.plain, author, PLAIN, cell)
    author["plain_deliveries"] *= author["linked"][PLAIN] > 0


@inline
def as_plain(link: Row, author: Row) -> None:
    """Make a blank link say what the author's plain links do."""
    link["contact"], link["deliveries"] = FOLLOWS, author["plain_deliveries"]


@subroutine
def find_link(links: Links, author: Row, reader: int) -> int:
    """The link's cell among the full ones, or -1. If it was plain, it is made full."""
    cell = link_blocks.find(links.full, author, FULL, reader)
    plain = link_blocks.find(links.plain, author, PLAIN, reader) if cell < 0 else -1
    if plain >= 0:
        cell = link_blocks.add(links.full, author, FULL, reader)
        as_plain(links.full.cells[cell], author)
        _remove_plain(links, author, plain)
    return cell


@subroutine
def open_link(links: Links, author: Row, reader: int) -> Row:
    """The full link, made if need be. A new link counts contact, but does not yet follow."""
    cell = find_link(links, author, reader)
    return links.full.cells[cell if cell >= 0 else link_blocks.add(links.full, author, FULL, reader)]


@inline
def add_follower(links: Links, author: Row, reader: int, dated: bool) -> None:
    if author["plain_deliveries"] == 0 and link_blocks.find(links.full, author, FULL, reader) < 0:
        before = author["linked"][PLAIN]
        link_blocks.add(links.plain, author, PLAIN, reader)
        author["audience"] += author["linked"][PLAIN] - before
    elif link_blocks.find(links.plain, author, PLAIN, reader) < 0:
        link = open_link(links, author, reader)
        if dated or not link["ended"]:
            follow(author, link)


@subroutine
def remove_link(links: Links, author: Row, reader: int) -> None:
    """If there is one."""
    full = link_blocks.find(links.full, author, FULL, reader)
    plain = link_blocks.find(links.plain, author, PLAIN, reader)
    if full >= 0:
        author["audience"] -= links.full.cells[full]["contact"] & FOLLOWS
        link_blocks.remove(links.full, author, FULL, full)
    elif plain >= 0:
        author["audience"] -= 1
        _remove_plain(links, author, plain)


@inline
def follow(author: Row, link: Row) -> None:
    author["audience"] += 1 - (link["contact"] & FOLLOWS)
    link["contact"] |= FOLLOWS


@inline
def unfollow(author: Row, link: Row) -> None:
    """The evidence goes too, so that only new contact links the two again."""
    author["audience"] -= link["contact"] & FOLLOWS
    link["contact"] = link["retweets"] = link["deliveries"] = link["history"] = link["last_retweet"] = 0
    link["ended"] = True


@inline
def _make_room(link: Row, count: int) -> None:
    if count == 255:
        link["retweets"], link["deliveries"] = (link["retweets"] + 1) >> 1, link["deliveries"] >> 1


@inline
def count_delivery(link: Row) -> None:
    _make_room(link, link["deliveries"])
    link["deliveries"] += 1
    link["history"] <<= 1


@inline
def count_retweet(link: Row, now: float, age: int) -> None:
    """The author has posted `age` tweets since the one retweeted."""
    _make_room(link, link["retweets"])
    link["retweets"] += 1
    link["history"] |= (age < RECALLED) << (age % RECALLED)
    link["last_retweet"] = _ticks(now)


@inline
def take_back_retweet(link: Row, age: int) -> None:
    """The reader goes on following, as the link may have been given, or made by other retweets."""
    link["retweets"] -= link["retweets"] > 0
    link["history"] &= ~((age < RECALLED) << (age % RECALLED))


@inline
def count_hit(links: Links, author: Row, reader: int) -> int:
    """Returns how many the link had before."""
    cell = find_link(links, author, reader)
    if cell < 0:
        return 0
    links.full.cells[cell]["hits"] += 1
    return links.full.cells[cell]["hits"] - 1


@inline
def _ticks(now: float) -> int:
    return int(max(now / TICK, 0.0)) & 0xFFFF


@inline
def since_retweet(link: Row, now: float) -> float:
    """For a reader who never has, the longest that can be told."""
    return (((_ticks(now) - link["last_retweet"]) | -int(link["retweets"] == 0)) & 0xFFFF) * TICK + TICK // 3


@inline
def count_mention(link: Row) -> int:
    """Returns how often the reader has now named the author."""
    link["contact"] += MENTION * (link["contact"] // MENTION & 15 < 15)
    return link["contact"] // MENTION & 15


@inline
def count_contact(link: Row) -> None:
    link["contact"] += CONTACT * (link["contact"] // CONTACT < 7)
