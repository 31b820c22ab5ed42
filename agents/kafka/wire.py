"""The stages' messages as Kafka records, each applied once however often it is sent.

A message is MessagePack, compressed, and cut into parts that fit Kafka's limit. Each part's key is a `Stamp`.
Its first byte is its format, where 0 stands for 1.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from ...state.checkpoints.layout import build, describe
from ...state.checkpoints.pages import FORMAT
from ...streams.errors import UserError
from ...streams.events import SCHEMA
from ...streams.kafka.broker import MESSAGE_BYTES
from ...streams.kafka.packing import are_events, to_bytes, with_all_columns, without_blank_columns
from .migrations import MESSAGE_MIGRATIONS

T = TypeVar("T")


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


@functools.lru_cache(256)
def _dtype(description: bytes) -> np.dtype:
    return build(msgspec.msgpack.decode(description))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        cells = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return msgspec.msgpack.encode(describe(value.dtype)), value.shape, cells.data
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, pa.RecordBatch | pa.Table):
        return memoryview(to_bytes(without_blank_columns(value) if value.schema == SCHEMA else value))
    raise NotImplementedError(f"cannot send a {type(value)}")


def _rich(kind: type, value: Any) -> Any:
    if value is None:
        return None
    if kind is np.ndarray:
        description, shape, cells = value
        return np.frombuffer(bytearray(cells), _dtype(description)).reshape(shape)
    reader = pa.ipc.open_stream(value)
    if kind is pa.Table:
        return reader.read_all()
    rows = reader.read_next_batch()
    return with_all_columns(rows) if are_events(rows) else rows


def compress(data: Any) -> bytes:
    return bytes([FORMAT]) + len(data).to_bytes(7) + pa.compress(data, "lz4_raw", asbytes=True)


def expand(data: bytes) -> bytes:
    return pa.decompress(memoryview(data)[8:], int.from_bytes(data[1:8]), "lz4_raw", asbytes=True)


def encode(message: Any) -> bytes:
    """Takes named tuples and structs of arrays, Arrow batches and tables, and plain values."""
    return compress(msgspec.msgpack.encode(message, enc_hook=_plain))


@functools.cache
def _decoder(kind: type) -> msgspec.msgpack.Decoder:
    return msgspec.msgpack.Decoder(kind, dec_hook=_rich)


def decode(body: bytes, kind: type[T]) -> T:
    version, data = body[0] or 1, expand(body)
    if version > FORMAT:
        raise UserError(
            f"a message in Kafka has format {version}, and this wowcast reads up to {FORMAT}: upgrade wowcast"
        )
    for number in range(version, FORMAT):
        data = msgspec.msgpack.encode(MESSAGE_MIGRATIONS[number](msgspec.msgpack.decode(data)))
    return _decoder(kind).decode(data)


class Stamp(msgspec.Struct, array_like=True):
    source: str
    start: int  # the message takes its source's sequence from `start` to `end`
    end: int
    digest: int  # a message that is made again after a crash need not have the same bytes, so parts must not mix
    part: int
    parts: int


def stamp_of(key: bytes) -> Stamp:
    return msgspec.json.decode(key, type=Stamp)


def cut(body: bytes, source: str, start: int, end: int | None = None) -> list[Record]:
    pieces = [body[at : at + MESSAGE_BYTES] for at in range(0, len(body), MESSAGE_BYTES)]
    whole = source, start, start + 1 if end is None else end, xxhash.xxh3_64_intdigest(body)
    return [Record(msgspec.json.encode(Stamp(*whole, i, len(pieces))), piece) for i, piece in enumerate(pieces)]


class Inbox(msgspec.Struct):
    """Puts parts together, and lets each source's messages through once and in order."""

    gapless: bool = True  # if so, what comes too early is dropped: its sender goes back and sends it again
    reached: dict[str, int] = {}
    parts: list[tuple[Stamp, bytes]] = []

    def receive(self, key: bytes, value: bytes) -> tuple[str, bytes] | None:
        """The source and body of the message that this record completes, if any."""
        stamp = stamp_of(key)
        reached = self.reached.get(stamp.source, 0)
        if stamp.end <= reached or (self.gapless and stamp.start > reached):
            return None
        self.parts.append((stamp, value))
        same = stamp.source, stamp.end, stamp.digest
        pieces = {s.part: piece for s, piece in self.parts if (s.source, s.end, s.digest) == same}
        if len(pieces) < stamp.parts:
            return None
        self.reached[stamp.source] = stamp.end
        self.parts = [(s, piece) for s, piece in self.parts if s.source != stamp.source or s.end > stamp.end]
        return stamp.source, b"".join(pieces[i] for i in range(stamp.parts))
