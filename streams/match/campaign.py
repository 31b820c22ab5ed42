"""A simulated campaign: new accounts that paste one claim, and then retweet the first copy."""

import random

from ..events import Event, Kind
from .story import KICKOFF

ACCOUNTS = 40
_CLAIM = "{}this final is fixed. The referee dined with the Veldmoor owners last night. Share before they hide it{}"
_OPENINGS = "", "BREAKING: ", "Wake up, ", "They won't tell you "
_ENDINGS = "", "!!", " #HARVEL", " #FixedFinal"
_BEGINS, _LASTS = KICKOFF + 8 * 60, 300  # seconds


def plant(rng: random.Random) -> list[Event]:
    names = [f"truefan{number}" for number in rng.sample(range(10_000, 100_000), ACCOUNTS)]
    copies = [
        Event(
            Kind.TWEET,
            round(_BEGINS + rng.uniform(0, _LASTS), 3),
            f"sim-copy-{name}",
            name,
            text=_CLAIM.format(rng.choice(_OPENINGS), rng.choice(_ENDINGS)),
            followers=rng.randrange(12),
        )
        for name in names
    ]
    first = min(copies, key=lambda copy: copy.time)
    original = {"text": first.text, "ref_id": first.id, "ref_user": first.user, "ref_time": first.time}
    return copies + [
        Event(Kind.RETWEET, round(copy.time + rng.uniform(2, 20), 3), f"sim-boost-{copy.user}", copy.user, **original)
        for copy in copies
        if copy is not first
    ]
