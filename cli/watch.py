"""`wowcast watch`: follows a live service, in this process."""

from contextlib import closing

import click
import cloup

from ..agents.settings import Settings
from .live import SERVICES, Following, with_following
from .options import with_settings
from .play import Run, play, with_run


@cloup.command()
@cloup.argument("service", type=click.Choice(SERVICES))
@with_following()
@with_run(listen=True, live=True)
@with_settings()
def watch(service: str, following: Following, run: Run, settings: Settings) -> int:
    with closing(following.source(service, run.state)) as source:
        return play(source, following.described(service), run, settings)
