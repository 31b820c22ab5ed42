"""The settings that change what the pipeline computes. Each is also a flag and a WOWCAST_* variable."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from ..models.text.tokenizer import LANGUAGES
from ..models.text.topics import MOST_TOPICS, TOPICS, TWEET_TOPICS
from ..streams.errors import UserError


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    viral: Annotated[
        int,
        Meta(ge=0, le=10**8, description="retweets within an hour that count as viral; 0 follows the stream's top 1%"),
    ] = 0
    alert_probability: Annotated[
        float, Meta(gt=0, le=1, description="the chance of going viral at which an alert fires")
    ] = 0.5
    language: Annotated[str, Meta(description="the language of stop words and stemming, such as en or es")] = "en"
    topics: Annotated[
        int, Meta(ge=TWEET_TOPICS, le=MOST_TOPICS, description="how many topics the topic model and V2S have")
    ] = TOPICS
    link_retweets: Annotated[
        int, Meta(ge=0, le=200, description="retweets of an author that make a reader a follower; 0 for never")
    ] = 1
    link_mentions: Annotated[
        int, Meta(ge=0, le=15, description="tweets naming an author that make a reader a follower; 0 for never")
    ] = 3
    max_users: Annotated[
        int, Meta(ge=1024, le=100_000_000, description="readers, and authors, kept per shard; the idlest go first")
    ] = 5_000_000
    idle_days: Annotated[
        int, Meta(ge=1, le=100_000, description="days of stream time without a sign, after which a user is forgotten")
    ] = 1825
    max_tweets: Annotated[
        int, Meta(ge=64, le=100_000_000, description="recent tweets kept for retweets and timelines to refer to")
    ] = 2_000_000
    deliveries: Annotated[bool, Meta(description="also output a row for every delivery")] = False

    def __post_init__(self) -> None:
        for field in msgspec.structs.fields(self):
            try:
                msgspec.convert(getattr(self, field.name), field.type)
            except msgspec.ValidationError as error:
                raise UserError(f"setting {field.name}: {error}") from None
        if self.language not in LANGUAGES:
            raise UserError(f"setting language: {self.language!r} is not one of {', '.join(LANGUAGES)}")

    def with_thresholds(self, thresholds: dict[str, Any]) -> "Settings":
        """Only these settings can change while a pipeline runs, as no state is shaped by them."""
        if thresholds.keys() - {"viral", "alert_probability"}:
            raise UserError("only viral and alert_probability can change while a pipeline runs")
        return Settings(**msgspec.structs.asdict(self) | thresholds)
