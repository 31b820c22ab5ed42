"""Sending each alert once, though a monitor that goes back to its checkpoint may not find the same ones again.

Another kind of processor rounds differently, and a later version may judge differently. So an alert can come a batch
sooner or later than it did, or not at all. What the results topic already holds stands. An alert that it lacks is sent
with the next new batch, and one that it has is not sent again. One that is never found again is resolved here.
"""

import msgspec

from ..messages import Alert, Results

_ORPHAN_SECONDS = 2 * 3600  # of stream time, after which an alert that only the earlier run found is resolved
_KEPT_SECONDS = 7 * 86_400


def _key(alert: Alert) -> str:
    return f"{alert.status} {alert.id}"


def _bare(alert: Alert) -> Alert:
    """Without anyone's words or name, since no delete would reach them here."""
    return Alert(id=alert.id, kind=alert.kind, status=alert.status, time=alert.time, tweet_id=alert.tweet_id)


class Reconciler(msgspec.Struct):
    """Both are empty while every run has agreed."""

    unsent: list[Alert] = []  # found, in batches that were sent without them
    unmatched: dict[str, list[Alert]] = {}  # sent, and not yet found by this run

    def alerts(self, results: Results, sent: list[Alert] | None, clock: float) -> list[Alert]:
        """A batch's alerts. `sent` are those that an earlier run sent for it, or None if it is new."""
        self.unsent += [alert for alert in results.alerts if not self._match(alert)]
        self._redact(results)
        if sent is None:
            alerts, self.unsent = self.unsent + self._orphans(clock), []
            return alerts
        for alert in sent:
            if twin := next((own for own in self.unsent if _key(own) == _key(alert)), None):
                self.unsent.remove(twin)
            else:
                self._note(alert)
        return sent

    def _note(self, alert: Alert) -> None:
        self.unmatched.setdefault(_key(alert), []).append(_bare(alert))

    def _match(self, alert: Alert) -> bool:
        if not (twins := self.unmatched.get(_key(alert))):
            return False
        twins.pop()
        if not twins:
            del self.unmatched[_key(alert)]
        return True

    def _orphans(self, clock: float) -> list[Alert]:
        resolutions = []
        for key, (alert, *_) in list(self.unmatched.items()):
            if alert.status == "firing" and clock > alert.time + _ORPHAN_SECONDS:
                outcome = "fizzled" if alert.kind == "viral" else "over"
                ended = msgspec.structs.replace(alert, status="resolved", time=clock, outcome=outcome)
                if _key(ended) not in self.unmatched:
                    resolutions.append(ended)
                    self._note(ended)
            if clock > alert.time + _KEPT_SECONDS:
                del self.unmatched[key]
        return resolutions

    def _redact(self, results: Results) -> None:
        """Of the alerts that have waited from earlier batches."""
        if not (results.deleted or results.erased):
            return
        deleted, erased = set(results.deleted), {name.lower() for name in results.erased}
        self.unsent = [
            _bare(alert)
            if alert not in results.alerts and (alert.tweet_id in deleted or alert.user_id.lower() in erased)
            else alert
            for alert in self.unsent
        ]
        for name in results.erased:  # a Bluesky post's id holds its author's
            self.unmatched = {key: twins for key, twins in self.unmatched.items() if f"at://{name}/" not in key}
