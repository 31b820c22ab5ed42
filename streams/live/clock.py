"""Stream time on a live feed. It comes from the service, so this computer's clock may be wrong."""

import math
import time

_SLACK = 60.0
_WITNESSES = 3


class Clock:
    def __init__(self) -> None:
        self.latest = -math.inf
        self._ahead = -math.inf  # of the monotonic clock
        self._doubted = 0

    def believe(self, claimed: float, heard_at: float) -> float:
        """The time to give a message. Stream time cannot go back, so a leap into the future needs three in a row."""
        if claimed > max(time.time(), heard_at + self._ahead) + _SLACK and self._doubted < _WITNESSES - 1:
            self._doubted += 1
            return self.latest if math.isfinite(self.latest) else time.time()
        self._doubted = 0
        self.latest, self._ahead = max(self.latest, claimed), max(self._ahead, claimed - heard_at)
        return claimed

    def reached(self, now: float, quiet_delay: float | None) -> float:
        """NaN before the first message. `now`, like `heard_at`, is by the monotonic clock."""
        reached = self.latest if quiet_delay is None else max(self.latest, now + self._ahead - quiet_delay)
        return reached if math.isfinite(reached) else math.nan
