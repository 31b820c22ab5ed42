"""Whether two items, such as two retweeted tweets, share more accounts than chance and popularity explain.

Take the accounts that acted on both, and on each item the stretch of time in which they did. Their density is the
geometric mean of their share of all who acted in those two stretches, so a popular item dilutes it. It is compared with
what fans of one author reach, plus what those accounts' own activity would give by chance:

    expected = fans + (1 - fans) * chance
    evidence = n * KL(density || expected) - TOLL,  in bits

Audiences differ by more than sampling noise, so n, the accounts in a stretch, is never worth more than _MOST.

Thirty accounts that are nearly all of two tweets' retweeters are evidence. Among 150 retweeters they are not:

>>> round(evidence(shared=30, density=0.9, fans=0.18, chance=0.0))
41
>>> evidence(shared=30, density=0.2, fans=0.18, chance=0.0)
0.0
"""

import math

from ...kernels.compiler import inline

TOLL = 2.5  # bits, for having searched all earlier items
ENOUGH = 16.0  # bits, summed over an item's earlier items
SITTING = 300.0  # seconds
_FANS, _QUICK = 0.12, 150.0  # within so many seconds
_FANS_PER_DOUBLING = 0.05
_FANS_IN_ONE_SITTING = 0.3  # whoever retweets one part of a thread often retweets the next
_MOST = 100.0


@inline
def fans_share(seconds: float, one_sitting: bool) -> float:
    """The density that an author's fans reach unprompted. The longer they are given, the more of them come."""
    slow = _FANS + _FANS_PER_DOUBLING * max(math.log2(max(seconds, 1.0) / _QUICK), 0.0)
    return max(slow, _FANS_IN_ONE_SITTING * one_sitting)


@inline
def evidence(shared: int, density: float, fans: float, chance: float) -> float:
    expected = fans + (1 - fans) * chance
    density = min(density, 0.99)
    if density <= expected:
        return 0.0
    accounts = (shared - 1) / density  # the first only says where the stretch begins
    divergence = density * math.log2(density / expected) + (1 - density) * math.log2((1 - density) / (1 - expected))
    return max(divergence * accounts / (1 + accounts / _MOST) - TOLL, 0.0)


@inline
def chance_of_acting(activity: float, actions: float) -> float:
    """That an account with this share of the stream's activity is among so many actions."""
    return 1 - math.exp(-activity * actions)


@inline
def rounds_to_join(rounds: int) -> int:
    """In how many of a group's rounds an account must have taken part. More rounds catch more bystanders twice."""
    return min(max((rounds + 2) // 3, 2), 4)
