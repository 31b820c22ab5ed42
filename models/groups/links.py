"""Keys for links, equal for addresses that differ only in scheme, "www.", case, fragment or tracking parameters.

>>> def key(text):
...     return next_link(np.frombuffer(text.encode(), np.uint8), 0)[0]
>>> key("See http://www.news.example/a?utm_source=x.") == key("https://news.example/a/") != key("https://news.example/b")
True
"""

import numpy as np

from ...kernels.compiler import inline, subroutine
from ...kernels.hashing import NO_KEY, key_of

_SEPARATOR, _WWW, _TRACKING, _TRAILING = tuple(b"://"), tuple(b"www."), tuple(b"utm_"), tuple(b"/.,;:!?)'\"")


@inline
def _reads(text: np.ndarray, at: int, expected: tuple[int, ...]) -> bool:
    if at + len(expected) > len(text):
        return False
    same = True
    for i in range(len(expected)):
        same &= text[at + i] == expected[i]
    return same


@subroutine
def next_link(text: np.ndarray, at: int) -> tuple[int, int]:
    """The key of the first link from a byte on, or NO_KEY, and where to look for another."""
    while at < len(text) and not (text[at] == 58 and _reads(text, at, _SEPARATOR)):
        at += 1
    start = end = at + 3 + 4 * _reads(text, at + 3, _WWW)
    while end < len(text) and text[end] > 32 and text[end] != 35:
        if text[end] == 0xE2 and end + 2 < len(text) and text[end + 1] == 0x80:  # a curly quotation mark or the like
            if text[end + 2] == 0xA6:
                return NO_KEY, end  # an ellipsis: the address is cut short
            break
        if (text[end] == 63 or text[end] == 38) and _reads(text, end + 1, _TRACKING):
            break
        end += 1
    after = end
    while end > start and text[end - 1] in _TRAILING:
        end -= 1
    return key_of(text, start, end, True), after
