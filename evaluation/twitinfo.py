"""TwitInfo's peak detector (Marcus et al., CHI 2011), the usual baseline for moments. It sees volume alone.

It keeps moving averages of the count of tweets in a bin and of that count's absolute deviation. A peak opens when a
count is rising and lies `deviations` above the mean. No other opens until counts have stopped rising.
"""

import numpy as np

WEIGHT = 0.125
_FIRST_BINS = 5  # they only set the first deviation


def peaks(times: np.ndarray, seconds: float = 10, deviations: float = 2) -> list[float]:
    """When each peak becomes known: the end of its first bin. `times` are the tweets', in order."""
    if len(times) == 0:
        return []
    counts = np.bincount(((times - times[0]) // seconds).astype(int)).tolist()
    mean, deviation = float(np.mean(counts[:_FIRST_BINS])), float(np.std(counts[:_FIRST_BINS]))
    found, climbing = [], False
    for i in range(_FIRST_BINS, len(counts)):
        rising = counts[i] > counts[i - 1]
        climbing &= rising
        if rising and not climbing and counts[i] - mean > deviations * deviation:
            found.append(float(times[0] + (i + 1) * seconds))
            climbing = True
        deviation += WEIGHT * (abs(counts[i] - mean) - deviation)
        mean += WEIGHT * (counts[i] - mean)
    return found
