"""Who follows whom. An author's links are a small hash table by reader, so a delivery walks memory in order."""

import numpy as np

from ..kernels.compiler import Array, Row, inline, subroutine
from ..kernels.hashing import i64
from ..kernels.intrinsics import prefetch
from ..models.retweet.similarity import RECALLED
from .containers.allocator import Arena, allocate, block_size, class_for, free, home
from .containers.memory import record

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
_EMPTY = np.zeros(1, LINK)


@inline
def _probe(cells: Array, start: int, size: int, reader: int) -> int:
    at = home(reader, size)
    while cells[start + at]["reader"] != 0 and cells[start + at]["reader"] != reader:
        at = at + 1 if at + 1 < size else 0
    return start + at


@inline
def block_of(author: Row) -> slice:
    """An author's cells, empty ones included."""
    start = i64(author["links"])
    return slice(start, start + block_size(author["links_class"]) * (author["linked"] > 0))


@inline
def prefetch_link(links: Arena, author: Row, reader: int) -> None:
    prefetch(links.cells, author["links"] + home(reader + 1, block_size(author["links_class"])))


@inline
def find_link(links: Arena, author: Row, reader: int) -> int:
    """The link's cell, or -1."""
    if author["linked"] == 0:
        return -1
    at = _probe(links.cells, author["links"], block_size(author["links_class"]), reader + 1)
    return at if links.cells[at]["reader"] else -1


@subroutine
def rebuild(links: Arena, author: Row, size_class: int) -> None:
    """Move an author's links to a new block."""
    old, old_class = i64(author["links"]), author["links_class"]
    start, size = allocate(links, size_class), block_size(size_class)
    author["linked"] = author["audience"] = 0
    for at in range(old, old + block_size(old_class)):
        if links.cells[at]["reader"]:
            links.cells[_probe(links.cells, start, size, links.cells[at]["reader"])] = links.cells[at]
            author["linked"] += 1
            author["audience"] += links.cells[at]["contact"] & FOLLOWS
    free(links, old, old_class)
    author["links"], author["links_class"] = start, size_class
    if author["linked"] == 0:
        free(links, start, size_class)


@subroutine
def open_link(links: Arena, author: Row, reader: int) -> int:
    """The link's cell, made if need be. A new link counts contact, but does not yet follow."""
    if author["linked"] == 0:
        author["links"], author["links_class"] = allocate(links, 0), 0
    elif 8 * (author["linked"] + 1) > 7 * block_size(author["links_class"]):
        rebuild(links, author, author["links_class"] + 2)
    at = _probe(links.cells, author["links"], block_size(author["links_class"]), reader + 1)
    author["linked"] += links.cells[at]["reader"] == 0
    links.cells[at]["reader"] = reader + 1
    return at


@subroutine
def remove_link(links: Arena, author: Row, reader: int) -> None:
    """If there is one. Later cells close the gap, so that probes still reach them, and a sparse block shrinks."""
    cell = find_link(links, author, reader)
    if cell < 0:
        return
    cells = links.cells[block_of(author)]
    size = len(cells)
    gap = cell - i64(author["links"])
    author["audience"] -= cells[gap]["contact"] & FOLLOWS
    author["linked"] -= 1
    at = (gap + 1) % size
    while cells[at]["reader"]:
        if (at - home(cells[at]["reader"], size)) % size >= (at - gap) % size:
            cells[gap] = cells[at]
            gap = at
        at = (at + 1) % size
    cells[gap] = _EMPTY[0]
    if 5 * author["linked"] < size:
        rebuild(links, author, class_for(2 * author["linked"]))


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
def count_hit(links: Arena, author: Row, reader: int) -> int:
    """Returns how many the link had before."""
    cell = find_link(links, author, reader)
    if cell < 0:
        return 0
    links.cells[cell]["hits"] += 1
    return links.cells[cell]["hits"] - 1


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
