"""The snapshot: all that the dashboard, API, metrics, report and closing summary show, as one value."""

import msgspec

from .messages import Alert, Counts, Notification, Ranked


class Point(msgspec.Struct):
    """One step of the stream's chart."""

    time: float
    tweets: int
    retweets: int
    surprise: float  # wows of these seconds against the recent past


class Word(msgspec.Struct):
    text: str
    wows: float


class CurvePoint(msgspec.Struct):
    age: float
    retweets: int
    forecast: float


class Tweet(msgspec.Struct, kw_only=True):
    id: str
    user: str  # the name to show
    text: str  # empty if deleted or never seen
    time: float
    joined_at: float | None = None  # when its hour began, if it was already old when first seen, or took off later
    retweets: int  # within its hour; the source's count, if that is higher
    forecast: float
    low: float  # the 80% range
    high: float
    p_viral: float
    usual: float | None  # the author's typical first hour, if known
    surprise: float  # to the stream
    words: list[Word]  # the most surprising
    topic: int
    audience: int
    author_lift: float | None  # see AUDIENCE; None with no known audience
    topic_lift: float | None
    audience_lift: float | None
    curve: list[CurvePoint]
    alerted_at: float | None
    viral_at: float | None
    viral: int = 0  # its own threshold
    total: int = 0  # accounts seen to retweet it, in its whole life
    reported: int | None = None  # the source's total, if that is higher
    first_seen: float | None = None  # if its life before then was not observed
    already_viral: bool = False  # when first seen
    dated: bool = True  # if not, `time` is only when it was first seen
    interest: float = 0.0  # its rank among the most surprising
    coordinated: float | None = None  # the share of its posting and retweets that came from groups acting together
    automated: float | None = None  # and from automated clients
    story: int | None = None
    forecast_24h: float | None = None  # its count at the age of 24 hours, until then. None if its start was not seen
    low_24h: float | None = None
    high_24h: float | None = None


class Moment(msgspec.Struct, kw_only=True):
    id: str
    time: float
    end: float | None
    surprise: float
    words: list[str]
    tweet_id: str
    user: str
    text: str
    coordinated: float | None = None  # as for its tweet
    automated: float | None = None
    story: int | None = None


class Group(msgspec.Struct, kw_only=True):
    """Accounts that acted together."""

    id: str
    kind: str  # "retweets", "text" or "links"
    time: float  # of its first action
    end: float  # of its latest
    accounts: int
    items: int  # the tweets, texts or links that they shared
    seconds: float  # within which they typically did so
    evidence: str  # all that as a sentence
    users: list[str]  # the first few
    tweet_id: str  # an example; empty if none is left
    user: str
    text: str
    tweet_ids: list[str]  # one for each of its first items
    links: list[str]
    automated: float  # the share of its actions that came from automated clients
    alerted: bool


class StoryTweet(msgspec.Struct):
    id: str
    user: str
    text: str
    time: float
    retweets: int


class StoryPoint(msgspec.Struct):
    time: float  # when the step begins
    tweets: int
    retweets: int


class StoryLink(msgspec.Struct):
    url: str
    tweets: int  # at least


class StoryAngle(msgspec.Struct):
    id: int  # as a story
    text: str  # its title
    tweet_id: str
    accounts: int


class Story(msgspec.Struct, kw_only=True):
    id: int
    title: str  # one of its tweets, tidied
    tweet_id: str = ""  # of that one
    words: list[str]
    first_time: float  # when it was first seen
    peak_time: float
    last_time: float
    tweets: int
    retweets: int
    accounts: int  # that tweeted or retweeted; an estimate above 1,024
    rising: bool
    alerted_at: float | None
    step: float  # seconds from one point of the curve to the next
    curve: list[StoryPoint]
    first: StoryTweet | None  # the earliest posted
    leading: list[StoryTweet]  # the most retweeted
    links: list[StoryLink]
    coordinated: float | None = None  # shares of its tweets and retweets
    automated: float | None = None
    forecast_24h: float | None = None  # its tweets and retweets at the age of 24 hours, until then
    low_24h: float | None = None
    high_24h: float | None = None
    angles: list[StoryAngle] = []  # lesser stories about the same thing, the most important first


class Topic(msgspec.Struct, kw_only=True):
    number: int
    words: list[str]
    popularity: float  # share of tweets
    retweet_popularity: float  # share of retweets
    virality: float
    trend: float  # readers that it surprised lately
    authors: list[Ranked]
    readers: list[Ranked]
    lower_bound: float = 0.0  # on `virality`, by which topics are ranked
    accounts: int = 0  # distinct readers whose retweets that was learned from


class Threshold(msgspec.Struct):
    """What alerting at this chance would have sent, among tweets whose hour is over."""

    p_viral: float
    alerts: int
    right: int
    early: int  # right, and sent before the tweet was viral
    late: int = 0  # right, but sent when it already was
    false: int = 0
    missed: int = 0  # viral tweets with no alert
    median_lead: float | None = None  # seconds, over the right ones; a late one counts as 0


class Accuracy(msgspec.Struct, kw_only=True):
    """How recent forecasts and alerts turned out. None until there are outcomes."""

    tweets: int  # whose hour is over
    viral: int
    typical_error: float | None  # the factor by which the five-minute forecast was off
    in_range: float | None
    precision: float | None  # early / (early + false)
    recall: float | None  # early / viral
    median_lead: float | None
    thresholds: list[Threshold]
    early: int = 0  # these are as in Threshold, of the alerts that were sent
    late: int = 0
    false: int = 0
    missed: int = 0


class WatchlistStatus(msgspec.Struct, kw_only=True):
    name: str  # these seven are as in `Watchlist`
    query: str
    kinds: tuple[str, ...]
    per_hour: int
    muted: bool
    without_accounts: tuple[str, ...]
    without_words: tuple[str, ...]
    since: float | None  # when it began to count
    tweets: int  # that matched when they were first seen
    retweets: int  # of those
    viral: int | None  # the recent retweets that are viral among its own tweets; None if it takes the whole stream
    notifications: int
    last_hour: int  # notifications


class DestinationHealth(msgspec.Struct, kw_only=True):
    """Of an address to which a watchlist's notifications are sent. The address itself is secret."""

    watchlist: str
    number: int  # its place among the watchlist's addresses, from 1
    service: str
    waiting: int
    sent: int  # by this process
    problem: str  # why the last attempt failed, or ""


class Health(msgspec.Struct, kw_only=True):
    """What the process around the stages knows. Times are by the wall clock."""

    source: str = ""
    ready: bool = True
    finished: bool = False
    problem: str = ""  # why it is not ready
    taken_at: float = 0.0
    last_event_at: float | None = None
    events_per_second: float = 0.0
    lag: float = 0.0  # seconds that results are behind the input
    rejected: int = 0
    missed: int = 0  # tweets that the source said it left out
    gaps: int = 0  # reconnections and other holes in the feed
    latency: dict[float, int] = {}  # events by the upper bound of their delay from input to score, in seconds
    latency_sum: float = 0.0
    checkpoints: int = 0
    checkpoint_at: float | None = None
    checkpoint_seconds: float = 0.0
    workers: int = 1
    stopped: bool = False  # it has `finished` before its input did
    destinations: list[DestinationHealth] = []
    notifications_given_up: int = 0


class Profile(msgspec.Struct):
    """What profile events have said of an account."""

    user: str  # its id
    handle: str = ""
    hidden: bool = False  # it asks not to be shown to people who are not signed in
    looked_up: bool = False  # if not, it may be hidden without our knowing


class Snapshot(msgspec.Struct, kw_only=True):
    time: float | None  # stream time; None before the first event
    viral: int  # retweets within an hour that count as viral now
    alert_probability: float
    counts: Counts  # since the state began
    series: list[Point]  # a few hundred steps over the recent past, or a replay's whole span
    moments: list[Moment]  # the latest, oldest first
    rising: list[Tweet]  # within their hour, by the retweets still to come
    went_viral: list[Tweet]  # by their totals
    surprising: list[Tweet]
    firing: list[Alert]
    alerts: list[Alert] = []  # the latest, oldest first, each once and in its latest status
    topics: list[Topic]
    accuracy: Accuracy
    health: Health
    late: bool = False  # most of the latest events were over an hour behind the stream's clock
    most_retweeted: list[Tweet] = []  # viral or not
    list_totals: dict[str, int] = {}  # for each list of tweets, how many it was chosen from
    viral_range: tuple[int, int] | None = None  # the least and most that `viral` has been; None until it is set
    started: float | None = None  # the first event's time
    groups: list[Group] = []  # the largest first
    groups_total: int = 0  # found so far
    stories: list[Story] = []  # the most important first
    stories_total: int = 0
    watchlists: list[WatchlistStatus] = []
    notifications: list[Notification] = []  # the latest, oldest first, less any that named a tweet since removed
    profiles: list[Profile] = []  # of the accounts that it names; see outputs/hiding.py
    looks_up: bool = False  # whether the stream's accounts are being looked up
