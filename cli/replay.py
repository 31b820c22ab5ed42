"""`wowcast replay`: scores archives in this process."""

import cloup

from ..agents.settings import Settings
from .inputs import Inputs, with_inputs
from .options import with_settings
from .play import Run, play, with_run


@cloup.command()
@with_inputs()
@with_run()
@with_settings()
def replay(inputs: Inputs, run: Run, settings: Settings) -> int:
    archive = inputs.archive(run.out)
    return play(archive, inputs.described(archive), run, settings)
