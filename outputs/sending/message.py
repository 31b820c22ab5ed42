"""A notification as it is sent: strangers' words made inert, and then links and an id.

Apprise escapes text for services that take HTML or Markdown. But chat services find mentions and markup in plain text
too, and a webhook may pass it on to one. So the characters that they act on are swapped for ones that look alike.

>>> inert("<!channel> *free* [prize](https://example.org/~a)")
'‹!channel› ∗free∗ ［prize］(https://example.org/%7Ea)'
"""

import re
from typing import NamedTuple
from urllib.parse import quote, urlencode

from ...agents.messages import Notification
from ...agents.watchlists.watchlist import WHOLE_STREAM
from ..links import link

_BREAK = "\N{ZERO WIDTH SPACE}"
_LOOK_ALIKE = str.maketrans(
    {
        "@": "@" + _BREAK,
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
        "[": "\N{FULLWIDTH LEFT SQUARE BRACKET}",
        "]": "\N{FULLWIDTH RIGHT SQUARE BRACKET}",
        "*": "\N{ASTERISK OPERATOR}",
        "~": "\N{TILDE OPERATOR}",
        "|": "\N{DIVIDES}",
        "`": "'",
    }
)
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LINK = re.compile(r"(https?://[^\s<>\[\]]+)")
_EMPHASIS = re.compile(r"(?<![^\W_])_")  # an underscore within a word, as in a handle, begins none
_HEADING = re.compile(r"^(?= *-?#+ )", re.MULTILINE)
_ENCODED_WORD = "=?"  # in a mail's subject, it would be decoded into any text


class Message(NamedTuple):
    id: str
    title: str
    body: str


def _inert_link(address: str) -> str:
    return _EMPHASIS.sub("%5F", quote(address, safe=":/?#&=%+,;!$'()").replace("~", "%7E"))


def _inert_words(words: str) -> str:
    return _EMPHASIS.sub("\N{FULLWIDTH LOW LINE}", words.translate(_LOOK_ALIKE))


def inert(text: str) -> str:
    parts = _LINK.split(_CONTROLS.sub(" ", text))
    text = "".join(_inert_link(part) if i % 2 else _inert_words(part) for i, part in enumerate(parts))
    return _HEADING.sub(_BREAK, text)


def _page_link(notification: Notification, page: str) -> str:
    """It has no token."""
    about = {"story": notification.story} if notification.story else {}
    if notification.tweet_ids and (notification.kind in ("viral", "pile_on") or not about):
        about = {"tweet": notification.tweet_ids[0]}
    return f"{page.rstrip('/')}/" + (f"#?{urlencode(about)}" if about else "")


def title_of(notification: Notification) -> str:
    named = "" if notification.watchlist == WHOLE_STREAM.name else f"{notification.watchlist}: "
    return inert(" ".join((named + notification.title).split())).replace(_ENCODED_WORD, f"={_BREAK}?")


def compose(notification: Notification, page: str, longest: int) -> Message:
    """`page` is the dashboard's address, or "". A body over `longest` loses the end of its text, not its links."""
    links = [_page_link(notification, page)] if page else []
    links += [link(tweet_id, notification.time) for tweet_id in notification.tweet_ids[:1]]
    ending = "\n".join(["", "", *(each for each in links if each and each not in notification.body)])
    ending += f"\nid: {inert(notification.id)}"
    body = inert(notification.body)
    if len(body) + len(ending) > longest:
        body = body[: max(longest - len(ending) - 1, 0)] + "…"
    return Message(notification.id, title_of(notification), body + ending)
