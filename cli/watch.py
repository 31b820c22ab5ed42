"""`wowcast watch`: follows a live service or a Kafka topic, in this process."""

from contextlib import closing

import click
import cloup

from ..agents.settings import Settings
from ..streams.errors import UserError
from ..streams.kafka.broker import Broker
from .cluster import own_topic, topic_option, with_broker
from .live import SERVICES, Following, with_following
from .options import with_settings
from .play import Run, play, with_run


@cloup.command()
@cloup.argument("service", type=click.Choice([*SERVICES, "kafka"]))
@with_following()
@topic_option()
@with_broker(required=False)
@with_run(listen=True, live=True)
@with_settings()
def watch(
    service: str, following: Following, topic: str | None, broker: Broker | None, run: Run, settings: Settings
) -> int:
    if service == "kafka":
        if not (topic and broker):
            raise UserError("say what to read: `wowcast watch kafka --broker HOST:PORT --topic NAME`")
        source, described = own_topic(broker, topic)
        with closing(source):
            return play(source, described, run, settings)
    with closing(following.source(service, run.state)) as source:
        return play(source, following.described(service), run, settings)
