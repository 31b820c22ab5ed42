"""JSON Lines. Blocks of plain native tweets are parsed by Arrow, on every core; all else goes line by line."""

import io
import itertools
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from .blocks import blocks
from .format import Context
from .native import NATIVE
from .native_blocks import read_block
from .parser import Parser
from .part import Bad, Part, gather

T = TypeVar("T")
U = TypeVar("U")
THREADS = min(os.cpu_count() or 1, 4)


def _ahead(function: Callable[[T], U], items: Iterable[T]) -> Iterator[tuple[T, U]]:
    """Map in threads, in order. The first result is given before any more is read, for those who want no more."""
    with ThreadPoolExecutor(THREADS) as pool:
        waiting: deque[tuple[T, Future[U]]] = deque()
        for number, item in enumerate(items):
            waiting.append((item, pool.submit(function, item)))
            if number == 0 or len(waiting) > THREADS:
                item, future = waiting.popleft()
                yield item, future.result()
        for item, future in waiting:
            yield item, future.result()


def read_lines(path: Path, context: Context) -> Iterator[Part]:
    parser = Parser(context)

    def at_once(block: tuple[int, bytes, int] | Bad) -> Part | None:
        if isinstance(block, Bad) or context.columns or (context.formats and NATIVE.name not in context.formats):
            return None
        first, data, count = block
        return None if (events := read_block(data, count)) is None else Part(events, np.arange(first, first + count))

    for is_parsed, run in itertools.groupby(_ahead(at_once, blocks(path)), lambda each: each[1] is not None):
        if is_parsed:
            context.formats[NATIVE.name] = None
            yield from (part for _, part in run if part)
        else:
            yield from gather(itertools.chain.from_iterable(_records(block) for block, _ in run), parser.parse)


def _records(block: tuple[int, bytes, int] | Bad) -> Iterable[tuple[int, bytes] | Bad]:
    if isinstance(block, Bad):
        return [block]
    lines = io.BytesIO(block[1]).readlines()
    return itertools.compress(enumerate(lines, block[0]), map(operator.not_, map(bytes.isspace, lines)))
