"""Bluesky's Jetstream, v1 and v2."""

import msgspec

from ..events import Event, Kind
from .fields import Unreadable, distinct_links, language, name, reference, within_limit
from .format import Context, Format
from .times import Time, seconds

POST, REPOST, LIKE, FOLLOW = (f"app.bsky.{kind}" for kind in ("feed.post", "feed.repost", "feed.like", "graph.follow"))
REMEMBERED_FOLLOWS = 500_000


class Feature(msgspec.Struct, gc=False):
    did: str = ""  # only a mention has one
    uri: str = ""  # only a link has one


class Facet(msgspec.Struct, gc=False):
    features: list[Feature] = []


class Subject(msgspec.Struct, gc=False):
    uri: str


class Reply(msgspec.Struct, gc=False):
    parent: Subject | None = None


class Embed(msgspec.Struct, gc=False):
    """A link card is `external` and a quote is `record`. A quote with media nests each one level deeper."""

    uri: str = ""
    external: "Embed | None" = None
    record: "Embed | None" = None
    media: "Embed | None" = None


class Record(msgspec.Struct, gc=False):
    text: str = ""
    facets: list[Facet] | None = None
    subject: Subject | str | None = None
    reply: Reply | None = None
    embed: Embed | None = None
    langs: list[str] | None = None

    def add_post(self, event: Event) -> None:
        event.text, links = within_limit(self.text), []
        if self.facets:
            features = [feature for facet in self.facets for feature in facet.features]
            event.mentions = tuple([name(feature.did, "mention") for feature in features if feature.did])
            links = [feature.uri for feature in features]
        if self.reply and self.reply.parent:
            event.reply_to = reference(self.reply.parent.uri)
        if embed := self.embed:
            if card := (embed.media or embed).external:
                links.append(card.uri)
            # Lists and feeds are embedded in the same way as posts.
            if embed.record and f"/{POST}/" in (quoted := (embed.record.record or embed.record).uri):
                event.quote_of = reference(quoted)
        if links:
            event.links = distinct_links(links)
        if self.langs:
            event.lang = language(self.langs[0])


class Commit(msgspec.Struct, gc=False):
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: msgspec.Raw = msgspec.Raw(b"null")  # other collections use the same keys for other things


class Account(msgspec.Struct, gc=False):
    status: str | None = None


class Frame(msgspec.Struct, gc=False):
    did: str
    time_us: float
    commit: Commit | None = None
    account: Account | None = None


class Payload(Commit, gc=False):
    type: str = msgspec.field(default="", name="$type")
    did: str = ""
    time: Time = None
    status: str | None = None
    account: Account | None = None


class Message(msgspec.Struct, gc=False):
    payload: Payload


_RECORD = msgspec.json.Decoder(Record)


def _created(event: Event, uri: str, commit: Commit, context: Context) -> Event:
    record = _RECORD.decode(commit.record)
    if commit.collection == POST:
        event.id = uri
        record.add_post(event)
    elif commit.collection == FOLLOW and isinstance(record.subject, str):
        event.kind, event.ref_user = Kind.FOLLOW, name(record.subject, "subject")
        context.follows[uri] = event.ref_user
        if len(context.follows) > REMEMBERED_FOLLOWS:
            context.follows.popitem(last=False)
    elif commit.collection != FOLLOW and isinstance(record.subject, Subject):
        event.kind, event.id = (Kind.RETWEET, uri) if commit.collection == REPOST else (Kind.LIKE, "")
        event.ref_id = name(record.subject.uri, "subject")
        event.ref_user = name(event.ref_id.removeprefix("at://").partition("/")[0], "subject")
    else:
        raise Unreadable("the subject is missing")
    return event


def _commit(did: str, time: Time, commit: Commit, context: Context) -> list[Event]:
    if commit.collection not in (POST, REPOST, LIKE, FOLLOW):
        return []
    event = Event(Kind.TWEET, seconds(time), user=name(did, "did"))
    uri = name(f"at://{did}/{commit.collection}/{name(commit.rkey, 'rkey')}", "id")
    if commit.operation == "create":
        return [_created(event, uri, commit, context)]
    if commit.operation == "delete" and commit.collection == POST:
        return [Event(Kind.DELETE, event.time, user=event.user, ref_id=uri)]
    if commit.operation == "delete" and (target := context.follows.pop(uri, "")):
        return [Event(Kind.UNFOLLOW, event.time, user=event.user, ref_user=target)]
    return []


def _account(did: str, time: Time, status: str | None) -> list[Event]:
    return [Event(Kind.ERASE, seconds(time), user=name(did, "did"))] if status == "deleted" else []


def _frame(frame: Frame, context: Context) -> list[Event]:
    if frame.commit:
        return _commit(frame.did, frame.time_us, frame.commit, context)
    return _account(frame.did, frame.time_us, frame.account and frame.account.status)


def _message(message: Message, context: Context) -> list[Event]:
    payload = message.payload
    if payload.type.endswith("#commit"):
        return _commit(payload.did, payload.time, payload, context)
    if payload.type.endswith("#account"):
        return _account(payload.did, payload.time, (payload.account or payload).status)
    if not payload.type.endswith(("#identity", "#sync", "#info")):
        raise Unreadable("the payload's type is unknown")
    return []


V1 = Format("Bluesky Jetstream v1", lambda record: "time_us" in record, _frame, msgspec.json.Decoder(Frame))
V2 = Format(
    "Bluesky Jetstream v2",
    lambda record: record.keys() >= {"$type", "payload"},
    _message,
    msgspec.json.Decoder(Message),
)
