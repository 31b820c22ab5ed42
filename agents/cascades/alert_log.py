"""Turns the kernel's notices into alerts, and keeps those that are firing and the latest that have resolved."""

import math
from typing import Any

import msgspec
from msgspec.structs import replace

from ..messages import Alert
from . import outbox, wording

LATEST_ALERTS = 100


class Logged(msgspec.Struct, array_like=True):
    author: int  # key
    alert: Alert


class AlertLog(msgspec.Struct):
    firing: dict[str, Logged] = {}  # by the alert's id, oldest first
    resolved: dict[str, Logged] = {}
    fired: int = 0


def known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _alert_id(tweet_id: str, nth: int) -> str:
    return f"viral:{tweet_id}" if nth == 1 else f"viral:{tweet_id}:{nth}"


def _labels(notice: dict[str, Any]) -> dict[str, Any]:
    return {
        "user": notice["handle"] or notice["user"],
        "user_id": notice["user"],
        "text": notice["text"],
        "surprise": round(notice["surprise"], 3),
    }


def _alert(notice: dict[str, Any], **fields: Any) -> Alert:
    return Alert(
        id=_alert_id(notice["id"], notice["alerts"]),
        kind="viral",
        time=notice["time"],
        tweet_id=notice["id"],
        retweets=notice["retweets"],
        forecast=round(notice["forecast"], 1),
        p_viral=round(notice["p_viral"], 3),
        viral=notice["viral"],
        posted=known(notice["posted"]),
        joined_at=known(notice["joined_at"]),
        total=notice["total"],
        reported=notice["source_total"] if notice["source_total"] > notice["total"] else None,
        first_seen=known(notice["first_seen"]),
        **_labels(notice),
        **fields,
    )


def _fire(log: AlertLog, notice: dict[str, Any]) -> Alert:
    log.fired += 1
    alert = _alert(notice, status="firing", number=log.fired)
    log.firing[alert.id] = Logged(notice["author"], alert)
    return alert


def _resolve(log: AlertLog, notice: dict[str, Any]) -> Alert:
    """An erased person's tweet id may hold their account's, so only its number ties that resolution to its alert."""
    fired = log.firing.pop(_alert_id(notice["id"], notice["alerts"])).alert
    lead = known(round(notice["lead"], 3))
    outcome = "deleted" if notice["news"] != outbox.OVER else "fizzled" if lead is None else "viral"
    alert = _alert(notice, status="resolved", number=fired.number, outcome=outcome, lead=lead)
    if notice["news"] == outbox.ERASED:
        return replace(alert, id="viral:", tweet_id="", posted=None)
    return _keep_resolved(log, notice, alert)


def _keep_resolved(log: AlertLog, notice: dict[str, Any], alert: Alert) -> Alert:
    log.resolved[alert.id] = Logged(notice["author"], alert)
    if len(log.resolved) > LATEST_ALERTS:
        del log.resolved[next(iter(log.resolved))]
    return alert


def _anonymous(alert: Alert) -> Alert:
    return replace(alert, tweet_id="", user="", user_id="", text="", posted=None)


def _pile_on(log: AlertLog, notice: dict[str, Any]) -> Alert:
    """Its tweet may never have been seen, or may have left the table by the time that it resolves."""
    name, time = f"pile_on:{notice['pile_on']}", notice["time"]
    if notice["news"] == outbox.FIRED:
        alert = Alert(id=name, kind="pile_on", status="firing", time=time, tweet_id=notice["id"])
    else:
        fired = log.firing.pop(name)
        notice["author"] = notice["author"] or fired.author
        outcome = "over" if notice["news"] == outbox.OVER else "deleted"
        alert = replace(fired.alert, status="resolved", time=time, outcome=outcome)
    if notice["id"] or alert.outcome == "deleted":
        alert = replace(alert, **_labels(notice), posted=known(notice["posted"]), total=notice["total"])
    if notice["quotes"] >= 0:
        alert = replace(alert, quotes=notice["quotes"], replies=notice["replies"])
        alert = replace(alert, evidence=wording.pile_on(alert, notice["answered_in"]))
    if notice["news"] == outbox.ERASED:
        return _anonymous(alert)
    if notice["news"] != outbox.FIRED:
        return _keep_resolved(log, notice, alert)
    log.firing[name] = Logged(notice["author"], alert)
    return alert


def _label(log: AlertLog, notice: dict[str, Any]) -> None:
    for nth in range(1, notice["alerts"] + 1):
        for alerts in log.firing, log.resolved:
            if logged := alerts.get(_alert_id(notice["id"], nth)):
                logged.author = notice["author"]
                logged.alert = replace(logged.alert, **_labels(notice))


def _erase(log: AlertLog, author: int, until: float) -> None:
    """The kernel has resolved those that were firing, but for pile-ons whose tweet has left its table."""

    def covered(logged: Logged) -> bool:
        return logged.author == author and (logged.alert.posted or -math.inf) <= until

    log.resolved = {key: logged for key, logged in log.resolved.items() if not covered(logged)}
    for logged in filter(covered, log.firing.values()):
        logged.alert = _anonymous(logged.alert)


def apply(log: AlertLog, notice: dict[str, Any]) -> Alert | None:
    """Takes an `outbox.NOTICE` with its strings read. Returns the alert to send, if there is one."""
    match notice["news"]:
        case _ if notice["pile_on"]:
            return _pile_on(log, notice)
        case outbox.FIRED:
            return _fire(log, notice)
        case outbox.LABELLED:
            return _label(log, notice)
        case outbox.AUTHOR_ERASED:
            return _erase(log, notice["author"], notice["time"])
        case _:
            return _resolve(log, notice)


def blank_deleted(log: AlertLog, tweet_ids: set[str]) -> None:
    """For alerts that resolved before their tweet was deleted. The kernel has resolved the rest."""
    for logged in log.resolved.values():
        if logged.alert.tweet_id in tweet_ids:
            logged.alert = replace(logged.alert, user="", user_id="", text="")
