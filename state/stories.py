"""Stories: their counts, curves and accounts, and which story each merged one became."""

from typing import NamedTuple

import numpy as np

from ..kernels.compiler import Array, Row, inline, subroutine
from ..kernels.hashing import mix
from ..models.stories.clusters import WORDS
from ..models.stories.summaries import STEPS
from .containers import hash_table
from .containers.hash_table import ABSENT, HashTable
from .containers.memory import record, reserve

STORIES = 4096  # held at once; after that, the smallest that are over make way
EXACT_ACCOUNTS = 1024  # more than these are estimated, to about 3%
_MERGES = 1 << 17
_NARROWEST = 8.0  # seconds a step

# A story has places for the tweets that it shows. Each holds 1 + a slot of `story_tweets.Shown`, or 0.
FIRST = 0  # the earliest
LEADING = 1  # from here: the most retweeted
TELLING = 5  # from here: the best for a title
LINKING = 8  # from here: one for each of its commonest links
PLACES = 12

STORY = record(
    id=np.int32,
    cluster=np.int32,  # 1 + its slot; 0 once the story is over
    tweets=np.int64,
    retweets=np.int64,
    copies=np.int64,  # tweets that repeat an earlier one's text
    coordinated=np.int64,  # tweets and retweets
    automated=np.int64,
    weight=np.float64,  # the sum over its texts of the square root of their appearances
    first_time=np.float64,
    peak_time=np.float64,
    last_time=np.float64,
    last_tick=np.int64,
    alerted_at=np.float64,  # NaN if never
    resolved_at=np.float64,
    step=np.float64,  # seconds; a power of two
    origin=np.int64,  # step i of the curve begins at (origin + i) * step
    peak=np.int64,  # tweets and retweets in its busiest step
    accounts=np.int32,  # hashes held
    focus=np.float32,  # its cluster's
    burst=np.float32,  # the most that its cluster's has been
    forecast_24h=np.float32,  # of its tweets and retweets, as last made; NaN once it is a day old
    low_24h=np.float32,
    high_24h=np.float32,
    forecast_due=np.float32,  # the count at which that is made again
    changed=np.bool_,  # in this batch
    muted=np.bool_,  # a part of it has had an alert
    places=(np.int32, PLACES),
    merits=(np.float64, PLACES),  # by which each holds its place
    link_keys=(np.int64, PLACES - LINKING),
    link_tweets=(np.int32, PLACES - LINKING),
    cells=(np.int32, WORDS),  # its profile: words, and how much more than usual its tweets had each
    excess=(np.float32, WORDS),
    curve=(np.int32, (STEPS, 2)),  # tweets and retweets
)
_MERGE = record(into=np.int64, time=np.float64)


class Stories(NamedTuple):
    keys: HashTable
    rows: Array
    accounts: Array  # the smallest hashes of each story's accounts, in order


class Merges(NamedTuple):
    keys: HashTable  # a ring
    rows: Array


def new_stories() -> Stories:
    return Stories(
        hash_table.new_hash_table(STORIES), reserve(STORIES, STORY), reserve((STORIES, EXACT_ACCOUNTS), np.uint32)
    )


def new_merges() -> Merges:
    return Merges(hash_table.new_hash_table(_MERGES), reserve(_MERGES, _MERGE))


@inline
def story_key(story: int) -> int:
    return mix(story) | 1


@subroutine
def add_story(stories: Stories, story: int, time: float) -> int:
    """The table must not be full."""
    slot = hash_table.add(stories.keys, story_key(story))
    row = stories.rows[slot]
    row["id"] = story
    row["tweets"] = row["retweets"] = row["copies"] = row["coordinated"] = row["automated"] = 0
    row["weight"] = row["peak"] = row["accounts"] = row["focus"] = row["muted"] = 0
    row["first_time"] = row["peak_time"] = row["last_time"] = time
    row["alerted_at"] = row["resolved_at"] = np.nan
    row["step"] = _NARROWEST
    row["origin"] = np.floor(time / _NARROWEST)
    for i in range(WORDS):
        row["excess"][i] = 0
    for i in range(STEPS):
        row["curve"][i, 0] = row["curve"][i, 1] = 0
    return slot


@inline
def count_of(story: Row) -> int:
    return story["tweets"] + story["retweets"]


@inline
def shares(story: Row) -> tuple[float, float]:
    """Of its tweets and retweets, the coordinated and the automated."""
    count = max(count_of(story), 1)
    return min(story["coordinated"] / count, 1.0), min(story["automated"] / count, 1.0)


@inline
def note_merge(merges: Merges, story: int, into: int, time: float) -> None:
    merge = merges.rows[hash_table.push(merges.keys, story_key(story))]
    merge["into"] = into
    merge["time"] = time


@subroutine
def follow_merges(merges: Merges, story: int, before: float) -> int:
    slot = hash_table.find(merges.keys, story_key(story))
    while slot != ABSENT and merges.rows[slot]["time"] < before:
        story = merges.rows[slot]["into"]
        slot = hash_table.find(merges.keys, story_key(story))
    return story


@inline
def account_hash(user: int) -> int:
    return user >> 16 & 0xFFFFFFFF


@subroutine
def add_account(stories: Stories, slot: int, account: int) -> None:
    hashes, held = stories.accounts[slot], stories.rows[slot]["accounts"]
    if held == EXACT_ACCOUNTS and account >= hashes[held - 1]:
        return
    low, high = 0, held + 0
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if hashes[middle] < account else (low, middle)
    if low < held and hashes[low] == account:
        return
    stories.rows[slot]["accounts"] = held = min(held + 1, EXACT_ACCOUNTS)
    for i in range(np.uint64(low + 1), np.uint64(held)):
        account, hashes[i - np.uint64(1)] = hashes[i - np.uint64(1)], account
    hashes[held - 1] = account


@inline
def count_accounts(stories: Stories, slot: int) -> int:
    """If the k-th smallest of n random numbers under 1 is x, then n is about (k - 1) / x."""
    story = stories.rows[slot]
    if story["accounts"] < EXACT_ACCOUNTS:
        return story["accounts"] + 0
    estimate = round((EXACT_ACCOUNTS - 1) * 2.0**32 / (stories.accounts[slot, EXACT_ACCOUNTS - 1] + 1))
    return max(min(estimate, count_of(story)), EXACT_ACCOUNTS)


@inline
def _step_of(story: Row, time: float) -> int:
    return int(np.floor(time / story["step"])) - story["origin"]


@inline
def steps_used(story: Row) -> int:
    return _step_of(story, story["last_time"]) + 1


@subroutine
def _widen(story: Row) -> None:
    """Join the steps in pairs. The peak keeps its exact time if that is still in the busiest step."""
    curve, origin = story["curve"], story["origin"] >> 1
    for i in range(1, STEPS):
        to = ((story["origin"] + i) >> 1) - origin
        for kind in range(2):
            count = curve[i, kind]
            curve[i, kind] = 0
            curve[to, kind] += count
    story["origin"] = origin
    story["step"] *= 2
    _find_peak(story)


@subroutine
def _find_peak(story: Row) -> None:
    curve = story["curve"]
    busiest = held = _step_of(story, story["peak_time"])
    for i in range(STEPS):
        if curve[i, 0] + curve[i, 1] > curve[busiest, 0] + curve[busiest, 1]:
            busiest = i
    story["peak"] = curve[busiest, 0] + curve[busiest, 1]
    if busiest != held:
        middle = (story["origin"] + busiest + 0.5) * story["step"]
        story["peak_time"] = min(max(middle, story["first_time"]), story["last_time"])


@subroutine
def _cover(story: Row, first: float, last: float) -> None:
    """Make the curve reach over these times."""
    while _step_of(story, max(last, story["last_time"])) - min(_step_of(story, first), 0) >= STEPS:
        _widen(story)
    story["first_time"] = min(story["first_time"], first)
    story["last_time"] = max(story["last_time"], last)
    shift = 0 - _step_of(story, first)
    if shift > 0:
        story["origin"] -= shift
        for i in range(STEPS - 1, -1, -1):
            for kind in range(2):
                story["curve"][i, kind] = story["curve"][i - shift, kind] if i >= shift else 0


@subroutine
def plot(story: Row, time: float, retweet: bool) -> None:
    if time < story["first_time"] or _step_of(story, time) >= STEPS:
        _cover(story, time, time)
    story["last_time"] = max(story["last_time"], time)
    at = _step_of(story, time)
    story["curve"][at, int(retweet)] += 1
    if story["curve"][at, 0] + story["curve"][at, 1] > story["peak"]:
        story["peak"] += 1
        if _step_of(story, story["peak_time"]) != at:
            story["peak_time"] = time


@subroutine
def add_counts(stories: Stories, slot: int, into: int) -> None:
    """Add one story's counts, curve and accounts to another's."""
    theirs, ours = stories.rows[slot], stories.rows[into]
    ours["tweets"] += theirs["tweets"]
    ours["retweets"] += theirs["retweets"]
    ours["copies"] += theirs["copies"]
    ours["coordinated"] += theirs["coordinated"]
    ours["automated"] += theirs["automated"]
    ours["weight"] += theirs["weight"]
    _cover(ours, theirs["first_time"], theirs["last_time"])
    while ours["step"] < theirs["step"]:
        _widen(ours)
    for i in range(steps_used(theirs)):
        at = _step_of(ours, (theirs["origin"] + i) * theirs["step"])
        ours["curve"][at, 0] += theirs["curve"][i, 0]
        ours["curve"][at, 1] += theirs["curve"][i, 1]
    _find_peak(ours)
    for account in stories.accounts[slot, : theirs["accounts"]]:
        add_account(stories, into, account)
