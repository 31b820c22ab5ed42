"""`wowcast feed`: sends archives, a live source, a topic or the simulated match to the workers."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import cloup
import msgspec

from ..agents.kafka.changes import change
from ..agents.kafka.feeder import Feeder
from ..agents.kafka.status import ClusterStatus
from ..agents.kafka.topics import PURPOSES, Plan, check_settings, stored_plan
from ..agents.provenance import Input, provenance
from ..agents.settings import Settings
from ..agents.watchlists.file import WatchlistFile
from ..outputs.tables import FORMATS
from ..streams.errors import UserError
from ..streams.kafka.broker import Broker
from ..streams.source import Source
from .cluster import own_topic, topic_option, with_broker
from .feed_output import FeedOutput
from .inputs import Inputs, with_inputs
from .live import SERVICES, Following, with_following
from .options import PATH, POSITIVE, bundle, with_settings
from .play import retention_option
from .sending import notify_option
from .signals import Stop
from .steering import Steering
from .terminal import Terminal
from .watchlists import watchlists_option


class _Flags(NamedTuple):
    demo: bool
    live: str | None
    topic: str | None
    state: Path | None
    speed: float | None
    out: Path | None
    format: str
    retention: float
    watchlists: WatchlistFile | None
    notify: bool

    @property
    def is_live(self) -> bool:
        return bool(self.live or self.topic)


_with_flags = bundle(
    "flags",
    _Flags,
    _Flags._fields,
    cloup.option("--demo", is_flag=True, help="send the simulated football match, in place of files"),
    cloup.option("--live", type=click.Choice(SERVICES), help="send a live stream, in place of files"),
    topic_option(),
    cloup.option("--state", type=PATH, metavar="DIR", help="where --live bluesky remembers which posts matched"),
    cloup.option(
        "--speed", type=POSITIVE, metavar="X", help="stream seconds per second (default: as fast as the workers go)"
    ),
    cloup.option("--out", type=PATH, metavar="DIR", help="write the results there, as replay does"),
    cloup.option(
        "--format", type=click.Choice(list(FORMATS)), default="csv", show_default=True, help="of the tables in --out"
    ),
    retention_option(),
    watchlists_option(),
    notify_option(),
)


@contextlib.contextmanager
def _source(
    flags: _Flags, inputs: Inputs, following: Following, broker: Broker
) -> Iterator[tuple[Source, list[Input]]]:
    if flags.topic:
        if flags.topic.startswith(broker.topic("")) and flags.topic.removeprefix(broker.topic("")) in PURPOSES:
            raise UserError(f"{flags.topic} is one of this pipeline's own topics: give the pipeline another --name")
        topic, described = own_topic(broker, flags.topic)
        with contextlib.closing(topic):
            yield topic, described
    elif flags.live:
        with contextlib.closing(following.source(flags.live, flags.state)) as source:
            yield source, following.described(flags.live)
    elif flags.demo:
        from ..streams.match import Match

        match = Match(with_campaign=True)
        yield match, [Input("simulated", match.name)]
    else:
        archive = inputs.archive(flags.out)
        yield archive, inputs.described(archive)


def _await_pipeline(broker: Broker, settings: Settings, terminal: Terminal) -> tuple[Plan, str]:
    if (stored := stored_plan(broker)) is None:
        terminal.notice(f"waiting for `wowcast worker` to set up the pipeline {broker.name!r}")
        while (stored := stored_plan(broker)) is None:
            time.sleep(1)
    given = {name: v for name, v in msgspec.structs.asdict(settings).items() if v != getattr(Settings(), name)}
    check_settings(broker, stored[0], given)
    return stored


@cloup.command(epilog="The model settings are the workers'. Any that are given here are checked against theirs.")
@with_inputs(required=False)
@_with_flags
@with_broker()
@with_following()
@with_settings()
def feed(inputs: Inputs, flags: _Flags, broker: Broker, following: Following, settings: Settings) -> int:
    if bool(inputs.files) + flags.demo + bool(flags.live) + bool(flags.topic) != 1:
        raise UserError("say what to feed: files, --live, --topic or --demo, and only one of them")
    if flags.is_live and flags.speed:
        raise UserError("a live stream has its own speed: leave out --speed")
    stored_plan(broker)  # to find out that Kafka is down before sorting a large archive
    with _source(flags, inputs, following, broker) as (source, described):
        return _feed(flags, broker, settings, source, described)


@contextlib.contextmanager
def _steered(source: Source, broker: Broker, plan: Plan, offset: int) -> Iterator[Callable[[], None]]:
    """The workers have the watchlists in use. This waits for those in force at an offset of the input topic."""
    if not (steering := Steering(source)).wanted:
        yield lambda: None
        return
    with ClusterStatus(broker) as cluster:
        cluster.plan = plan
        while not (cluster.has_snapshot() and cluster.shows(offset)):
            time.sleep(0.1)
        steering.follow(cluster.monitors_snapshot())
        yield lambda: steering.follow(cluster.monitors_snapshot())


def _send(
    feeder: Feeder,
    flags: _Flags,
    source: Source,
    output: FeedOutput | None,
    steer: Callable[[], None],
    stop: Stop,
    to: Terminal,
) -> None:
    """A live feed has no end of its own, so a signal finishes it in good order. Any other is broken off at once."""
    live = flags.is_live
    outcomes = feeder.send(
        flags.speed,
        live,
        bool(output),
        lambda: live and bool(stop.asked),
        lambda: bool(output and output.wants_report()),
    )
    while True:
        with contextlib.nullcontext() if live else stop.allowed():
            outcome = next(outcomes, None)
        if outcome is None:
            return
        steer()
        own = outcome.envelope.label.feed == feeder.name
        if output:
            output.write(outcome, own)
        if own:
            to.alerts(outcome.results.alerts)
            to.progress(outcome.envelope.label.place.events, source.total, None)


def _feed(flags: _Flags, broker: Broker, settings: Settings, source: Source, inputs: list[Input]) -> int:
    terminal = Terminal()
    live = flags.is_live
    plan, pipeline = _await_pipeline(broker, settings, terminal)
    changed_at = -1
    if flags.watchlists:
        changed_at = change(broker, flags.watchlists, starting="feed")
        if flags.watchlists.destinations:
            terminal.notice("addresses are not sent to Kafka: the workers notify those in their own --watchlists")
    run = provenance(source.name, inputs, plan.settings, shards=plan.shards)
    with Feeder(broker, source, terminal.notice) as feeder:
        feeder.silent = not (live or flags.notify)
        feeder.greet()
        if before := feeder.feed.place.events:
            terminal.notice(f"the pipeline already has {before:,} events of {source.name}; going on from there")
        with _steered(source, broker, plan, changed_at) as steer, Stop() as stop:
            retention = flags.retention * 3600 if live else None
            output = flags.out and FeedOutput(flags.out, flags.format, feeder, pipeline, run, terminal, retention)
            try:
                _send(feeder, flags, source, output, steer, stop, terminal)
            except KeyboardInterrupt:
                terminal.notice("Stopping. The same command will go on from here.")
                if output:
                    output.break_off()
                return stop.status
            for note in getattr(source, "notes", ()):
                terminal.notice(note)
            if output:
                stopped = bool(feeder.failure or (live and stop.asked))
                output.finish(stopped, whole=live or not stopped)
            else:
                terminal.notice(f"{feeder.feed.place.events - before:,} events were sent and scored")
    if feeder.failure:
        raise feeder.failure
    return 0
