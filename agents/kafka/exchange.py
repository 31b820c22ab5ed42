"""Questions on Kafka. The worker that is asked makes each call on the worker that runs that stage.

Calls and replies go through the topic `status`, beside the stream and not in it, so they change no stage's log. They
hold drafts and tweets, which Kafka must not store. So each is sealed to a key that only its receiver's memory holds.
"""

import asyncio
import functools
import itertools
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, get_type_hints

import msgspec
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from ...streams.errors import Unavailable, UserError
from ..questions.consulting import CALLS, Held
from .status import SEALED, ClusterStatus
from .topics import task_name
from .wire import Record, cut, decode, encode

T = TypeVar("T")
Run = Callable[[str, Callable[[Held], bytes]], Awaitable[bytes]]  # runs a function while the named task stands still
log = logging.getLogger("wowcast")
_PATIENCE = 12  # seconds for a reply; the page waits 15


class _Call(msgspec.Struct, tag=True):
    number: int
    reply_to: bytes  # a public key
    task: str
    function: str
    arguments: bytes


class _Reply(msgspec.Struct, tag=True):
    number: int
    result: bytes = b""
    problem: str = ""


@functools.cache
def _types(function: Callable[..., Any]) -> tuple[Any, Any]:
    """Of its arguments after `Held`, and of its result."""
    _, *arguments, result = get_type_hints(function).values()
    return tuple[*arguments] if arguments else tuple[()], result


def _perform(call: _Call, held: Held) -> bytes:
    function = CALLS[call.function][1]
    return encode(function(held, *decode(call.arguments, _types(function)[0])))


class Exchange:
    def __init__(self, cluster: ClusterStatus) -> None:
        self._cluster = cluster
        self._private_key = PrivateKey.generate()
        self.key = bytes(self._private_key.public_key)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._calls, self._messages = itertools.count(), itertools.count()
        self._waiting: dict[int, asyncio.Future[_Reply]] = {}
        self._answering: set[asyncio.Task] = set()
        self._sending = asyncio.Lock()  # a receiver drops a message that a later one has overtaken

    def open(self, run: Run, append: Callable[[list[Record]], Awaitable[None]]) -> None:
        """Call it inside the worker's event loop. `append` writes to the topic `status`."""
        self._run, self._append, self._loop = run, append, (loop := asyncio.get_running_loop())
        self._cluster.on_sealed = functools.partial(loop.call_soon_threadsafe, self._unseal)

    def consult(self, function: Callable[..., T], /, *arguments: Any) -> list[T]:
        """See `Consult`. It is called from the server's thread."""
        agent, plan, holders = CALLS[function.__name__][0], self._cluster.plan, self._cluster.keys()
        tasks = [task_name(agent.name, number) for number in range(plan.partitions(agent.name))] if plan else []
        if not (self._loop and tasks and all(task in holders for task in tasks)) or self._cluster.outage:
            raise Unavailable(f"the pipeline cannot be asked now: {self._cluster.problem() or 'starting'}")
        packed = encode(arguments)
        calls = [(holders[task], _Call(next(self._calls), self.key, task, function.__name__, packed)) for task in tasks]
        coming = [asyncio.run_coroutine_threadsafe(self._call(*each), self._loop) for each in calls]
        try:
            replies = [each.result(_PATIENCE) for each in coming]
        except TimeoutError:
            raise Unavailable(f"the worker that runs the {agent.name} stage did not answer in time") from None
        finally:
            for each in coming:
                each.cancel()
        if problems := [reply.problem for reply in replies if reply.problem]:
            raise Unavailable(problems[0])
        return [decode(reply.result, _types(function)[1]) for reply in replies]

    async def _call(self, holder: bytes, call: _Call) -> _Reply:
        self._waiting[call.number] = reply = asyncio.get_running_loop().create_future()
        try:
            await self._send(holder, call)
            return await reply
        finally:
            del self._waiting[call.number]

    async def _send(self, key: bytes, message: _Call | _Reply) -> None:
        if key == self.key:
            return self._take(message)
        sealed = SealedBox(PublicKey(key)).encrypt(msgspec.msgpack.encode(message))
        async with self._sending:
            await self._append(cut(key + sealed, SEALED + self._cluster.name, next(self._messages)))

    def _unseal(self, addressed: bytes) -> None:
        """Every worker sees every message. It begins with its receiver's key."""
        if not addressed.startswith(self.key):
            return
        sealed = addressed.removeprefix(self.key)
        try:
            self._take(msgspec.msgpack.decode(SealedBox(self._private_key).decrypt(sealed), type=_Call | _Reply))
        except (CryptoError, msgspec.DecodeError):
            log.error("a question's message from another worker could not be read")

    def _take(self, message: _Call | _Reply) -> None:
        if isinstance(message, _Call):
            # A task of its own, which nothing cancels: the stage must stand still until the call has ended.
            self._answering.add(answering := asyncio.ensure_future(self._answer(message)))
            answering.add_done_callback(self._answering.discard)
        elif (reply := self._waiting.get(message.number)) and not reply.done():
            reply.set_result(message)

    async def _answer(self, call: _Call) -> None:
        reply = _Reply(call.number)
        try:
            reply.result = await self._run(call.task, functools.partial(_perform, call))
        except UserError as error:
            reply.problem = str(error)
        except Exception:
            reply.problem = f"{call.task} could not answer, because of a fault in wowcast"
            log.exception("%s", reply.problem)
        await self._send(call.reply_to, reply)
