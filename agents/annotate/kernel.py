"""The annotate stage's kernel: decides which events go on, keeps the clock, and describes each event's tweet."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...kernels.compiler import Row, inline, kernel, subroutine
from ...kernels.hashing import NO_KEY, Utf8
from ...kernels.intrinsics import prefetch_row
from ...models.text import adjusted_surprise, languages, surprise, tokenizer, topics
from ...models.text.terms import MAX_TERMS
from ...state import tweets
from ...state.containers import hash_table
from ...streams.events import Kind
from . import clock, erasures, repeats

HALF_LIFE = 50_000  # tweets, after which the stream's frequencies and the topics' counts are halved
_AHEAD = 8  # events, to prefetch for


class Fate(IntEnum):
    KEPT = 0
    BLANKED = 1  # kept without its text, which was deleted or is not needed
    REPEAT = 2
    ERASED = 3  # left out, as an erasure covers it


class Memo(NamedTuple):
    """The term number of each token met so far. It only saves time, so it is not part of the state."""

    keys: hash_table.HashTable
    terms: np.ndarray
    tokens: tokenizer.Tokens
    stop_words: np.ndarray  # of other languages


class State(NamedTuple):
    clock: np.ndarray
    leap: np.ndarray
    texts: np.ndarray  # how many were analysed
    repeats: repeats.Repeats
    people: erasures.People
    tweets: tweets.Tweets
    frequencies: surprise.Frequencies
    topics: topics.Topics
    norms: np.ndarray  # of each language, for the adjusted surprise
    scratch: Memo


class Names(NamedTuple):
    """A column of account ids, their handles, and the handles' keys."""

    ids: Utf8
    handles: Utf8
    handle_keys: np.ndarray


class Work(NamedTuple):
    """A batch on its way through the kernels."""

    rows: np.ndarray
    ids: np.ndarray
    times: np.ndarray
    texts: Utf8
    users: Names
    ref_users: Names
    mentions: np.ndarray
    unsorted: bool
    end: float  # the time of an archive's last event, or infinity
    unnamed: int  # the key of the account that stands for everyone in a table with no authors
    fates: np.ndarray
    terms: np.ndarray
    written: np.ndarray  # of terms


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
def new_tokens(state: State, work: Work, first: int, spans: np.ndarray) -> int:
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
def _analyse(state: State, words: np.ndarray, found: int, space: np.ndarray, tweet: Row, row: Row) -> None:
    terms = space[: tokenizer.collect_terms(state.scratch.tokens, found, space)]
    tweet["surprise"], tweet["length"] = surprise.meet(state.frequencies, terms), min(len(words), 32767)
    row["language"] = language = languages.language_of(state.scratch.stop_words, terms)
    tweet["adjusted_surprise"] = adjusted_surprise.adjust(state.norms, terms, words, language)
    topics.assign(state.topics, state.frequencies, terms, words, state.texts[0], tweet)
    tweets.store_terms(state.tweets, tweet, terms)
    state.texts[0] += 1


@inline
def _describe(tweet: Row, row: Row) -> None:
    row["surprise"], row["terms"], row["topic_focus"] = tweet["surprise"], tweet["terms"], tweet["topic_focus"]
    row["adjusted_surprise"] = tweet["adjusted_surprise"]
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
        _analyse(state, words, found, space, tweet, row)
        tweet["traits"], row["first_sight"] = traits, True
    if tweet["deleted"]:
        work.fates[i] = Fate.BLANKED.value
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
def _is_erased(state: State, work: Work, i: int) -> bool:
    """Whether an erasure covers the event, or the tweet that it is about. Erased people that it names are dropped."""
    row, erased, time = work.rows[i], state.people.erased, work.times[i]
    if row["kind"] == Kind.DELETE or row["kind"] == Kind.ERASE or row["kind"] == Kind.TICK:
        return False
    if erasures.covers(erased, row["user"], time) or erasures.covers(erased, work.users.handle_keys[i], time):
        return True
    for at in range(row["first_mention"], row["first_mention"] + row["mentions"]):
        work.mentions[at] *= not erasures.covers(erased, work.mentions[at], time)
    if row["kind"] == Kind.FOLLOW or row["kind"] == Kind.UNFOLLOW:
        posted = time
    else:
        posted, slot = row["time"], hash_table.find(state.tweets.keys, row["tweet"])
        if slot != hash_table.ABSENT:
            tweet = state.tweets.rows[slot]
            if erasures.covers(erased, tweet["author"], tweet["time"]):
                return True
            posted = posted if np.isnan(tweet["time"]) else tweet["time"]
    handle = work.ref_users.handle_keys[i]
    return erasures.covers(erased, row["author"], posted) or erasures.covers(erased, handle, posted)


@inline
def _note_handle(people: erasures.People, user: int, names: Names, i: int) -> None:
    if names.handle_keys[i] != NO_KEY:
        erasures.note_handle(people, user, names.handle_keys[i], names.ids, names.handles, i)


@inline
def _prefetch(state: State, work: Work, i: int) -> None:
    """In three steps, each of which needs the one before: hash tables, then a tweet's row, then its terms."""
    last, known = len(work.rows) - 1, state.tweets
    at = min(i + _AHEAD, last)
    far = work.rows[at]
    repeats.prefetch(state.repeats, repeats.identity(far, work.ids[at]), repeats.retweet_key(far, work.unnamed))
    hash_table.prefetch_key(known.keys, far["tweet"])
    hash_table.prefetch_key(state.people.accounts.keys, far["user"])
    prefetch_row(known.rows, hash_table.prefetch_slot(known.keys, work.rows[min(i + _AHEAD // 2, last)]["tweet"]))
    tweets.prefetch_terms(known, known.rows[hash_table.prefetch_slot(known.keys, work.rows[min(i + 2, last)]["tweet"])])


@inline
def _remove(state: State, work: Work, i: int) -> bool:
    """A delete or an un-retweet. Returns False if it changes nothing."""
    row = work.rows[i]
    if row["kind"] == Kind.DELETE and row["tweet"] != NO_KEY:
        repeats.as_unretweet(state.repeats, row)
    if row["kind"] == Kind.UNRETWEET:
        time = state.clock[0] if np.isnan(work.times[i]) else work.times[i]
        slot = hash_table.find(state.tweets.keys, row["tweet"])
        if slot != hash_table.ABSENT:
            row["author"], row["time"] = state.tweets.rows[slot]["author"], state.tweets.rows[slot]["time"]
        stood = repeats.take_back(state.repeats.retweets, repeats.retweet_key(row, work.unnamed), row, time)
        return stood and not erasures.covers(state.people.erased, row["author"], row["time"])
    if row["tweet"] != NO_KEY:
        tweets.delete(state.tweets, tweets.tweet_slot(state.tweets, row["tweet"]))
    return True


@subroutine
def _amend(state: State, work: Work, i: int) -> bool:
    """An unlike, a tweet's text or a profile. Returns False if it changes nothing."""
    row = work.rows[i]
    if row["kind"] == Kind.UNLIKE and not repeats.take_back_like(state.repeats, row, work.ids[i]):
        return False
    _note_handle(state.people, row["user"], work.users, i)
    slot = hash_table.find(state.tweets.keys, row["tweet"]) if row["tweet"] != NO_KEY else hash_table.ABSENT
    if slot == hash_table.ABSENT:
        return True
    tweet = state.tweets.rows[slot]
    row["author"] = row["author"] if row["author"] != NO_KEY else tweet["author"]
    row["time"] = row["time"] if np.isnan(tweet["time"]) else tweet["time"]
    if row["kind"] == Kind.TEXT:
        return not tweet["deleted"]
    if tweets.has_terms(state.tweets, tweet):  # for the shards to take out of the reader's prior
        row["terms"] = tweet["terms"]
        tweets.load_terms(state.tweets, tweet, work.terms[work.written[0] :])
        work.written[0] += row["terms"]
    return True


@inline
def _keep_time(state: State, work: Work, i: int) -> None:
    row, leap, time = work.rows[i], state.leap[0], work.times[i]
    if row["kind"] == Kind.TICK:
        state.clock[0] = clock.tick(leap, state.clock[0], time, work.unsorted)
        return
    before, state.clock[0] = state.clock[0], clock.advance(leap, state.clock[0], time, work.unsorted, time >= work.end)
    row["ahead"] = time > state.clock[0]
    for earlier in work.rows[: i * (state.clock[0] < before)]:
        if earlier["clock"] > -np.inf:
            earlier["clock"], earlier["ahead"] = state.clock[0], earlier["kind"] != Kind.TICK


@kernel
def annotate(state: State, work: Work, first: int) -> int:
    """Returns where it stopped: the end, an erasure, a token to be stemmed, a full `terms`, or a half-life."""
    for i in range(first, len(work.rows)):
        row = work.rows[i]
        row["first_term"], row["clock"] = work.written[0], state.clock[0]
        if row["kind"] == Kind.ERASE:
            return i
        if erasures.has_erasures(state.people) and _is_erased(state, work, i):
            work.fates[i] = Fate.ERASED.value
            continue
        if row["kind"] == Kind.DELETE or row["kind"] == Kind.UNRETWEET:
            work.fates[i] = Fate.KEPT.value if _remove(state, work, i) else Fate.REPEAT.value
            continue  # these may be dated years later, so they leave the clock alone
        if row["kind"] >= Kind.UNLIKE:
            if work.written[0] + MAX_TERMS > len(work.terms):
                return i
            work.fates[i] = Fate.KEPT.value if _amend(state, work, i) else Fate.REPEAT.value
            continue  # and so may these
        if row["kind"] <= Kind.LIKE:
            _prefetch(state, work, i)
            event, pair = repeats.identity(row, work.ids[i]), repeats.retweet_key(row, work.unnamed)
            like = row["kind"] == Kind.LIKE
            if (
                repeats.is_repeated_like(state.repeats, event, work.ids[i])
                if like
                else repeats.is_repeat(state.repeats, event, pair, work.times[i])
            ):
                work.fates[i] = Fate.REPEAT.value
                continue
            if state.texts[0] == HALF_LIFE or work.written[0] + MAX_TERMS > len(work.terms):
                return i
            if repeats.adds_nobody(state.repeats.retweets, pair, work.times[i]):
                row["kind"], work.fates[i] = Kind.RETWEET_AGAIN.value, Fate.BLANKED.value
            elif row["tweet"] != NO_KEY and not _annotate_tweet(state, work, i):
                return i
            if like:
                repeats.remember_like(state.repeats, event, work.ids[i], row["tweet"])
            else:
                repeats.remember(state.repeats, event, pair, row, work.times[i])
        _note_handle(state.people, row["user"], work.users, i)
        _note_handle(state.people, row["author"], work.ref_users, i)
        _keep_time(state, work, i)
        row["clock"] = state.clock[0]
    return len(work.rows)
