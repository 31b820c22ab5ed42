"""The query language: text in, a syntax tree out. The tree is plain data, and knows nothing of what it is run on."""

import contextlib
import functools
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from ...streams.errors import UserError
from .words import split_words

MOST_CHARACTERS = 4000
MOST_TERMS = 100
MOST_BRACKETS = 20
EXACT_FIELDS = "from", "domain", "link", "lang", "id", "reply_to", "quote_of", "topic"
_FIELDS = *EXACT_FIELDS, "since", "until", "min_retweets", "story"
_GRAMMAR = r"""
    start: any?
    any: all (_OR all)*
    all: _item (_AND? _item)*
    _item: excluded | _atom
    excluded: _MINUS _atom
    _atom: _OPEN any ")" | phrase | field | word
    phrase: QUOTED
    field: NAME (QUOTED | VALUE)
    word: WORD

    _OR.3: /OR(?![^\s("“])/
    _AND.3: /AND(?![^\s("“])/
    _MINUS: /-(?!\s)/
    _OPEN: "("
    NAME.2: /[A-Za-z_]+:(?!\/\/)(?=[^\s)])/
    QUOTED: /["“„](\\.|[^"“”\\])*["“”]/s
    VALUE: /[^\s()"“”„]+/
    WORD: /(?!(OR|AND)(?![^\s("“]))[^\s()"“”„-][^\s()"“”„]*/
    %ignore /\s+/
"""


class QueryError(UserError):
    """`position` counts characters of the query, from 0."""

    def __init__(self, problem: str, position: int) -> None:
        super().__init__(f"{problem}, at character {position + 1} of the query")
        self.position = position


@dataclass(frozen=True)
class Phrase:
    """Words in a row, or one word."""

    text: str


@dataclass(frozen=True)
class Field:
    name: str  # one of EXACT_FIELDS
    value: str


@dataclass(frozen=True)
class Posted:
    since: float = -math.inf
    until: float = math.inf


@dataclass(frozen=True)
class MinRetweets:
    count: int


@dataclass(frozen=True)
class InStory:
    story: int


@dataclass(frozen=True)
class Not:
    part: "Query"


@dataclass(frozen=True)
class All:
    parts: tuple["Query", ...]  # with none, it matches every tweet


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Query", ...]


Query = Phrase | Field | Posted | MinRetweets | InStory | Not | All | AnyOf


def parse_time(text: str) -> float:
    """Unix seconds, or ISO 8601, which is in UTC unless it names a zone.

    >>> parse_time("2015-04-30T21:00"), parse_time("2015-04-30T22:00+01:00"), parse_time("1430427600")
    (1430427600.0, 1430427600.0, 1430427600.0)
    """
    with contextlib.suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{4}(\d{4})?", text):  # a year, or a date with no hyphens
            text = text if len(text) == 8 else text + "-01-01"
        elif re.fullmatch(r"-?\d{1,12}(\.\d*)?", text):
            return float(text)
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise ValueError(f"{text!r} is not a time such as 2015-04-30 or 2015-04-30T21:00")


@functools.cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr")


def _text(token: Any) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL) if token.type == "QUOTED" else str(token)


def _whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)


def _field(name: Any, token: Any) -> Query:
    field = name[:-1].lower()
    value = _text(token)
    if field not in _FIELDS:
        known = ", ".join(f"{each}:" for each in _FIELDS)
        raise QueryError(f"{name} is none of {known} (put it in quotes to search for it)", name.start_pos)
    try:
        if field in ("since", "until"):
            return Posted(**{field: parse_time(value)})
        if field == "min_retweets":
            return MinRetweets(_whole_number(value))
        if field == "story":
            return InStory(_whole_number(value))
    except ValueError as error:
        raise QueryError(str(error), token.start_pos) from None
    if not (value := value.removeprefix("@") if field == "from" else value):
        raise QueryError(f"{name} needs a value", token.start_pos)
    return Field(field, value)


def _phrase(token: Any) -> Phrase:
    text = _text(token)
    if token.type == "WORD" and text.endswith(":") and text[:-1] in _FIELDS:
        raise QueryError(f"{text} needs a value, with no space before it", token.end_pos)
    if not len(split_words(pa.array([text])).keys):
        raise QueryError(f"{text!r} has no word to search for", token.start_pos)
    return Phrase(text)


def _node(tree: Any) -> Query:
    if tree.data == "field":
        return _field(*tree.children)
    if tree.data in ("phrase", "word"):
        return _phrase(tree.children[0])
    parts = tuple(map(_node, tree.children))
    if tree.data == "excluded":
        return Not(parts[0])
    return parts[0] if len(parts) == 1 else AnyOf(parts) if tree.data == "any" else All(parts)


def _check_size(text: str) -> None:
    """Reads the tokens, so it also raises the parser's errors."""
    if len(text) > MOST_CHARACTERS:
        raise QueryError(f"a query may have {MOST_CHARACTERS:,} characters", MOST_CHARACTERS)
    if broken := re.search("[\ud800-\udfff]", text):
        raise QueryError("this is not UTF-8", broken.start())
    terms = 0
    depth = 0
    for token in _parser().parse_interactive(text).iter_parse():
        terms += token.type in ("WORD", "QUOTED", "VALUE")
        depth += (token == "(") - (token == ")")
        if terms > MOST_TERMS or depth > MOST_BRACKETS:
            raise QueryError(f"a query may have {MOST_TERMS} terms, in brackets {MOST_BRACKETS} deep", token.start_pos)


def parse(text: str) -> Query:
    """
    >>> parse('goal -from:@ana OR "red card"')
    AnyOf(parts=(All(parts=(Phrase(text='goal'), Not(part=Field(name='from', value='ana')))), Phrase(text='red card')))
    """
    from lark import UnexpectedInput, UnexpectedToken

    try:
        _check_size(text)
        return _node(_parser().parse(text))
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            missing = "a closing bracket" if "RPAR" in error.expected else "a word"
            raise QueryError(f"{missing} is missing", len(text)) from None
        position = error.pos_in_stream or 0
        found = text[position:].split()[0][:20]
        problem = "this quotation is not closed" if found[0] in '"“„' else f"{found!r} cannot stand here"
        raise QueryError(problem, position) from None
