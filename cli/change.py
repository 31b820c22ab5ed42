"""`wowcast change`: gives a pipeline on Kafka other thresholds or watchlists, while it runs."""

import cloup

from ..agents.kafka import changes
from ..agents.watchlists.file import WatchlistFile
from ..streams.errors import UserError
from ..streams.kafka.broker import Broker
from .cluster import with_broker
from .terminal import Terminal
from .watchlists import watchlists_option


@cloup.command(epilog="All that has been learned is kept. Workers go on being started with the settings that they had.")
@cloup.option(
    "--viral", type=int, metavar="N", help="retweets within an hour that count as viral; 0 follows the top 1%"
)
@cloup.option("--alert-probability", type=float, metavar="P", help="the chance of going viral at which an alert fires")
@watchlists_option()
@with_broker()
def change(
    viral: int | None, alert_probability: float | None, watchlists: WatchlistFile | None, broker: Broker
) -> None:
    given = {"viral": viral, "alert_probability": alert_probability}
    thresholds = {name: value for name, value in given.items() if value is not None}
    if not thresholds and not watchlists:
        raise UserError("say what to change: --viral, --alert-probability or --watchlists")
    changes.change(broker, watchlists, thresholds)
    Terminal().notice("The change is in Kafka. It applies to the events that come after it.")
    if watchlists and watchlists.destinations:
        Terminal().notice("Its addresses were not sent: a worker reads those from its own --watchlists when it starts.")
