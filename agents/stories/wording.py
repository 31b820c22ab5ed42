"""A story's title and words, which are always taken from the tweets that it shows."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

WORDS = 5
_TITLE_WIDTH = 150  # columns: a Chinese character takes two
_SHORTEST_TITLE = 50
_PHRASE_WORDS = 3
_PHRASE_CHARACTERS = 12  # in a script without spaces
_LEAST = 0.2  # of the first word's value, for a word to be shown
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WIDE = re.compile("[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uff00-\uff60]")
_LINK = re.compile(r"\bhttps?:[!-~]*…?|\bh(?:t|tt|ttp|ttps)?…$")
_OPENING = re.compile(r"^(?:(?:RT|QT) @\w+:? ?|@\w+[:,]? )+|^\.(?=@)")
_ENDING = re.compile(r"(?:(?: via| -)? [#@]\w+){2,}$|(?: via| -) @\w+$")
_SENTENCE_END = re.compile(r"(?<=\w\w\w)[.!?]+[\"”’]?(?= |$)|[。！？】]+")


class Keyword(NamedTuple):
    word: int  # the same for all its spellings
    value: float  # to the story
    start: int  # in the text, in characters
    end: int


def _fitting(text: str, width: int) -> int:
    """How many characters fit."""
    if not _WIDE.search(text):
        return min(len(text), width)
    for count, character in enumerate(text):
        width -= 2 if _WIDE.match(character) else 1
        if width < 0:
            return count
    return len(text)


def title(text: str) -> str:
    """A tweet without its links, the names before it and the hashtags after it. A long one ends with a sentence."""
    text = " ".join(_LINK.sub(" ", html.unescape(text)).split())
    text = _ENDING.sub("", _OPENING.sub("", text)).strip(" :-–|") or text
    fits = _fitting(text, _TITLE_WIDTH)
    if fits == len(text):
        return text
    ends = [match.end() for match in _SENTENCE_END.finditer(text) if match.end() <= fits]
    if ends and ends[-1] >= _fitting(text, _SHORTEST_TITLE):
        return text[: ends[-1]]
    gap = max(text.rfind(" ", 0, fits), text.rfind("，", 0, fits))
    return text[: gap if gap > fits // 2 else fits - 1].rstrip(" ,;:") + "…"


def _phrases(text: str, keywords: list[Keyword]) -> Iterable[tuple[str, set[int]]]:
    """Neighbouring keywords of about the same value are one phrase, such as a name."""
    runs: list[list[Keyword]] = []
    for keyword in keywords:
        last = runs[-1][-1] if runs else None
        if last and (keyword.start < last.end or _continues(text, runs[-1], keyword)):
            runs[-1].append(keyword)
        else:
            runs.append([keyword])
    for run in runs:
        start, end = run[0].start, max(keyword.end for keyword in run)
        # Pairs of characters may begin or end within a word, but a whole clause does not.
        for clause in _UNSPACED_RUN.finditer(text):
            if clause.start() <= start and end <= clause.end():
                start, end = clause.span() if len(clause[0]) <= _PHRASE_CHARACTERS else (0, 0)
        if phrase := re.sub("['’]s$", "", text[start:end]):
            yield phrase, {keyword.word for keyword in run}


def _continues(text: str, run: list[Keyword], keyword: Keyword) -> bool:
    last = run[-1]
    spaced = text[last.end : keyword.start] == " " and not {text[last.start], text[keyword.start]} & {"#", "@"}
    return spaced and len(run) < _PHRASE_WORDS and 0.4 < keyword.value / last.value < 2.5


def words(tweets: list[tuple[str, list[Keyword]]]) -> list[str]:
    """The story's best words and phrases, none of which repeats another."""
    values = {keyword.word: keyword.value for _, keywords in tweets for keyword in keywords}
    least = _LEAST * max(values.values(), default=0)
    uses: dict[str, int] = defaultdict(int)
    parts: dict[str, set[int]] = {}
    for text, keywords in tweets:
        for phrase, own in _phrases(text, [keyword for keyword in keywords if keyword.value > least]):
            uses[phrase] += 1
            parts[phrase] = own

    def preference(phrase: str) -> tuple[float, bool, int, bool]:
        return max(values[word] for word in parts[phrase]), phrase[0] != "#", uses[phrase], not phrase.isupper()

    chosen: list[str] = []
    said: set[int] = set()
    for phrase in sorted(parts, key=preference, reverse=True):
        if not parts[phrase] & said and not any(phrase in other or other in phrase for other in chosen):
            chosen.append(phrase)
            said |= parts[phrase]
    return chosen[:WORDS]
