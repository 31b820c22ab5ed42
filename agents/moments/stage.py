"""Moments: a goal, a result, anything that surprises the stream as a whole. Also the chart of volume and surprise."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from ...kernels.compiler import Row, inline, kernel
from ...kernels.hashing import NO_KEY, Utf8, utf8
from ...models.stories import moments
from ...models.stories.moments import SLOTS
from ...state.containers.memory import record
from ...state.series import Series, new_series, plot
from ...streams.events import Kind
from ..examples import Example, Removals, posted_at
from ..groups.stage import Grouped
from ..messages import Alert, Annotated
from ..settings import Settings
from ..views import Moment, Point
from . import naming

KEPT = 200  # moments
# The level must clear two bars: one that chance does not reach, and one that rises in a stream that is often surprised.
_FLOOR, _FLOOR_PER_TWEET = 15.0, 0.02  # wows
_HASTE = 120.0  # wows times seconds: a short window gets many more tries in an hour, so it needs more
_TIMES_USUAL = 1.0  # times the root mean square of past surprise
_RISE, _RISE_PER_TWEET = 0.3, 0.035  # of that bar, and wows: what the surprise must clear, for the level to be rising
# People go on about an event in ever new words. For so many seconds after a peak (or two windows, if longer), a
# new moment needs one new term with so much evidence, or so many times that peak's surprise.
_AFTERMATH, _NEW_TERM, _TIMES_PEAK = 160.0, 55.0, 1.4
_USUAL_DECAY = 0.5 ** (1 / 1000)  # by beat
_LONGEST, _LONGEST_WINDOWS = 120.0, 2  # a moment lasts at most these seconds past its peak, or these windows if longer
_RENAMING = 2.0  # a moment is named again when its surprise has grown so many times, and when it ends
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
    echo=np.float64,  # the surprise that is enough for a new moment in the aftermath of the last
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
    tweet: Example
    end: float | None = None
    weights: dict[str, float] = {}  # of its words and the runners-up, while it lasts
    named_at: float = 0.0  # its surprise when it was last named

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
    tweets: dict[int, Example] = {}  # the window's tweets, by number
    moments: list[Named] = []  # each under its best name so far
    firing: list[Named] = []  # the one that is going on, as it was first named


@inline
def _judge(watch: Row, window: moments.Window) -> int:
    """End a beat, and say what it means."""
    tally = window.tally[0]
    tweets = tally["next"] - tally["oldest"]
    surprise, level, leading = moments.end_beat(window, watch["beat_tweets"], watch["clock"] - watch["beat_began"])
    watch["surprise"], watch["beat_began"], watch["beat_tweets"] = surprise, watch["clock"], 0
    seconds = moments.seconds(window)
    usual = np.sqrt(watch["squares"] / max(watch["squares_weight"], 1.0))
    bar = max(_FLOOR + _FLOOR_PER_TWEET * tweets + _HASTE / seconds, _TIMES_USUAL * usual)
    watch["squares"] = _USUAL_DECAY * watch["squares"] + surprise**2
    watch["squares_weight"] = _USUAL_DECAY * watch["squares_weight"] + 1
    watch["trough"], watch["stale_at"] = min(watch["trough"], surprise), watch["clock"] + seconds
    if watch["peak"] > 0:
        if surprise <= watch["peak"]:
            return _ENDED if surprise < max(bar / 4, watch["peak"] / 3) else _DONE
        news = _PEAKED
    else:
        rising = surprise > max(_RISE * bar + _RISE_PER_TWEET * tweets, 2 * watch["trough"])
        aftermath = watch["clock"] < watch["echo_until"] and leading <= _NEW_TERM and surprise <= watch["echo"]
        if level <= bar or not rising or aftermath:
            return _DONE
        news = _BEGAN
    watch["peak"] = surprise
    watch["echo"] = _TIMES_PEAK * surprise
    watch["echo_until"] = watch["clock"] + max(_AFTERMATH, _LONGEST_WINDOWS * seconds)
    watch["deadline"] = watch["clock"] + max(_LONGEST, _LONGEST_WINDOWS * seconds)
    return news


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
        erased = heard["author"] == row["user"] and not heard["time"] > row["time"]
        if heard["tweet"] != NO_KEY and (heard["tweet"] == row["tweet"] if row["kind"] == Kind.DELETE else erased):
            moments.release(window, number % SLOTS, False)


@kernel
def _watch(
    state: State, rows: np.ndarray, terms: np.ndarray, texts: Utf8, voices: np.ndarray, first: int
) -> tuple[int, int]:
    """Returns where it stopped and why. News comes only as the clock advances, before that event is taken in."""
    watch, window = state.watch[0], state.window
    for i in range(first, len(rows)):
        row = rows[i]
        news = _advance(watch, window, row["clock"]) if row["clock"] > watch["clock"] else _DONE
        if news != _DONE:
            return i, news
        if row["clock"] == -np.inf:
            continue
        tweets = int(row["kind"] == Kind.TWEET)
        retweets = int(row["kind"] == Kind.RETWEET or row["kind"] == Kind.RETWEET_AGAIN)
        surprise = watch["surprise"] * (row["clock"] <= watch["stale_at"])
        plot(state.whole, row["clock"], tweets, retweets, surprise)
        plot(state.live, row["clock"], tweets, retweets, surprise)
        own = terms[row["first_term"] : row["first_term"] + row["terms"]]
        if tweets and row["first_sight"] and len(own) and voices[i] and not moments.is_repeat(window, row, own):
            watch["beat_tweets"] += 1
            if watch["beat_tweets"] <= moments.SAMPLE:
                state.scratch[window.tally[0]["next"] % SLOTS] = i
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

    def step(self, annotated: Annotated, grouped: Grouped) -> list[Alert]:
        rows, texts = annotated.rows, utf8(annotated.events["text"])
        voices = ~grouped.automated & (grouped.copy_of == NO_KEY)  # a text counts once, however many post it
        alerts, done, tally = [], 0, self.state.window.tally[0]
        unheard = int(tally["next"])
        while done < len(rows):
            first = done
            done, news = _watch(self.state, rows, annotated.terms, texts, voices, first)
            self._redact(Removals(rows[first:done]))
            if news == _PEAKED and self._note_peak() < _RENAMING * self.notes.moments[-1].named_at:
                continue
            self._note_tweets(annotated, unheard)
            unheard = int(tally["next"])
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

    def _note_tweets(self, annotated: Annotated, unheard: int) -> None:
        """Make `tweets` match the window, which has heard the tweets from number `unheard` on in these events."""
        window, tweets = self.state.window, self.notes.tweets
        oldest, end = window.tally[["oldest", "next"]][0].tolist()
        if new := range(max(oldest, unheard), end):
            indices = self.state.scratch[np.arange(new.start, new.stop) % SLOTS]
            tweets.update(zip(new, posted_at(annotated, indices), strict=True))
        present = (window.heard["tweet"] != NO_KEY).tolist()
        self.notes.tweets = {n: tweet for n, tweet in tweets.items() if n >= oldest and present[n % SLOTS]}

    def _redact(self, removals: Removals) -> None:
        """A moment outlives its tweet, and keeps its words: several people wrote each of them."""
        if removals:
            for each in self.notes.moments + self.notes.firing:
                if removals.cover(each.tweet):
                    each.tweet = Example()

    def _note_peak(self) -> float:
        self.notes.moments[-1].surprise = round(float(self.state.watch["peak"][0]), 2)
        return self.notes.moments[-1].surprise

    def _rename(self, moment: Named) -> None:
        window, tweets = self.state.window, self.notes.tweets
        moment.weights = naming.weigh_words(window, tweets, moment.weights)
        moment.words = naming.choose_words(moment.weights)
        latest = naming.choose_tweet(window, tweets, moment.words, moment.weights)
        moment.tweet = max(moment.tweet, latest, key=lambda tweet: naming.telling(tweet, moment.words, moment.weights))

    def _tell(self, news: int) -> list[Alert]:
        notes, watch = self.notes, self.state.watch[0]
        if news == _BEGAN:
            notes.moments = [*notes.moments, Named(float(watch["clock"]), 0.0, [], Example())][-KEPT:]
        moment = notes.moments[-1]
        self._rename(moment)
        if news == _ENDED:
            notes.firing.clear()
            moment.end, moment.weights = float(min(watch["clock"], watch["deadline"])), {}
            return [moment.alert("resolved")]
        moment.named_at = self._note_peak()
        if news == _PEAKED:
            return []
        notes.firing = [msgspec.structs.replace(moment)]
        return self.firing()
