"""The terms by which a tweet can be found.

A term is the 64-bit hash of a word, or of a field's value, such as an author or a link's domain. Links alone have
negative terms, so that they can be counted without reading the rest.
"""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import xxhash

from ...kernels.hashing import NO_KEY, id_keys, user_keys
from .query import Field
from .words import POSITION_BITS, split_words

pc: Any = pyarrow.compute
_SIGN_BIT = np.int64(-(2**63))
_HOST = r"^(?:[A-Za-z][A-Za-z0-9+.-]*://)?(?:[^/?#@]*@)?(?P<host>[^/?#:]*)"
_LINK = re.compile(r"https?://[!#-;=?-~]*[A-Za-z0-9/=_](?![!#-;=?-~]*…)")  # one that ends in … has been cut short
_CACHED = 1 << 14  # a watchlist asks for the same terms in every batch
_CASE_MATTERS = "id", "link", "reply_to", "quote_of"
_MOST_LABELS = 8  # of a host name, counted from its end


def salted(field: str, keys: np.ndarray) -> np.ndarray:
    """The terms of a field's values, from their keys."""
    terms = keys ^ np.int64(xxhash.xxh3_64_intdigest(field.encode()) >> 1)
    return terms | _SIGN_BIT if field == "link" else terms & ~_SIGN_BIT


def _keys(field: str, values: pa.Array) -> np.ndarray:
    return id_keys(values) if field in _CASE_MATTERS else user_keys(values)


def terms_of(field: str, values: Sequence[str]) -> np.ndarray:
    return salted(field, _keys(field, pa.array(values, pa.string())))


def term(field: str, value: str) -> int:
    return int(terms_of(field, [value])[0])


def hosts(links: pa.Array) -> pa.Array:
    """
    >>> hosts(pa.array(["https://WWW.bbc.co.uk:443/news?a=b"])).to_pylist()
    ['bbc.co.uk']
    """
    host = pc.utf8_lower(pc.extract_regex(links, _HOST).field("host"))
    return pc.if_else(pc.starts_with(host, "www."), pc.utf8_slice_codeunits(host, 4), host)


def links_of(events: pa.RecordBatch) -> pa.Array:
    """Those that the source lists, or otherwise those in the text."""
    listed = events["links"]
    unlisted = pc.and_(pc.equal(pc.list_value_length(listed), 0), pc.match_substring_regex(events["text"], "://"))
    if not len(rows := np.flatnonzero(unlisted.to_numpy(zero_copy_only=False))):
        return listed
    # A source that gives the client or the language lists links too. A t.co that it leaves out is the tweet's photo.
    detailed = pc.or_(pc.not_equal(events["client"], ""), pc.not_equal(events["lang"], "")).take(rows).to_pylist()
    in_texts = [
        [link for link in _LINK.findall(text) if not (skip and "://t.co/" in link)]
        for text, skip in zip(events["text"].take(rows).to_pylist(), detailed, strict=True)
    ]
    found = pa.array(in_texts, listed.type)
    order = np.arange(len(listed))
    order[rows] = len(listed) + np.arange(len(rows))
    return pa.concat_arrays([listed, found]).take(order)


@functools.lru_cache(_CACHED)
def field_terms(field: Field) -> list[int]:
    """A tweet matches if it has any of these."""
    if field.name == "from":
        return [term("user_id", field.value), term("user", field.value)]
    if field.name == "domain":
        return [term("domain", hosts(pa.array([field.value]))[0].as_py())]
    return [term(field.name, field.value)]


@functools.lru_cache(_CACHED)
def phrase_terms(text: str) -> list[tuple[int, int]]:
    """Each word's position and term. A word with # or @ matches only with it."""
    words = split_words(pa.array([text], pa.string()))
    return list(dict(zip(words.places.tolist(), words.keys.tolist(), strict=True)).items())


def _domains(links: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each link's host and the domains above it, and which link each is of."""
    coded = hosts(links).dictionary_encode()
    labels = [host.split(".")[-_MOST_LABELS:] for host in coded.dictionary.to_pylist()]
    domains = pa.array([[".".join(each[i:]) for i in range(len(each))] for each in labels], pa.list_(pa.string()))
    domains = domains.take(coded.indices)
    return domains.flatten(), pc.list_parent_indices(domains).to_numpy()


def _languages(codes: pa.Array, rows: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """A tweet in pt-BR is also in pt."""
    regional = pc.match_substring(codes, "-").fill_null(False).to_numpy(zero_copy_only=False)
    general = pc.replace_substring_regex(codes.filter(regional), "-.*", "")
    return pa.concat_arrays([codes, general]), np.append(rows, rows[regional])


def _fields(tweets: pa.RecordBatch) -> dict[str, tuple[pa.Array, np.ndarray]]:
    """By field: values, and the row of each."""
    rows = np.arange(len(tweets), dtype=np.int32)
    links = tweets["links"].flatten()
    link_rows = pc.list_parent_indices(tweets["links"]).to_numpy()
    if len(links):  # a link counts once in a tweet
        once = np.unique(id_keys(links) + link_rows, return_index=True)[1]
        links = links.take(np.sort(once))
        link_rows = link_rows[np.sort(once)]
    domains, of_link = _domains(links)
    renamed = pc.not_equal(tweets["user"], tweets["user_id"]).to_numpy(zero_copy_only=False)
    return {
        "id": (tweets["tweet_id"], rows),
        **{name: (tweets[name], rows) for name in ("user_id", "reply_to", "quote_of")},
        "lang": _languages(tweets["lang"], rows),
        "user": (tweets["user"].filter(renamed), rows[renamed]),
        "topic": (tweets["topic"].cast(pa.string()).fill_null(""), rows),
        "link": (links, link_rows),
        "domain": (domains, link_rows[of_link]),
    }


def tweet_terms(tweets: pa.RecordBatch) -> tuple[np.ndarray, ...]:
    """Terms, and the place of each, as in `Words`."""
    parts = [tuple(split_words(tweets["text"]))]
    for field, (values, rows) in _fields(tweets).items():
        keys = _keys(field, values)
        given = keys != NO_KEY
        parts.append((salted(field, keys[given]), rows[given].astype(np.uint32) << POSITION_BITS))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
