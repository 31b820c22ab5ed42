"""`wowcast watch`: follows a live service or a Kafka topic, in this process."""

from contextlib import closing

import click
import cloup
import msgspec
from click.core import ParameterSource

from ..agents.local.saving import stored_settings
from ..agents.settings import Settings
from ..agents.watchlists.selecting import interest
from ..state.checkpoints.store import Store, exists
from ..streams.errors import UserError
from ..streams.kafka.broker import Broker
from .cluster import own_topic, topic_option, with_broker
from .live import SERVICES, Following, with_following
from .options import with_settings
from .play import Run, play, with_run

# The whole network fills tables of any size within days. These keep a run to what an ordinary desktop has.
WHOLE_NETWORK = {"max_users": 250_000, "max_tweets": 500_000}


def _sized_for_bluesky(settings: Settings, following: Following, run: Run) -> Settings:
    """A limit that no flag gives is the state's own, so that a run goes on though its selection has changed."""
    limits = {}
    if interest(following.match, run.watchlists.watchlists if run.watchlists else ()).matches is None:
        limits = WHOLE_NETWORK
    if run.state and exists(run.state):
        with Store(run.state) as store:
            if stored := stored_settings(store):
                limits = {name: getattr(stored, name) for name in WHOLE_NETWORK}
    source_of = click.get_current_context().get_parameter_source
    unset = {name: limit for name, limit in limits.items() if source_of(name) == ParameterSource.DEFAULT}
    return msgspec.structs.replace(settings, **unset)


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
        if service == "bluesky":
            settings = _sized_for_bluesky(settings, following, run)
        return play(source, following.described(service), run, settings)
