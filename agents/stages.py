"""The list of stages. The local runner, Kafka's topics, the warm-up and the checks in the tests all follow it.

    events -> annotate -> shard ---> cascades -> stories -> watchlists -> results
                  \\-----> groups, moments -----/

A stage is `Stateful`, and its `step` takes a batch in and gives a batch out, with no Kafka, files or wall clock.
An agent runs one or more stages, in order. It is a thread in one process, and a Faust agent with a table on Kafka.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .annotate.kernel import annotate
from .annotate.stage import Annotator
from .cascades.stage import CascadeTracker
from .cascades.tracker import track
from .groups.stage import GroupFinder
from .groups.tracker import follow_actions
from .moments.stage import MomentDetector
from .results.stage import Collector
from .settings import Settings
from .shard.dispatch import apply_events
from .shard.stage import Shard
from .stories.stage import StoryTracker
from .stories.tracker import follow_stories
from .watchlists.stage import Watcher
from .watchlists.tracker import follow


class Agent(NamedTuple):
    name: str
    log: str  # the topic that it reads on Kafka
    sharded: bool = False  # several copies may run, so its stages' outputs are passed on as lists


class StageSpec(NamedTuple):
    name: str  # under which its output is passed on and its state is saved
    make: Callable[..., Any]  # takes the settings and, if sharded, the copy's number and the number of copies
    reads: tuple[str, ...]  # "events", or earlier stages: the arguments of its `step`
    agent: Agent
    kernel: Callable[..., Any] | None = None  # its slowest to compile, by which the warm-up knows that it is needed
    restarts: bool = True  # in the monitor: it is made anew if the stream's first date proves wrong


ANNOTATE = Agent("annotate", "events")
SHARD = Agent("shard", "to-shards", sharded=True)
MONITOR = Agent("monitor", "to-monitor")

STAGES = [
    StageSpec("annotate", Annotator, ("events",), ANNOTATE, annotate),
    StageSpec("shard", Shard, ("annotate",), SHARD, apply_events),
    StageSpec("groups", GroupFinder, ("annotate",), MONITOR, follow_actions),
    StageSpec("moments", MomentDetector, ("annotate", "groups"), MONITOR),
    StageSpec("cascades", CascadeTracker, ("annotate", "shard"), MONITOR, track),
    StageSpec("stories", StoryTracker, ("annotate", "groups", "moments", "cascades"), MONITOR, follow_stories),
    StageSpec("watchlists", Watcher, ("annotate", "stories"), MONITOR, follow, restarts=False),
    StageSpec(
        "results",
        Collector,
        ("annotate", "shard", "cascades", "groups", "stories", "watchlists"),
        MONITOR,
        restarts=False,
    ),
]
AGENTS = tuple(dict.fromkeys(spec.agent for spec in STAGES))


def make_stages(settings: Settings, agent: Agent | None = None, number: int = 0, of: int = 1) -> dict[str, Any]:
    """New stages by name: one agent's, or all."""
    return {
        spec.name: spec.make(settings, number, of) if spec.agent.sharded else spec.make(settings)
        for spec in STAGES
        if agent in (None, spec.agent)
    }


def run_agent(agent: Agent, stages: dict[str, Any], outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Step an agent's stages through one batch. Returns the earlier stages' `outputs`, with theirs added."""
    outputs = dict(outputs)
    if agent == MONITOR:
        outputs["annotate"] = outputs["annotate"].for_monitor()
    if agent == MONITOR and outputs["annotate"].restarted:
        # These stages have had one event, whose date was wrong, and their time cannot go back.
        settings = stages["results"].settings
        stages.update({spec.name: spec.make(settings) for spec in STAGES if spec.agent == MONITOR and spec.restarts})
    for spec in STAGES:
        if spec.agent == agent:
            output = stages[spec.name].step(*(outputs[name] for name in spec.reads))
            outputs[spec.name] = [output] if agent.sharded else output
    return outputs


def use_thresholds(stages: dict[str, Any], settings: Settings) -> None:
    """Give the monitor's stages another `viral` and `alert_probability`."""
    stages["cascades"].change(settings)
    stages["results"].settings = settings
