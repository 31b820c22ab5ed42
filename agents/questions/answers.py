"""What the questions give, in Python and as JSON. docs/asking.md describes each field."""

import msgspec

from ..views import Word


class Reason(msgspec.Struct):
    text: str
    times: float  # by which it multiplies the chance of a retweet


class LikelyReader(msgspec.Struct, kw_only=True):
    user: str  # the name to show
    user_id: str
    p_retweet: float  # if they read it
    surprise: float
    reasons: list[Reason]  # against the author's other followers, the strongest first


class Prediction(msgspec.Struct, kw_only=True):
    """What a draft would get if it were posted now. The names are those of tweets.csv and forecasts.csv."""

    user: str
    user_id: str
    text: str
    time: float  # the stream's clock
    forecast: float
    low: float
    high: float
    forecast_24h: float
    low_24h: float
    high_24h: float
    p_viral: float
    viral: int
    usual: float | None  # the author's typical first hour, if known
    audience: int
    expected_retweets: float
    surprise: float
    surprised: int
    stream_surprise: float
    adjusted_surprise: float
    words: list[Word]  # the most surprising
    topic: int
    reasons: list[Reason]  # what its form, such as having a link, does to its followers' chances
    readers: list[LikelyReader]  # the likeliest first


class TimelineTweet(msgspec.Struct, kw_only=True):
    id: str | None = None  # these two are None once the tweet's text is no longer kept
    text: str | None = None
    user: str
    user_id: str
    time: float  # of its delivery
    topic: int
    surprise: float  # when it was delivered, to within 3%
    p_retweet: float  # by the model as it is now
    read: bool
    retweeted: bool


class Susceptibility(msgspec.Struct, kw_only=True):
    topic: int
    words: list[str] = []
    score: float  # the V2S factor
    lower_bound: float  # on it, by which topics are ranked
    retweets: int  # observed, in this topic


class Reader(msgspec.Struct, kw_only=True):
    user: str
    user_id: str
    timeline: list[TimelineTweet]  # the newest first
    topics: list[Susceptibility]


class Leader(msgspec.Struct, kw_only=True):
    user: str
    user_id: str
    score: float | None  # virality or susceptibility. These two are None without an observed retweet
    lower_bound: float | None
    retweets: int  # observed, in these topics
    accounts: int  # distinct, behind the user's factors
    story_tweets: int | None = None  # these two are for a story's authors
    story_retweets: int | None = None


class TopicShare(msgspec.Struct):
    topic: int
    words: list[str]
    weight: float


class Leaders(msgspec.Struct):
    """Of a topic or a story."""

    topics: list[TopicShare]
    authors: list[Leader]
    readers: list[Leader]
