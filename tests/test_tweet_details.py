"""Replies, quotes, links, clients and languages, from every format that has them."""

import archives as made
import pyarrow as pa
import pytest
from archives import POSTED, RETWEET_ID, SHARED, TWEET_ID, jetstream, lines, read, table, tweet
from wowcast.streams.errors import UserError
from wowcast.streams.events import Event, Kind, to_batch
from wowcast.streams.kafka.packing import to_bytes, unpack

PAGE = "https://news.example/a?b=1&c=2"
SHORT = {"url": "https://t.co/abc", "expanded_url": PAGE}
WEB, PHONE = (f'<a href="https://app.example" rel="nofollow">{name}</a>' for name in ("Web", "Phone"))

NATIVE = made.NATIVE | {"reply_to": "7", "quote_of": "8", "links": [PAGE], "lang": "en"}
V1 = made.V1_TWEET | {"in_reply_to_status_id_str": "7", "quoted_status_id_str": "8", "lang": "en", "source": WEB}
V1["extended_tweet"] = V1["extended_tweet"] | {"entities": {"urls": [SHORT]}}
V2 = made.V2_TWEET | {"lang": "en", "source": "Web", "note_tweet": {"text": "a", "entities": {"urls": [SHORT]}}}
V2["referenced_tweets"] = [{"type": "replied_to", "id": "7"}, {"type": "quoted", "id": "8"}]
SCRAPED = made.SCRAPED | {"inReplyToTweetId": 7, "quotedTweet": {"id": 8}, "links": [{"url": PAGE}], "lang": "en"}

FILES = {
    "native": lines(
        NATIVE | {"client": "Web"}, made.NATIVE_RETWEET | {"time": SHARED, "retweet_of": NATIVE, "client": "Phone"}
    ),
    "native, line by line": lines(
        NATIVE | {"client": WEB}, made.NATIVE_RETWEET | {"retweet_of": NATIVE, "client": "Phone"}
    ),
    "v1": lines(V1, made.V1_RETWEET | {"retweeted_status": V1, "source": PHONE, "lang": "und"}),
    "v2": lines({"data": [V2, made.V2_RETWEET | {"source": "Phone"}], "includes": {"tweets": [V2]}}),
    "snscrape": lines(
        SCRAPED | {"sourceLabel": "Web"}, made.SCRAPED_RETWEET | {"retweetedTweet": SCRAPED, "source": PHONE}
    ),
    "rtweet": table(
        "status_id,created_at,screen_name,text,source,reply_to_status_id,quoted_status_id,urls_expanded_url,lang",
        [f"x{TWEET_ID}", POSTED, "ana", "Goal", "Web", "x7", "x8", PAGE, "en"],
        [f"x{RETWEET_ID}", SHARED, "bo", "RT @ana: Goal", "Phone", "NA", "NA", "NA", "NA"],
    ),
    "twarc-csv": table(
        "id,created_at,author_id,text,source,referenced_tweets.replied_to.id,referenced_tweets.quoted.id,"
        "referenced_tweets.retweeted.id,entities.urls,lang",
        [TWEET_ID, POSTED, 11, "Goal", "Web", 7, 8, "", f'["{PAGE}"]', "en"],
        [RETWEET_ID, SHARED, 22, "Goal", "Phone", "", "", TWEET_ID, "", "en"],
    ),
}


def details(event):
    return event.reply_to, event.quote_of, event.links, event.lang, event.client


@pytest.mark.parametrize("name", FILES)
def test_a_retweet_has_its_originals_details_and_its_own_client(name, saved):
    (original, retweet), _ = read(saved(FILES[name]))
    assert details(original) == ("7", "8", (PAGE,), "en", "Web")
    assert details(retweet) == ("7", "8", (PAGE,), "en", "Phone")
    assert retweet.ref_count == -1


def test_bluesky_details(saved):
    parent, quoted = (f"at://did:plc:ana/app.bsky.feed.post/{key}" for key in "pq")
    post = {
        "text": "a",
        "langs": ["pt", "en"],
        "reply": {"root": {"uri": quoted}, "parent": {"uri": parent}},
        "facets": [{"features": [{"uri": "https://one.example"}]}],
        "embed": {"record": {"record": {"uri": quoted}}, "media": {"external": {"uri": PAGE}}},
    }
    of_a_list = {"text": "b", "embed": {"record": {"uri": "at://did:plc:ana/app.bsky.graph.list/l"}}}
    events, _ = read(saved(lines(jetstream("feed.post", "a", post), jetstream("feed.post", "b", of_a_list))))
    assert details(events[0]) == (parent, quoted, ("https://one.example", PAGE), "pt", "")
    assert details(events[1]) == ("", "", (), "", "")


def test_mastodon_details(saved):
    home = "https://one.example/users/ana/statuses/"
    toot = made.TOOT | {
        "uri": f"{home}7",
        "account": {"acct": "ana", "id": "1"},
        "in_reply_to_id": "6",
        "in_reply_to_account_id": "1",
        "quote": {"quoted_status": {"uri": f"{home}5"}},
        "content": f'<a href="{PAGE.replace("&", "&amp;")}">a</a> <a href="https://b.example" class="mention">b</a>',
        "language": "en",
        "application": {"name": "Web"},
    }
    (event,), _ = read(saved(lines(toot)))
    assert details(event) == (f"{home}6", f"{home}5", (PAGE,), "en", "Web")


def test_a_detail_that_is_no_use_does_not_cost_its_tweet(saved):
    rows = [(1, POSTED, "ana", "a", "1.2e+18"), (2, POSTED, "ana", "b", "[{'screen_name': 'bo'}]")]
    events, rejects = read(saved(table("id,time,user,text,reply_to", *rows)), saved(lines(tweet(3, client={"a": 1}))))
    assert ([(event.reply_to, event.client) for event in events], rejects) == ([("", "")] * 3, [])


def test_an_unretweet_names_the_original(saved):
    (event,), _ = read(saved(lines({"type": "unretweet", "time": POSTED, "user": "bo", "id": "1"})))
    assert (event.kind, event.time, event.user, event.ref_id, event.id) == (Kind.UNRETWEET, POSTED, "bo", "1", "")


def test_a_packed_batch_with_a_null_link_is_refused():
    batch = to_batch([Event(Kind.TWEET)])
    batch = batch.set_column(batch.schema.get_field_index("links"), "links", pa.array([[None]], batch["links"].type))
    with pytest.raises(UserError, match="nulls"):
        unpack(to_bytes(batch).to_pybytes())
