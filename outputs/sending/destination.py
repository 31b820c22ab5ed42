"""One address, reached through Apprise. An address holds secrets, so nothing that leaves here quotes it."""

import logging
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from ...agents.messages import Notification
from ...streams.errors import UserError
from .message import compose, title_of
from .outbox import Key

_LIBRARIES = "apprise", "urllib3", "requests", "requests_oauthlib", "oauthlib"  # which log addresses
_STATUS = re.compile(r"error=([1-5]\d\d)\b")


def _silence_libraries() -> None:
    for name in _LIBRARIES:
        logger = logging.getLogger(name)
        logger.propagate = False
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())


class Destination:
    def __init__(self, key: Key, address: str) -> None:
        import apprise  # it is slow to import, and most runs send nothing

        _silence_libraries()
        self.key = key
        self.mark = zlib.crc32(address.encode()) & 0xFFFF  # tells it from its neighbours, and is too short to reveal it
        # With these, Apprise sends in the caller's thread, and leaves none of its own to hold up an exit.
        asset = apprise.AppriseAsset(
            app_id="wowcast", app_desc="wowcast", async_mode=False, service_timeout=0, interpret_emojis=False
        )
        try:
            service: Any = apprise.Apprise.instantiate(address, asset)
        except Exception:
            service = None
        if service is None:
            raise UserError(f"watchlist {key[0]!r}: destination {key[1]} is not an address that Apprise can use")
        self._service = service
        self.service = str(service.service_name)
        self._apprise = apprise.Apprise(service, asset)

    def __str__(self) -> str:
        return f"destination {self.key[1]} ({self.service}) of watchlist {self.key[0]!r}"

    def send(self, notification: Notification, page: str) -> str:
        """Returns "" if it was accepted, or else why not."""
        try:
            title_room = 0 if self._service.title_maxlen else len(title_of(notification)) + 10  # it goes in the body
            message = compose(notification, page, self._service.body_maxlen - title_room)
            if self.service == "JSON":
                self._service.payload_extras["id"] = message.id
            result = self._apprise.notify(message.body, message.title, body_format="text")
            if result:
                return ""
            status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
        except Exception as error:
            return f"sending failed with {type(error).__name__}"
        return f"it answered with HTTP status {status[1]}" if status else "it did not answer, or refused the message"


def open_destinations(addresses: Mapping[str, Sequence[str]]) -> list[Destination]:
    """`addresses` are by watchlist. Nothing is connected to yet."""
    return [
        Destination((watchlist, number), address)
        for watchlist, theirs in addresses.items()
        for number, address in enumerate(theirs, 1)
    ]
