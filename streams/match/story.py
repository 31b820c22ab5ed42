"""What happens on the pitch, and when."""

import random
import tomllib
from pathlib import Path
from typing import NamedTuple

PHRASES = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text("utf-8"))
TEAMS = PHRASES["teams"]

START = 1_778_956_800.0  # a Saturday evening
KICKOFF = START + 10 * 60
HALF_TIME = KICKOFF + 47 * 60
SECOND_HALF = HALF_TIME + 15 * 60
FULL_TIME = SECOND_HALF + 49 * 60
END = FULL_TIME + 12 * 60

# The tweets that each kind of incident sets off, in minutes' worth of ordinary chatter.
_MAJOR = {
    "goal": 5.0,
    "red_card": 4.0,
    "disallowed": 3.0,
    "penalty_saved": 3.5,
    "kickoff": 1.5,
    "half_time": 1.8,
    "second_half": 0.8,
    "full_time": 7.0,
}
_MINOR = {"near_miss": 0.6, "yellow_card": 0.3, "substitution": 0.2}
_SHOTS = "header", "volley", "curler", "low drive", "chip", "rocket", "half volley"
_APART = 75  # seconds: play has to restart


class Incident(NamedTuple):
    time: float
    kind: str
    team: int  # 0 is the home side
    player: str
    score: tuple[int, int]  # once it has happened
    stir: float  # how much talk it causes
    details: dict[str, str]  # for the phrases

    @property
    def major(self) -> bool:
        """Whether it deserves an alert."""
        return self.kind in _MAJOR


def minute(time: float) -> int:
    played = time - KICKOFF if time < SECOND_HALF else time - SECOND_HALF + 45 * 60
    return max(int(played // 60) + 1, 1)


def _schedule(rng: random.Random) -> list[tuple[float, str, int]]:
    winner, conceded = rng.randrange(2), rng.choice([0, 1, 1, 2, 2])
    plan = [("goal", winner)] * (conceded + rng.choice([1, 1, 2, 3])) + [("goal", 1 - winner)] * conceded
    others = [kind for kind in ("red_card", "disallowed", "penalty_saved") if rng.random() < 0.4]
    others += ["near_miss"] * rng.randint(5, 9) + ["yellow_card"] * rng.randint(2, 5) + ["substitution"] * 4
    schedule = [(KICKOFF, "kickoff", 0), (HALF_TIME, "half_time", 1), (SECOND_HALF, "second_half", 1)]
    schedule.append((FULL_TIME, "full_time", winner))
    for kind, team in plan + [(kind, rng.randrange(2)) for kind in others]:
        time = KICKOFF
        while HALF_TIME < time < SECOND_HALF or any(abs(time - taken) < _APART for taken, _, _ in schedule):
            time = float(rng.randrange(int(SECOND_HALF if kind == "substitution" else KICKOFF), int(FULL_TIME)))
        schedule.append((time, kind, team))
    return sorted(schedule)


def _meaning(lead: int) -> str:
    return {0: "The equaliser", 1: "In front"}.get(lead, "Game on" if lead < 0 else "Breathing space")


def tell(rng: random.Random) -> list[Incident]:
    incidents, score = [], [0, 0]
    playing, benches = ([list(team[part]) for team in TEAMS] for part in ("players", "bench"))
    for time, kind, team in _schedule(rng):
        score[team] += kind == "goal"
        lead = score[team] - score[1 - team]
        player, mate = rng.sample(playing[team][1 if kind.endswith("card") else 5 :], 2)
        stir = (_MAJOR | _MINOR)[kind] * rng.lognormvariate(0, 0.3)
        details = {
            "team": TEAMS[team]["name"],
            "other": TEAMS[1 - team]["name"],
            "player": player,
            "mate": mate,
            "foe": rng.choice(playing[1 - team][1:5]),
            "keeper": playing[1 - team][0],
            "shot": rng.choice(_SHOTS),
            "meaning": _meaning(lead),
            "minute": str(minute(time)),
        }
        if kind == "goal" and lead not in (0, 1):
            stir *= 0.6  # it changes little
        elif kind == "red_card":
            playing[team].remove(player)
        elif kind == "substitution":
            player = details["sub"] = benches[team].pop()
        incidents.append(Incident(time, kind, team, player, (score[0], score[1]), stir, details))
    return incidents
