"""Which clients post with nobody at the keyboard. An app that people write or schedule in is not one of them.

>>> [is_automated(name) for name in ("twitterfeed", "dlvr.it", "twittbot.net", "Tweetbot for Mac", "Hootsuite", "")]
[True, True, True, False, False, False]
"""

import functools
import re

import numpy as np
import pyarrow as pa

_SERVICES = (
    r"ifttt|dlvr\.?it|zapier|integromat|make\.com|n8n|roundteam|tweetadder|socialoomph|twibble|wordpress|jetpack|"
    r"networkedblogs|paper\.li|revive social|tweet old post|blog2social|social ?network ?auto|botize|twittnuker"
)
_WORDS = r"(?<!tweet)bots?(?![a-z])|feed(?!ly|back)|rss|auto[ _-]?(post|tweet|publish|mat|retweet|rt\b)"
_AUTOMATED = re.compile(f"{_SERVICES}|{_WORDS}", re.IGNORECASE)


@functools.lru_cache(maxsize=4096)
def is_automated(client: str) -> bool:
    return _AUTOMATED.search(client) is not None


def automated(clients: pa.Array) -> np.ndarray:
    encoded = clients.dictionary_encode()
    known = np.array([is_automated(client[:100]) for client in encoded.dictionary.to_pylist()], np.bool_)
    return known[encoded.indices.to_numpy()]
