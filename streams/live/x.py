"""X's filtered stream (API v2)."""

import asyncio
import ipaddress
import math
import re
import time
from collections.abc import AsyncIterator, Sequence

import aiohttp
import msgspec
from yarl import URL

from ..errors import UserError
from ..events import REMOVALS
from ..formats import Parser
from ..formats.fields import MAX_RECORD, TOO_LONG
from .service import Dropped, Heard, Refused, hidden, read_message

ADDRESS = "https://api.x.com/2/tweets/search/stream"
TOKEN_VARIABLE = "WOWCAST_X_TOKEN"
MAX_POSTS = 2000
_DOLLARS_A_POST = 0.005
_DOLLARS_WITH_EXPANSIONS = 0.03  # for a repost, its original and their two authors, if X charges for those
_MOST_BACKFILL = 5  # minutes
STALL_SECONDS = 30.0  # X sends a blank line at least every 20 s
_TAG = "wowcast"
_FIELDS = {
    "expansions": "author_id,referenced_tweets.id,referenced_tweets.id.author_id",
    "user.fields": "username,public_metrics",
    "tweet.fields": "created_at,author_id,lang,referenced_tweets,public_metrics,entities,note_tweet,"
    "edit_history_tweet_ids",
}
_ADVICE = {401: f"; check {TOKEN_VARIABLE}", 402: "; check the app's credit", 403: "; check the app's access"}


class _Rule(msgspec.Struct):
    id: str
    value: str
    tag: str = ""


class _Problem(msgspec.Struct):
    title: str = ""
    detail: str = ""
    details: list[str] = []
    value: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.title, self.value, self.detail, *self.details)))


class _Rules(msgspec.Struct):
    data: list[_Rule] = []
    errors: list[_Problem] = []


class _Notice(_Problem):
    """A line with no post in it."""

    data: None = None
    errors: list[_Problem] = []


def cost(posts: int) -> str:
    """X's price list does not say whether the expansions of a stream count."""
    return f"${posts * _DOLLARS_A_POST:,.2f} to ${posts * _DOLLARS_WITH_EXPANSIONS:,.2f}"


def rule_for(words: str) -> str:
    """The rule that matches a word, hashtag or phrase literally."""
    words = " ".join(words.split())
    return words if re.fullmatch(r"[#@$]?\w+", words) and words != "OR" else '"' + words.replace('"', r"\"") + '"'


def _stop_if_capped(answer: str) -> None:
    if "UsageCapExceeded" in answer:
        raise UserError("your X app has reached its usage cap (UsageCapExceeded), which no wait will cure")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class FilteredStream:
    name = "X"
    identity = "x"
    quiet_delay: float | None = 10.0  # posts take a few seconds to reach us
    warming_until = -math.inf

    def __init__(
        self,
        token: str,
        rules: Sequence[str] = (),
        max_posts: int = MAX_POSTS,
        address: str = ADDRESS,
        stall: float = STALL_SECONDS,
    ) -> None:
        self._token, self._address = token.strip().removeprefix("Bearer "), URL(address)
        if not re.fullmatch(r"[!-~]+", self._token):
            raise UserError(f"set {TOKEN_VARIABLE} to your X app's bearer token")
        if self._address.scheme != "https" and not _is_loopback(self._address.host or ""):
            raise UserError("the token would travel unencrypted; give an https:// address")
        self._headers = {"Authorization": f"Bearer {self._token}"}
        self._rules, self._rules_are_set = list(dict.fromkeys(rules)), False
        self.max_posts, self.posts = max_posts, 0
        self._stall, self._parser, self._notices = stall, Parser(), msgspec.json.Decoder(_Notice)
        self._failures: dict[str, int] = {}  # by kind, since a connection last worked
        self._holes = 0
        self._heard_at: float | None = None  # by the wall clock
        self._may_backfill, self._asked_backfill = True, False

    @property
    def finished(self) -> bool:
        return self.posts >= self.max_posts

    def notes(self) -> list[str]:
        capped = ", which is the cap; raise --max-posts for more" if self.finished else ""
        return [f"X has sent {self.posts:,} paid posts ({cost(self.posts)}){capped}."]

    def resume(self, cursor: str) -> None:
        """The cursor counts posts paid for, so that a run which keeps restarting is capped too, and dates the last."""
        posts, _, heard_at = cursor.partition(" ")
        self.posts, self._holes = int(posts or 0), int(bool(cursor))
        self._heard_at = float(heard_at) if heard_at else None
        if self.finished:
            raise UserError(f"this state has already taken {self.posts:,} paid posts; raise --max-posts to go on")

    async def _ask(self, session: aiohttp.ClientSession, change: dict[str, object] | None = None) -> list[_Rule]:
        method, rules = "POST" if change else "GET", self._address / "rules"
        request = session.request(method, rules, json=change, headers=self._headers, allow_redirects=False)
        async with asyncio.timeout(self._stall), request as response:
            try:
                answer = msgspec.json.decode(await response.read(), type=_Rules)
            except ValueError:
                raise Dropped("its list of rules is unreadable") from None
        if answer.errors:
            raise UserError(f"X refused a rule: {hidden(str(answer.errors[0]), self._token)[:300]}")
        return answer.data

    async def _set_rules(self, session: aiohttp.ClientSession) -> None:
        """Rules outlive a connection and are shared by the whole app, so only those with our tag are ever removed."""
        present = await self._ask(session)
        if not present and not self._rules:
            raise UserError("your X app has no stream rules, so nothing would come; give --match or --rule")
        if stale := [rule.id for rule in present if self._rules and rule.tag == _TAG and rule.value not in self._rules]:
            await self._ask(session, {"delete": {"ids": stale}})
        if new := [value for value in self._rules if value not in {rule.value for rule in present}]:
            await self._ask(session, {"add": [{"value": value, "tag": _TAG} for value in new]})
        self._rules_are_set = True

    def _backfill(self) -> dict[str, str]:
        """Asks for what an outage has cost, as far as X can give it."""
        if self._heard_at is None or not self._may_backfill:
            return {}
        minutes = math.ceil((time.time() - self._heard_at) / 60)
        return {"backfill_minutes": str(min(max(minutes, 1), _MOST_BACKFILL))}

    async def listen(self, session: aiohttp.ClientSession) -> AsyncIterator[Heard]:
        if not self._rules_are_set:
            await self._set_rules(session)
        query = _FIELDS | self._backfill()
        self._asked_backfill = query != _FIELDS
        async with asyncio.timeout(self._stall):
            response = await session.get(self._address, params=query, headers=self._headers, allow_redirects=False)
        try:
            holes, self._holes = self._holes, 0
            yield Heard(gaps=holes)
            async for line in self._lines(response):
                yield Heard(unreadable=TOO_LONG) if line is None else self._hear(line.strip())
                if self.finished:
                    return
        finally:
            response.close()

    async def _lines(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes | None]:
        """None stands for a line too long to keep. A line that the connection cut off is given too, to be counted."""
        line = bytearray()
        try:
            while True:
                async with asyncio.timeout(self._stall):
                    if not (data := await response.content.readany()):
                        raise Dropped("it hung up")
                for piece in data.splitlines(keepends=True):
                    if len(line) <= MAX_RECORD:
                        line += piece
                    if piece.endswith(b"\n"):
                        yield bytes(line) if len(line) <= MAX_RECORD else None
                        line.clear()
        except (aiohttp.ClientError, OSError, Dropped):
            if line.strip():
                yield bytes(line) if len(line) <= MAX_RECORD else None
            raise

    def _hear(self, line: bytes) -> Heard:
        if not line:
            self._failures.clear()
            self._heard_at = time.time()
            return Heard()
        try:
            notice = self._notices.decode(line)
            if problems := notice.errors or ([notice] if notice.title else []):
                return self._heed(problems[0])
        except (ValueError, RecursionError):
            pass
        self._failures.clear()
        self._heard_at = time.time()
        events, unreadable = read_message(self._parser, line)
        self.posts += bool(unreadable) or any(event.kind not in REMOVALS for event in events)
        latest = max((event.time for event in events), default=math.nan)
        return Heard(events, latest, f"{self.posts} {self._heard_at:.0f}", unreadable)

    def _heed(self, problem: _Problem) -> Heard:
        said = hidden(str(problem), self._token)[:300]
        _stop_if_capped(problem.title)
        if re.search("disconnect|connection", problem.title, re.IGNORECASE):
            raise Dropped(said)
        return Heard(unreadable=f"X sent an error in place of a post: {said}")

    def wait_after(self, error: Exception) -> float:
        _stop_if_capped(error.body if isinstance(error, Refused) else "")
        if isinstance(error, Refused) and error.status in (400, 403) and self._asked_backfill:
            self._may_backfill = False  # only some tiers have it
            return 0
        if isinstance(error, Refused) and not error.temporary:
            raise UserError(f"X refused the request: {error}{_ADVICE.get(error.status, '')}")
        kind = "network" if not isinstance(error, Refused) else "limit" if error.status == 429 else "http"
        count = self._failures[kind] = min(self._failures.get(kind, 0) + 1, 64)
        if not isinstance(error, Refused):
            return 0.25 * count
        if kind == "http":
            return max(min(5 * 2 ** (count - 1), 320), error.retry_after)
        until_reset = error.until_reset("x-rate-limit-reset")
        return max(min(max(60 * 2 ** (count - 1), until_reset), 960), error.retry_after)
