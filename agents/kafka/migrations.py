"""What an earlier version left in Kafka: its messages between agents, and the contents of its checkpoints."""

from typing import Any


def message_from_1(message: Any) -> Any:
    """Takes and gives plain values. Snapshots and factors are left out, as they are only for display."""
    if isinstance(message, dict):
        if "ticket" in message:
            message["envelope"] = message.pop("ticket")
        for name in "snapshot", "factors", "seats":
            message.pop(name, None)
    return message


MESSAGE_MIGRATIONS = {1: message_from_1}


def contents_from_1(contents: dict[str, Any], agent: str) -> dict[str, Any]:
    """An agent had at most one stage, of the same name."""
    return {
        "stages": {agent: contents["manifest"]} if contents["manifest"] else {},
        "note": contents["ledger"],
        "pages": {f"{agent}/{name}": page for name, page in contents["pages"].items()},
    }
