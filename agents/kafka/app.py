"""The Faust app: a named agent and a table for each step of the pipeline.

An agent hands what it fetches to the task that runs its partition, and the task's checkpoints go to the agent's table.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from faust.types import TP

from ...streams.kafka.broker import Broker
from .configuration import ConfiguredApp
from .topics import Plan
from .transport import Fetch


def create_app(broker: Broker, plan: Plan, folder: Path, take: Callable[[TP, Fetch], Awaitable[None]]) -> ConfiguredApp:
    """Call it inside the event loop. `take` runs the stages on a fetch, and sends their output on."""
    app = ConfiguredApp(broker, plan, folder)

    app.checkpoint_table("parse")
    app.checkpoint_table("annotate")
    app.checkpoint_table("shard")
    app.checkpoint_table("monitor")

    @app.agent(app.log_of("parse"), name="parse")
    async def parse(tweets: Any) -> None:
        """Anyone's JSON, and feeders' batches, become events. What cannot be read goes to the dead letters."""
        async for event in tweets.events():
            await take(event.message.tp, event.value)

    @app.agent(app.log_of("annotate"), name="annotate")
    async def annotate(events: Any) -> None:
        """Events gain terms, topics and surprise, and go to every shard and to the monitor."""
        async for event in events.events():
            await take(event.message.tp, event.value)

    @app.agent(app.log_of("shard"), name="shard")
    async def shard(annotated: Any) -> None:
        """Each partition delivers tweets to its own readers, and tells the others what it learns."""
        async for event in annotated.events():
            await take(event.message.tp, event.value)

    @app.agent(app.log_of("monitor"), name="monitor")
    async def monitor(scored: Any) -> None:
        """Events and the shards' scores become forecasts, alerts and results."""
        async for event in scored.events():
            await take(event.message.tp, event.value)

    return app
