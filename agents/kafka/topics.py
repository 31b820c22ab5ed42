"""The topics of a pipeline: made by its first worker, and checked by every other."""

from typing import Any, NamedTuple

import msgspec
from kafka import errors
from kafka.admin import ConfigResource, ConfigResourceType

from ...state.checkpoints.pages import FORMAT
from ...streams.errors import UserError
from ...streams.kafka.broker import MESSAGE_BYTES, Broker, Unreachable
from ..settings import Settings
from ..stages import AGENTS

# The topic that each agent reads. Its checkpoints are in "<agent>-state". Only Kafka needs the agent that parses.
LOGS = {"parse": "input"} | {agent.name: agent.log for agent in AGENTS}
_SHARDED = {agent.name for agent in AGENTS if agent.sharded}
DEFAULT_SHARDS, DEFAULT_RETENTION = 4, 24.0
_MINUTE, _HOUR = 60_000, 3_600_000


class Plan(msgspec.Struct, frozen=True):
    """What all workers of a pipeline must agree on. The first record of the topic `plan` binds them."""

    settings: Settings
    shards: int
    format: int = FORMAT
    created: int = 0  # the first plan's timestamp, in one that has replaced it

    def partitions(self, agent: str) -> int:
        return self.shards if agent in _SHARDED else 1

    def tasks(self) -> list[str]:
        return [task_name(agent, number) for agent in LOGS for number in range(self.partitions(agent))]


def task_name(agent: str, number: int) -> str:
    return f"{agent}-{number}" if agent in _SHARDED else agent


class Shape(NamedTuple):
    partitions: int
    config: dict[str, Any]


def _shapes(plan: Plan, retention_hours: float) -> dict[str, Shape]:
    def kept(milliseconds: int, segment: int = 10 * _MINUTE) -> dict[str, Any]:
        return {"cleanup.policy": "delete", "retention.ms": milliseconds, "retention.bytes": -1, "segment.ms": segment}

    public = kept(round(retention_hours * _HOUR), _HOUR) | {"message.timestamp.type": "LogAppendTime"}
    small_segments = {"segment.bytes": 1 << 27}
    changelog = {
        "cleanup.policy": "compact",
        "segment.ms": 10 * _MINUTE,
        "max.compaction.lag.ms": 30 * _MINUTE,
        "delete.retention.ms": _HOUR,
    }
    return {
        # Each agent cuts its own log back to its last checkpoint, so no outage is too long.
        **{log: Shape(plan.partitions(agent), kept(-1) | small_segments) for agent, log in LOGS.items()},
        **{f"{agent}-state": Shape(plan.partitions(agent), changelog | small_segments) for agent in LOGS},
        **dict.fromkeys(("input", "scores", "forecasts", "alerts", "dead-letters", "results"), Shape(1, public)),
        "status": Shape(1, kept(10 * _MINUTE)),
        "sent": Shape(1, kept(7 * 24 * _HOUR, _HOUR)),
        "plan": Shape(1, kept(-1)),
    }


PURPOSES = set(_shapes(Plan(Settings(), 1), DEFAULT_RETENTION))


def _existing(admin: Any, topics: list[str]) -> dict[str, Shape]:
    if not (topics := sorted(set(topics) & set(admin.list_topics()))):
        return {}
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    configs = admin.describe_configs(resources, config_filter="all")["topic"]
    return {
        topic["name"]: Shape(len(topic["partitions"]), {k: v["value"] for k, v in configs[topic["name"]].items()})
        for topic in admin.describe_topics(topics)
    }


def _check(topic: str, found: Shape, wanted: Shape) -> None:
    remedy = "change the topic, or choose another --name"
    if found.partitions != wanted.partitions:
        if topic.endswith(".input"):
            remedy = f"choose another --name, and read this topic with `wowcast feed --topic {topic}`"
        raise UserError(f"the topic {topic} has {found.partitions} partitions, and needs {wanted.partitions}: {remedy}")
    for key in "cleanup.policy", "retention.ms":
        if key in wanted.config and found.config.get(key) != str(wanted.config[key]):
            raise UserError(
                f"the topic {topic} has {key}={found.config.get(key)}, and needs {wanted.config[key]}: "
                + ("change --retention, " if key == "retention.ms" and wanted.config[key] > 0 else "")
                + remedy
            )
    if int(found.config.get("max.message.bytes") or 1 << 20) < MESSAGE_BYTES * 1.1:
        raise UserError(f"the topic {topic} needs max.message.bytes of 1000000 or more: {remedy}")


def _provide(broker: Broker, shapes: dict[str, Shape]) -> None:
    """Nothing is made while anything that exists is wrong."""
    wanted = {broker.topic(purpose): shape for purpose, shape in shapes.items()}
    with broker.admin() as admin:
        for last in False, True:
            found = _existing(admin, list(wanted))
            for topic, shape in found.items():
                _check(topic, shape, wanted[topic])
            new = {
                topic: {"num_partitions": shape.partitions, "configs": {k: str(v) for k, v in shape.config.items()}}
                for topic, shape in wanted.items()
                if topic not in found
            }
            if last or not new:
                return
            for answer in admin.create_topics(new, raise_errors=False)["topics"]:
                if answer["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
                    raise UserError(f"Kafka would not make the topic {answer['name']}: {answer['error_message']}")
            admin.wait_for_topics(list(new))


def _first_plan(broker: Broker) -> Plan | None:
    with broker.admin() as admin:
        if broker.topic("plan") not in admin.list_topics():
            return None
    if (record := broker.record_at("plan", 0)) is None:
        return None
    try:
        plan = msgspec.json.decode(record.value, type=Plan)
    except msgspec.DecodeError:
        plan = None
    if plan is None or plan.format > FORMAT:
        raise UserError(f"a later version of wowcast made the pipeline {broker.name!r}: upgrade, or use another --name")
    return msgspec.structs.replace(plan, created=plan.created or record.timestamp)


def stored_plan(broker: Broker) -> tuple[Plan, str] | None:
    """The plan, and a string that differs if the pipeline is ever deleted and made again."""
    if (plan := _first_plan(broker)) is None:
        return None
    if plan.format < FORMAT:
        raise UserError(f"an earlier version of wowcast runs the pipeline {broker.name!r}: upgrade its workers first")
    return plan, f"{broker.name}-{plan.created}"


def _upgrade(broker: Broker, plan: Plan) -> None:
    """Replace an earlier version's plan once its workers have gone, after which they refuse to start."""
    with broker.admin() as admin:
        if admin.describe_groups([broker.name])[broker.name]["members"]:
            raise Unreachable("the pipeline has workers of an earlier version, which must stop first")
        offset = broker.send("plan", msgspec.json.encode(msgspec.structs.replace(plan, format=FORMAT)))
        admin.delete_records({broker.partition("plan"): offset})


def check_settings(broker: Broker, stored: Plan, wanted: dict[str, Any]) -> None:
    has = msgspec.structs.asdict(stored.settings) | {"shards": stored.shards}
    if wrong := [f"--{key.replace('_', '-')} {has[key]}, not {v}" for key, v in wanted.items() if has[key] != v]:
        raise UserError(
            f"the pipeline {broker.name!r} runs with {'; '.join(wrong)}. "
            "Its state depends on that: use the same, or start afresh with another --name"
        )


def establish(broker: Broker, settings: Settings, shards: int | None, retention_hours: float) -> tuple[Plan, str]:
    """Make or check the topics. `shards` may be None to take the pipeline's."""
    if (plan := _first_plan(broker)) is None:
        proposal = Plan(settings, shards or DEFAULT_SHARDS)
        _provide(broker, _shapes(proposal, retention_hours))
        broker.send("plan", msgspec.json.encode(proposal))
        return establish(broker, settings, shards, retention_hours)  # another worker's proposal may have come first
    check_settings(broker, plan, msgspec.structs.asdict(settings) | ({"shards": shards} if shards else {}))
    _provide(broker, _shapes(plan, retention_hours))
    if plan.format < FORMAT:
        _upgrade(broker, plan)
    return msgspec.structs.replace(plan, format=FORMAT), f"{broker.name}-{plan.created}"
