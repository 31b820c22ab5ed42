"""The first stage: drops repeats, and gives each tweet its terms, its topics and its surprise to the stream."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...kernels.compiler import Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY, Utf8, id_keys, mix, user_keys, utf8
from ...models.text import surprise, tokenizer, topics
from ...models.text.terms import MAX_TERMS, TERM
from ...state import tweets
from ...state.checkpoints.pages import NoNotes
from ...state.containers import hash_table
from ...state.containers.memory import reserve
from ...streams.events import Kind
from ..messages import ANNOTATION, MOST_COUNTED, Annotated
from ..settings import Settings

HALF_LIFE = 50_000  # tweets, after which the stream's frequencies and the topics' counts are halved
EVENTS_PER_TWEET = 4  # repeats are looked for among the last this many times `max_tweets` events
_MEMO_TOKENS = 1 << 21
_AHEAD = 8
_REPEAT, _KEPT, _BLANKED = range(3)


class Memo(NamedTuple):
    """The term number of each token met so far. It only saves time, so it is not part of the state."""

    keys: hash_table.HashTable
    terms: np.ndarray
    tokens: tokenizer.Tokens


class State(NamedTuple):
    clock: np.ndarray
    texts: np.ndarray  # how many were analysed
    seen: hash_table.HashTable
    tweets: tweets.Tweets
    frequencies: surprise.Frequencies
    topics: topics.Topics
    scratch: Memo


class Work(NamedTuple):
    """A batch on its way through the kernels."""

    rows: np.ndarray
    ids: np.ndarray
    times: np.ndarray
    texts: Utf8
    fates: np.ndarray
    terms: np.ndarray
    written: np.ndarray  # of terms


@inline
def _identity(work: Work, i: int) -> int:
    """What makes an event a repeat. Follows and deletes have none: applying them twice does no harm."""
    row = work.rows[i]
    if row["kind"] > Kind.LIKE:
        return NO_KEY
    if row["kind"] == Kind.LIKE or work.ids[i] == NO_KEY:
        return mix(mix(row["tweet"] + row["kind"]) ^ row["user"]) | 1
    return work.ids[i]


@subroutine
def _read_tokens(memo: Memo, words: np.ndarray) -> tuple[int, int, bool]:
    """Tokenize, and look the tokens up. One that the memo lacks gets the term -1."""
    found, traits = tokenizer.tokenize(words, memo.tokens)
    complete = True
    for token in memo.tokens.found[:found]:
        hash_table.prefetch_key(memo.keys, token["key"])
    for token in memo.tokens.found[:found]:
        hash_table.prefetch_slot(memo.keys, token["key"])
    for token in memo.tokens.found[:found]:
        slot = hash_table.find(memo.keys, token["key"])
        token["term"] = memo.terms[slot] if slot != hash_table.ABSENT else -1
        complete &= token["term"] >= 0
    return found, traits, complete


@inline
def _needs_text(state: State, row: Row, words: np.ndarray) -> bool:
    if row["kind"] > Kind.LIKE or (len(words) == 0 and row["kind"] != Kind.TWEET):
        return False
    slot = hash_table.find(state.tweets.keys, row["tweet"])
    return slot == hash_table.ABSENT or not (
        state.tweets.rows[slot]["deleted"] or tweets.has_terms(state.tweets, state.tweets.rows[slot])
    )


@kernel
def _new_tokens(state: State, work: Work, first: int, spans: np.ndarray) -> int:
    """Give memo slots to the unknown tokens of the texts from `first` on, and list each as (slot, start, end)."""
    memo, count = state.scratch, 0
    for i in range(first, len(work.rows)):
        if count + tokenizer.MAX_TOKENS > len(spans):
            break
        words = work.texts.data[work.texts.offsets[i] : work.texts.offsets[i + 1]]
        if _needs_text(state, work.rows[i], words):
            found = _read_tokens(memo, words)[0]
            for token in memo.tokens.found[:found]:
                if token["term"] < 0 and hash_table.find(memo.keys, token["key"]) == hash_table.ABSENT:
                    spans[count, 0] = hash_table.push(memo.keys, token["key"])
                    spans[count, 1] = work.texts.offsets[i] + token["start"]
                    spans[count, 2] = work.texts.offsets[i] + token["end"]
                    count += 1
    return count


@subroutine
def _analyse(state: State, words: np.ndarray, found: int, space: np.ndarray, tweet: Row) -> None:
    terms = space[: tokenizer.collect_terms(state.scratch.tokens, found, space)]
    tweet["surprise"], tweet["length"] = surprise.meet(state.frequencies, terms), min(len(words), 32767)
    topics.assign(state.topics, state.frequencies, terms, words, state.texts[0], tweet)
    tweets.store_terms(state.tweets, tweet, terms)
    state.texts[0] += 1


@inline
def _describe(tweet: Row, row: Row) -> None:
    row["surprise"], row["terms"], row["topic_focus"] = tweet["surprise"], tweet["terms"], tweet["topic_focus"]
    row["length"], row["traits"] = tweet["length"], tweet["traits"]
    for j in range(topics.TWEET_TOPICS):
        row["topics"][j], row["topic_weights"][j] = tweet["topics"][j], tweet["topic_weights"][j]


@subroutine
def _annotate_tweet(state: State, work: Work, i: int) -> bool:
    """For an event that is, or refers to, a tweet. Returns False, with nothing changed, if a token is unknown."""
    row, space = work.rows[i], work.terms[work.written[0] :]
    words = work.texts.data[work.texts.offsets[i] : work.texts.offsets[i + 1]]
    needs_text, found, traits = _needs_text(state, row, words), 0, 0
    if needs_text:
        found, traits, complete = _read_tokens(state.scratch, words)
        if not complete:
            return False
    tweet = state.tweets.rows[tweets.tweet_slot(state.tweets, row["tweet"])]
    if needs_text:
        _analyse(state, words, found, space, tweet)
        tweet["traits"], row["first_sight"] = traits, True
    if tweet["deleted"]:
        work.fates[i] = _BLANKED
    else:
        tweet["author"] = row["author"] = row["author"] if row["author"] != NO_KEY else tweet["author"]
    if np.isnan(tweet["time"]) or (row["kind"] == Kind.TWEET and not np.isnan(row["time"])):
        tweet["time"] = row["time"]
    row["time"] = tweet["time"]  # whatever a later retweet claims
    if tweets.has_terms(state.tweets, tweet):
        _describe(tweet, row)
        tweets.load_terms(state.tweets, tweet, space)
        work.written[0] += row["terms"]
    else:
        row["topic_weights"][0] = 1
    return True


@subroutine
def _forget(state: State, row: Row) -> None:
    if row["kind"] == Kind.DELETE and row["tweet"] != NO_KEY:
        tweets.delete(state.tweets, tweets.tweet_slot(state.tweets, row["tweet"]))
    elif row["kind"] == Kind.ERASE and row["user"] != NO_KEY:
        for slot in range(state.tweets.keys.used[0]):
            if state.tweets.rows[slot]["author"] == row["user"]:
                tweets.delete(state.tweets, slot)
                state.tweets.rows[slot]["author"] = NO_KEY


@kernel
def annotate(state: State, work: Work, first: int) -> int:
    """Returns where it stopped: at the end, at a token to be stemmed, when `terms` is full, or at a half-life."""
    for i in range(first, len(work.rows)):
        row, identity = work.rows[i], _identity(work, i)
        row["first_term"], work.fates[i] = work.written[0], _KEPT
        if identity != NO_KEY:
            ahead = min(i + _AHEAD, len(work.rows) - 1)
            hash_table.prefetch_key(state.seen, _identity(work, ahead))
            hash_table.prefetch_key(state.tweets.keys, work.rows[ahead]["tweet"])
            if hash_table.find(state.seen, identity) != hash_table.ABSENT:
                work.fates[i] = _REPEAT
                continue
            if state.texts[0] == HALF_LIFE or work.written[0] + MAX_TERMS > len(work.terms):
                return i
            if row["tweet"] != NO_KEY and not _annotate_tweet(state, work, i):
                return i
            hash_table.push(state.seen, identity)
        if row["kind"] == Kind.DELETE or row["kind"] == Kind.ERASE:  # these may be dated years later
            _forget(state, row)
        elif work.times[i] > state.clock[0]:
            state.clock[0] = work.times[i]
        row["clock"] = state.clock[0]
    return len(work.rows)


@kernel
def _fill(rows: np.ndarray, kinds: np.ndarray, keyed: tuple, times: tuple, counts: tuple) -> None:
    ids, ref_ids, users, ref_users = keyed
    followers, mention_offsets = counts
    for i in range(len(rows)):
        row, own = rows[i], kinds[i] == Kind.TWEET
        row["kind"], row["user"], row["followers"] = kinds[i], users[i], min(followers[i], MOST_COUNTED)
        row["tweet"], row["author"] = (ids[i], users[i]) if own else (ref_ids[i], ref_users[i])
        row["time"] = times[0][i] if own or kinds[i] == Kind.FOLLOW else times[1][i]
        row["mentions"] = own * min(mention_offsets[i + 1] - mention_offsets[i], 32767)


def _rows(events: pa.RecordBatch, ids: np.ndarray) -> np.ndarray:
    def numbers(name: str) -> np.ndarray:
        return events[name].to_numpy()

    rows = np.zeros(len(events), ANNOTATION)
    keyed = ids, id_keys(events["ref_id"]), user_keys(events["user"]), user_keys(events["ref_user"])
    counts = numbers("followers"), events["mentions"].offsets.to_numpy()
    _fill(rows, numbers("kind"), keyed, (numbers("time"), numbers("ref_time")), counts)
    return rows


class Annotator:
    def __init__(self, settings: Settings) -> None:
        self._normaliser = tokenizer.Normaliser(settings.language)
        self._spans = np.zeros((1 << 16, 3), np.int64)
        self.notes = NoNotes()
        self.state = State(
            clock=np.full(1, -np.inf),
            texts=np.zeros(1, np.int64),
            seen=hash_table.new_hash_table(EVENTS_PER_TWEET * settings.max_tweets),
            tweets=tweets.new_tweets(settings.max_tweets),
            frequencies=surprise.new_frequencies(),
            topics=topics.new_topics(),
            scratch=Memo(
                hash_table.new_hash_table(_MEMO_TOKENS), reserve(_MEMO_TOKENS, np.int32), tokenizer.new_tokens()
            ),
        )

    def step(self, events: pa.RecordBatch) -> Annotated:
        ids = id_keys(events["id"])
        rows, fates = _rows(events, ids), np.zeros(len(events), np.uint8)
        terms = np.zeros(32 * np.count_nonzero(rows["kind"] <= Kind.LIKE) + MAX_TERMS, TERM)
        work = Work(rows, ids, events["time"].to_numpy(), utf8(events["text"]), fates, terms, np.zeros(1, np.int64))
        done = 0
        while (done := annotate(self.state, work, done)) < len(rows):
            if self.state.texts[0] == HALF_LIFE:
                self._decay()
            elif work.written[0] + MAX_TERMS > len(work.terms):
                work = work._replace(terms=np.concatenate([work.terms, np.zeros_like(work.terms)]))
            else:
                self._stem(work, done)
        if (blanked := np.flatnonzero(fates == _BLANKED)).size:
            texts = np.array(events["text"].to_pylist(), object)
            texts[blanked] = ""
            events = events.set_column(events.schema.get_field_index("text"), "text", pa.array(texts, pa.string()))
        if duplicates := int(np.count_nonzero(fates == _REPEAT)):
            events, rows = events.filter(fates != _REPEAT), rows[fates != _REPEAT]
        offsets, mentions = events["mentions"].offsets.to_numpy(), user_keys(events["mentions"].flatten())
        rows["first_mention"] = offsets[:-1] - offsets[0]
        return Annotated(events, rows, work.terms[: work.written[0]], mentions, duplicates)

    def topic_words(self) -> list[list[str]]:
        return topics.top_words(self.state.topics)

    def _stem(self, work: Work, first: int) -> None:
        spans = self._spans[: _new_tokens(self.state, work, first, self._spans)]
        data = work.texts.data.data
        tokens = [str(data[start:end], "utf-8", "ignore") for start, end in spans[:, 1:].tolist()]
        self.state.scratch.terms[spans[:, 0]] = self._normaliser.terms(tokens)

    def _decay(self) -> None:
        model = self.state.topics
        for counts in *self.state.frequencies, model.counts, model.word_totals, model.topic_totals:
            counts *= 0.5 * (counts > 0.01)
        self.state.texts[0] = 0
