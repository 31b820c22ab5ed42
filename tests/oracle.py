"""Links, timelines, observations and surprise as the papers define them, in plain, slow Python; and streams to try."""

import itertools
import math
import random
from collections import Counter, defaultdict, deque

from wowcast.streams.events import Event, Kind

START = 1_700_000_000


def random_stream(seed, length=1500, users=25):
    """Every kind of event, with repeats. No word is a stop word or has a stem."""
    chance, tweets, events = random.Random(seed), [], []
    names = [f"u{n}" for n in range(users)]
    for n in range(length):
        time, (user, other), luck = START + 9 * n, chance.sample(names, 2), chance.random()
        if luck < 0.6 or not tweets:
            user = chance.choice(names[: 1 + chance.randrange(users)])
            text = " ".join(f"w{int(chance.paretovariate(0.5)) % 25}" for _ in range(chance.randrange(9)))
            mentions = tuple(chance.choices(names[:6], k=chance.randrange(3)))
            tweets.append(Event(Kind.TWEET, time, str(n), user, text=text, mentions=mentions))
            events.append(tweets[-1])
            continue
        tweet = chance.choice(tweets[-chance.choice([5, 200]) :])
        about = {"ref_id": tweet.id, "ref_user": tweet.user, "ref_time": tweet.time}
        if luck < 0.85:
            events.append(Event(Kind.RETWEET, time, str(n), user, **about))
        elif luck < 0.88:
            events.append(Event(Kind.LIKE, time, user=user, **about))
        elif luck < 0.97:
            events.append(Event(Kind.FOLLOW if luck < 0.95 else Kind.UNFOLLOW, time, user=user, ref_user=other))
        elif luck < 0.98:
            events.append(Event(Kind.DELETE, time, ref_id=tweet.id))
        else:
            events.append(tweet)
    return events


def divergence(counts, shares, prior):
    """KL(posterior || prior) in bits. Terms outside the tweet are lumped, which changes nothing."""
    weights = {term: prior[term] + 50 * shares[term] for term in counts}
    mass = prior.total() + 50
    weights["the rest"] = mass - sum(weights.values())
    after = {term: (weight + counts[term]) / (mass + counts.total()) for term, weight in weights.items()}
    return sum(after[term] * math.log2(after[term] / (weight / mass)) for term, weight in weights.items())


class Oracle:
    def __init__(self, link_retweets=1, link_mentions=3):
        self.rules = {"retweets": link_retweets, "mentions": link_mentions}
        self.followers, self.contact = defaultdict(set), defaultdict(Counter)
        self.timelines = defaultdict(lambda: deque(maxlen=50))
        self.priors = defaultdict(lambda: (Counter(), Counter()))
        self.stream, self.terms, self.seen, self.deleted = (Counter(), Counter()), {}, set(), set()
        self.deliveries = {}  # surprise by tweet and reader
        self.observations = []  # tweet, reader, retweeted, correction
        self.duplicates = 0

    def take(self, event):
        if event.kind <= Kind.LIKE:
            identity = event.id or (event.user, event.ref_id)
            if identity in self.seen:
                self.duplicates += 1
                return
            self.seen.add(identity)
        if event.kind == Kind.RETWEET:
            if ("retweets", event.user, event.ref_id) in self.seen:
                return
            self.seen.add(("retweets", event.user, event.ref_id))
        if event.kind == Kind.TWEET:
            self.tweet(event)
        elif event.kind == Kind.FOLLOW:
            self.followers[event.ref_user].add(event.user)
        elif event.kind == Kind.UNFOLLOW:
            self.followers[event.ref_user].discard(event.user)
            self.contact[event.user, event.ref_user].clear()
        elif event.kind == Kind.DELETE:
            self.deleted.add(event.ref_id)
        else:
            if event.kind == Kind.RETWEET:
                self.read(event)
                self.meet(event.user, event.ref_user, "retweets")
            if event.ref_id not in self.deleted:
                for prior, counts in zip(self.priors[event.user], self.terms[event.ref_id], strict=True):
                    prior.update(counts)

    def meet(self, reader, author, how):
        self.contact[reader, author][how] += 1
        if reader != author and self.contact[reader, author][how] >= self.rules[how] > 0:
            self.followers[author].add(reader)

    def tweet(self, event):
        words = event.text.split()
        terms = self.terms[event.id] = Counter(words), Counter(itertools.pairwise(words))
        shares = [
            {term: (seen[term] + 0.1) / (seen.total() + 2000) for term in counts}
            for counts, seen in zip(terms, self.stream, strict=True)
        ]
        for reader in self.followers[event.user]:
            unigrams, bigrams = map(divergence, terms, shares, self.priors[reader])
            self.deliveries[event.id, reader] = 0.7 * unigrams + 0.3 * bigrams
            self.timelines[reader].append({"id": event.id, "read": False, "hit": False})
        for seen, counts in zip(self.stream, terms, strict=True):
            seen.update(counts)
        for named in set(event.mentions):
            self.meet(event.user, named, "mentions")

    def read(self, event):
        for entry in self.timelines[event.user]:
            hit = entry["id"] == event.ref_id and not entry["hit"]
            if (hit or not entry["read"]) and entry["id"] not in self.deleted:
                self.observations.append((entry["id"], event.user, hit, entry["read"]))
            entry["read"], entry["hit"] = True, entry["hit"] or hit
