"""The stage object: turns a batch into the kernel's arrays, does what only Python can, and passes the batch on."""

import math

import numpy as np
import pyarrow as pa

from ...kernels.compiler import kernel
from ...kernels.hashing import Utf8, id_keys, user_keys, utf8
from ...models.text import adjusted_surprise, languages, surprise, tokenizer, topics
from ...models.text.terms import MAX_TERMS, TERM
from ...state import tweets
from ...state.checkpoints.pages import NoNotes
from ...state.containers import hash_table
from ...state.containers.memory import reserve
from ...streams.columns import with_column
from ...streams.events import Kind
from ...streams.formats.fields import UNNAMED
from ...streams.handles import Accounts
from ...streams.timing import end_of
from ...streams.unsorted import is_unsorted
from ..messages import ANNOTATION, MOST_COUNTED, Annotated
from ..settings import Settings
from . import clock, erasures, repeats
from .kernel import HALF_LIFE, Fate, Memo, Names, State, Work, annotate, new_tokens

EVENTS_PER_TWEET = 4  # repeats are looked for among the last this many times `max_tweets` events
_MEMO_TOKENS = 1 << 21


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
        row["first_mention"] = mention_offsets[i] - mention_offsets[0]


@kernel
def _halve(counts: np.ndarray) -> None:
    for i in range(len(counts)):
        counts[i] = counts[i] / 2 if counts[i] > 0.01 else 0


def _rows(events: pa.RecordBatch, ids: np.ndarray) -> np.ndarray:
    def numbers(name: str) -> np.ndarray:
        return events[name].to_numpy()

    rows = np.zeros(len(events), ANNOTATION)
    keyed = ids, id_keys(events["ref_id"]), user_keys(events["user"]), user_keys(events["ref_user"])
    counts = numbers("followers"), events["mentions"].offsets.to_numpy()
    _fill(rows, numbers("kind"), keyed, (numbers("time"), numbers("ref_time")), counts)
    return rows


def _room_for_terms(rows: np.ndarray, texts: Utf8) -> np.ndarray:
    """Nearly always enough: a word with its space gives two terms. What is not filled takes no memory."""
    wanted = np.clip(np.diff(texts.offsets) // 3, 32, MAX_TERMS)[rows["kind"] <= Kind.LIKE]
    return np.zeros(wanted.sum() + MAX_TERMS, TERM)


def _doubled(terms: np.ndarray) -> np.ndarray:
    more = np.zeros(2 * len(terms), TERM)
    more.view(np.uint8)[: terms.nbytes] = terms.view(np.uint8)  # NumPy would copy records field by field
    return more


def _names(events: pa.RecordBatch, ids: str, handles: str) -> Names:
    return Names(utf8(events[ids]), utf8(events[handles]), user_keys(events[handles]))


def _blanked(events: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
    """Without the text and links of those rows."""
    places = np.arange(len(events))
    places[rows] = len(events)
    for name, blank in ("text", ""), ("links", []):
        events = with_column(
            events, name, pa.concat_arrays([events[name], pa.array([blank], events[name].type)]).take(places)
        )
    return events


def _passed_on(events: pa.RecordBatch, work: Work, erased: dict[int, list[str]], restarted: bool) -> Annotated:
    """Without the events that were left out, and with an erasure for each name that an erased person has."""
    rows, fates, mentions = work.rows, work.fates, work.mentions
    if (blanked := np.flatnonzero(fates == Fate.BLANKED)).size:
        events = _blanked(events, blanked)
    if (rows["kind"] >= Kind.UNRETWEET).any():
        events = with_column(events, "kind", rows["kind"].astype(np.int32))
    if erased or (fates >= Fate.REPEAT).any():
        copies = (fates < Fate.REPEAT).astype(np.int64)
        copies[list(erased)] = [len(names) for names in erased.values()]
        mentions = mentions[np.repeat(fates < Fate.REPEAT, np.diff(events["mentions"].offsets))]
        kept = np.repeat(np.arange(len(rows)), copies)
        events, rows = events.take(kept), rows.view(f"V{rows.itemsize}")[kept].view(ANNOTATION)  # padding too
        rows["first_mention"] = events["mentions"].offsets.to_numpy()[:-1]
    if names := [name for names in erased.values() for name in names]:
        at, users = np.flatnonzero(rows["kind"] == Kind.ERASE), np.array(events["user"].to_pylist(), object)
        users[at], rows["user"][at] = names, user_keys(pa.array(names))
        events = with_column(events, "user", users)
    duplicates, withheld = (int(np.count_nonzero(fates == fate)) for fate in (Fate.REPEAT, Fate.ERASED))
    return Annotated(events, rows, work.terms[: work.written[0]], mentions, duplicates, withheld, restarted)


class Annotator:
    def __init__(self, settings: Settings) -> None:
        self._normaliser = tokenizer.Normaliser(settings.language)
        self._spans = np.zeros((1 << 16, 3), np.int64)
        self._unnamed = int(user_keys(pa.array([UNNAMED]))[0])
        self.notes = NoNotes()
        self.state = State(
            clock=np.full(1, -np.inf),
            leap=np.zeros(1, clock.LEAP),
            texts=np.zeros(1, np.int64),
            repeats=repeats.new_repeats(EVENTS_PER_TWEET * settings.max_tweets, settings.max_tweets),
            people=erasures.new_people(settings.max_users),
            tweets=tweets.new_tweets(settings.max_tweets),
            frequencies=surprise.new_frequencies(),
            topics=topics.new_topics(settings.topics),
            norms=adjusted_surprise.new_norms(),
            scratch=Memo(
                hash_table.new_hash_table(_MEMO_TOKENS),
                reserve(_MEMO_TOKENS, np.int32),
                tokenizer.new_tokens(),
                languages.new_stop_words(settings.language),
            ),
        )

    def step(self, events: pa.RecordBatch) -> Annotated:
        work, erased, done = self._work(events), dict[int, list[str]](), 0
        while (done := annotate(self.state, work, done)) < len(events):
            if work.rows["kind"][done] == Kind.ERASE:
                erased[done] = self._erase(work, done, events["user"][done].as_py())
                done += 1
            elif self.state.texts[0] == HALF_LIFE:
                self._decay()
            elif work.written[0] + MAX_TERMS > len(work.terms):
                work = work._replace(terms=_doubled(work.terms))
            else:
                self._stem(work, done)
        restarted, self.state.leap["restarted"] = bool(self.state.leap["restarted"][0]), False
        return _passed_on(events, work, erased, restarted)

    def topic_words(self) -> list[list[str]]:
        return topics.top_words(self.state.topics)

    def before_save(self) -> None:
        if self.state.people.unwiped[0]:
            erasures.wipe_tweets(self.state.people, self.state.tweets)

    def knows_handles(self) -> bool:
        return bool(self.state.people.accounts.keys.used[0])

    def learn_handles(self, accounts: Accounts) -> None:
        erasures.learn_handles(self.state.people, accounts)

    def _work(self, events: pa.RecordBatch) -> Work:
        ids, texts = id_keys(events["id"]), utf8(events["text"])
        rows = _rows(events, ids)
        return Work(
            rows=rows,
            ids=ids,
            times=events["time"].to_numpy(),
            texts=texts,
            users=_names(events, "user", "handle"),
            ref_users=_names(events, "ref_user", "ref_handle"),
            mentions=user_keys(events["mentions"].flatten()),
            unsorted=is_unsorted(events),
            end=end_of(events),
            unnamed=self._unnamed,
            fates=np.zeros(len(events), np.uint8),
            terms=_room_for_terms(rows, texts),
            written=np.zeros(1, np.int64),
        )

    def _erase(self, work: Work, i: int, name: str) -> list[str]:
        """An erasure with no date covers all up to the clock."""
        until = work.rows["time"][i] = float(self.state.clock[0] if math.isnan(work.times[i]) else work.times[i])
        names = erasures.erase(self.state.people, name, int(work.rows["user"][i]), until)
        work.fates[i] = Fate.KEPT if names else Fate.REPEAT
        return names

    def _stem(self, work: Work, first: int) -> None:
        spans = self._spans[: new_tokens(self.state, work, first, self._spans)]
        data = work.texts.data.data
        tokens = [str(data[start:end], "utf-8", "ignore") for start, end in spans[:, 1:].tolist()]
        self.state.scratch.terms[spans[:, 0]] = self._normaliser.terms(tokens)

    def _decay(self) -> None:
        model = self.state.topics
        for counts in *self.state.frequencies, model.counts, model.word_totals, model.topic_totals:
            _halve(counts.reshape(-1))
        self.state.texts[0] = 0
