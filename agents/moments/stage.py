"""Moments: a goal, a result, anything that surprises the stream as a whole. Also the chart of volume and surprise."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from ...kernels.compiler import Row, inline, kernel
from ...kernels.hashing import NO_KEY, Utf8, utf8
from ...models.stories import moments
from ...models.stories.moments import SLOTS
from ...state.containers.memory import record
from ...state.series import Series, new_series, plot
from ...streams.events import Kind
from ..messages import Alert, Annotated
from ..settings import Settings
from ..views import Moment, Point
from .naming import WindowTweet, name

KEPT = 200  # moments
# A moment must clear two bars: one that chance does not reach, and one that rises in a stream that is often surprised.
_FLOOR, _FLOOR_PER_TWEET = 9.0, 0.05  # wows
_HASTE = 240.0  # wows times seconds: a short window gets many more tries in an hour, so it needs more
_TIMES_USUAL = 1.25  # times the root mean square of past surprise
_USUAL_DECAY = 0.5 ** (1 / 1000)  # by beat
_LONGEST, _LONGEST_WINDOWS = 120.0, 2  # a moment lasts at most these seconds past its peak, or these windows if longer
_LIVE_EVENTS = 20_000  # the live chart reaches back at least this far

_DONE, _BEGAN, _PEAKED, _ENDED = range(4)
_WATCH = record(
    clock=np.float64,
    beat_began=np.float64,
    beat_tweets=np.int64,
    surprise=np.float64,
    stale_at=np.float64,  # in a silence, the chart stops showing it then
    squares=np.float64,  # a decayed sum of squared surprise
    squares_weight=np.float64,
    peak=np.float64,  # of the moment that is going on, or 0
    trough=np.float64,  # the least surprise since the last moment
    deadline=np.float64,
    echo=np.float64,  # what a new moment must pass, so soon after the last that it may be the same news in other words
    echo_until=np.float64,
)


class State(NamedTuple):
    watch: np.ndarray
    window: moments.Window
    whole: Series
    live: Series
    scratch: np.ndarray  # by slot, the tweet's row in its batch


class Named(msgspec.Struct):
    time: float
    surprise: float
    words: list[str]
    tweet: WindowTweet
    end: float | None = None

    @property
    def id(self) -> str:
        return f"moment:{self.time // 1:.0f}"

    def alert(self, status: Literal["firing", "resolved"]) -> Alert:
        return Alert(
            id=self.id,
            kind="moment",
            status=status,
            time=self.time if self.end is None else self.end,
            tweet_id=self.tweet.id,
            user=self.tweet.user,
            user_id=self.tweet.user_id,
            text=self.tweet.text,
            words=self.words,
            surprise=self.surprise,
            outcome=None if self.end is None else "over",
        )


class Notes(msgspec.Struct):
    tweets: dict[int, WindowTweet] = {}  # the window's tweets, by number
    moments: list[Named] = []  # each as it was named at its peak
    firing: list[Named] = []  # the one that is going on, as it was first named


@inline
def _judge(watch: Row, window: moments.Window) -> int:
    """End a beat, and say what it means."""
    tally = window.tally[0]
    floor = _FLOOR + _FLOOR_PER_TWEET * (tally["next"] - tally["oldest"])
    surprise = moments.end_beat(window, watch["beat_tweets"], watch["clock"] - watch["beat_began"])
    watch["surprise"], watch["beat_began"], watch["beat_tweets"] = surprise, watch["clock"], 0
    seconds, usual = moments.seconds(window), np.sqrt(watch["squares"] / max(watch["squares_weight"], 1.0))
    bar = max(floor + _HASTE / seconds, _TIMES_USUAL * usual)
    watch["squares"] = _USUAL_DECAY * watch["squares"] + surprise**2
    watch["squares_weight"] = _USUAL_DECAY * watch["squares_weight"] + 1
    watch["trough"], watch["stale_at"] = min(watch["trough"], surprise), watch["clock"] + seconds
    going_on = watch["peak"] > 0
    echo = watch["echo"] * (watch["clock"] < watch["echo_until"])
    if surprise > (watch["peak"] if going_on else max(bar, 2 * watch["trough"], echo)):
        watch["peak"], watch["echo"], watch["echo_until"] = surprise, surprise / 2, watch["clock"] + 2 * seconds
        watch["deadline"] = watch["clock"] + max(_LONGEST, _LONGEST_WINDOWS * seconds)
        return _PEAKED if going_on else _BEGAN
    return _ENDED if going_on and surprise < max(bar / 2, watch["peak"] / 4) else _DONE


@inline
def _advance(watch: Row, window: moments.Window, clock: float) -> int:
    if watch["clock"] == -np.inf:
        watch["beat_began"] = clock
    watch["clock"] = clock
    news = _DONE
    if watch["peak"] > 0 and clock >= watch["deadline"]:
        news = _ENDED
    elif watch["beat_tweets"] >= moments.BEAT_TWEETS and clock - watch["beat_began"] >= moments.BEAT_SECONDS:
        news = _judge(watch, window)
    if news == _ENDED:
        watch["peak"], watch["trough"] = 0, watch["surprise"]
    return news


@inline
def _forget(window: moments.Window, row: Row) -> None:
    for number in range(window.tally[0]["oldest"], window.tally[0]["next"]):
        heard = window.heard[number % SLOTS]
        if heard["tweet"] == row["tweet"] if row["kind"] == Kind.DELETE else heard["author"] == row["user"]:
            moments.release(window, number % SLOTS, False)


@kernel
def _watch(state: State, rows: np.ndarray, terms: np.ndarray, texts: Utf8, first: int) -> tuple[int, int]:
    """Returns where it stopped and why. News comes only as the clock advances, before that event is taken in."""
    watch, window = state.watch[0], state.window
    for i in range(first, len(rows)):
        row = rows[i]
        news = _advance(watch, window, row["clock"]) if row["clock"] > watch["clock"] else _DONE
        if news != _DONE:
            return i, news
        if row["clock"] == -np.inf:
            continue
        tweets, retweets = (
            int(row["kind"] == Kind.TWEET),
            int(row["kind"] == Kind.RETWEET or row["kind"] == Kind.RETWEET_AGAIN),
        )
        surprise = watch["surprise"] * (row["clock"] <= watch["stale_at"])
        plot(state.whole, row["clock"], tweets, retweets, surprise)
        plot(state.live, row["clock"], tweets, retweets, surprise)
        if tweets and row["first_sight"] and row["terms"]:
            watch["beat_tweets"] += 1
            if watch["beat_tweets"] <= moments.SAMPLE:
                state.scratch[window.tally[0]["next"] % SLOTS] = i
                own = terms[row["first_term"] : row["first_term"] + row["terms"]]
                moments.hear(window, row, own, texts.data[texts.offsets[i] : texts.offsets[i + 1]])
        elif row["kind"] == Kind.DELETE or row["kind"] == Kind.ERASE:
            _forget(window, row)
    return len(rows), _DONE


class MomentDetector:
    def __init__(self, settings: Settings | None = None) -> None:
        watch = np.zeros(1, _WATCH)
        watch["clock"] = -np.inf
        self.state = State(
            watch, moments.new_window(), new_series(), new_series(_LIVE_EVENTS), np.zeros(SLOTS, np.int64)
        )
        self.notes = Notes()

    def step(self, annotated: Annotated) -> list[Alert]:
        rows, texts = annotated.rows, utf8(annotated.events["text"])
        alerts, done = [], 0
        while done < len(rows):
            first, unheard = done, int(self.state.window.tally["next"][0])
            done, news = _watch(self.state, rows, annotated.terms, texts, first)
            self._note_tweets(annotated.events, unheard)
            self._redact(rows[first:done])
            if news != _DONE:
                alerts += self._tell(news)
        return alerts

    def series(self, whole: bool = True) -> list[Point]:
        """Equal steps over the stream's whole span, or else over its last hours (more, if it is slow)."""
        series = self.state.whole if whole else self.state.live
        seconds, first, filled = series.axis[["seconds", "first", "filled"]][0].tolist()
        return [
            Point((first + i) * seconds, tweets, retweets, round(surprise, 2))
            for i, (tweets, retweets, surprise) in enumerate(series.steps[:filled].tolist())
        ]

    def moments(self) -> list[Moment]:
        return [
            Moment(
                id=each.id,
                time=each.time,
                end=each.end,
                surprise=each.surprise,
                words=each.words,
                tweet_id=each.tweet.id,
                user=each.tweet.user,
                text=each.tweet.text,
            )
            for each in self.notes.moments
        ]

    def firing(self) -> list[Alert]:
        return [each.alert("firing") for each in self.notes.firing]

    def _note_tweets(self, events: pa.RecordBatch, unheard: int) -> None:
        """Make `tweets` match the window, which has heard the tweets from number `unheard` on in these events."""
        window, tweets = self.state.window, self.notes.tweets
        oldest, end = window.tally[["oldest", "next"]][0].tolist()
        if new := range(max(oldest, unheard), end):
            slots = np.arange(new.start, new.stop) % SLOTS
            columns = events.select(["id", "handle", "user", "text"]).take(self.state.scratch[slots]).to_pydict()
            keys = window.heard[["tweet", "author"]][slots].tolist()
            for number, tweet_id, handle, user, text, own in zip(new, *columns.values(), keys, strict=True):
                tweets[number] = WindowTweet(tweet_id, handle or user, user, text, *own)
        present = (window.heard["tweet"] != NO_KEY).tolist()
        self.notes.tweets = {n: tweet for n, tweet in tweets.items() if n >= oldest and present[n % SLOTS]}

    def _redact(self, rows: np.ndarray) -> None:
        """A moment outlives its tweet, and keeps its words: several people wrote each of them."""
        deleted = set(rows["tweet"][rows["kind"] == Kind.DELETE].tolist())
        erased = set(rows["user"][rows["kind"] == Kind.ERASE].tolist())
        if deleted or erased:
            for each in self.notes.moments + self.notes.firing:
                if each.tweet.tweet in deleted or each.tweet.author in erased:
                    each.tweet = WindowTweet()

    def _tell(self, news: int) -> list[Alert]:
        notes, watch = self.notes, self.state.watch[0]
        if news == _ENDED:
            notes.firing.clear()
            notes.moments[-1].end = float(min(watch["clock"], watch["deadline"]))
            return [notes.moments[-1].alert("resolved")]
        time = float(watch["clock"]) if news == _BEGAN else notes.moments.pop().time
        named = Named(time, round(float(watch["peak"]), 2), *name(self.state.window, notes.tweets))
        notes.moments = [*notes.moments, named][-KEPT:]
        if news == _PEAKED:
            return []
        notes.firing = [msgspec.structs.replace(named)]
        return self.firing()
