"""What an archive holds, and what it is too thin for."""

from collections import Counter

import msgspec
import numpy as np
import pyarrow as pa

from ..kernels.hashing import id_keys, user_keys
from .archive import Archive
from .events import Kind, to_batch
from .formats.fields import UNNAMED, string_lengths
from .formats.part import kind_of
from .source import Reject

SILENCE = 60  # seconds, at least
_NEIGHBOURS, _EXPECTED = 50, 100  # at the pace of so many events on either side, a silence would have held so many
_KINDS_OF_REJECT = 5


class Silence(msgspec.Struct):
    start: float
    seconds: float


class Rejected(msgspec.Struct):
    count: int
    first: Reject


class Survey(msgspec.Struct):
    formats: dict[str, int] = {}  # how many files have each
    tweets: int = 0
    retweets: int = 0
    duplicates: int = 0
    likes: int = 0
    follows: int = 0
    unfollows: int = 0
    deletes: int = 0
    users: int = 0  # who tweeted or retweeted
    first: float | None = None
    last: float | None = None
    silences: list[Silence] = []  # the longest first
    missed: int = 0
    disconnections: int = 0
    rejected: int = 0
    reasons: list[Rejected] = []  # the commonest
    notes: list[str] = []
    limits: list[str] = []


def _silences(times: np.ndarray) -> list[Silence]:
    at = np.flatnonzero(np.diff(times) >= SILENCE)
    at = at[(at >= _NEIGHBOURS) & (at + 1 + _NEIGHBOURS < len(times))]
    slower = np.maximum(times[at] - times[at - _NEIGHBOURS], times[at + 1 + _NEIGHBOURS] - times[at + 1])
    at = at[(times[at + 1] - times[at]) * _NEIGHBOURS >= _EXPECTED * slower]
    silences = [Silence(float(times[i]), float(times[i + 1] - times[i])) for i in at]
    return sorted(silences, key=lambda silence: -silence.seconds)


def _posts(batch: pa.RecordBatch) -> dict[str, np.ndarray]:
    return {
        "id": id_keys(batch["id"]),
        "user": user_keys(batch["user"]),
        "original": id_keys(batch["ref_id"]),
        "time": batch["time"].to_numpy().copy(),
        "has_followers": batch["followers"].to_numpy() >= 0,
        "has_text": string_lengths(batch["text"]) > 0,
    }


def _limits(survey: Survey, posts: dict[str, np.ndarray], followed: np.ndarray) -> list[str]:
    if not survey.tweets + survey.retweets:
        return ["There are no tweets or retweets, so there is nothing to score."]
    retweet, limits = posts["original"] != 0, []
    if not survey.retweets:
        limits.append(
            "There are no retweets, so V2S and the forecasts have nothing to learn from, and nothing can go viral."
        )
    elif (inside := np.isin(posts["original"][retweet], posts["id"]).mean()) < 0.5:
        limits.append(
            f"{1 - inside:.0%} of the retweets are of tweets that are not in the input."
            " Those have no score at arrival, and teach V2S nothing."
        )
    if (posts["user"] == user_keys(pa.array([UNNAMED]))[0]).all():
        limits.append("No author is named, so there are no readers to surprise, and retweeters cannot be told apart.")
    elif survey.users == 1:
        limits.append("All of it is from one account, so there are no readers to surprise.")
    elif not survey.follows:
        limits.append("There are no follows, so audiences are only inferred from retweets and mentions. See --follows.")
    elif not np.isin(followed, posts["user"]).any():
        limits.append("Nobody who is followed ever tweets. Do the follows have ids where the tweets have handles?")
    if not posts["has_followers"].any():
        limits.append("There are no follower counts, which early forecasts lean on.")
    if not posts["has_text"].any():
        limits.append("There is no text, so there are no topics, surprise or moments.")
    if np.ptp(posts["time"]) < 3600:
        limits.append("It spans less than an hour, so no forecast can be checked against its outcome.")
    return limits


def survey(archive: Archive) -> Survey:
    result, kinds, parts = Survey(), np.zeros(len(Kind), int), [_posts(to_batch([]))]
    reasons: dict[str, Rejected] = {}
    followed = [np.empty(0, np.int64)]
    for chunk in archive.read():
        kind = chunk.events["kind"].to_numpy()
        kinds += np.bincount(kind, minlength=len(Kind))
        if (kind <= Kind.RETWEET).any():
            parts.append({name: column[kind <= Kind.RETWEET] for name, column in _posts(chunk.events).items()})
        followed.append(np.unique(user_keys(chunk.events["ref_user"])[kind == Kind.FOLLOW]))
        result.missed += chunk.missed
        result.disconnections += chunk.gaps
        result.rejected += len(chunk.rejects)
        for reject in chunk.rejects:
            reasons.setdefault(kind_of(reject.reason), Rejected(0, reject)).count += 1
    posts = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    distinct = np.sort(np.unique(posts["id"], return_index=True)[1])
    result.duplicates = len(posts["id"]) - len(distinct)
    posts = {name: column[distinct] for name, column in posts.items()}
    result.retweets = int(np.count_nonzero(posts["original"]))
    result.tweets, result.users = len(distinct) - result.retweets, len(np.unique(posts["user"]))
    result.likes, result.follows, result.unfollows, result.deletes = kinds[
        [Kind.LIKE, Kind.FOLLOW, Kind.UNFOLLOW, Kind.DELETE]
    ].tolist()
    if len(distinct):
        result.first, result.last = posts["time"][[0, -1]].tolist()
    result.formats = dict(Counter(name for file in archive.files for name in file.context.formats))
    result.reasons = sorted(reasons.values(), key=lambda rejected: -rejected.count)[:_KINDS_OF_REJECT]
    result.silences, result.notes = _silences(posts["time"]), archive.notes
    result.limits = _limits(result, posts, np.concatenate(followed))
    return result
