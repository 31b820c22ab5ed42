"""The accounts, who follows whom, their planted V2S factors, and the retweets that come of them."""

from typing import NamedTuple

import numpy as np

from .story import PHRASES

THEMES = tuple(PHRASES["themes"])
_ACCOUNTS = PHRASES["accounts"]
_KNOWN = [*_ACCOUNTS["clubs"], *_ACCOUNTS["press"], *_ACCOUNTS["wits"]]
CLUBS = range(2)  # accounts are numbered in this order, and the fans come last
PRESS = range(CLUBS.stop, CLUBS.stop + len(_ACCOUNTS["press"]))
WITS = range(PRESS.stop, len(_KNOWN))
_GENERATIONS = 14
_FATIGUE = 0.86  # each generation of a cascade passes a tweet on this much less


class Crowd(NamedTuple):
    """A follower retweets with the chance virality[author, theme] * theme_virality[theme] *
    susceptibility[follower, theme]."""

    names: list[str]
    sides: np.ndarray
    activity: np.ndarray  # each account's share of the fans' tweets
    interests: np.ndarray  # by account and theme: the share of its chatter
    followers: list[np.ndarray]  # within the crowd
    fame: np.ndarray  # followers in all, as a profile shows them
    virality: np.ndarray
    theme_virality: np.ndarray
    susceptibility: np.ndarray


class Retweets(NamedTuple):
    tweet: np.ndarray
    user: np.ndarray
    time: np.ndarray


def _names(rng: np.random.Generator, sides: np.ndarray) -> list[str]:
    first, last = _ACCOUNTS["first"].split(), [words.split() for words in _ACCOUNTS["last"]]
    names = dict.fromkeys(_KNOWN)
    while len(names) < len(sides):
        a, b, joint, number = rng.integers(1 << 30, size=4).tolist()
        words = last[sides[len(names)]]
        digits = str(number % max(100, len(sides) // 100)) if joint % 3 else ""
        names[first[a % len(first)] + "_" * (joint % 2) + words[b % len(words)] + digits] = None
    return list(names)


def _followers(rng: np.random.Generator, sides: np.ndarray, degrees: np.ndarray) -> list[np.ndarray]:
    """Mostly of the account's own side, except for the press."""
    followers = []
    for account, degree in enumerate(degrees.tolist()):
        drawn = rng.integers(WITS.stop, len(sides), 2 * degree)
        kept = (sides[drawn] == sides[account]) | (rng.random(len(drawn)) < 0.15)
        drawn = drawn[:degree] if account in PRESS else drawn[kept]
        followers.append(np.unique(drawn[drawn != account]))
    return followers


def gather(rng: np.random.Generator, accounts: int) -> Crowd:
    shape = accounts, len(THEMES)
    sides = np.arange(accounts) % 2
    activity = rng.lognormal(0, 1, accounts)
    degrees = np.minimum(4 * (rng.pareto(1.6, accounts) + 1) * np.sqrt(activity), min(accounts / 8, 400))
    degrees[: WITS.stop] = min(accounts, 5000) * rng.uniform(0.08, 0.25, WITS.stop)
    activity[: WITS.stop] = 0
    followers = _followers(rng, sides, degrees.astype(int))
    virality = rng.beta(2, 4, (accounts, 1)) * rng.beta(1.2, 1.2, shape)
    virality[: WITS.stop] = rng.uniform(0.1, 0.6, (WITS.stop, len(THEMES)))
    return Crowd(
        names=_names(rng, sides),
        sides=sides,
        activity=activity / activity.sum(),
        interests=rng.dirichlet([3, 0.7, 0.7, 0.8, 0.4, 0.6], accounts),
        followers=followers,
        fame=(degrees**1.5 * rng.lognormal(2, 0.4, accounts)).astype(int) + list(map(len, followers)),
        virality=virality,
        theme_virality=np.array([0.7, 0.45, 0.8, 1.0, 0.6, 0.25]),
        susceptibility=rng.beta(1, 2, (accounts, 1)) * rng.beta(0.5, 0.9, shape),
    )


def _delays(rng: np.random.Generator, count: int) -> np.ndarray:
    return 2 + rng.lognormal(np.log(50), 1.2, count)


def spread(
    rng: np.random.Generator, crowd: Crowd, times: np.ndarray, authors: np.ndarray, themes: np.ndarray, pull: np.ndarray
) -> Retweets:
    """Followers retweet by V2S. Then each retweet brings in strangers: about `pull` of them at first, later fewer."""
    audiences = [crowd.followers[author] for author in authors]
    tweet, user = np.repeat(np.arange(len(times)), list(map(len, audiences))), np.concatenate(audiences)
    appeal = crowd.virality[authors, themes] * crowd.theme_virality[themes]
    taken = rng.random(len(tweet)) < appeal[tweet] * crowd.susceptibility[user, themes[tweet]]
    accounts = len(crowd.names)
    follower_pairs = tweet * accounts + user
    generations = [Retweets(tweet[taken], user[taken], times[tweet[taken]] + _delays(rng, int(taken.sum())))]
    keenness = np.cumsum(crowd.susceptibility[WITS.stop :] + 0.05, axis=0)
    for generation in range(_GENERATIONS):
        last = generations[-1]
        children = rng.poisson(pull[last.tweet] * _FATIGUE**generation)
        tweet = np.repeat(last.tweet, children)
        user = np.zeros_like(tweet)
        for theme, cumulative in enumerate(keenness.T):
            chosen = np.flatnonzero(themes[tweet] == theme)
            user[chosen] = WITS.stop + np.searchsorted(cumulative, rng.random(len(chosen)) * cumulative[-1])
        generations.append(Retweets(tweet, user, np.repeat(last.time, children) + _delays(rng, len(tweet))))
    tweet, user, time = map(np.concatenate, zip(*generations, strict=True))
    pairs, first = np.unique(tweet * accounts + user, return_index=True)
    allowed = (first < len(generations[0].tweet)) | ~np.isin(pairs, follower_pairs)
    first = first[allowed & (user[first] != authors[tweet[first]])]
    return Retweets(tweet[first], user[first], time[first])
