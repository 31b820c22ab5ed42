"""Holds a tweet's strings and keywords for a while, in case its story comes to show it."""

from ...kernels.compiler import Array, Row, inline, subroutine
from ...models.text.terms import Trait, is_bigram
from ...state import story_tweets
from ...state.story_tweets import HANDLE, ID, LINK, TEXT, USER_ID, append
from ...streams.events import Kind
from .memory import Batch, Memory, span


@inline
def _link_in(text: Array) -> slice:
    """The first web address in a text, unless it was cut short."""
    for at in range(4, len(text) - 3):
        if text[at] == 58 and text[at + 1] == 47 and text[at + 2] == 47:
            start, end = at - 4 - (text[at - 1] == 115), at
            while end < len(text) and 32 < text[end] < 128:
                end += 1
            cut = end < len(text) and text[end] == 0xE2
            while text[end - 1] in (33, 34, 41, 44, 46):  # the sentence's punctuation
                end -= 1
            if start >= 0 and text[start] == 104 and not cut:
                return slice(start, end)
    return slice(0, 0)


@inline
def plainness(row: Row, terms: Array, text: Array) -> float:
    """Replies, questions, long texts and those full of hashtags and names make poor titles."""
    flaws = 4 * (row["traits"] & Trait.REPLY.value != 0) + (row["traits"] & Trait.QUESTION.value != 0)
    for term in terms:
        if not is_bigram(term["code"]) and term["start"] < len(text):
            flaws += text[term["start"]] == 35 or text[term["start"]] == 64
    return 1 / (1 + 0.12 * flaws + max(len(text) - 140, 0) / 1000)


@subroutine
def remember(memory: Memory, batch: Batch, i: int, tweet: Row, words: Array) -> None:
    recent, text, link = memory.recent, batch.texts.data[span(batch.texts, i)], batch.links.data[span(batch.links, i)]
    if len(link) == 0 and batch.rows[i]["traits"] & Trait.LINK.value:
        link = text[_link_in(text)]
    row = story_tweets.begin_recent(recent, tweet)
    names = batch.own if batch.rows[i]["kind"] == Kind.TWEET else batch.referred
    append(recent, row, ID, names.ids.data[span(names.ids, i)])
    append(recent, row, USER_ID, names.user_ids.data[span(names.user_ids, i)])
    append(recent, row, HANDLE, names.handles.data[span(names.handles, i)])
    append(recent, row, LINK, link)
    append(recent, row, TEXT, text)
    row["keywords"] = len(words)
    row["plainness"] = 0.5
    for j in range(len(words)):
        row["cells"][j] = words[j]["cell"]
        row["starts"][j], row["ends"][j] = words[j]["start"], words[j]["end"]
